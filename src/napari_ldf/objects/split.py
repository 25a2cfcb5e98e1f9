"""Separating touching objects along their seams.

The seams are taken out of a region, and what is left is cut at every neck of its distance map,
however slight. That closes the gaps in a broken seam. Neighbouring pieces are then joined again
unless their common border is a seam on the whole. The narrower the neck, the less seam it needs.
"""

import math
from collections.abc import Sequence

import numpy as np

from napari_ldf.image import relative_spacing
from napari_ldf.ndimage.kernels import kernel
from napari_ldf.ndimage.run_lengths import Runs, connect, paint, root
from napari_ldf.objects.basins import Basins, find_basins

# A border stays if its mean probability of being a seam reaches `SEAM` times its size over the
# smaller piece's cross-section, or `SURE`.
SEAM, SURE = 0.6, 0.7
# A piece smaller than a disc or ball of this radius, in the prior's pixels, is no object
# beside one of twice its size.
CRUMB = 3.0
_ROUNDS = 5


def split_runs(
    runs: Runs, seams: np.ndarray, spacing: Sequence[float] | None, downsampling: int = 1
) -> Runs:
    """Divide the regions from `connect` into objects, by each pixel's log-odds of a seam."""
    axes = [axis for axis, length in enumerate(seams.shape) if length > 1]
    if len(axes) < 2 or len(runs.start) == 0:
        return runs
    if seams.shape[-1] == 1:
        # Runs must lie along the last axis that is left.
        runs, _ = connect(paint(runs, seams.shape)[0][..., 0])
    sizes = relative_spacing(spacing and [spacing[axis] for axis in axes], len(axes))
    basins = find_basins(runs, seams.squeeze(), sizes)
    owner = _join(basins, sizes, CRUMB * downsampling)
    return basins.runs._replace(region=owner[basins.runs.region] + 1)


def _join(basins: Basins, spacing: Sequence[float], crumb: float) -> np.ndarray:
    """The basin that stands for each basin's object.

    A few rounds, the weakest borders first, stand in for a priority queue.
    """
    ndim, runs = len(spacing), basins.runs
    # Each piece counts as the disc or ball of its size; this is its radius to the power `ndim`.
    ball, section = (math.pi, 2) if ndim == 2 else (4 / 3 * math.pi, math.pi)
    size = runs.total(runs.stop - runs.start) * (math.prod(spacing) / ball)
    owner = np.arange(len(size))
    pairs, area, seam = basins.pairs, basins.area, basins.seam
    for done in range(_ROUNDS + 1):
        pairs = np.sort(owner[pairs], axis=1)
        apart = pairs[:, 0] != pairs[:, 1]
        names, border = np.unique(pairs[apart] @ (len(owner), 1), return_inverse=True)
        pairs = np.column_stack(np.divmod(names, len(owner)))
        area, seam = (np.bincount(border, sums[apart]) for sums in (area, seam))
        contact = area / (section * size[pairs].min(axis=1) ** (1 - 1 / ndim))
        strength = seam / area / np.minimum(SEAM * contact, SURE)
        weak = np.count_nonzero(strength < min(1, (done + 1) / _ROUNDS))
        smallest = crumb**ndim * (done >= _ROUNDS - 1)
        _merge(pairs[np.argsort(strength, kind="stable")], weak, smallest, owner, size)
    return owner


@kernel
def _merge(pairs: np.ndarray, weak: int, crumb: float, owner: np.ndarray, size: np.ndarray) -> None:
    """Join the first `weak` pairs, and then each crumb across its weakest border."""
    for pair in range(len(pairs)):
        one, two = root(owner, pairs[pair, 0]), root(owner, pairs[pair, 1])
        small, large = min(size[one], size[two]), max(size[one], size[two])
        if one != two and (pair < weak or small < min(crumb, large / 2)):
            owner[two], size[one] = one, size[one] + size[two]
    for basin in range(len(owner)):
        owner[basin] = root(owner, basin)

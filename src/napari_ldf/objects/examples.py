"""How well a label image reproduces some example objects."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from napari_ldf.image import relative_spacing
from napari_ldf.objects.outlines import boxes


class Match(NamedTuple):
    """Two scores from 0 to 1: of the foreground, and of its division into objects."""

    overlap: float
    objects: float


@dataclass(frozen=True)
class Examples:
    """Example objects, as indices into the flattened image.

    `rings` are the background just around each. The rest of the image is unknown, unless the
    examples are `complete`. `width` is that of the thickest, in pixels of the finest axis.
    """

    insides: list[np.ndarray]
    rings: list[np.ndarray]
    width: float
    complete: bool

    def match(self, labels: np.ndarray) -> Match:
        """Score labels that are numbered from 1."""
        flat = labels.ravel()
        found = np.bincount(flat)
        sizes = np.array([len(inside) for inside in self.insides])
        hits, best = np.zeros((2, len(sizes)))
        for example, inside in enumerate(self.insides):
            names, shared = np.unique(flat[inside], return_counts=True)
            names, shared = names[names > 0], shared[names > 0]
            hits[example] = shared.sum()
            best[example] = np.max(shared / (len(inside) + found[names] - shared), initial=0)
        if self.complete:
            overlap = hits.sum() / (sizes.sum() + found[1:].sum() - hits.sum())
            return Match(float(overlap), float(2 * best.sum() / (len(sizes) + len(found) - 1)))
        spills = np.array([np.count_nonzero(flat[ring]) for ring in self.rings])
        # By the root of its size, a small example counts, but a stray dab of the brush does not.
        weights = np.sqrt(sizes)
        overlap = np.average(hits / (sizes + spills), weights=weights)
        return Match(float(overlap), float(np.average(best, weights=weights)))

    def unexplained(self, old: np.ndarray, new: np.ndarray) -> float:
        """How much more a foreground has changed overall than around the examples, from 0 to 1.

        Examples say nothing about the background far from them. A change that they hardly show,
        but that floods or empties the rest of the image, is not what they ask for.
        """
        if self.complete:
            return 0.0
        near = np.concatenate(self.insides + self.rings)
        return max(_change(old, new) - _change(old.ravel()[near], new.ravel()[near]), 0.0)


def _change(old: np.ndarray, new: np.ndarray) -> float:
    return int(np.count_nonzero(old != new)) / max(int(np.count_nonzero(old | new)), 1)


def gather_examples(
    labels: np.ndarray, spacing: Sequence[float] | None, complete: bool
) -> Examples:
    """Take each connected piece of each label as one example."""
    from scipy import ndimage
    from skimage import measure

    sizes = np.array(relative_spacing(spacing, labels.ndim))
    pieces = measure.label(labels)
    insides: list[np.ndarray] = []
    rings: list[np.ndarray] = []
    width = 0.0
    for name, box in boxes(pieces):
        # Padding an axis of length one would make every object one pixel thick.
        rim = [(int(length > 1),) * 2 for length in labels.shape]
        radius = ndimage.distance_transform_edt(np.pad(pieces[box] == name, rim), sizes).max()
        reach = max(3.0, radius / 2)
        margins = np.ceil(reach / sizes).astype(int)
        box = tuple(
            slice(max(side.start - margin, 0), side.stop + margin)
            for side, margin in zip(box, margins, strict=True)
        )
        inside = pieces[box] == name
        ring = (ndimage.distance_transform_edt(~inside, sizes) <= reach) & (pieces[box] == 0)
        corner = [side.start for side in box]
        for indices, region in ((insides, inside), (rings, ring)):
            indices.append(
                np.ravel_multi_index(tuple((np.argwhere(region) + corner).T), labels.shape)
            )
        width = max(width, 2 * float(radius))
    return Examples(insides, rings, width, complete)

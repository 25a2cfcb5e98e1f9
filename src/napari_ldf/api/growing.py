"""Cells from their nuclei."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from napari_ldf.cells import engine
from napari_ldf.cells.engine import GrowSettings
from napari_ldf.image import check_image, check_mask, read_grey
from napari_ldf.measuring.planes import check_labels
from napari_ldf.memory import fits_in_memory
from napari_ldf.result import Frame, Result, finish

# The peak, for each pixel. Pixels are numbered in 32 bits.
_BYTES, _MOST_PIXELS = 64, 2**30


def grow(
    image: Any,
    seeds: Any,
    spacing: Sequence[float] | None = None,
    mask: Any = None,
    *,
    borders: str = "auto",
    reach: float | None = None,
) -> Result[GrowSettings]:
    """Grow one cell from each seed, under the seed's id. A cell always holds its seed.

    Parameters
    ----------
    image : a 2D or 3D channel that shows the cytoplasm or the membranes.
    seeds : labels of the image's shape, such as nuclei, or the `Result` that holds them.
    spacing : the pixel size along each axis.
    mask : true where cells may grow.
    borders : "dark" seams between bright cells, "bright" membranes, or "auto".
    reach : how far a cell may extend from the seeds, in the unit of `spacing`.

    Examples
    --------
    >>> image = np.ones((40, 80))
    >>> image[:, 29:32] = 0
    >>> seeds = np.zeros((40, 80), int)
    >>> seeds[18:23, 8:13], seeds[18:23, 68:73] = 3, 7
    >>> grow(image, seeds).labels[20, [0, 27, 33, 79]].tolist()
    [3, 3, 7, 7]
    """
    chosen = GrowSettings.checked(spacing=spacing, borders=borders, reach=reach)
    return finish(_run(image, seeds, mask, chosen, live=False))


def grow_steps(
    image: Any,
    seeds: Any,
    spacing: Sequence[float] | None = None,
    mask: Any = None,
    *,
    borders: str = "auto",
    reach: float | None = None,
) -> Iterator[Frame]:
    """`grow`, frame by frame. The last frame holds the result."""
    chosen = GrowSettings.checked(spacing=spacing, borders=borders, reach=reach)
    return _run(image, seeds, mask, chosen, live=True)


def _run(image: Any, seeds: Any, mask: Any, chosen: GrowSettings, live: bool) -> Iterator[Frame]:
    image, shape = check_image(image, chosen.spacing)
    seeds, _ = check_labels(seeds.labels if isinstance(seeds, Result) else seeds, None)
    if seeds.shape != shape:
        raise ValueError(f"the seeds have shape {seeds.shape}, but the image has shape {shape}")
    mask = check_mask(mask, shape)
    if math.prod(shape) > _MOST_PIXELS or not fits_in_memory(_BYTES * math.prod(shape)):
        raise ValueError("the image is too large to grow cells in memory; use a smaller region")
    seeds = np.asarray(seeds)
    if seeds.dtype == bool:
        from skimage.measure import label

        seeds = label(seeds)
    grey = read_grey(image, (slice(None),) * len(shape))
    return engine.run(grey, seeds, None if mask is None else np.asarray(mask), chosen, live)

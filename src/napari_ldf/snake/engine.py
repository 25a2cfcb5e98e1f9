"""The click engine, stage by stage."""

from collections.abc import Iterator

import numpy as np

from napari_ldf.click_settings import ClickSettings
from napari_ldf.image import read_grey
from napari_ldf.result import Frame, Result
from napari_ldf.snake.prompt import Prompt


def run(prompt: Prompt, settings: ClickSettings) -> Iterator[Frame]:
    """Outline the object that a prompt points at."""
    from scipy import ndimage
    from skimage.filters import threshold_otsu
    from skimage.measure import find_contours

    yield Frame("Looking around the click", 0.0)
    ndim = len(prompt.shape)
    point = prompt.include[0] if len(prompt.include) else np.array(prompt.shape) // 2
    box = tuple(slice(max(p - 48, 0), p + 49) for p in point)
    origin = np.array([s.start for s in box])
    grey = ndimage.gaussian_filter(np.nan_to_num(read_grey(prompt.image, box).astype(float)), 1)
    at = tuple(point - origin)
    level = (grey - threshold_otsu(grey.ravel())) * np.sign(grey[at] - np.median(grey))
    free = level > 0
    if prompt.taken is not None:
        free &= np.asarray(prompt.taken[box]) == 0
    labels = ndimage.label(free)[0]
    patch = ((labels == labels[at]) & free).astype(np.uint8)
    if patch.mean() > 0.4:
        patch[:] = 0
    level = (patch - 0.5).astype(np.float32)
    corner, count = tuple(origin.tolist()), int(patch.any())
    contour = None
    if ndim == 2 and count:
        contour = find_contours(np.pad(patch, 1), 0.5)[0][:-1] - 1 + origin
        for share in (0.25, 0.5, 0.75):
            yield Frame("Running the snake", share, contour=point + share * (contour - point))
    result = Result(prompt.shape, settings, True, count, patch, corner, level)
    yield Frame("Done", 1.0, level, (1,) * ndim, corner, contour, result)

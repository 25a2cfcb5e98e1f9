"""Beginning from a rough region: a drawn shape, or the object in the frame before."""

import numpy as np

from napari_ldf.snake.polygon import cover
from napari_ldf.snake.prompt import Patch, Prompt, box_of
from napari_ldf.snake.regions import depth_in
from napari_ldf.snake.window import read_taken, read_values, smooth


def region_of(vertices: np.ndarray, shape: tuple[int, ...]) -> Patch:
    """The image's pixels in a polygon, and those at its vertices, so that none is too thin."""
    low = np.floor(vertices.min(axis=0)).clip(0, shape).astype(int)
    high = np.ceil(vertices.max(axis=0) + 1).clip(0, shape).astype(int)
    return Patch(cover(np.ascontiguousarray(vertices - low), *(high - low).tolist(), 0.71), low)


def seeds_in(prompt: Prompt) -> np.ndarray:
    """Where to click in the start region: its middle, and its bright and its dark part's.

    The middle alone may miss a bent object, or one that has moved.
    """
    assert prompt.start is not None
    box = box_of(prompt.start.origin, prompt.start.end)
    values = smooth(read_values(prompt, box)[0], 1.0, prompt.sizes)
    region = prompt.start.mask & ~read_taken(prompt, box) & ~np.isnan(values)
    if not region.any():
        return np.empty((0, region.ndim), np.int64)
    bright = values > values[region].mean()
    seeds = []
    for part in region, region & bright, region & ~bright:
        if part.any():
            inside = depth_in(np.pad(part, 1), prompt.sizes, max(part.shape))
            seeds.append(np.unravel_index(inside.argmax(), inside.shape))
    return np.unique(seeds, axis=0) - 1 + prompt.start.origin

"""Going through an array of any size in blocks that fit in memory."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from napari_ldf.image import Array, Box

# Part of the saved file's format, and of its fingerprint.
_SIDE = 1024


def blocks(shape: Sequence[int]) -> list[Box]:
    """Boxes that cover a shape in raster order: squares on the last two axes, one plane thick."""
    steps = [1] * (len(shape) - 2) + [_SIDE] * 2
    sides = (
        [slice(at, min(at + step, length)) for at in range(0, length, step)]
        for length, step in zip(shape, steps, strict=True)
    )
    return list(product(*sides))


def ids_in(labels: Array) -> np.ndarray:
    """The labels in use, ascending, without 0."""
    found = [np.zeros(1, labels.dtype)]
    for box in blocks(labels.shape):
        if (flat := np.asarray(labels[box]).ravel()).any():
            found += [flat[:1], flat[1:][flat[1:] != flat[:-1]]]  # Far fewer than the pixels.
    ids = np.unique(np.concatenate(found))
    return ids[ids != 0]

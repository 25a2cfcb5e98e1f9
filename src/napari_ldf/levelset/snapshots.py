"""Pictures of a solver at work, small enough to cost next to nothing when nobody watches."""

from collections.abc import Sequence
from math import prod

import numpy as np

from napari_ldf.result import Frame

STAGE = "Finding outlines"
_CELLS = 100_000


def snapshot(field: np.ndarray, threshold: float, step: Sequence[int], progress: float) -> Frame:
    """A frame of samples from a field whose elements are `step` pixels wide."""
    skips, shape = [1] * field.ndim, list(field.shape)
    while prod(shape) > _CELLS:
        longest = max(shape)
        for axis, size in enumerate(shape):
            if 4 * size > longest:
                skips[axis], shape[axis] = 2 * skips[axis], (size + 1) // 2
    # Near each cell's middle, as far as the last cell, which may be cut short, allows.
    firsts = [
        min(skip // 2, (size - 1) % skip) for size, skip in zip(field.shape, skips, strict=True)
    ]
    sample = field[tuple(map(slice, firsts, field.shape, skips))]
    level = np.subtract(sample, np.float32(threshold), dtype=np.float32)
    if field.dtype.kind == "f":
        level[np.isnan(level)] = -1
    steps = tuple(size * skip for size, skip in zip(step, skips, strict=True))
    return Frame(STAGE, progress, level, steps, (0,) * field.ndim)

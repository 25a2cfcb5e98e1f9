"""Pictures of a solver at work, small enough to cost next to nothing when nobody watches."""

from collections.abc import Sequence
from math import prod

import numpy as np

from napari_ldf.result import Frame

STAGE = "Finding outlines"
_CELLS = 2**16


def snapshot(
    field: np.ndarray, threshold: float, step: Sequence[int], progress: float, cells: int = _CELLS
) -> Frame:
    """A frame of at most `cells` samples of a field whose elements are `step` pixels wide."""
    skips, shape = [1] * field.ndim, list(field.shape)
    while prod(shape) > cells:
        longest = shape.index(max(shape))
        skips[longest] *= 2
        shape[longest] = (shape[longest] + 1) // 2
    # Near each cell's middle, as far as the last cell, which may be cut short, allows.
    firsts = [
        min(skip // 2, (size - 1) % skip) for size, skip in zip(field.shape, skips, strict=True)
    ]
    sample = field[tuple(map(slice, firsts, field.shape, skips))]
    level = np.subtract(sample, np.float32(threshold), dtype=np.float32)
    steps = tuple(size * skip for size, skip in zip(step, skips, strict=True))
    return Frame(STAGE, progress, level, steps, (0,) * field.ndim)

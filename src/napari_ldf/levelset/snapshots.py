"""Pictures of a solver at work, small enough to cost next to nothing when nobody watches."""

from collections.abc import Sequence
from math import prod

import numpy as np

from napari_ldf.result import Frame

STAGE = "Finding outlines"
_CELLS = 2**18


def snapshot(
    field: np.ndarray,
    threshold: float,
    step: Sequence[int],
    progress: float,
    force: np.ndarray | None = None,
) -> Frame:
    """A frame of samples from a field whose elements are `step` pixels wide.

    A membership soon holds only 0 and 1, and would give outlines in stairs. Scaled by the size of
    its `force`, it has the smooth outlines that the final level set has.
    """
    skips, shape = [1] * field.ndim, list(field.shape)
    while prod(shape) > _CELLS:
        longest = max(shape)
        for axis, size in enumerate(shape):
            if 4 * size > longest:
                skips[axis], shape[axis] = 2 * skips[axis], (size + 1) // 2
    # Near each block's middle, as far as the last block, which may be cut short, allows.
    firsts = [
        min(skip // 2, (size - 1) % skip) for size, skip in zip(field.shape, skips, strict=True)
    ]
    lattice = tuple(map(slice, firsts, field.shape, skips))
    level = np.subtract(field[lattice], np.float32(threshold), dtype=np.float32)
    if force is not None:
        level *= np.abs(force.reshape(field.shape)[lattice])
    level[np.isnan(level)] = -1
    steps = tuple(size * skip for size, skip in zip(step, skips, strict=True))
    return Frame(STAGE, progress, level, steps, (0,) * field.ndim)

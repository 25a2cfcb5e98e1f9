"""A separable Gaussian, many times faster than scipy's."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from napari_ldf.ndimage.kernels import in_bands, kernel, subroutine
from napari_ldf.ndimage.simd import FLOATS, load, store

_TRUNCATE = 3.0


def gaussian_radius(sigma: float) -> int:
    """How many pixels to each side bear on a blurred pixel."""
    return int(_TRUNCATE * sigma + 0.5)


def gaussian(array: np.ndarray, sigmas: Sequence[float]) -> np.ndarray:
    """Blur a 2D or 3D array into a new float32 one, its edges mirrored. Sigma 0 skips an axis."""
    array = np.ascontiguousarray(array, np.float32)
    shape = array.shape
    if array.ndim == 3 and gaussian_radius(sigmas[0]):
        array = _blur_planes(array.reshape(1, shape[0], -1), sigmas[0], 0.0)
    return _blur_planes(array.reshape(-1, *shape[-2:]), sigmas[-2], sigmas[-1]).reshape(shape)


@lru_cache(maxsize=64)
def _half_kernel(sigma: float) -> np.ndarray:
    """Weights from the centre outwards. The centre's is halved, as it is read from both sides."""
    weights = np.exp(-0.5 * (np.arange(gaussian_radius(sigma) + 1) / (sigma or 1)) ** 2)
    weights[0] /= 2
    return (weights / (2 * weights.sum())).astype(np.float32)


def _blur_planes(planes: np.ndarray, down: float, across: float) -> np.ndarray:
    count, rows, columns = planes.shape
    weights = _half_kernel(down), _half_kernel(across)
    blurred = np.empty(planes.shape, np.float32)
    if columns < FLOATS:
        # Rows are read in whole vectors.
        planes = np.pad(planes, ((0, 0), (0, 0), (0, FLOATS - columns)))
    planes = planes.view()
    planes.flags.writeable = False  # one compiled signature, whatever the caller's array

    def band(start: int, stop: int) -> None:
        line = np.zeros(columns + 2 * (weights[1].size + FLOATS), np.float32)
        sources = np.empty((weights[0].size, 2), np.intp)
        _blur_rows(planes, blurred, *weights, line, sources, start, stop)

    in_bands(band, count * rows, planes.size)
    return blurred


@subroutine
def _mirrored(index: int, size: int) -> int:
    while index < 0 or index >= size:
        index = -1 - index if index < 0 else 2 * size - 1 - index
    return index


@kernel
def _blur_rows(
    planes: np.ndarray,
    blurred: np.ndarray,
    down: np.ndarray,
    across: np.ndarray,
    line: np.ndarray,
    sources: np.ndarray,
    start: int,
    stop: int,
) -> None:
    _, rows, columns = blurred.shape
    pitch = planes.shape[2]
    margin = across.size - 1
    for row in range(start, stop):
        y = row % rows
        for tap in range(down.size):
            sources[tap, 0] = (row - y + _mirrored(y - tap, rows)) * pitch
            sources[tap, 1] = (row - y + _mirrored(y + tap, rows)) * pitch
        for column in range(0, columns, FLOATS):
            x = min(column, pitch - FLOATS)  # the last vector overlaps the one before
            value = load(planes, row * pitch + x) * (down[0] + down[0])
            for tap in range(1, down.size):
                pair = load(planes, sources[tap, 0] + x) + load(planes, sources[tap, 1] + x)
                value += pair * down[tap]
            store(line, margin + x, value)
        for x in range(margin):
            line[margin - 1 - x] = line[margin + _mirrored(-1 - x, columns)]
            line[margin + columns + x] = line[margin + _mirrored(columns + x, columns)]
        for column in range(0, columns, FLOATS):
            x = min(column, pitch - FLOATS)
            value = load(line, margin + x) * (across[0] + across[0])
            for tap in range(1, across.size):
                value += (load(line, margin + x - tap) + load(line, margin + x + tap)) * across[tap]
            if columns >= FLOATS:
                store(blurred, row * columns + x, value)
            else:
                store(line, 0, value)
                for x in range(columns):
                    blurred[row // rows, y, x] = line[x]

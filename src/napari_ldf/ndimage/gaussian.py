"""A separable Gaussian, many times faster than scipy's."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from napari_ldf.ndimage.kernels import in_bands, kernel
from napari_ldf.ndimage.simd import FLOATS, load, repeat, store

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


@lru_cache(maxsize=256)
def _mirrored(size: int, margin: int) -> np.ndarray:
    """The index that each place reads, from `margin` before an axis to `margin` after it."""
    return np.pad(np.arange(size), margin, "symmetric")


def _blur_planes(planes: np.ndarray, down: float, across: float) -> np.ndarray:
    count, rows, columns = planes.shape
    weights = _half_kernel(down), _half_kernel(across)
    if columns < FLOATS:
        # Rows are read and written in whole vectors.
        planes = np.pad(planes, ((0, 0), (0, 0), (0, FLOATS - columns)))
    flat = planes.ravel()
    flat.flags.writeable = False  # one compiled signature, whatever the caller's array
    blurred = np.empty(planes.shape, np.float32)
    pitch, margin = planes.shape[2], weights[1].size - 1
    above = _mirrored(rows, weights[0].size - 1) * pitch
    beside = _mirrored(columns, margin) + margin

    def band(start: int, stop: int) -> None:
        line = np.zeros(pitch + 2 * margin, np.float32)
        _blur_rows(flat, blurred.ravel(), *weights, above, beside, line, rows, pitch, start, stop)

    in_bands(band, count * rows, planes.size)
    return np.ascontiguousarray(blurred[..., :columns])


@kernel
def _blur_rows(
    planes: np.ndarray,
    blurred: np.ndarray,
    down: np.ndarray,
    across: np.ndarray,
    above: np.ndarray,
    beside: np.ndarray,
    line: np.ndarray,
    rows: int,
    pitch: int,
    start: int,
    stop: int,
) -> None:
    margin, last = across.size - 1, pitch - FLOATS
    for row in range(start, stop):
        y = row % rows
        plane, middle = (row - y) * pitch, y + down.size - 1
        for column in range(0, pitch, FLOATS):
            x = min(column, last)  # the last vector overlaps the one before
            value = repeat(np.float32(0))
            for tap in range(down.size):
                one, two = above[np.uint64(middle - tap)], above[np.uint64(middle + tap)]
                value += (load(planes, plane + x + one) + load(planes, plane + x + two)) * down[tap]
            store(line, margin + x, value)
        for x in range(margin):
            end = beside.size - 1 - x
            line[x], line[end] = line[beside[x]], line[beside[end]]
        for column in range(0, pitch, FLOATS):
            x = min(column, last)
            value = repeat(np.float32(0))
            for tap in range(across.size):
                value += (load(line, margin + x - tap) + load(line, margin + x + tap)) * across[tap]
            store(blurred, row * pitch + x, value)

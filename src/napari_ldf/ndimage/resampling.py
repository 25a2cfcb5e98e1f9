"""Moving between the pixel grid and coarser grids of blocks."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from napari_ldf.ndimage.gaussian import gaussian
from napari_ldf.ndimage.kernels import in_bands, kernel


def as_volume(array: np.ndarray) -> np.ndarray:
    """A 3D view: kernels see a picture as a volume of one plane."""
    return array.reshape((1, *array.shape)[-3:])


def block_factors(size: float, spacing: Sequence[float]) -> tuple[int, ...]:
    """Pixels along each axis of a block about `size` wide. Powers of two, so that grids nest."""
    return tuple(2 ** max(0, round(math.log2(size / step))) for step in spacing)


def reduced_shape(shape: Sequence[int], factors: Sequence[int]) -> tuple[int, ...]:
    return tuple(-(-size // factor) for size, factor in zip(shape, factors, strict=True))


def block_mean(array: np.ndarray, factors: Sequence[int]) -> np.ndarray:
    """The mean of each block of a float32 array, leaving out NaN. The last blocks may be short."""
    shape = reduced_shape(array.shape, factors)
    blocks = np.empty(shape, np.float32)
    source, target = as_volume(np.ascontiguousarray(array)), as_volume(blocks)
    dz, dy, dx = (1, *factors)[-3:]

    def band(start: int, stop: int) -> None:
        sums, counts = np.zeros((2, shape[-1] * dx), np.float32)
        _mean_rows(source, target, dz, dy, dx, sums, counts, start, stop)

    in_bands(band, math.prod(shape[:-1]), array.size)
    return blocks


def upsample(blocks: np.ndarray, factors: Sequence[int], shape: tuple[int, ...]) -> np.ndarray:
    """Undo `block_mean` by linear interpolation, level beyond the outer centres."""
    array = np.empty(shape, np.float32)
    source, target = as_volume(np.ascontiguousarray(blocks, np.float32)), as_volume(array)
    dz, dy, dx = (1, *factors)[-3:]
    planes, rows = map(_places, target.shape, (dz, dy), source.shape)

    def band(start: int, stop: int) -> None:
        line = np.empty(source.shape[2] + 2, np.float32)
        _upsample_rows(source, target, planes, rows, dx, line, start, stop)

    in_bands(band, math.prod(shape[:-1]), array.size)
    return array


def blur(array: np.ndarray, sigma: float, spacing: Sequence[float]) -> np.ndarray:
    """A Gaussian that is round in physical units. One wider than the array only costs time."""
    sides = zip(spacing, array.shape, strict=True)
    return gaussian(array, [min(sigma / step, size) for step, size in sides])


@kernel
def _mean_rows(
    source: np.ndarray,
    target: np.ndarray,
    dz: int,
    dy: int,
    dx: int,
    sums: np.ndarray,
    counts: np.ndarray,
    start: int,
    stop: int,
) -> None:
    depth, height, width = source.shape
    _, rows, columns = target.shape
    zero = np.float32(0)
    for row in range(start, stop):
        cz, cy = divmod(row, rows)
        for x in range(width):
            sums[x] = counts[x] = zero
        for z in range(cz * dz, min(depth, (cz + 1) * dz)):
            for y in range(cy * dy, min(height, (cy + 1) * dy)):
                line = source[z, y]
                for x in range(width):
                    value = line[x]
                    sums[x] += value if value == value else zero
                    counts[x] += np.float32(value == value)
        out = target[cz, cy]
        if dx == 1:  # a constant stride vectorises
            for x in range(columns):
                out[x] = sums[x] / counts[x]
        elif dx == 2:
            for x in range(columns):
                out[x] = (sums[2 * x] + sums[2 * x + 1]) / (counts[2 * x] + counts[2 * x + 1])
        else:
            for x in range(columns):
                total = count = zero
                for at in range(np.uint64(x * dx), np.uint64(x * dx + dx)):
                    total += sums[at]
                    count += counts[at]
                out[x] = total / count


@lru_cache(maxsize=256)
def _places(pixels: int, factor: int, blocks: int) -> np.ndarray:
    """Where each pixel's centre lies, in blocks from the first block's centre."""
    return ((np.arange(pixels) + 0.5) / factor - 0.5).clip(0, blocks - 1)


@kernel
def _upsample_rows(
    source: np.ndarray,
    target: np.ndarray,
    planes: np.ndarray,
    rows: np.ndarray,
    dx: int,
    line: np.ndarray,
    start: int,
    stop: int,
) -> None:
    width, columns, quarter = source.shape[2], target.shape[2], np.float32(0.25)
    for row in range(start, stop):
        z, y = divmod(row, rows.size)
        z0, y0 = np.intp(planes[z]), np.intp(rows[y])
        deep, down = np.float32(planes[z] - z0), np.float32(rows[y] - y0)
        z1, y1 = z0 + (deep > 0), y0 + (down > 0)
        a, b, c, d = source[z0, y0], source[z0, y1], source[z1, y0], source[z1, y1]
        for x in range(width):
            near, far = a[x] + down * (b[x] - a[x]), c[x] + down * (d[x] - c[x])
            line[x + 1] = near + deep * (far - near)
        line[0], line[width + 1] = line[1], line[width]
        out, done = target[z, y], 0
        if dx == 2:  # a constant stride vectorises
            done = columns >> 1
            for x in range(done):
                here = line[x + 1]
                out[2 * x] = here + quarter * (line[x] - here)
                out[2 * x + 1] = here + quarter * (line[x + 2] - here)
        for phase in range(dx):
            share = np.float32((phase + 0.5) / dx - 0.5)
            side = 2 * (share > 0)
            for x in range(done, (columns - phase + dx - 1) // dx):
                here, other = line[np.uint64(x + 1)], line[np.uint64(x + side)]
                out[np.uint64(x * dx + phase)] = here + abs(share) * (other - here)

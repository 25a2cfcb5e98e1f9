"""Moving between the pixel grid and coarser grids of blocks."""

import math
from collections.abc import Sequence

import numpy as np

from napari_ldf.ndimage.gaussian import gaussian
from napari_ldf.ndimage.kernels import in_bands, kernel, subroutine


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

    def band(start: int, stop: int) -> None:
        line = np.empty(source.shape[2] + 2, np.float32)
        wide = np.empty(line.size * dx, np.float32)
        _upsample_rows(source, target, dz, dy, dx, line, wide, start, stop)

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
    for row in range(start, stop):
        cz, cy = divmod(row, target.shape[1])
        for x in range(sums.size):
            sums[x] = counts[x] = 0
        for z in range(cz * dz, min(depth, (cz + 1) * dz)):
            for y in range(cy * dy, min(height, (cy + 1) * dy)):
                line = source[z, y]
                for x in range(width):
                    known = line[x] == line[x]
                    sums[x] += line[x] if known else np.float32(0)
                    counts[x] += np.float32(known)
        out = target[cz, cy]
        _add_up(sums, dx, out)
        _add_up(counts, dx, sums)
        for x in range(out.size):
            out[x] /= sums[x]


@subroutine
def _add_up(line: np.ndarray, size: int, sums: np.ndarray) -> None:
    """Sum a line in groups of `size`."""
    groups = line.size // size
    if size == 1:  # a constant stride vectorises
        for x in range(groups):
            sums[x] = line[x]
    elif size == 2:
        for x in range(groups):
            sums[x] = line[2 * x] + line[2 * x + 1]
    else:
        for x in range(groups):
            total = np.float32(0)
            for at in range(np.uint64(x * size), np.uint64((x + 1) * size)):
                total += line[at]
            sums[x] = total


@subroutine
def _between(pixel: int, factor: int, blocks: int) -> tuple[int, int, np.float32]:
    """The two blocks whose centres flank a pixel, and the second one's share."""
    place = (pixel + 0.5) / factor - 0.5
    first = max(0, min(int(place), blocks - 2))
    share = min(max(place - first, 0.0), 1.0)
    return first, min(first + 1, blocks - 1), np.float32(share)


@kernel
def _upsample_rows(
    source: np.ndarray,
    target: np.ndarray,
    dz: int,
    dy: int,
    dx: int,
    line: np.ndarray,
    wide: np.ndarray,
    start: int,
    stop: int,
) -> None:
    depth, height, width = source.shape
    inner, after = line[1:], line[2:]
    for row in range(start, stop):
        z, y = divmod(row, target.shape[1])
        z0, z1, deep = _between(z, dz, depth)
        y0, y1, down = _between(y, dy, height)
        a, b, c, d = source[z0, y0], source[z0, y1], source[z1, y0], source[z1, y1]
        for x in range(width):
            near, far = a[x] + down * (b[x] - a[x]), c[x] + down * (d[x] - c[x])
            inner[x] = near + deep * (far - near)
        line[0], line[width + 1] = line[1], line[width]
        if dx == 2:  # a constant stride vectorises
            for x in range(width):
                wide[2 * x] = inner[x] + np.float32(0.25) * (line[x] - inner[x])
                wide[2 * x + 1] = inner[x] + np.float32(0.25) * (after[x] - inner[x])
        else:
            for phase in range(dx):
                share = np.float32((phase + 0.5) / dx - 0.5)
                other = line if share < 0 else after
                for x in range(width):
                    wide[np.uint64(x * dx + phase)] = inner[x] + abs(share) * (other[x] - inner[x])
        out = target[z, y]
        for x in range(out.size):
            out[x] = wide[x]

"""Grey values on one scale, with the pixels that say nothing mended or marked as NaN."""

import math
from typing import Any

import numpy as np

from napari_ldf.ndimage.kernels import in_bands, kernel, subroutine

# Far outside the grey range, yet safe to square in float32.
_LIMIT = np.float32(1000)
_ROWS_IN_CACHE = 32_768


def grey_range(image: np.ndarray, mask: np.ndarray | None) -> tuple[float, float]:
    """The lowest and highest grey value, rare outliers aside."""
    lattice: Any = (..., *(slice(None, None, size // 128 | 1) for size in image.shape[-2:]))
    # A few small objects on a flat background can slip through the lattice.
    for box, tail in (lattice, 0.001), (..., 0.0):
        values = (image[box] if mask is None else image[box][mask[box]]).ravel()
        values = values[np.isfinite(values)] if values.dtype.kind == "f" else values
        if values.size:
            rank = int(tail * values.size)
            low, high = _ranked(values, rank) if rank else (values.min(), values.max())
            if high > low:
                return float(low), float(high)
    return 0.0, 1.0


def _ranked(values: np.ndarray, rank: int) -> tuple[Any, Any]:
    """The values that have `rank` others below them, and above them."""
    # NumPy selects many times faster among floats than among bytes, and one rank at a time.
    values = values.astype(np.promote_types(values.dtype, np.float32))
    return np.partition(values, rank)[rank], np.partition(values, -1 - rank)[-1 - rank]


def normalise(
    image: np.ndarray, mask: np.ndarray | None, background: float, objects: float
) -> np.ndarray:
    """Float32 values that are 0 at the grey value `background` and 1 at `objects`.

    Lone bad pixels are mended. Padding, pixels outside the mask and wider gaps are NaN.
    """
    result = mend(image, background, objects)
    for box in _padding(image):
        result[box] = np.nan
    if mask is not None:
        np.copyto(result, np.nan, where=~mask)
    return result


def unpadded(image: np.ndarray, mask: np.ndarray | None) -> np.ndarray | None:
    """The mask, less any padding."""
    if boxes := _padding(image):
        mask = np.ones(image.shape, bool) if mask is None else mask.copy()
        for box in boxes:
            mask[box] = False
    return mask


def mend(image: np.ndarray, background: float = 0.0, objects: float = 1.0) -> np.ndarray:
    """Scale the grey values. A lone pixel beyond all its neighbours takes its value from them."""
    height, width = image.shape[-2:]
    planes = image.reshape(-1, height, width)
    result: np.ndarray = np.empty(planes.shape, np.float32)
    block = max(8, _ROWS_IN_CACHE // width)
    blocks = -(-height // block)

    def band(start: int, stop: int) -> None:
        # Float64 keeps the digits of values far from zero. NaN stands in for missing neighbours.
        rows = np.empty((block + 2, width))
        scaled = np.full((block + 2, width + 2), np.nan, np.float32)
        for index in range(start, stop):
            z, y = index // blocks, index % blocks * block
            first, last = max(0, y - 1), min(height, y + block + 1)
            rows[0] = rows[last - y + 1 :] = np.nan
            rows[first - y + 1 : last - y + 1] = planes[z, first:last]
            _mend(rows, background, objects - background, scaled, result[z, y : y + block])

    in_bands(band, len(planes) * blocks, image.size)
    return result.reshape(image.shape)


def _padding(image: np.ndarray) -> list[Any]:
    """Slabs of one value along the border, behind which noisy data begins all at once."""
    image = image.squeeze() if image.ndim == 3 and len(image) == 1 else image
    corners = image[tuple(slice(None, None, max(1, size - 1)) for size in image.shape)]
    faces = [image.swapaxes(0, axis)[end] for axis in range(image.ndim) for end in (0, -1)]
    value = next((face.flat[0] for face in faces if (face == face.flat[0]).all()), None)
    if value is None or np.count_nonzero(corners == value) < 2:
        return []
    differs = image != value
    axes = range(image.ndim)
    spans = [np.flatnonzero(differs.any(tuple(set(axes) - {axis}))) for axis in axes]
    if not spans[0].size:
        return []
    inner = image[tuple(slice(span[0], span[-1] + 1) for span in spans)]
    slabs = []
    for axis, span in enumerate(spans):
        for end, outside in (0, slice(span[0])), (-1, slice(span[-1] + 1, None)):
            face = inner.swapaxes(0, axis)[end].ravel()
            # The flat background of a drawing meets its objects in a few points, or flat ones.
            if np.mean(face == value) < 0.5 < np.count_nonzero(face[1:] != face[:-1]) / face.size:
                slabs.append((..., outside, *(slice(None),) * (image.ndim - 1 - axis)))
    return slabs


@kernel
def _mend(rows: np.ndarray, zero: float, span: float, scaled: np.ndarray, out: np.ndarray) -> None:
    height, width = out.shape
    for y in range(height + 2):
        source, target = rows[y], scaled[y, 1:]
        for x in range(width):
            value = np.float32((source[x] - zero) / span)
            finite = abs(source[x]) < math.inf
            target[x] = min(max(value, -_LIMIT), _LIMIT) if finite else np.float32(np.nan)
    for y in range(height):
        above, here, below, target = scaled[y], scaled[y + 1], scaled[y + 2], out[y]
        for x in range(width):
            low, high, known = _LIMIT, -_LIMIT, np.float32(0)
            low, high, known = _meet(above[x], above[x + 1], low, high, known)
            low, high, known = _meet(below[x], below[x + 1], low, high, known)
            low, high, known = _meet(above[x + 2], below[x + 2], low, high, known)
            low, high, known = _meet(here[x], here[x + 2], low, high, known)
            value = here[x + 1]
            gap = (low + high) * np.float32(0.5) if known >= 6 else value
            held = min(max(value, low), high) if known > 0 else value
            target[x] = held if value == value else gap


@subroutine
def _meet(
    one: np.float32, two: np.float32, low: np.float32, high: np.float32, known: np.float32
) -> tuple[np.float32, np.float32, np.float32]:
    """Widen a range by two neighbours. NaN fails every comparison, so it drops out."""
    low, high = one if one < low else low, one if one > high else high
    low, high = two if two < low else low, two if two > high else high
    return low, high, known + np.float32(one == one) + np.float32(two == two)

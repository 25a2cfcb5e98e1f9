"""Filters and statistics for which NumPy's and scipy's own would take longer than the growing."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from napari_ldf.ndimage.kernels import parallel_map

_STRIP_BYTES = 2**20


def dilate(array: np.ndarray, radius: float, spacing: Sequence[float]) -> np.ndarray:
    """The maximum over a box."""
    return _over_box(np.maximum, array, radius, spacing)


def erode(array: np.ndarray, radius: float, spacing: Sequence[float]) -> np.ndarray:
    """The minimum over a box."""
    return _over_box(np.minimum, array, radius, spacing)


def _over_box(pick: Any, array: np.ndarray, radius: float, spacing: Sequence[float]) -> np.ndarray:
    """In strips, whose many passes stay in the processor's cache."""
    reach = [min(round(radius / step), n) for step, n in zip(spacing, array.shape, strict=True)]
    rows = max(_STRIP_BYTES // array[0].nbytes, 8 * reach[0], 1)
    out = np.empty_like(array, order="C")

    def strip(start: int) -> None:
        low, high = start - reach[0], min(start + rows, len(array)) + reach[0]
        pads = np.transpose([reach, reach])
        pads[0] = max(-low, 0), max(high - len(array), 0)
        part = array[max(low, 0) : high]
        out[start : start + rows] = _in_padded(pick, np.pad(part, pads, "edge"), reach)

    parallel_map(strip, range(0, len(array), rows))
    return out


def _in_padded(pick: Any, padded: np.ndarray, reach: Sequence[int]) -> np.ndarray:
    """Each pass doubles the box's side, by comparing the flat array with itself shifted."""
    padded = np.ascontiguousarray(padded)
    now, then, size = padded.ravel(), np.empty(padded.size, padded.dtype), padded.size
    for half, stride in zip(reach, padded.strides, strict=True):
        side = 1
        while side <= 2 * half:
            more = min(side, 2 * half + 1 - side)
            shift = more * stride // padded.itemsize
            side, size = side + more, size - shift
            pick(now[:size], now[shift : shift + size], out=then[:size])
            now, then = then, now
    return now.reshape(padded.shape)[tuple(map(slice, padded.shape - 2 * np.array(reach)))]


def over_blocks(pick: Any, array: np.ndarray, factors: Sequence[int]) -> np.ndarray:
    """The maximum or minimum of each block, by NumPy's function for two arrays."""
    for axis, factor in enumerate(factors):
        rows = np.moveaxis(array, axis, 0)
        best = rows[::factor].copy()
        for first in range(1, min(factor, len(rows))):
            more = rows[first::factor]
            pick(best[: len(more)], more, out=best[: len(more)])
        array = np.moveaxis(best, 0, axis)
    return array


def sample(array: np.ndarray) -> np.ndarray:
    """Some thousands of values, from all over an array."""
    return array.flat[:: 1 + 2 * (array.size // 16_000)]


def quantiles(values: np.ndarray, *shares: float) -> list[float]:
    """0 where there are no values."""
    ranked = np.sort(values, axis=None)
    return [float(ranked[int(share * ranked.size)]) if ranked.size else 0.0 for share in shares]


def median(values: np.ndarray, axis: int = -1) -> np.ndarray:
    """The median of what is not NaN; NaN where nothing is left."""
    middle = np.count_nonzero(~np.isnan(values), axis, keepdims=True) // 2
    return np.take_along_axis(np.sort(values, axis), middle, axis).squeeze(axis)


def facing(one: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The flat index of each pixel of one region that has a face on another, and of that pixel."""
    firsts, seconds, stride = [], [], 1
    for length in one.shape[::-1]:
        for early, late, forwards in ((one, other, True), (other, one, False)):
            at = np.flatnonzero(early.ravel()[:-stride] & late.ravel()[stride:])
            at = at[at // stride % length != length - 1]
            firsts.append(at if forwards else at + stride)
            seconds.append(at + stride if forwards else at)
        stride *= length
    return np.concatenate(firsts), np.concatenate(seconds)

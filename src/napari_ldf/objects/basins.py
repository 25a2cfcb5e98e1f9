"""The watershed basins of a region's distance map: every place at which it might be cut.

This is a distance transform and a watershed that visit only the foreground's runs and sort
nothing, which makes them many times quicker than the general ones. Arrays are flat and padded by
one pixel, so that a neighbour is an offset in 2D and 3D alike.
"""

from collections.abc import Callable
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from napari_ldf.ndimage.kernels import allocating_kernel, in_bands, kernel
from napari_ldf.ndimage.run_lengths import Runs

# The padding. It is not background: an object that the border cuts goes on beyond it.
_BEYOND = -1.0
_FAR = 1e12


class Basins(NamedTuple):
    """Runs whose regions are the basins, numbered from 0, and how these meet.

    `peak` is each basin's greatest distance from the background and the seams. `pairs` are the
    basins that touch. Their common border has an `area`, which in 2D is a length, over which the
    probability of a seam sums to `seam`.
    """

    runs: Runs
    peak: np.ndarray
    pairs: np.ndarray
    area: np.ndarray
    seam: np.ndarray


def find_basins(runs: Runs, seams: np.ndarray, spacing: tuple[float, ...]) -> Basins:
    """Divide runs from `connect` among the peaks of their smoothed distance map.

    `seams` holds the log-odds of a seam. Where they are positive, a pixel counts as background
    for the distances, but still joins a basin.
    """
    shape, seams = seams.shape, np.pad(seams.astype(np.float32, copy=False), 1).reshape(-1)
    padded = tuple(length + 2 for length in shape)
    strides = np.array([prod(padded[axis + 1 :]) for axis in range(len(shape))])
    start = (np.column_stack(np.unravel_index(runs.start, shape)) + 1) @ strides
    stop = start + runs.stop - runs.start
    height = _distance_map(start, stop, seams, padded, strides, spacing)

    steps = np.array([step for step in product((-1, 0, 1), repeat=len(shape)) if any(step)])
    offsets = steps @ strides
    weights = (1 / np.linalg.norm(steps * spacing, axis=1)).astype(np.float32)
    basin = np.zeros(height.size, np.int64)
    in_bands(
        lambda a, b: _climb(start[a:b], stop[a:b], height, offsets, weights, basin),
        len(start),
        height.size,
    )
    count, run_count = _name(start, stop, basin)
    pieces, peak = np.empty((3, run_count), np.int64), np.zeros(count, np.float32)
    _divide(start, stop, runs.start, basin, height, pieces, peak)

    room, used = 4 * count, -1
    while used < 0:
        pairs, sums = np.empty((room, 2), np.int64), np.zeros((2, room), np.float32)
        used = _meet(start, stop, basin, seams, offsets[offsets > 0], peak, pairs, sums)
        room *= 4
    # Crofton's formula: a border of unit area is crossed this often, on average over directions.
    crossings = (1 / weights).sum() / prod(spacing) * (1 / np.pi if len(shape) == 2 else 1 / 4)
    return Basins(Runs(*pieces), peak, pairs[:used], *(sums[:, :used] / crossings))


def _distance_map(
    start: np.ndarray,
    stop: np.ndarray,
    seams: np.ndarray,
    padded: tuple[int, ...],
    strides: np.ndarray,
    spacing: tuple[float, ...],
) -> np.ndarray:
    """The distance to the background, smoothed by a pixel to level the outline's stairs."""
    maps = np.zeros((2, *padded), np.float32)
    for axis in range(1, maps.ndim):
        np.moveaxis(maps, axis, 0)[[0, -1]] = _BEYOND
    height, spare = maps.reshape(2, -1)

    def on_runs(task: Callable[..., None], *arguments: object) -> None:
        in_bands(lambda a, b: task(start[a:b], stop[a:b], *arguments), len(start), height.size)

    on_runs(_along_rows, seams, height, float(spacing[-1]))
    for axis in range(len(padded) - 1):
        on_runs(_across_rows, height, strides[axis], padded[axis], float(spacing[axis]))
    for stride, size in 2 * list(zip(strides, spacing, strict=True)):
        on_runs(_smooth, height, spare, stride, np.float32(0.25 / size**2))
        height, spare = spare, height
    on_runs(_tilt, seams, height)
    return height


@kernel
def _along_rows(
    start: np.ndarray, stop: np.ndarray, seams: np.ndarray, distance: np.ndarray, size: float
) -> None:
    for run in range(len(start)):
        left = start[run] - 1 if distance[start[run] - 1] == 0 else -_FAR
        for at in range(start[run], stop[run]):
            left = at if seams[at] > 0 else left
            distance[at] = (at - left) * size
        right = stop[run] if distance[stop[run]] == 0 else _FAR
        for at in range(stop[run] - 1, start[run] - 1, -1):
            right = at if seams[at] > 0 else right
            distance[at] = min(distance[at], (right - at) * size)


@kernel
def _tilt(start: np.ndarray, stop: np.ndarray, seams: np.ndarray, height: np.ndarray) -> None:
    """Turn the log-odds into probabilities, and make a wide seam slope towards its middle."""
    for run in range(len(start)):
        for at in range(np.uint64(start[run]), np.uint64(stop[run])):
            seams[at] = 1 / (1 + np.exp(-min(seams[at], np.float32(12))))
            height[at] += np.float32(0.1) * (1 - seams[at])


@allocating_kernel
def _across_rows(
    start: np.ndarray, stop: np.ndarray, distance: np.ndarray, stride: int, length: int, size: float
) -> None:
    """Extend the distances along one more axis, for each column that begins in these runs.

    Felzenszwalb and Huttenlocher's lower envelope of parabolas.
    """
    site, lift, since = np.empty(length), np.empty(length), np.empty(length)
    for run in range(len(start)):
        for before in range(start[run] - stride, stop[run] - stride):
            if distance[before] > 0:
                continue
            top, i = -1, 0
            while True:
                value = np.float64(distance[before + i * stride])
                if 0 <= value < _FAR / 4:
                    raised, crossing = (value / size) ** 2 + i * i, -_FAR
                    while top >= 0:
                        crossing = (raised - lift[top]) / (2 * (i - site[top]))
                        if top == 0 or crossing > since[top]:
                            break
                        top -= 1
                    top += 1
                    site[top], lift[top], since[top] = i, raised, crossing
                if i > 0 and value <= 0:
                    break
                i += 1
            if top < 0:
                continue
            for j in range(i - 1, 0, -1):
                while top > 0 and since[top] > j:
                    top -= 1
                distance[before + j * stride] = size * np.sqrt(lift[top] + j * (j - 2 * site[top]))


@kernel
def _smooth(
    start: np.ndarray, stop: np.ndarray, old: np.ndarray, new: np.ndarray, stride: int, rate: float
) -> None:
    step = np.uint64(stride)
    for run in range(len(start)):
        for at in range(np.uint64(start[run]), np.uint64(stop[run])):
            here, before, after = old[at], old[at - step], old[at + step]
            before, after = here if before < 0 else before, here if after < 0 else after
            new[at] = here + rate * ((before - here) + (after - here))


@kernel
def _climb(
    start: np.ndarray,
    stop: np.ndarray,
    height: np.ndarray,
    offsets: np.ndarray,
    weights: np.ndarray,
    uphill: np.ndarray,
) -> None:
    """Point each pixel at its steepest neighbour, or on a peak at itself."""
    for run in range(len(start)):
        for at in range(start[run], stop[run]):
            here, steepest, step = height[at], np.float32(0), 0
            for k in range(len(offsets)):
                slope = (height[np.uint64(at + offsets[k])] - here) * weights[k]
                # Level ground leads forwards, so that a flat ridge is one peak.
                if slope > steepest or (slope == steepest and offsets[k] > 0):
                    steepest, step = slope, offsets[k]
            uphill[at] = at + step


@kernel
def _name(start: np.ndarray, stop: np.ndarray, basin: np.ndarray) -> tuple[int, int]:
    """Replace each pointer by ``~number`` of its peak. Returns the numbers of basins and runs."""
    count = run_count = 0
    for run in range(len(start)):
        for at in range(start[run], stop[run]):
            top = at
            while basin[top] > 0 and basin[top] != top:
                top = basin[top]
            if basin[top] == top:
                basin[top] = ~count
                count += 1
            walker = at
            while walker != top:
                following = basin[walker]
                basin[walker] = basin[top]
                walker = following
            run_count += basin[at] != basin[at - 1]
    return count, run_count


@kernel
def _divide(
    start: np.ndarray,
    stop: np.ndarray,
    unpadded: np.ndarray,
    basin: np.ndarray,
    height: np.ndarray,
    pieces: np.ndarray,
    peak: np.ndarray,
) -> None:
    piece = -1
    for run in range(len(start)):
        shift = unpadded[run] - start[run]
        for at in range(start[run], stop[run]):
            name = ~basin[at]
            if basin[at] != basin[at - 1]:
                piece += 1
                pieces[0, piece], pieces[2, piece] = at + shift, name
            pieces[1, piece] = at + shift + 1
            peak[name] = max(peak[name], height[at])


@allocating_kernel
def _meet(
    start: np.ndarray,
    stop: np.ndarray,
    basin: np.ndarray,
    seams: np.ndarray,
    offsets: np.ndarray,
    peak: np.ndarray,
    pairs: np.ndarray,
    sums: np.ndarray,
) -> int:
    """List the basins that touch. Returns the number of pairs, or -1 if they do not fit."""
    # A pair is chained to its lower basin, which has the fewer neighbours to search.
    latest, earlier = np.zeros(len(peak), np.int64), np.empty(len(pairs), np.int64)
    used = 0
    for run in range(len(start)):
        for offset in offsets:
            for at in range(start[run], stop[run]):
                here, there = basin[np.uint64(at)], basin[np.uint64(at + offset)]
                if there == here or there == 0:
                    continue
                low, high = ~here, ~there
                if peak[low] > peak[high] or (peak[low] == peak[high] and low > high):
                    low, high = high, low
                pair = latest[low] - 1
                while pair >= 0 and pairs[pair, 1] != high:
                    pair = earlier[pair]
                if pair < 0:
                    if used == len(pairs):
                        return -1
                    pair, used = used, used + 1
                    pairs[pair, 0], pairs[pair, 1] = low, high
                    earlier[pair], latest[low] = latest[low] - 1, used
                sums[0, pair] += 1
                sums[1, pair] += max(seams[at], seams[at + offset])
    return used

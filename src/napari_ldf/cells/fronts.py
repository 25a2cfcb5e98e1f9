"""Fronts that race outwards from seeds, each pixel going to the first to arrive.

This is Dijkstra's algorithm with Dial's buckets: times are whole numbers, so no heap is needed.
"""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from napari_ldf.ndimage.kernels import kernel
from napari_ldf.ndimage.simd import prefetch

_TICKS = 5  # for one pixel of level ground; a diagonal is then 7
_NEVER = np.int32(2**31 - 1)
# A bucket is a stack of pixels, in pages of a pool. A page begins with the top of the page below.
_PAGE = 128
# Fronts lie all over the image, so their pixels are fetched into the cache this many turns ahead.
_AHEAD = 6


class Fronts:
    """The race over `cost`, the time for each pixel against level ground's 1. Cost 0 is a wall.

    Attributes
    ----------
    labels : the front that holds each pixel so far; 0 for none.
    """

    def __init__(self, cost: np.ndarray, crest: int, spacing: Sequence[float]) -> None:
        self._core, self._crest = (slice(1, -1),) * cost.ndim, crest
        self._cost = np.pad(cost, 1)
        self._labels, self._way = np.zeros((2, *self._cost.shape), np.int32)
        self._time = (self._cost > 0) * _NEVER  # nothing arrives at a wall before time 0
        moves = np.array([*product((-1, 0, 1), repeat=cost.ndim)])
        moves = moves[np.isin(np.abs(moves).sum(axis=1), (1, 2))]  # over faces and edges
        self._offsets = moves @ np.array(self._cost.strides)
        self._rows = np.append(0, self._offsets[moves[:, -1] == 0])
        self._lengths = np.rint(_TICKS * np.linalg.norm(moves * spacing, axis=1)).astype(np.int64)
        self.labels = self._labels[self._core]

    def race(self, seeds: np.ndarray, delay: float, reach: float, stride: float) -> Iterator[float]:
        """Send a front from each nonzero seed, to take all that it gets to sooner than any before.

        They wait for `delay`, and no path gets longer than `reach`. Yields the share of the ground
        that is settled, after each `stride` or more. All three are lengths of level ground.
        """
        now, far = round(delay * _TICKS), int(min(reach * _TICKS, 2**30))
        sources = np.flatnonzero(np.pad(seeds != 0, 1))
        for array, values in ((self._labels, seeds[seeds != 0]), (self._time, now), (self._way, 0)):
            array.ravel()[sources] = values
        # Each bucket's last entry in the pool. Page 0 stays empty, so 0 says that there is none.
        tops = np.zeros(1 << int(255 * self._lengths.max()).bit_length(), np.int64)
        pool, tops[now % len(tops)] = _stacked(sources[::-1])
        arrays = [array.ravel() for array in (self._labels, self._time, self._way, self._cost)]
        arrays += [self._offsets, self._rows, self._lengths, tops]
        # The time; how many entries wait and are done; the first free page, and the first unused.
        state = np.array([now, len(sources), 0, 0, len(pool)])
        total = np.count_nonzero(self._cost)
        while state[1]:
            until = float(state[0] + max(stride * _TICKS, state[0] / 8, 1))
            while not _advance(*arrays, pool, state, until, far, self._crest):
                pool = np.append(pool, np.zeros(len(pool) + len(tops) * _PAGE, np.int32))
            yield min(state[2] / total, 1.0)

    def beyond(self, length: float) -> np.ndarray:
        """Where no front came but over a crest, or by a path longer than `length`."""
        way = self._way[self._core]
        return (way & 1 == 1) | (way > 2 * _TICKS * length) | (self.labels == 0)


def _stacked(pixels: np.ndarray) -> tuple[np.ndarray, int]:
    """A pool that holds one bucket, and that bucket's top."""
    pages, rest = divmod(len(pixels) - 1, _PAGE - 1)
    pool = np.zeros((pages + 2, _PAGE), np.int32)
    pool[1:, 1:] = np.resize(pixels, (pages + 1, _PAGE - 1))
    pool[2:, 0] = np.arange(2, pages + 2) * _PAGE - 1
    return pool.ravel(), (pages + 1) * _PAGE + 1 + rest


@kernel
def _advance(
    labels: np.ndarray,
    time: np.ndarray,
    way: np.ndarray,
    cost: np.ndarray,
    offsets: np.ndarray,
    rows: np.ndarray,
    lengths: np.ndarray,
    tops: np.ndarray,
    pool: np.ndarray,
    state: np.ndarray,
    until: float,
    far: int,
    crest: int,
) -> bool:
    """Settle each pixel that is reached before `until`. Returns False if the pool is full first.

    `way` is twice the length of a pixel's path, plus 1 if that has crossed a crest.
    """
    now, waiting, done, free, unused = state[0], state[1], state[2], state[3], state[4]
    wrap, full = len(tops) - 1, len(pool) - len(offsets) * _PAGE
    while waiting and now < until and unused <= full:
        top = tops[now & wrap]
        if not top:
            now += 1
            continue
        at, slot, waiting = pool[top], top & (_PAGE - 1), waiting - 1
        tops[now & wrap] = top - 1
        if slot == 1:
            tops[now & wrap], pool[top - 1], free = pool[top - 1], free, top - 1
        elif slot > _AHEAD:
            for row in rows:
                soon = pool[top - _AHEAD] + row
                prefetch(labels, soon)
                prefetch(time, soon)
                prefetch(way, soon)
                prefetch(cost, soon)
        if time[at] != now:  # Another front has come sooner since.
            continue
        done += 1
        path, label, here = way[at] | (cost[at] >= crest), labels[at], np.int64(cost[at])
        if path // 2 > far:
            continue
        for move in range(len(offsets)):
            to = np.uint64(at + offsets[move])
            arrival = now + (lengths[move] * (here + cost[to]) + 1) // 2
            if arrival >= time[to]:
                continue
            top = tops[arrival & wrap]
            if not top or top & (_PAGE - 1) == _PAGE - 1:
                page = free or unused
                free, unused = (pool[free], unused) if free else (0, unused + _PAGE)
                pool[page], top = top, page
            pool[top + 1], tops[arrival & wrap], waiting = to, top + 1, waiting + 1
            time[to], labels[to], way[to] = arrival, label, path + 2 * lengths[move]
    state[0], state[1], state[2], state[3], state[4] = now, waiting, done, free, unused
    return unused <= full

"""Connected regions, held as runs of pixels: far fewer things to join and count than pixels."""

from functools import partial
from math import prod
from typing import NamedTuple

import numpy as np

from napari_ldf.ndimage.kernels import in_bands, kernel, subroutine


class Runs(NamedTuple):
    """Stretches of the flattened image, in raster order, each belonging to one region."""

    start: np.ndarray
    stop: np.ndarray
    region: np.ndarray

    def only(self, wanted: np.ndarray) -> "Runs":
        """The runs of the regions for which `wanted`, indexed by region, is true."""
        kept = wanted[self.region]
        return Runs(self.start[kept], self.stop[kept], self.region[kept])

    def total(self, values: np.ndarray) -> np.ndarray:
        """The sum of one value a run over each region, indexed by region."""
        return np.bincount(self.region, values, minlength=1)


def connect(level: np.ndarray, diagonal: bool = True) -> tuple[Runs, int]:
    """The connected regions of ``level > 0``, numbered from 1, and their count."""
    rows = level.reshape(-1, level.shape[-1])
    width = rows.shape[1]
    ends = np.concatenate(in_bands(partial(_ends, rows), len(rows), rows.size // 4))
    start, stop = np.ascontiguousarray(ends.reshape(-1, 2).T)
    first = start.searchsorted(width * np.arange(len(rows) + 1))
    height = level.shape[-2] if level.ndim > 1 else 1
    region = np.arange(first[-1])
    count = _join(first, start, stop, height, width, int(diagonal), region)
    return Runs(start, stop, region), count


def paint(runs: Runs, shape: tuple[int, ...]) -> tuple[np.ndarray, int]:
    """A label image with the regions numbered from 1 in raster order, and their count."""
    firsts = np.full(runs.region.max(initial=0) + 1, len(runs.region))
    np.minimum.at(firsts, runs.region, order := np.arange(len(runs.region)))
    heads = runs.region[firsts[runs.region] == order]
    ids = np.zeros(len(firsts), np.int32)
    ids[heads] = order[: len(heads)] + 1
    flat = np.zeros(prod(shape), np.int32)
    start, stop, label = runs.start, runs.stop, ids[runs.region]
    in_bands(lambda a, b: _fill(start[a:b], stop[a:b], label[a:b], flat), len(label), flat.size)
    return flat.reshape(shape), len(heads)


def at_border(runs: Runs, shape: tuple[int, ...]) -> np.ndarray:
    """Whether each region touches the image's border, indexed by region.

    An axis of length one has no border: a single slice is a 2D image.
    """
    touches = np.zeros(len(runs.start), bool)
    for axis, length in enumerate(shape):
        if length > 1:
            stride = prod(shape[axis + 1 :])
            begin, end = runs.start // stride, (runs.stop - 1) // stride
            touches |= (begin % length == 0) | (begin % length + end - begin >= length - 1)
    return runs.total(touches) > 0


def fill_holes(region: np.ndarray) -> np.ndarray:
    """A boolean region together with the background that it encloses."""
    gaps, _ = connect(~region, diagonal=False)
    return paint(gaps.only(at_border(gaps, region.shape)), region.shape)[0] == 0


def _ends(rows: np.ndarray, top: int, bottom: int) -> np.ndarray:
    """The flat index at which each run of some rows starts, and stops, in turn."""
    inside = np.zeros((bottom - top, rows.shape[1] + 2), bool)
    inside[:, 1:-1] = rows[top:bottom] if rows.dtype == bool else rows[top:bottom] > 0
    steps = np.flatnonzero(inside[:, 1:] != inside[:, :-1])
    return steps - steps // (rows.shape[1] + 1) + top * rows.shape[1]


@subroutine
def root(parent: np.ndarray, item: int) -> int:
    """The head of an item's set in a union-find forest."""
    while parent[item] != item:
        parent[item] = parent[parent[item]]
        item = parent[item]
    return item


@kernel
def _join(
    first: np.ndarray,
    start: np.ndarray,
    stop: np.ndarray,
    height: int,
    width: int,
    reach: int,
    parent: np.ndarray,
) -> int:
    """Join each run to those it touches in earlier rows; `parent` ends as region numbers."""
    for row in range(len(first) - 1):
        for dz, dy in ((0, -1), (1, 0), (1, -1), (1, 1)):
            other = row - dz * height + dy
            if other < 0 or not 0 <= row % height + dy < height or abs(dz * dy) > reach:
                continue
            shift = (row - other) * width
            a, b = first[row], first[other]
            while a < first[row + 1] and b < first[other + 1]:
                if start[a] < stop[b] + shift + reach and start[b] + shift < stop[a] + reach:
                    one, two = root(parent, a), root(parent, b)
                    parent[max(one, two)] = min(one, two)
                if stop[a] < stop[b] + shift:
                    a += 1
                else:
                    b += 1
    count = 0
    for run in range(len(parent)):
        # A parent comes before its child, so it holds its region's number by now.
        if parent[run] == run:
            count += 1
            parent[run] = count
        else:
            parent[run] = parent[parent[run]]
    return count


@kernel
def _fill(start: np.ndarray, stop: np.ndarray, label: np.ndarray, flat: np.ndarray) -> None:
    for run in range(len(label)):
        value = label[run]
        for at in range(np.uint64(start[run]), np.uint64(stop[run])):
            flat[at] = value

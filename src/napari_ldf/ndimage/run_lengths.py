"""Connected regions, held as runs of pixels: far fewer things to join and count than pixels."""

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
    rows = np.require(level, np.float32, ["C", "W"]).reshape(-1, level.shape[-1])
    first = np.zeros(len(rows) + 1, np.int64)
    in_bands(lambda a, b: _count(rows[a:b], first[a + 1 : b + 1]), len(rows), rows.size)
    np.cumsum(first, out=first)
    start, stop = np.empty((2, first[-1]), np.int64)

    def scan(top: int, bottom: int) -> None:
        words = np.zeros(rows.shape[1] // 8 + 1, np.uint64)
        _scan(rows, top, bottom, first, start, stop, words.view(np.uint8), words)

    in_bands(scan, len(rows), rows.size)
    height = level.shape[-2] if level.ndim > 1 else 1
    region = np.arange(first[-1])
    count = _join(first, start, stop, height, rows.shape[1], int(diagonal), region)
    return Runs(start, stop, region), count


def paint(runs: Runs, shape: tuple[int, ...]) -> tuple[np.ndarray, int]:
    """A label image with the regions numbered from 1 in raster order, and their count."""
    ids = np.zeros(runs.region.max(initial=0) + 1, np.int32)
    count = _number(runs.region, ids)
    flat = np.zeros(prod(shape), np.int32)
    start, stop, label = runs.start, runs.stop, ids[runs.region]
    in_bands(lambda a, b: _fill(start[a:b], stop[a:b], label[a:b], flat), len(label), flat.size)
    return flat.reshape(shape), count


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


@kernel
def _count(rows: np.ndarray, counts: np.ndarray) -> None:
    for y in range(len(rows)):
        here, before = rows[y, 1:], rows[y]
        count = np.int32(before[0] > 0)
        for x in range(len(here)):
            count = np.int32(count + ((here[x] > 0) & ~(before[x] > 0)))
        counts[y] = count


@kernel
def _scan(
    rows: np.ndarray,
    top: int,
    bottom: int,
    first: np.ndarray,
    start: np.ndarray,
    stop: np.ndarray,
    inside: np.ndarray,
    words: np.ndarray,
) -> None:
    """`inside` is scratch for a row and a zero after it, and `words` is the same memory."""
    width = rows.shape[1]
    for y in range(top, bottom):
        if first[y] == first[y + 1]:
            continue
        row = rows[y]
        for i in range(width):
            inside[i] = row[i] > 0
        x = 0
        for run in range(first[y], first[y + 1]):
            while not inside[np.uint64(x)]:
                x += 1
                if x & 7 == 0:
                    # Background is most of an image: skip it eight pixels at a time.
                    while words[np.uint64(x >> 3)] == 0:
                        x += 8
            start[run] = y * width + x
            while inside[np.uint64(x)]:
                x += 1
            stop[run] = y * width + x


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
def _number(region: np.ndarray, ids: np.ndarray) -> int:
    count = 0
    for name in region:
        if ids[name] == 0:
            count += 1
            ids[name] = count
    return count


@kernel
def _fill(start: np.ndarray, stop: np.ndarray, label: np.ndarray, flat: np.ndarray) -> None:
    for run in range(len(label)):
        value = label[run]
        for at in range(np.uint64(start[run]), np.uint64(stop[run])):
            flat[at] = value

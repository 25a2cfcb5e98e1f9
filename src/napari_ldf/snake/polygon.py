"""Closed polygons, as rows that begin with (y, x). Outlines run so that their area is positive."""

from collections.abc import Sequence

import numpy as np

from napari_ldf.ndimage.kernels import kernel
from napari_ldf.snake.prompt import Region

# Sides are at most this long, so two that cross begin in neighbouring squares of twice this size.
LONGEST_SIDE = 1.5
_SQUARE, _HASH = 2 * LONGEST_SIDE, 7919
_AROUND = np.add.outer([-_HASH, 0, _HASH], [-1, 0, 1]).ravel()


def circle(centre: np.ndarray, radius: float) -> np.ndarray:
    """A circle with a vertex about every pixel."""
    angles = np.linspace(0, 2 * np.pi, 4 * int(np.ceil(np.pi * radius / 2 + 1)), endpoint=False)
    return centre + radius * np.column_stack([np.cos(angles), np.sin(angles)])


def outline_of(region: Region) -> np.ndarray:
    """The outline of a region's largest piece."""
    from skimage.measure import find_contours

    rings = [ring[:-1] for ring in find_contours(np.pad(region.mask, 1), 0.5)]
    ring = max(rings, key=lambda ring: abs(area(ring)))
    return ring[:: 1 if area(ring) > 0 else -1] - 1 + region.origin


def region_of(vertices: np.ndarray, shape: tuple[int, ...]) -> Region:
    """The image's pixels in a polygon, and those at its vertices, so that none is too thin."""
    low = np.floor(vertices.min(axis=0)).clip(0, shape).astype(int)
    high = np.ceil(vertices.max(axis=0) + 1).clip(0, shape).astype(int)
    return Region(cover(vertices - low, (high - low).tolist(), 0.71), low)


def area(points: np.ndarray) -> float:
    """The signed area."""
    y, x = points[:, 0], points[:, 1]
    return float((y[:-1] * x[1:] - y[1:] * x[:-1]).sum() + y[-1] * x[0] - y[0] * x[-1]) / 2


def cover(points: np.ndarray, shape: Sequence[int], slack: float) -> np.ndarray:
    """The pixels inside a polygon, or within `slack` of one of its vertices."""
    return enclosed(points, shape) | near_vertices(points, shape, slack)


def enclosed(points: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """The pixels around which a polygon winds."""
    y, x = np.vstack([points[-1:], points]).T[:2]
    rows = np.ceil(y).clip(0, shape[0]).astype(int)
    rises = np.diff(rows)
    # One entry for each row that each side crosses.
    side = np.repeat(np.arange(len(rises)), np.abs(rises))
    row = np.minimum(rows[side], rows[side + 1]) + np.arange(len(side)) - side.searchsorted(side)
    column = x[side] + (row - y[side]) * np.diff(x)[side] / np.diff(y)[side]
    turns = np.zeros((shape[0], shape[1] + 1), np.int8)
    places = row, np.ceil(column).clip(0, shape[1]).astype(int)
    np.add.at(turns, places, np.sign(rises[side]).astype(np.int8))
    return turns[:, :-1].cumsum(axis=1, dtype=np.int8) != 0


def near_vertices(points: np.ndarray, shape: Sequence[int], slack: float) -> np.ndarray:
    """The pixels within `slack` of a vertex."""
    places = np.ceil(points[:, :2, None] - slack) + np.arange(int(2 * slack) + 1)
    outside = (places < 0) | (places >= np.reshape(shape, (2, 1)))
    squares = np.where(outside, np.inf, np.square(places - points[:, :2, None]))
    vertex, down, across = np.nonzero(squares[:, 0, :, None] + squares[:, 1, None] <= slack**2)
    near = np.zeros(shape, bool)
    near[places[vertex, 0, down].astype(int), places[vertex, 1, across].astype(int)] = True
    return near


def untangle(points: np.ndarray, moved: np.ndarray) -> np.ndarray:
    """Cut a polygon wherever a side that has `moved` crosses another, keeping the larger loop."""
    while (count := len(points)) > 3:
        # A power of two of hash buckets, then each side's successor in its bucket.
        links = np.full((2 << count.bit_length()) + count, -1)
        found = np.empty((count, 3))
        if not (crossings := _find_crossings(points, moved, links, found)):
            break
        points, kept = _cut_loops(points, found[:crossings])
        points, moved = points[kept], moved[kept]
    return points


def _cut_loops(points: np.ndarray, crossings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The points with a corner at each crossing, and which of them are not on a dropped loop."""
    (one, two), share = crossings[:, :2].T.astype(int), crossings[:, 2:]
    ends = np.vstack([points[1:, :2], points[:1, :2]])
    corners = points[one, :2] + share * (ends[one] - points[one, :2])
    low, high = np.minimum(one, two), np.maximum(one, two)
    swept = np.append(0, _cross(points, ends).cumsum())
    inner = swept[high] - swept[low + 1] + _cross(points[high], ends[low])
    outer = swept[-1] - inner
    points, kept = points.copy(), np.ones(len(points), bool)
    whole = [True] * len(points)
    # Small loops first. A crossing on a side that a cut has changed waits for the next search.
    for at in np.abs(np.minimum(inner, outer)).argsort(kind="stable").tolist():
        a, b = int(low[at]), int(high[at])
        if whole[a] and whole[b]:
            # Negative indices run across the end of the list.
            first, last = (a, b) if inner[at] < outer[at] else (b - len(points), a)
            points[first + 1, :2], kept[np.arange(first + 2, last + 1)] = corners[at], False
            for side in range(first, last + 1):
                whole[side] = False
    return points, kept


def _cross(one: np.ndarray, two: np.ndarray) -> np.ndarray:
    return one[:, 0] * two[:, 1] - two[:, 0] * one[:, 1]


@kernel
def _find_crossings(
    points: np.ndarray, moved: np.ndarray, links: np.ndarray, found: np.ndarray
) -> int:
    """Write rows of two sides that cross, and how far along the first that is."""
    count, crossings = len(points), 0
    buckets = links.size - count
    # Each side meets those before it in the nine squares around it, and then joins its own.
    for side in range(count):
        y, x = points[side, 0], points[side, 1]
        dy, dx = points[side + 1 - count, 0] - y, points[side + 1 - count, 1] - x
        square = np.intp(y / _SQUARE + 8) * _HASH + np.intp(x / _SQUARE + 8)
        for near in _AROUND:
            other = links[(square + near) & (buckets - 1)]
            while other >= 0:
                if (moved[side] | moved[other]) & (side - other > 1) & (side - other < count - 1):
                    oy, ox = points[other, 0] - y, points[other, 1] - x
                    ey, ex = points[other + 1, 0] - y - oy, points[other + 1, 1] - x - ox
                    turn = dy * ex - dx * ey
                    mine, theirs = (oy * ex - ox * ey) / turn, (oy * dx - ox * dy) / turn
                    if (abs(mine - 0.5) <= 0.5) & (abs(theirs - 0.5) <= 0.5) & (crossings < count):
                        found[crossings, 0], found[crossings, 1] = side, other
                        found[crossings, 2] = mine
                        crossings += 1
                other = links[buckets + other]
        links[buckets + side], links[square & (buckets - 1)] = links[square & (buckets - 1)], side
    return crossings

"""Closed polygons, as rows that begin with (y, x). Outlines run so that their area is positive."""

from collections.abc import Sequence

import numpy as np

from napari_ldf.ndimage.kernels import kernel, subroutine
from napari_ldf.snake.prompt import Region

# Sides are at most this long, so two that cross begin in neighbouring squares of twice this size.
LONGEST_SIDE = 1.5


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
    return Region(cover(np.ascontiguousarray(vertices - low), (high - low).tolist(), 0.71), low)


def area(points: np.ndarray) -> float:
    """The signed area."""
    y, x = points[:, 0], points[:, 1]
    return float((y[:-1] * x[1:] - y[1:] * x[:-1]).sum() + y[-1] * x[0] - y[0] * x[-1]) / 2


def cover(points: np.ndarray, shape: Sequence[int], slack: float) -> np.ndarray:
    """The pixels inside a polygon, or within `slack` of one of its vertices."""
    turns = np.zeros((shape[0], shape[1] + 1), np.int8)
    covered = np.zeros(shape, np.bool_)
    _cover(points, slack, turns, covered)
    return covered


@kernel
def _cover(points: np.ndarray, slack: float, turns: np.ndarray, covered: np.ndarray) -> None:
    height, width = covered.shape
    for index in range(len(points)):
        y0, x0, y1, x1 = (
            points[index - 1, 0],
            points[index - 1, 1],
            points[index, 0],
            points[index, 1],
        )
        for y in range(max(int(np.ceil(min(y0, y1))), 0), min(int(np.ceil(max(y0, y1))), height)):
            crossing = np.ceil(x0 + (y - y0) * (x1 - x0) / (y1 - y0))
            turns[y, int(min(max(crossing, 0.0), float(width)))] += 1 if y1 > y0 else -1
        for y in range(max(int(y1 - slack), 0), min(int(y1 + slack) + 1, height)):
            for x in range(max(int(x1 - slack), 0), min(int(x1 + slack) + 1, width)):
                covered[y, x] |= (y - y1) ** 2 + (x - x1) ** 2 <= slack * slack
    for y in range(height):
        winding = 0
        for x in range(width):
            winding += turns[y, x]
            covered[y, x] |= winding != 0


@kernel
def untangle(points: np.ndarray, moved: np.ndarray) -> np.ndarray:
    """Cut a polygon wherever a side that has `moved` crosses another, keeping the larger loop."""
    count = len(points)
    size = 4
    while size < 2 * count:
        size *= 2
    head, after = np.empty(size, np.intp), np.empty(count, np.intp)
    for square in range(size):
        head[square] = -1
    following = np.empty(count, np.intp)
    total = 0.0
    for side in range(count):
        square = _square(points[side, 0], points[side, 1], size)
        after[side], head[square] = head[square], side
        following[side] = side + 1 if side + 1 < count else 0
        total += _swept(points, side, following[side])
    points = points.copy()
    # Not a literal 0, for which numba would compile the subroutines a second time.
    left, side = count, count - count
    while side < count and left > 3:
        other = -1
        if moved[side] and following[side] >= 0:
            other, share = _crossing(points, following, head, after, side)
        if other < 0:
            side += 1
            continue
        # Walk both loops at once, so that the cost is that of the shorter one.
        one, two, area_one, area_two = following[side], following[other], 0.0, 0.0
        while one != other and two != side:
            area_one += _swept(points, one, following[one])
            area_two += _swept(points, two, following[two])
            one, two = following[one], following[two]
        if one == other:
            area_one += _swept(points, other, following[side])
        else:
            area_one = total - area_two - _swept(points, side, following[other])
        # The first vertex of the dropped loop moves to the crossing, and stays.
        first, last = (side, other) if area_one < total / 2 else (other, side)
        total = max(area_one, total - area_one)
        y = points[side, 0] + share * (points[following[side], 0] - points[side, 0])
        x = points[side, 1] + share * (points[following[side], 1] - points[side, 1])
        corner, resume = following[first], following[last]
        points[corner, 0], points[corner, 1] = y, x
        dropped = following[corner]
        while dropped != resume:
            following[dropped], dropped = -1, following[dropped]
            left -= 1
        following[corner] = resume
    kept, found = np.empty((left, points.shape[1])), 0
    for side in range(count):
        if following[side] >= 0:
            for column in range(points.shape[1]):
                kept[found, column] = points[side, column]
            found += 1
    return kept


@subroutine
def _square(y: float, x: float, size: int) -> int:
    side = 2 * LONGEST_SIDE
    return (int(y / side + 8) * 7919 + int(x / side + 8)) & (size - 1)


@subroutine
def _swept(points: np.ndarray, one: int, two: int) -> float:
    return points[one, 0] * points[two, 1] - points[two, 0] * points[one, 1]


@subroutine
def _crossing(
    points: np.ndarray, following: np.ndarray, head: np.ndarray, after: np.ndarray, side: int
) -> tuple[int, float]:
    """A side that crosses this one, or -1, and how far along this one."""
    y, x = points[side, 0], points[side, 1]
    dy, dx = points[following[side], 0] - y, points[following[side], 1] - x
    for near in range(9):
        step = 2 * LONGEST_SIDE
        other = head[_square(y + step * (near // 3 - 1), x + step * (near % 3 - 1), head.size)]
        while other >= 0:
            end = following[other]
            if end >= 0 and other != side and end != side and other != following[side]:
                oy, ox = points[other, 0] - y, points[other, 1] - x
                ey, ex = points[end, 0] - points[other, 0], points[end, 1] - points[other, 1]
                turn = dy * ex - dx * ey
                mine, theirs = (oy * ex - ox * ey) / turn, (oy * dx - ox * dy) / turn
                if 0 <= mine <= 1 and 0 <= theirs <= 1:
                    return other, mine
            other = after[other]
    return -1, 0.0

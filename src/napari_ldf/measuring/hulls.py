"""Convex hulls of objects: how many pixels they hold, and how wide they are at most.

As in scikit-image, a hull goes around the middles of the pixels' faces, and holds the pixels whose
centres lie in or on it. Points are rows of (object's number, z, y, x).
"""

import numpy as np

from napari_ldf.ndimage.kernels import allocating_kernel, kernel, subroutine

_FACES = np.vstack([np.eye(3), -np.eye(3)]) / 2


def corners_of_runs(runs: np.ndarray) -> np.ndarray:
    """The corners of each object's hull in each slice, from runs in raster order."""
    runs = runs[np.argsort(runs[:, 0], kind="stable")]
    return _corners(runs[:, [0, 1, 2, 3, 0, 1, 2, 4]].reshape(-1, 4))


def merged_corners(points: np.ndarray) -> np.ndarray:
    return _corners(points[np.lexsort(points.T[::-1])])


def _corners(points: np.ndarray) -> np.ndarray:
    points = np.ascontiguousarray(points)
    keep = np.zeros(len(points), bool)
    _mark_corners(points, _starts(points[:, :2]), keep)
    return points[keep]


def _starts(keys: np.ndarray) -> np.ndarray:
    """Where each stretch of equal rows starts, followed by the number of rows."""
    new = np.ones(len(keys) + 1, bool)
    new[1:-1] = (keys[1:] != keys[:-1]).any(axis=1)
    return np.flatnonzero(new)


def hull_sizes(corners: np.ndarray, sizes: list[float]) -> np.ndarray:
    """For each object, the pixels in its hull and the hull's diameter in physical units."""
    starts = _starts(corners[:, :1])
    out = np.empty((len(starts) - 1, 2))
    if len(sizes) == 2:
        _measure_polygons(corners, starts, np.array(sizes, float), out)
        return out
    known: dict[bytes, tuple[int, float]] = {}  # specks have few shapes, and there can be many
    for number, points in enumerate(np.split(corners[:, 1:], starts[1:-1]) if len(out) else ()):
        points = points - points.min(axis=0)
        if (key := points.tobytes()) not in known:
            known[key] = _measure_polyhedron(points, sizes)
        out[number] = known[key]
    return out


def _measure_polyhedron(points: np.ndarray, sizes: list[float]) -> tuple[int, float]:
    from scipy.spatial import ConvexHull

    hull = ConvexHull((points[:, None] + _FACES).reshape(-1, 3))
    inside = _voxels_inside(hull.equations, points.max(axis=0).astype(np.int64))
    return inside, _diameter(hull.points[hull.vertices] * sizes)


@kernel
def _voxels_inside(planes: np.ndarray, last: np.ndarray) -> int:
    count = 0
    for z in range(last[0] + 1):
        for y in range(last[1] + 1):
            low, high = 0.0, float(last[2])
            for plane in planes:
                room = 1e-9 - (plane[0] * z + plane[1] * y + plane[3])
                if plane[2] > 1e-12:
                    high = min(high, room / plane[2])
                elif plane[2] < -1e-12:
                    low = max(low, room / plane[2])
                elif room < 0:
                    high = -1.0
                if high < low:
                    break
            count += max(int(np.floor(high) - np.ceil(low)) + 1, 0)
    return count


@kernel
def _diameter(points: np.ndarray) -> float:
    best = 0.0
    for a in range(len(points)):
        for b in range(a):
            square = 0.0
            for axis in range(points.shape[1]):
                square += (points[a, axis] - points[b, axis]) ** 2
            best = max(best, square)
    return best**0.5


@subroutine
def _side(points: np.ndarray, turn: int, chain: np.ndarray) -> int:
    """Andrew's monotone chain: the left (1) or right (-1) side of the hull of sorted (y, x)."""
    size = 0
    for at in range(len(points)):
        while size > 1:
            a, b, c = points[chain[size - 2]], points[chain[size - 1]], points[at]
            if turn * ((b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])) > 0:
                break
            size -= 1
        chain[size] = at
        size += 1
    return size


@allocating_kernel
def _mark_corners(points: np.ndarray, starts: np.ndarray, keep: np.ndarray) -> None:
    chain, plane = np.empty(len(points), np.int64), np.empty((len(points), 2), np.int64)
    for at in range(len(points)):
        plane[at, 0], plane[at, 1] = points[at, 2], points[at, 3]
    for group in range(len(starts) - 1):
        for turn in (1, -1):
            for at in range(_side(plane[starts[group] : starts[group + 1]], turn, chain)):
                keep[starts[group] + chain[at]] = True


@subroutine
def _face_hull(ends: np.ndarray) -> np.ndarray:
    """The left side of the hull around pixels' faces, in half pixels, from each row's least x.

    A row without pixels has a huge one.
    """
    points, count = np.empty((2 * len(ends) + 1, 2), np.int64), 0
    for half in range(len(points)):
        row = half // 2
        if half % 2:
            x = 2 * ends[row] - 1
        else:
            x = 2 * min(ends[max(row - 1, 0)], ends[min(row, len(ends) - 1)])
        if x < 2**40:
            points[count, 0], points[count, 1] = half - 1, x
            count += 1
    chain = np.empty(count, np.int64)
    side = np.empty((_side(points[:count], np.int64(1), chain), 2), np.int64)
    for at in range(len(side)):
        side[at, 0], side[at, 1] = points[chain[at], 0], points[chain[at], 1]
    return side


@allocating_kernel
def _measure_polygons(
    corners: np.ndarray, starts: np.ndarray, sizes: np.ndarray, out: np.ndarray
) -> None:
    for number in range(len(out)):
        own = corners[starts[number] : starts[number + 1]]
        height = own[-1, 2] - own[0, 2] + 1
        outline, found, pixels = np.empty((4 * height + 2, 2)), 0, height
        for turn in (1, -1):  # the right side is the left side of the mirror image
            ends = np.full(height, 2**41, np.int64)
            for point in own:
                row = point[2] - own[0, 2]
                ends[row] = min(ends[row], turn * point[3])
            side, edge = _face_hull(ends), 0
            for row in range(height):
                while side[edge + 1, 0] < 2 * row:
                    edge += 1
                a, b = side[edge], side[edge + 1]
                across = a[1] * (b[0] - a[0]) + (b[1] - a[1]) * (2 * row - a[0])
                ends[row] = -(-across // (2 * (b[0] - a[0])))
                pixels -= ends[row]
            # scikit-image takes the diameter of the filled hull, which reaches a little further.
            for point in _face_hull(ends):
                outline[found, 0] = point[0] * sizes[0] / 2
                outline[found, 1] = point[1] * sizes[1] / 2 * turn
                found += 1
        out[number, 0], out[number, 1] = pixels, _diameter(outline[:found])

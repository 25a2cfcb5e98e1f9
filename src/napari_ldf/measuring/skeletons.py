"""Length, width and branches of tubes, from skan's graph of their skeletons."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_ldf.image import Array, Box, is_lazy
from napari_ldf.measuring.planes import Columns, Planes, as_frame, check_labels
from napari_ldf.memory import fits_in_memory
from napari_ldf.objects.outlines import boxes

if TYPE_CHECKING:
    import pandas

# The distance transform's peak, for each pixel of an object's box.
_BYTES = 64
# The pixels of a sheet that several small objects share.
_SHEET = 2**17
# A twig is a bump in the wall unless it is this many times as long as its parent's radius.
_TWIG = 1.8
# Thinning bends towards a corner this many radii before a tube's end.
_TIP = 1.5


@dataclass(frozen=True)
class Branch:
    """A stretch of centre line. `tips` counts its free ends; its points are in physical units."""

    length: float
    width: float
    tips: int
    start: np.ndarray
    end: np.ndarray


def measure_branches(
    labels: Any,
    spacing: Sequence[float] | None = None,
    unit: str | None = None,
    axes: str | None = None,
    *,
    interval: float | None = None,
) -> "pandas.DataFrame":
    """A row for each branch of each object's skeleton. The arguments are those of `measure`."""
    labels, _ = check_labels(labels, None)
    return as_frame(branch_columns(labels, Planes.of(labels.shape, spacing, unit, axes, interval)))


def branch_columns(labels: Array, planes: Planes) -> Columns:
    """`measure_branches`, as plain columns."""
    parts = []
    for index in planes:
        found = [
            (label, number, branch)
            for label, branches in _objects(labels[index], planes.spacing)
            for number, branch in enumerate(branches, 1)
        ]
        part: Columns = {
            "label": np.array([label for label, _, _ in found], np.int64),
            "branch": np.array([number for _, number, _ in found], np.int64),
            "length": np.array([branch.length for *_, branch in found]),
            "mean_width": np.array([branch.width for *_, branch in found]),
            "free_ends": np.array([branch.tips for *_, branch in found], np.int64),
        }
        for end in ("start", "end"):
            for n, axis in enumerate(planes.sizes):
                part[f"{end}_{axis.lower()}"] = np.array([vars(b)[end][n] for *_, b in found])
        parts.append(part | {"unit": planes.unit})
    return planes.joined(parts)


def skeleton_columns(ids: np.ndarray, labels: Array, sizes: list[float]) -> Columns:
    """Each object's length, its width averaged over that length, and its number of branches."""
    length, width = np.full((2, len(ids)), np.nan)
    count = np.zeros(len(ids), np.int64)
    for label, branches in _objects(labels, sizes):
        row = np.searchsorted(ids, label)
        lengths, widths = np.array([(branch.length, branch.width) for branch in branches]).T
        length[row], count[row] = lengths.sum(), len(branches)
        width[row] = np.average(widths, weights=lengths if lengths.any() else None)
    return {"length": length, "mean_width": width, "branches": count}


def _objects(labels: Array, sizes: list[float]) -> Iterator[tuple[int, list[Branch]]]:
    if is_lazy(labels) and not fits_in_memory(2 * labels.nbytes):
        raise ValueError("skeletons need the labels in memory; measure a smaller region")
    labels = np.asarray(labels)
    for group in _groups(boxes(labels.view(np.uint8) if labels.dtype == bool else labels)):
        yield from _sheet(labels, group, np.array(sizes))


def _groups(objects: Iterable[tuple[int, Box]]) -> Iterator[dict[int, Box]]:
    """Objects in order, as many at a time as fit on a sheet."""
    group: dict[int, Box] = {}
    largest: Any = 0
    for label, box in objects:
        shape = [side.stop - side.start + 2 for side in box]
        if not fits_in_memory(_BYTES * math.prod(shape)):
            raise ValueError(f"object {label} is too large for a skeleton to fit in memory")
        largest = np.maximum(largest, shape)
        if group and (len(group) + 1) * largest.prod() > _SHEET:
            yield group
            group, largest = {}, shape
        group[label] = box
    if group:
        yield group


def _sheet(
    labels: np.ndarray, group: dict[int, Box], sizes: np.ndarray
) -> Iterator[tuple[int, list[Branch]]]:
    """Measure objects laid out one below the other: skan takes milliseconds to start a graph."""
    from scipy import ndimage

    shapes = np.array([[side.stop - side.start + 2 for side in box] for box in group.values()])
    tops = np.append(0, shapes[:, 0].cumsum())
    sheet = np.zeros((tops[-1], *shapes[:, 1:].max(axis=0)), bool)
    masks = np.split(sheet, tops[1:-1])
    for mask, shape, (label, box) in zip(masks, shapes, group.items(), strict=True):
        mask[tuple(slice(1, length - 1) for length in shape)] = labels[box] == label
    radius = ndimage.distance_transform_edt(sheet, sizes) - sizes.min() / 2
    paths: list[list[_Path]] = [[] for _ in group]
    for pixels, ends in _paths(sheet, radius, sizes):
        number = tops.searchsorted(pixels[0, 0]) - 1
        pixels[:, 0] -= tops[number]
        paths[number].append(_Path(pixels, ends, radius[tops[number] :], sizes))
    for mask, own, (label, box) in zip(masks, paths, group.items(), strict=True):
        yield label, _branches(mask, own, sizes, np.array([side.start - 1 for side in box]) * sizes)


def _branches(
    mask: np.ndarray, paths: "list[_Path]", sizes: np.ndarray, corner: np.ndarray
) -> list[Branch]:
    from scipy import spatial

    pixels = np.argwhere(mask) * sizes
    line = np.concatenate([path.points for path in paths])
    nearest = spatial.KDTree(line).query(pixels)[1]
    order = np.argsort(nearest, kind="stable")
    firsts = np.cumsum([0, *(len(path.points) for path in paths)])
    shares = np.split(order, np.searchsorted(nearest[order], firsts[1:-1]))
    return [
        path.branch(pixels[share], nearest[share] - first, corner)
        for path, share, first in zip(paths, shares, firsts, strict=False)
    ]


def _paths(
    mask: np.ndarray, radius: np.ndarray, sizes: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """The pixels of each branch, and which of its two ends are free."""
    from scipy import ndimage
    from skan import Skeleton
    from skimage.morphology import skeletonize

    skeleton = _thinned(mask, radius)
    touching = np.ones((3,) * mask.ndim)
    while True:
        pieces = ndimage.label(skeleton, touching)[0]
        alone = skeleton & (np.bincount(pieces.ravel()) == 1)[pieces]
        dots = [(pixel[None], np.ones(2, bool)) for pixel in np.argwhere(alone)]
        if len(dots) == np.count_nonzero(skeleton):
            return dots
        graph = Skeleton(skeleton & ~alone, spacing=sizes, keep_images=False)
        paths, lengths = [], graph.path_lengths()
        twigs: dict[int, list] = {}
        for number in range(graph.n_paths):
            ends = graph.path(number)[[0, -1]]
            pixels, free = graph.path_coordinates(number).astype(int), graph.degrees[ends] == 1
            paths.append((pixels, free))
            if free.sum() == 1:
                pixels, fork = (pixels, ends[0]) if free[1] else (pixels[::-1], ends[1])
                if lengths[number] < _TWIG * radius[tuple(pixels[0])] + sizes.min():
                    twigs.setdefault(fork, []).append((lengths[number], pixels[1:]))
        if not twigs:
            return paths + dots
        for fork, each in twigs.items():
            each.sort(key=lambda twig: twig[0])
            # If all of a fork's branches are twigs, two of them are the object's centre line.
            for _, pixels in each[:-2] if len(each) == graph.degrees[fork] else each:
                skeleton[tuple(pixels.T)] = False
        skeleton = skeletonize(skeleton, method="lee")


def _thinned(mask: np.ndarray, radius: np.ndarray) -> np.ndarray:
    """A skeleton in which each piece of the mask has at least one pixel."""
    from scipy import ndimage
    from skimage.morphology import skeletonize

    pieces, count = ndimage.label(mask, np.ones((3,) * mask.ndim))
    skeleton = skeletonize(mask, method="lee")
    # In 3D, Lee's method wears a straight tube away if its middle falls between the voxels.
    # Shaving one side, along one axis or two, moves the middle by half a voxel.
    lost = np.setdiff1d(np.arange(1, count + 1), pieces[skeleton])
    for axes in ((0,), (1,), (2,), (0, 1), (0, 2), (1, 2)) if mask.ndim == 3 else ():
        if len(lost):
            shaved = np.isin(pieces, lost)
            for axis in axes:
                shaved &= np.roll(shaved, 1, axis)
            skeleton |= skeletonize(shaved, method="lee")
            lost = np.setdiff1d(lost, pieces[skeleton])
    if len(lost):
        skeleton[tuple(np.transpose(ndimage.maximum_position(radius, pieces, lost)))] = True
    return skeleton


class _Path:
    """A branch's pixels, smoothed: along their staircase, a slanted line is up to 8% too long."""

    def __init__(self, pixels: np.ndarray, free: np.ndarray, radius: np.ndarray, sizes: Any):
        from scipy.ndimage import gaussian_filter1d

        self.free, self.voxel = free, math.prod(sizes)
        self.radius = float(np.median(radius[tuple(pixels.T)]))
        points = pixels * sizes
        along = _distances(points)
        trim = min(_TIP * self.radius, along[-1] / 3)
        kept = (along >= trim * free[0]) & (along <= along[-1] - trim * free[1])
        points = points[kept] if kept.sum() > 1 else points
        if len(points) > 2:
            sigma = 1.5 * sizes.max() / sizes.min()
            margin = math.ceil(4 * sigma)
            # Mirrored through its ends, a line keeps them where they are.
            longer = np.pad(points, ((margin, margin), (0, 0)), "reflect", reflect_type="odd")
            points = gaussian_filter1d(longer, sigma, axis=0)[margin:-margin]
        self.points, self.along = points, _distances(points)

    def branch(self, pixels: np.ndarray, nearest: np.ndarray, corner: np.ndarray) -> Branch:
        """Measure the branch, given the pixels that are nearest to each of its points."""
        points, along, ndim = self.points, self.along, len(corner)
        ends = points[[0, -1]]
        if len(points) == 1:
            ball = len(pixels) * self.voxel * (1 / np.pi if ndim == 2 else 3 / (4 * np.pi))
            return Branch(0.0, 2 * ball ** (1 / ndim), 2, *(ends + corner))
        # Near a fork, the pixels belong to the other branches as much as to this one.
        clear = np.where(self.free, 0, 2 * self.radius)
        core = (along > clear[0]) & (along < along[-1] - clear[1])
        stretch = np.gradient(along)[core].sum()
        section = np.count_nonzero(core[nearest]) * self.voxel / (stretch or np.inf)
        if stretch < 2 * self.radius or not section:
            section = 2 * self.radius if ndim == 2 else np.pi * self.radius**2
        radius = section / 2 if ndim == 2 else math.sqrt(section / np.pi)
        length = along[-1]
        for n in np.flatnonzero(self.free):
            tip = 0 if n == 0 else len(points) - 1
            if not len(beyond := pixels[nearest == tip]):
                continue
            # The tube goes on for as long as these pixels can fill it.
            full = len(beyond) * self.voxel / section
            middle = beyond.mean(axis=0)
            inner = points[np.argmin(abs(abs(along - along[tip]) - radius))]
            way = (middle - inner) / (np.linalg.norm(middle - inner) or 1)
            more = full - np.gradient(along)[tip] / 2 - _cap(beyond - middle, way, full / 2, radius)
            length, ends[n] = length + more, ends[n] + more * way
        return Branch(max(length, 0.0), 2 * radius, int(self.free.sum()), *(ends + corner))


def _cap(pixels: np.ndarray, way: np.ndarray, reach: float, radius: float) -> float:
    """How much of a tube's `reach` its round cap accounts for; 0 if it ends bluntly.

    A centre line ends in the middle of a round cap, and at the edge of a cut.
    """
    cap = radius * (np.pi / 4 if len(way) == 2 else 2 / 3)
    along = pixels @ way
    across = np.linalg.norm(pixels - along[:, None] * way, axis=1)
    past = along - (reach - cap)
    outside_cut = np.sum(np.maximum(along - reach, 0) ** 2)
    outside_cap = np.sum(np.maximum(np.hypot(past, across) - radius, 0)[past > 0] ** 2)
    return cap if outside_cap < outside_cut else 0.0


def _distances(points: np.ndarray) -> np.ndarray:
    return np.append(0, np.cumsum(np.linalg.norm(np.diff(points, axis=0), axis=1)))

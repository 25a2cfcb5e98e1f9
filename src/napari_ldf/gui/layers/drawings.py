"""What to draw of an engine's frame. This runs on the worker and touches no layer."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from napari_ldf.api.blocks import ids_in
from napari_ldf.gui.layers.coordinates import ViewSlice
from napari_ldf.gui.layers.segments import segments
from napari_ldf.ndimage.resampling import upsample
from napari_ldf.ndimage.run_lengths import connect, paint
from napari_ldf.objects.outlines import trace
from napari_ldf.result import Frame, Result

# A Shapes layer costs the GUI thread a third of a millisecond for each path.
_MOST_PATHS = 150
_MOST_VERTICES = 30_000
_NEAR = 512


@dataclass(frozen=True)
class Drawing:
    """Things to draw, on the label axes.

    Attributes
    ----------
    paths : outlines.
    segments : outlines that are too many for `paths`, as the two ends of each short piece.
    points : the snake's control points.
    region, corner : 1 inside objects, over a box that starts at `corner`.
    """

    paths: Sequence[np.ndarray] = ()
    points: np.ndarray | None = None
    segments: np.ndarray | None = field(default=None, repr=False)
    region: np.ndarray | None = field(default=None, repr=False)
    corner: tuple[int, ...] = ()


@dataclass(frozen=True)
class Plane:
    """The slice or volume that an engine works on: its label axes, first pixel and shape."""

    axes: tuple[int, ...]
    corner: tuple[int, ...]
    shape: tuple[int, ...]

    def shown_in(self, view: ViewSlice) -> bool:
        fixed = (axis for axis in range(len(self.corner)) if axis not in self.axes)
        return all(self.corner[axis] == view.position[axis] for axis in fixed)

    def place(self, points: np.ndarray) -> np.ndarray:
        """The engine's points on the label axes."""
        placed = np.tile(np.array(self.corner, float), (len(points), 1))
        placed[:, self.axes] += points
        return placed

    def spread(self, array: np.ndarray) -> np.ndarray:
        """The engine's array on the label axes."""
        fixed = tuple(axis for axis in range(len(self.corner)) if axis not in self.axes)
        return np.expand_dims(array, fixed)


def has_drawing(frame: Frame) -> bool:
    return frame.result is None and (frame.level is not None or frame.contour is not None)


def of_frame(frame: Frame, plane: Plane, view: ViewSlice, *, whole: bool) -> Drawing:
    """A frame's drawing. Its region covers the `whole` plane, or only the frame's own box."""
    if frame.contour is not None:
        points = plane.place(frame.contour)
        return Drawing([np.vstack([points, points[:1]])] if len(points) > 1 else [], points)
    assert frame.level is not None
    ndim = frame.level.ndim
    step, origin = frame.step or (1,) * ndim, frame.origin or (0,) * ndim
    level = frame.level
    if max(step) > 1:
        sides = zip(level.shape, step, plane.shape, origin, strict=True)
        level = upsample(level, step, tuple(min(n * k, size - at) for n, k, size, at in sides))
    region = (level > 0).view(np.uint8)
    corner = tuple(plane.place(np.array([origin]))[0].astype(int).tolist())
    outlines = _outlines(plane.spread(region), plane.spread(level), corner, view, joined=True)
    if whole and region.shape != plane.shape:
        ends = zip(origin, region.shape, plane.shape, strict=True)
        region = np.pad(region, [(at, size - at - own) for at, own, size in ends])
        corner = plane.corner
    return replace(outlines, region=plane.spread(region), corner=corner)


def of_result(result: Result, plane: Plane, view: ViewSlice, *, quick: bool = False) -> Drawing:
    """The finished outlines. `quick` ones are loose segments, however few they are."""
    if not result.count or not isinstance(result.patch, np.ndarray):
        return Drawing()
    level = None if result.level is None else plane.spread(result.level)
    corner = plane.place(np.array([result.origin]))[0].astype(int).tolist()
    return _outlines(plane.spread(result.patch), level, corner, view, quick=quick)


def of_labels(
    labels: np.ndarray, corner: Sequence[int], view: ViewSlice, *, quick: bool = False
) -> Drawing:
    """The outlines of a box of labels that starts at `corner`."""
    return _outlines(labels, None, corner, view, quick=quick)


def of_object(labels: np.ndarray, label: int, near: np.ndarray, view: ViewSlice) -> Drawing:
    """The outline of one object, as far as it lies `near` a point."""
    reach = [_NEAR * (axis in view.displayed) for axis in range(labels.ndim)]
    corner = np.maximum(near.astype(int) - reach, 0)
    inside = labels[tuple(map(slice, corner, near.astype(int) + reach + 1))] == label
    return _outlines(inside.view(np.uint8), None, corner.tolist(), view)


def _outlines(
    labels: np.ndarray,
    level: np.ndarray | None,
    corner: Sequence[int],
    view: ViewSlice,
    joined: bool = False,
    quick: bool = False,
) -> Drawing:
    """The outlines in the displayed slice. With `joined`, all objects have the same label."""
    index: list[Any] = [at - first for at, first in zip(view.position, corner, strict=True)]
    for axis in view.displayed:
        index[axis] = slice(None)
    beside = (
        not (isinstance(i, slice) or 0 <= i < n) for i, n in zip(index, labels.shape, strict=True)
    )
    if len(view.displayed) != 2 or any(beside):
        return Drawing()
    labels, level = labels[tuple(index)], None if level is None else level[tuple(index)]
    first = [
        corner[axis] if axis in view.displayed else at for axis, at in enumerate(view.position)
    ]
    plane = Plane(view.displayed, tuple(first), labels.shape)
    # Tracing holds the GIL for a time that grows with the outlines' length, so that is found first.
    if not quick and 2 * np.count_nonzero(labels[1:] != labels[:-1]) <= _MOST_VERTICES:
        objects = paint(connect(labels)[0], labels.shape)[0] if joined else labels
        if len(ids_in(objects)) <= _MOST_PATHS:
            rings = [ring for outline in trace(objects, level) for ring in outline.rings]
            if len(rings) <= 2 * _MOST_PATHS:
                return Drawing([plane.place(ring) for ring in rings if len(ring) > 2])
    ends = plane.place(segments(labels, level).reshape(-1, 2))
    return Drawing(segments=ends.reshape(-1, 2, len(corner)))

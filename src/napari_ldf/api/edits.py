"""Carrying out steps on a label image: one logic for the widget and for a replay.

`image` is one channel with the labels' shape, and perhaps a colour axis. `spacing` has one size for
each of the labels' axes. Only `apply` writes.
"""

import math
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass
from itertools import tee
from typing import Any

import numpy as np

from napari_ldf.api.click import follow, segment_at_steps
from napari_ldf.api.planes import Box, drain, engine_spacing, find, plane_axes, run_box
from napari_ldf.api.steps import Click, Delete, Point, Recipe, Run
from napari_ldf.click_settings import ClickSettings
from napari_ldf.image import Array, as_array, is_lazy
from napari_ldf.memory import fits_in_memory
from napari_ldf.result import Frame, Result

__all__ = ["Change", "apply", "find", "merge", "plan", "replay", "replay_steps"]

# How far from a click its object's pieces are looked for, at least, in 2D and in 3D.
_REACH = {2: 1024, 3: 128}


@dataclass(frozen=True, eq=False)
class Change:
    """New values for a box of the label array. Their type may be wider than the labels'.

    `kept` marks the pixels in the box that a later run must leave alone; None for a run's own.
    """

    box: Box
    values: np.ndarray
    kept: np.ndarray | None = None


def apply(labels: np.ndarray, changes: Iterable[Change]) -> np.ndarray:
    """Write changes in place or, where an id does not fit the labels' type, into a wider copy."""
    for change in changes:
        highest = int(change.values.max(initial=0))
        if highest > np.iinfo(labels.dtype).max:
            labels = labels.astype(np.int32 if highest < 2**31 else np.int64)
        labels[change.box] = change.values
    return labels


def plan(
    step: Click | Delete,
    image: Array,
    labels: Array,
    spacing: Sequence[float] | None = None,
    defaults: ClickSettings | None = None,
) -> Generator[Frame, None, list[Change]]:
    """Yield the frames of a click, and return what it changes: nothing, if it finds no object."""
    axes = plane_axes(step.axes, len(labels.shape))
    pixel = _pixel(step.point, labels.shape)
    if isinstance(step, Delete):
        plane = _Plane(labels, axes, pixel, int(labels[pixel]))
        return [plane.change(None)] if plane.label else []
    plane = _Plane(labels, axes, pixel, step.label or int(labels.max()) + 1)
    settings = step.settings or defaults or ClickSettings()
    picture = plane.of(image)
    settings = settings.replace(
        choice=step.choice or settings.choice,
        spacing=engine_spacing(settings.spacing, spacing, axes, picture.shape),
    )
    for frame in segment_at_steps(
        picture,
        plane.project([step.point])[0],
        include=plane.project(step.include),
        exclude=plane.project(step.exclude),
        start=None if step.start is None else plane.project(step.start),
        taken=plane,
        **settings,
    ):
        yield frame
    if frame.result is None or not frame.result.count:
        return []
    changes = [plane.change(frame.result)]
    if step.follow is not None:
        changes += yield from _followed(image, plane, frame.result, step.follow)
    return changes


def _followed(
    image: Array, first: "_Plane", result: Result, axis: int
) -> Generator[Frame, None, list[Change]]:
    if axis in first.axes or axis >= len(first.pixel):
        raise ValueError(f"cannot follow along axis {axis}: it must be one that is not segmented")
    changes: list[Change] = []
    at, length = first.pixel[axis], first.labels.shape[axis]
    for places in (range(at + 1, length), range(at - 1, -1, -1)):
        planes, pictures, others = tee((first.moved(axis, place) for place in places), 3)
        results = follow((plane.of(image) for plane in pictures), result, taken=others)
        for found, plane in zip(results, planes, strict=False):
            changes.append(plane.change(found))
            yield Frame("Following the object", len(changes) / length)
    return changes


def _pixel(point: Point, shape: tuple[int, ...]) -> tuple[int, ...]:
    pixel = tuple(math.floor(at + 0.5) for at in point)
    if len(pixel) != len(shape) or not all(0 <= p < n for p, n in zip(pixel, shape, strict=True)):
        raise ValueError(f"the point {point} is outside the image, whose shape is {shape}")
    return pixel


@dataclass(frozen=True, eq=False)
class _Plane:
    """The part of the labels that an engine sees, as it looks to the object `label`."""

    labels: Array
    axes: tuple[int, ...]
    pixel: tuple[int, ...]
    label: int

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.labels.shape[axis] for axis in self.axes)

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(bool)

    def __getitem__(self, box: Any) -> np.ndarray:
        """Where other objects are."""
        values = self.read(box)
        return (values != 0) & (values != self.label)

    def moved(self, axis: int, place: int) -> "_Plane":
        pixel = (*self.pixel[:axis], place, *self.pixel[axis + 1 :])
        return _Plane(self.labels, self.axes, pixel, self.label)

    def index(self, box: Sequence[Any]) -> tuple[Any, ...]:
        sides = dict(zip(self.axes, box, strict=True))
        return tuple(sides.get(axis, at) for axis, at in enumerate(self.pixel))

    def of(self, image: Array) -> Array:
        if len(self.axes) == len(self.pixel):
            return image
        return as_array(image)[self.index([slice(None)] * len(self.axes))]

    def read(self, box: Box) -> np.ndarray:
        return np.asarray(self.labels[self.index(box)])

    def project(self, points: Iterable[Point]) -> list[list[float]]:
        if any(len(point) != len(self.pixel) for point in points):
            raise ValueError(f"each point needs {len(self.pixel)} coordinates, but got {points}")
        return [[point[axis] for axis in self.axes] for point in points]

    def change(self, result: Result | None) -> Change:
        """Free the object's old pixels, and give it those of `result` that no other object has."""
        boxes = [box for box in (self._old_box(), result and result.box) if box]
        box = tuple(
            slice(min(side.start for side in sides), max(side.stop for side in sides))
            for sides in zip(*boxes, strict=True)
        )
        values = self.read(box)
        fits = self.label <= np.iinfo(values.dtype).max
        values = values.astype(values.dtype if fits else np.int64)
        freed = values == self.label
        values[freed] = 0
        if result is not None:
            inner = zip(result.box, box, strict=True)
            window = values[tuple(slice(a.start - b.start, a.stop - b.start) for a, b in inner)]
            window[(result.patch != 0) & (window == 0)] = self.label
        whole = tuple(at if isinstance(at, slice) else slice(at, at + 1) for at in self.index(box))
        shape = [side.stop - side.start for side in whole]
        return Change(whole, values.reshape(shape), (freed | (values == self.label)).reshape(shape))

    def _old_box(self) -> Box | None:
        """The box around the object's pixels, found without scanning a huge image."""
        centre, shape = np.take(self.pixel, self.axes), np.array(self.shape)
        reach = _REACH[len(shape)]
        while True:
            low, high = np.maximum(centre - reach, 0), np.minimum(centre + reach, shape)
            mine = self.read(tuple(map(slice, low, high))) == self.label
            if not mine.any():
                return None
            others = [tuple(set(range(mine.ndim)) - {axis}) for axis in range(mine.ndim)]
            spans = np.array([np.flatnonzero(mine.any(axis))[[0, -1]] for axis in others])
            start, stop = low + spans[:, 0], low + spans[:, 1] + 1
            if not (((start == low) & (low > 0)) | ((stop == high) & (high < shape))).any():
                return tuple(map(slice, start.tolist(), stop.tolist()))
            reach *= 2


def merge(labels: Array, run: Run, found: Array, kept: Array | None) -> Change:
    """Put a run's objects in place of all that are in its box, but for the user's own.

    `kept` is true wherever the user has changed a pixel. An object with such a pixel stays whole,
    such a pixel stays as it is, and a found object that lies mostly on these is dropped.
    """
    box = run_box(run, labels.shape)
    found = np.asarray(found)
    edited = None if kept is None else np.asarray(kept[box])
    if found.shape == labels.shape and (edited is None or not edited.any()):
        return Change(box, found)
    rest = np.array(labels[box])
    fixed = np.zeros(rest.shape, bool)
    if edited is not None and edited.any():
        fixed = edited | (np.isin(rest, np.unique(rest[edited])) & (rest != 0))
    rest[~fixed] = 0
    highest = int(rest.max())
    for axis, side in enumerate(box):
        for beyond in (slice(side.start), slice(side.stop, None)):
            part = np.asarray(labels[(*box[:axis], beyond)])
            highest = max(highest, int(part.max(initial=0)))
    sizes = np.bincount(found[found > 0], minlength=1)
    stays = 2 * np.bincount(found[fixed], minlength=len(sizes)) < sizes
    ids = np.where(stays, np.cumsum(stays) + highest, 0)
    values = ids.astype(np.int32 if highest + len(ids) < 2**31 else np.int64)[found]
    values[fixed] = rest[fixed]
    return Change(box, values)


def replay(
    image: Any, recipe: Recipe, spacing: Sequence[float] | None = None, mask: Any = None
) -> Array:
    """The labels that a recipe gives.

    Its steps are carried out in order. Without steps, the image is segmented with its settings.
    Clicks that were made on another image are a ``ValueError``.

    Parameters
    ----------
    image : one channel, grey or RGB.
    spacing : the pixel size along each axis, unless the recipe remembers its own.
    mask : true where to look for objects, clicks aside.
    """
    if recipe.has_clicks and not recipe.belongs_to(image):
        raise ValueError(
            "the recipe's clicks were made on another image or channel; use its settings alone "
            "with recipe.replace(steps=[]), or its clicks anyway with recipe.replace(image=None)"
        )
    return drain(replay_steps(image, recipe, spacing, mask))[0]


def replay_steps(
    image: Any, recipe: Recipe, spacing: Sequence[float] | None = None, mask: Any = None
) -> Generator[float, None, tuple[Array, np.ndarray | None]]:
    """`replay`, yielding its progress. Returns the labels, and where clicks changed them.

    An image that the steps were not made on is segmented with the settings alone.
    """
    image = as_array(image)
    if not recipe.belongs_to(image):
        recipe = recipe.replace(steps=())
    elif recipe.image is not None:
        spacing = recipe.image.spacing
    shape = recipe.label_shape(image.shape, spacing)
    steps = recipe.steps or (Run(axes=tuple(range(len(shape)))[-2 if recipe.slices else -3 :]),)
    labels, kept = None, None
    for number, step in enumerate(steps):
        if isinstance(step, Run):
            run = step.replace(settings=step.settings or recipe.settings)
            found = yield from _progress(find(run, image, shape, spacing, mask), number, len(steps))
            if found.shape == shape and kept is None:
                labels = found
                continue
        labels = _in_memory(labels, shape)
        if isinstance(step, Run):
            labels = apply(labels, [merge(labels, step, found, kept)])
            continue
        planned = plan(step, image, labels, spacing, recipe.click_settings)
        kept = np.zeros(shape, bool) if kept is None else kept
        for change in (yield from _progress(planned, number, len(steps))):
            kept[change.box] |= change.kept
            labels = apply(labels, [change])
    return labels, kept


def _in_memory(labels: Array | None, shape: tuple[int, ...]) -> np.ndarray:
    if labels is None:
        return np.zeros(shape, np.int32)  # takes memory only where it is written
    if is_lazy(labels) and not fits_in_memory(2 * labels.nbytes):
        raise ValueError("these labels are too large to edit in memory; segment a smaller region")
    return np.asarray(labels)


def _progress(
    frames: Generator[Any, None, Any], number: int, count: int
) -> Generator[float, None, Any]:
    """Turn the frames of one step into the progress of all."""
    while True:
        try:
            item = next(frames)
        except StopIteration as end:
            return end.value
        yield (number + (item if isinstance(item, Frame) else item[1]).progress) / count

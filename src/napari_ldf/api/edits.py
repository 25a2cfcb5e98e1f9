"""Carrying out steps on a label image: one logic for the widget and for a replay.

`image` is one channel with the labels' shape, and perhaps a colour axis. `spacing` has one size for
each of the labels' axes. Only `apply` writes.
"""

import math
from collections.abc import Generator, Iterable, Sequence
from itertools import tee
from typing import Any

import numpy as np

from napari_ldf.api.click import follow, segment_at_steps
from napari_ldf.api.object_view import Change, ObjectView
from napari_ldf.api.planes import drain, engine_spacing, find, plane_axes, run_box
from napari_ldf.api.steps import Click, Delete, Point, Recipe, Run
from napari_ldf.click_settings import ClickSettings
from napari_ldf.image import Array, as_array, is_lazy
from napari_ldf.memory import fits_in_memory
from napari_ldf.result import Frame, Result

__all__ = ["Change", "apply", "find", "merge", "plan", "replay", "replay_steps"]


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
        plane = ObjectView(labels, axes, pixel, int(labels[pixel]))
        return [plane.change(None)] if plane.label else []
    plane = ObjectView(labels, axes, pixel, step.label or int(labels.max()) + 1)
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
    changes = [plane.change(frame.result, step if step.local else None)]
    if step.follow is not None:
        changes += yield from _followed(image, plane, frame.result, step.follow)
    return changes


def _followed(
    image: Array, first: ObjectView, result: Result, axis: int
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

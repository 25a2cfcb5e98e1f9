"""Carrying out steps on a label image: one logic for the widget and for a replay.

`image` is one channel with the labels' shape, and perhaps a colour axis. `spacing` has one size for
each of the labels' axes. Only `apply` writes.
"""

from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from napari_ldf.api.click import frames
from napari_ldf.api.joining import joined, severed
from napari_ldf.api.object_view import Change, ObjectView, holding, pixel_at
from napari_ldf.api.planes import engine_spacing, plane_axes
from napari_ldf.api.steps import Cut, Delete, Gesture, Join
from napari_ldf.api.tracks import followed
from napari_ldf.click_settings import ClickSettings
from napari_ldf.image import Array
from napari_ldf.measuring.planes import check_labels
from napari_ldf.result import Frame

# A cut-off piece smaller than this share of what was taken away is a leftover of it.
_CRUMB = 0.1


def join(labels: Any, point: Sequence[float], other: Sequence[float]) -> np.ndarray:
    """A copy of 2D or 3D labels in which the object at `other` has joined the one at `point`."""
    labels = np.array(check_labels(labels, None)[0])
    if not (changes := joined(Join.checked(point=point, other=other), labels)):
        raise ValueError(f"the points {point} and {other} must lie on two different objects")
    return apply(labels, changes)


def cut(labels: Any, line: Any) -> np.ndarray:
    """A copy of 2D or 3D labels in which each object that a line crosses is cut along it.

    `line` is two or more points. In a volume they lie in one slice, and the cut goes through all.
    """
    labels = np.array(check_labels(labels, None)[0])
    labels = labels.view(np.uint8) if labels.dtype == bool else labels
    step = Cut.checked(line=np.asarray(line).tolist())
    return apply(labels, severed(step, labels, int(labels.max()) + 1))


def apply(labels: np.ndarray, changes: Iterable[Change]) -> np.ndarray:
    """Write changes in place or, where an id does not fit the labels' type, into a wider copy."""
    for change in changes:
        labels = labels.astype(holding(labels.dtype, change.highest), copy=False)
        labels[change.box] = change.values
    return labels


def plan(
    step: Gesture,
    image: Array,
    labels: Array,
    spacing: Sequence[float] | None = None,
    next_id: Callable[[], int] | None = None,
) -> Generator[Frame, None, list[Change]]:
    """Yield the frames of a click, and return what it changes: nothing, if it finds no object."""
    next_id = next_id or (lambda: int(labels.max()) + 1)
    if isinstance(step, Join):
        return joined(step, labels)
    if isinstance(step, Cut):
        return severed(step, labels, next_id())
    axes = plane_axes(step.axes, len(labels.shape))
    pixel = pixel_at(step.place, labels.shape)
    if isinstance(step, Delete):
        plane = ObjectView(labels, axes, pixel, int(labels[pixel]))
        return [plane.change(None)] if plane.label else []
    plane = ObjectView(labels, axes, pixel, step.label or int(labels.max()) + 1)
    settings = step.settings or ClickSettings()
    picture = plane.of(image)
    settings = settings.replace(
        choice=step.choice or settings.choice,
        spacing=engine_spacing(settings.spacing, spacing, axes, picture.shape),
    )
    previous = plane.as_result(settings) if step.local else None
    marks: dict[str, Any] = {
        "include": plane.project(step.include),
        "exclude": plane.project(step.exclude),
    }
    point: Any = step.point and plane.project([step.point])[0]
    if previous is not None:
        marks["previous"] = previous
        settings = settings.replace(preset="default")  # The published method has no corrections.
        if step.point and labels[pixel] != plane.label:
            point = None
    elif step.box or step.start:
        marks["box" if step.box else "start"] = plane.project(step.box or step.start or ())
    elif not (step.point or step.include):
        return []
    for frame in frames(picture, settings, point, taken=plane, **marks):
        yield frame
    if frame.result is None or not frame.result.count:
        return [] if previous is None else [plane.change(None)]
    changes = [plane.change(frame.result)]
    if step.exclude:
        changes = [_separated(changes[0], plane, next_id)]
    if step.follow is not None:
        changes += yield from followed(image, plane, frame.result, step.follow)
    return changes


def _separated(change: Change, plane: ObjectView, next_id: Callable[[], int]) -> Change:
    """Where taking a part away has cut the object in pieces, make each an object of its own."""
    from scipy import ndimage

    old, new = np.asarray(plane.labels[change.box]) == plane.label, change.values == plane.label
    touching = np.ones((3,) * old.ndim)
    pieces, count = ndimage.label(new, touching)
    parent = np.zeros(count + 1, int)
    parent[pieces[old & new]] = ndimage.label(old, touching)[0][old & new]
    sizes, crumb = np.bincount(pieces.ravel()), _CRUMB * np.count_nonzero(old & ~new)
    corner = [side.start for side in change.box]
    inside = all(s.start <= at < s.stop for s, at in zip(change.box, plane.pixel, strict=True))
    values, label, seen = change.values, 0, set()
    # The id stays with the piece that was clicked, or else with the largest.
    clicked = pieces[tuple(np.subtract(plane.pixel, corner))] if inside else 0
    for piece in sorted(np.flatnonzero(parent), key=lambda each: (each != clicked, -sizes[each])):
        if parent[piece] not in seen:
            seen.add(parent[piece])
        elif sizes[piece] < crumb:
            values[pieces == piece] = 0
        else:
            label = label + 1 if label else max(next_id(), plane.label + 1)
            values = values.astype(holding(values.dtype, label), copy=False)
            values[pieces == piece] = label
    return replace(change, values=values)

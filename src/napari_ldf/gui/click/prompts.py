"""Turning what the pointer did into steps for the engine, and carrying them out on the worker."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from napari_ldf.api import edits
from napari_ldf.api.object_view import Change, pixel_at
from napari_ldf.api.steps import Click, Cut, Gesture
from napari_ldf.geometry import pixel_of
from napari_ldf.gui.labels.blocks import copy_used
from napari_ldf.gui.labels.store import LabelStore, blank
from napari_ldf.gui.layers import drawings
from napari_ldf.gui.layers.coordinates import ViewSlice
from napari_ldf.gui.layers.drawings import Drawing, Plane
from napari_ldf.gui.layers.source_image import SourceImage
from napari_ldf.gui.worker import Update, Updates
from napari_ldf.image import Array, is_lazy, to_grey
from napari_ldf.result import Frame, Result, relay
from napari_ldf.snake.regions import depth_in


@dataclass
class Answer:
    """What some steps change. `steps` are those that found an object."""

    steps: list[Gesture] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    result: Result | None = None
    drawing: Drawing = field(default_factory=Drawing)
    obstacle: str = "No object found there"


def aim(pixels: np.ndarray, image: Array, labels: np.ndarray, *, at_object: bool) -> tuple:
    """The pixel meant, of those along a line of sight."""
    if len(pixels) == 1:
        return tuple(pixels[0].tolist())
    ids = labels[tuple(pixels.T)]
    if at_object and ids.any():
        inside = np.flatnonzero(ids == ids[ids != 0][0])
        return tuple(pixels[inside[len(inside) // 2]].tolist())
    from scipy.ndimage import gaussian_filter1d

    values = np.asarray((image.vindex if is_lazy(image) else image)[tuple(pixels.T)], np.float32)
    values = gaussian_filter1d(np.nan_to_num(to_grey(values) if values.ndim == 2 else values), 1.5)
    # napari's 3D view shows the brightest voxel of each line, so that is what the user points at.
    return tuple(pixels[np.argmax(values)].tolist())


def from_shape(shape: np.ndarray, axes: tuple[int, ...], size: tuple[int, ...]) -> Click | None:
    """The step for two corners of a box, or for a rough outline; None if it encloses no pixels."""
    from shapely import Polygon

    flat = np.flatnonzero(np.ptp(shape, axis=0) > 1e-3)
    first, last = pixel_of([shape.min(axis=0), shape.max(axis=0)])
    if len(flat) != 2 or not {*flat} <= {*axes} or (last < 0).any() or (first >= size).any():
        return None
    if len(shape) == 2:
        box = np.clip([first, last], 0, np.subtract(size, 1))
        return Click(box=box.tolist(), axes=axes) if np.ptp(box, axis=0)[flat].all() else None
    inner = Polygon(shape[:, flat]).buffer(0).representative_point()
    point = shape.mean(axis=0)
    point[flat] = point[flat] if inner.is_empty else inner.coords[0]
    point = pixel_of(point)
    if (point < 0).any() or (point >= size).any():
        return None
    return Click(point=point.tolist(), axes=tuple(flat.tolist()), start=shape.round(2).tolist())


def carry_out(steps: Sequence[Gesture], store: LabelStore, view: ViewSlice) -> Updates:
    """Work out what steps change. Each sees the objects of those before it as taken."""
    answer, source = Answer(), store.source
    labels = store.labels
    if len(steps) > 1:
        labels = copy_used(labels, blank(labels.shape, labels.dtype))

    def next_id() -> int:
        return max([store.next_id(), *(change.highest + 1 for change in answer.changes)])

    for done, step in enumerate(steps):
        if isinstance(step, Click) and step.label is None:
            step = step.replace(label=next_id())
        if isinstance(step, Cut):
            changes = edits.severed(step, labels, next_id())
            answer.steps += [step] * bool(changes)
            answer.changes += changes
            answer.obstacle = "The line must cross an object from side to side"
            labels = labels if labels is store.labels else edits.apply(labels, changes)
            continue
        if isinstance(step, Click) and _lacks_depth(step):
            step = yield from _deepened(step, source, labels)
        axes, pixel = step.axes or (), pixel_at(step.place, source.shape)
        corner = tuple(0 if axis in axes else at for axis, at in enumerate(pixel))
        plane = Plane(axes, corner, tuple(source.shape[axis] for axis in axes))
        results: list[Result] = []
        frames = edits.plan(step, source.image, labels, source.spacing, next_id)
        changes = yield from relay(frames, partial(_update, plane, view, results, done, len(steps)))
        if not changes:
            continue
        if isinstance(step, Click):
            redrawn = slice(int(step.local), None)  # A correction may be meant for painted pixels.
            changes[redrawn] = [_sparing_paint(change, store) for change in changes[redrawn]]
            answer.result, drawn = results[0], drawings.of_result(results[0], plane, view)
            answer.drawing = replace(drawn, paths=[*answer.drawing.paths, *drawn.paths])
        answer.steps.append(step)
        answer.changes += changes
        if labels is not store.labels:
            labels = edits.apply(labels, changes)
    return answer


def _update(
    plane: Plane, view: ViewSlice, results: list[Result], done: int, count: int, frame: Frame
) -> Update:
    if frame.result is not None:
        results.append(frame.result)
    stage = frame.stage if count == 1 else f"Outlining object {done + 1} of {count}"
    draw = partial(drawings.of_frame, frame, plane, view, whole=False)
    return Update(
        stage, (done + frame.progress) / count, draw if drawings.has_drawing(frame) else None
    )


def _lacks_depth(step: Click) -> bool:
    """Whether a volume's box is only a rectangle on one slice."""
    if step.box is None or step.axes is None or len(step.axes) < 3 or step.local:
        return False
    return sum(step.box[0][axis] == step.box[1][axis] for axis in step.axes) == 1


def _deepened(step: Click, source: SourceImage, labels: np.ndarray) -> Updates:
    """Give a rectangle the depth of the object that it holds, as a click inside it finds that."""

    def probe(click: Click) -> Updates:
        frames = edits.plan(click, source.image, labels, source.spacing)
        changes = yield from relay(frames, lambda _: Update("Finding the object's depth", 0.0))
        if not changes:
            return np.empty((0, labels.ndim), int), np.empty(0)
        inside = changes[0].values == step.label
        depth = depth_in(own := inside.squeeze(), (1.0,) * own.ndim)
        return np.argwhere(inside) + [side.start for side in changes[0].box], depth[depth > 0]

    assert step.box is not None and step.axes is not None
    first, last = np.array(step.box)
    flat = [axis for axis in step.axes if first[axis] != last[axis]]
    (across,) = set(step.axes) - set(flat)
    pixels, depth = yield from probe(step.replace(axes=flat))
    if len(pixels):
        pixels, _ = yield from probe(step.replace(box=None, point=pixels[depth.argmax()].tolist()))
    within = ((pixels >= first) & (pixels <= last))[:, flat].all(axis=1)
    if within.any():
        ends = pixels[within, across]
    else:  # As deep as it is wide.
        sizes = np.array(source.spacing or (1.0,) * labels.ndim)
        half = np.round(((last - first) * sizes)[flat].mean() / sizes[across] / 2)
        ends = np.clip(first[across] + [-half, half], 0, labels.shape[across] - 1)
    first[across], last[across] = min(ends.min(), first[across]), max(ends.max(), last[across])
    return step.replace(box=(first.tolist(), last.tolist()))


def _sparing_paint(change: Change, store: LabelStore) -> Change:
    """Redrawing an object must not take away what was painted on to it."""
    painted = store.painted(change.box) & (change.values == 0)
    values = change.values.copy()
    values[painted] = store.labels[change.box][painted]
    return replace(change, values=values)

"""Clicking objects: each gesture becomes a job, and the last object can be amended."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from qtpy.QtCore import QObject, Signal

from napari_ldf.api.object_view import ObjectView, pixel_at
from napari_ldf.api.steps import Click, Cut, Delete, Gesture, Join, Point
from napari_ldf.gui.click import prompts
from napari_ldf.gui.click.prompts import Answer
from napari_ldf.gui.context import Context
from napari_ldf.gui.labels.store import LabelStore
from napari_ldf.gui.layers.coordinates import pixels_under, view_slice_of
from napari_ldf.gui.layers.source_image import SourceImage
from napari_ldf.gui.worker import Job, Update, Updates

# A snake is played in this share of a whole run's time, because the next click is waiting.
_PLAYBACK_SHARE = 0.3


@dataclass(frozen=True)
class Chosen:
    """A click on an object that is there already: it becomes the current one."""

    step: Click


Request = Gesture | list[Gesture] | Chosen | str
Make = Callable[[LabelStore, Click | None], Request]
"""Makes a gesture's steps from the labels and the current object, or says why there are none."""


class Gestures(QObject):
    answered = Signal(object)
    changed = Signal()

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.context = context
        self._chosen: tuple[LabelStore, Click, tuple] | None = None

    def current(self, store: LabelStore | None) -> Click | None:
        """The object that further clicks amend. It comes from the steps, so undo moves it too."""
        if store is None:
            return None
        if self._chosen and self._chosen[0] is store and self._chosen[2] is store.steps:
            return self._chosen[1]
        last = store.steps[-1] if store.steps else None
        if isinstance(last, Join):
            label = int(store.labels[pixel_at(last.point, store.labels.shape)])
            settings = self.context.click_form.settings
            step = Click(point=last.point, axes=last.axes, settings=settings, local=True)
            return step.replace(label=label) if label > 0 else None
        return last if isinstance(last, Click) else None

    def click(self, kind: str, place: Any) -> None:
        """Serve a click of one kind: "new", "include", "exclude" or "delete"."""
        context, source = self.context, self.context.target.source
        if source is None or not len(pixels := pixels_under(context.viewer, source, place)):
            return
        if (axes := self._axes()) is None:
            return
        settings = context.click_form.settings

        def make(store: LabelStore, current: Click | None) -> Request:
            aimed = kind in ("exclude", "delete")
            pixel = prompts.aim(pixels, source.image, store.labels, at_object=aimed)
            under = int(store.labels[pixel])
            if current is not None and not _same_plane(current, pixel, axes):
                current = None
            if kind == "delete":
                return Delete(point=pixel, axes=axes) if under else "There is no object to delete."
            if under < 0:
                return "That pixel has a negative label, which is left alone."
            here = Click(point=pixel, axes=axes, label=under or None, settings=settings)
            if kind == "exclude" and under and (current is None or current.label != under):
                return here.replace(point=None, exclude=[pixel], local=True)
            if kind != "new" and current is not None:
                if kind == "include" and under not in (0, current.label):
                    return _joining(store, current, pixel)
                return _amended(store, current, (kind, pixel), follow=None)
            if kind == "exclude":
                return "There is no object there from which to take a part."
            return Chosen(here.replace(local=True)) if under else here

        self._submit(source, make)

    def outline(self, shapes: Sequence[np.ndarray], lines: Sequence[np.ndarray] = ()) -> None:
        """Cut along each line, and outline the object of each box's corners or rough outline."""
        source, settings = self.context.target.source, self.context.click_form.settings
        if source is None or (axes := self._axes()) is None:
            return
        made = (prompts.from_shape(shape, axes, source.shape) for shape in shapes)
        shown = tuple(sorted(view_slice_of(self.context.viewer, source).displayed[-2:]))
        steps: list[Gesture] = [
            Cut(line=line.round(2).tolist(), axes=axes, drawn_on=shown) for line in lines
        ]
        steps += [step.replace(settings=settings) for step in made if step is not None]
        if steps:
            self._submit(source, lambda *_: steps)
        else:
            self.context.say("A box or an outline must enclose a part of the image, in one slice.")

    def next_outline(self) -> None:
        def amend(store: LabelStore, current: Click) -> Click | str:
            clicks = (step for step in store.steps if isinstance(step, Click) and not step.local)
            drawn = any(step.label == current.label for step in clicks)
            step = _amended(store, current, choice=current.choice + drawn, follow=None)
            if not (step.point or step.box or step.include):
                return "Click inside the object first."
            return step.replace(local=False)

        self._amend(amend)

    def follow(self) -> None:
        """Carry the current object through time or, failing that, through the slices."""

        def amend(store: LabelStore, current: Click) -> Click | str:
            axes = store.source.axes
            others = [at for at in range(len(axes)) if at not in (current.axes or ())]
            if not others:
                return "This object spans the whole stack already."
            timed = [at for at in others if axes[at] == "T"]
            return _amended(store, current, follow=(timed or others)[-1])

        self._amend(amend)

    def _amend(self, amend: Callable[[LabelStore, Click], Click | str]) -> None:
        def make(store: LabelStore, current: Click | None) -> Request:
            return amend(store, current) if current else "Click an object first."

        if (source := self.context.target.source) is not None:
            self._submit(source, make)

    def _axes(self) -> tuple[int, ...] | None:
        try:
            return self.context.target.engine_axes(clicking=True)
        except ValueError as error:
            self.context.say(f"Cannot click: {error}.")
            return None

    def _submit(self, source: SourceImage, make: Make) -> None:
        context = self.context
        view = view_slice_of(context.viewer, source)

        def steps(store: LabelStore, current: Click | None) -> Updates:
            yield Update("Looking at the click", 0.0)
            request = make(store, current)
            if isinstance(request, Chosen | str):
                return store, request, 0
            wanted = request if isinstance(request, list) else [request]
            return store, (yield from prompts.carry_out(wanted, store, view)), len(wanted)

        def begin() -> Updates:
            store = context.store(source)
            return steps(store, self.current(store))

        context.worker.submit(
            Job(
                begin,
                done=lambda value: self._done(source, *value),
                show=lambda drawing: context.live.show(source, drawing),
                ended=context.live.end,
                seconds=lambda: _PLAYBACK_SHARE * context.playback_seconds,
                layers=(source.layer,),
                quick=True,
            )
        )

    def _done(
        self, source: SourceImage, store: LabelStore, answer: Answer | Chosen | str, asked: int
    ) -> None:
        context = self.context
        if isinstance(answer, str):
            context.say(answer)
        elif isinstance(answer, Chosen):
            self._chosen = store, answer.step, store.steps
            self._select(store, answer.step)
            context.say(f"Object {answer.step.label} is now the one that further clicks correct.")
        elif not answer.changes:
            context.live.clear_outlines()
            context.say(f"{answer.obstacle}; nothing was changed.")
        else:
            known = self.current(store)
            same = all(np.array_equal(store.labels[c.box], c.values) for c in answer.changes)
            context.history.commit(store, [*map(store.prepare, answer.changes)], answer.steps)
            context.draw(source, answer.drawing)
            if isinstance(step := answer.steps[-1], Click):
                self._select(store, step)
                self.answered.emit(answer.result)
            context.say("The object stays as it was." if same else _report(answer, known, asked))
        self.changed.emit()

    def _select(self, store: LabelStore, step: Click) -> None:
        if store.layer is not None:
            store.layer.selected_label = step.label


def _same_plane(current: Click, pixel: tuple[int, ...], axes: tuple[int, ...]) -> bool:
    fixed = (axis for axis in range(len(pixel)) if axis not in axes)
    return current.axes == axes and all(round(current.place[axis]) == pixel[axis] for axis in fixed)


def _joining(store: LabelStore, current: Click, pixel: tuple[int, ...]) -> Join | str:
    """The step that gives the object at a pixel to the current one."""
    own = pixel_at(current.place, store.labels.shape)
    if store.labels[own] != current.label:  # as in the middle of a box around a ring
        view = ObjectView(store.labels, current.axes or (), own, current.label or 0)
        if (box := view.own_box()) is None:
            return "Click the object to which this part belongs first."
        inside = np.argwhere(view.read(box) == view.label) + [side.start for side in box]
        own = view.index(inside[len(inside) // 2].tolist())
    return Join(point=own, other=pixel, axes=current.axes)


def _amended(
    store: LabelStore, current: Click, mark: tuple[str, Point] | None = None, **changes: Any
) -> Click:
    """A correction of the current object, perhaps with one more `mark` to "include" or "exclude".

    Earlier points that the labels contradict are dropped: a brush has overruled them since.
    """

    def standing(points: Sequence[Point | None], inside: bool) -> list[Point]:
        return [
            point
            for point in points
            if point is not None and (mark is None or point != mark[1])
            if (store.labels[pixel_at(point, store.labels.shape)] == current.label) == inside
        ]

    marks = {
        "include": standing(current.include, True),
        "exclude": standing(current.exclude, False),
    }
    if mark is not None:
        marks[mark[0]].append(mark[1])
    point = next(iter(standing([current.point], True)), None)
    if not (point or current.box or marks["include"] or marks["exclude"]):
        point = current.place
    return current.replace(point=point, local=True, **marks, **changes)


def _report(answer: Answer, known: Click | None, asked: int) -> str:
    step = answer.steps[-1]
    if isinstance(step, Cut):
        return "Cut along the line. Shift-click joins two objects again."
    if isinstance(step, Join):
        return "Joined the two objects."
    if asked > 1:
        return f"Found an object in {len(answer.steps)} of {asked} shapes."
    if isinstance(step, Delete):
        return "Deleted the object."
    if answer.result is not None and not answer.result.count:
        return f"Nothing is left of object {step.label}."
    if step.follow is not None:
        return f"Followed object {step.label} through {len(answer.changes)} frames or slices."
    verb = "Redrew" if known and known.label == step.label else "Added"
    text = f"{'Corrected' if step.local else verb} object {step.label}"
    text += f", with alternative {step.choice}" * (bool(step.choice) and not step.local)
    unfinished = answer.result is not None and not answer.result.converged
    return text + ("; its outline is unfinished, at the step limit." if unfinished else ".")

"""The one-button run: starting it, showing it, and doing it again when a setting moves."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from qtpy.QtCore import QObject, Signal

from napari_ldf.api import planes
from napari_ldf.api.blocks import ids_in
from napari_ldf.api.merging import merge
from napari_ldf.api.planes import run_box
from napari_ldf.api.steps import Run
from napari_ldf.gui.context import Context
from napari_ldf.gui.labels.blocks import copy_blocks
from napari_ldf.gui.labels.store import HUGE, Edit, LabelStore
from napari_ldf.gui.layers import drawings
from napari_ldf.gui.layers.coordinates import ViewSlice, view_slice_of
from napari_ldf.gui.layers.drawings import Drawing, Plane
from napari_ldf.gui.layers.source_image import SourceImage
from napari_ldf.gui.layers.strokes import Classified, can_colour, shows_classes
from napari_ldf.gui.teaching.inputs import Inputs, inputs_for, stacked
from napari_ldf.gui.worker import Job, Update, Updates
from napari_ldf.image import Array, is_lazy
from napari_ldf.result import Frame, Result, relay

# A run younger than this is left to finish, so that a dragged slider shows results as it goes.
_PATIENCE_SECONDS = 0.3
Note = Callable[[], str | None]


@dataclass(frozen=True)
class Request:
    """A run, all but its settings. Runs of one request share their engine's `cache`."""

    source: SourceImage
    run: Run
    limit: str
    cache: dict[str, Any] = field(default_factory=dict)


@dataclass
class Outcome:
    """What a run found. `result` and `plane` are those of the displayed plane, or else the last."""

    store: LabelStore
    part: str
    result: Result | None = None
    plane: Plane | None = None
    count: int = 0
    planes: int = 0
    converged: bool = True
    kept: bool = False
    edit: Edit | None = None
    classes: Classified | None = None
    drawing: Drawing = field(default_factory=Drawing)

    @property
    def message(self) -> str:
        text = {0: "No objects", 1: "1 object"}.get(
            self.count, f"{self.count:,} objects"
        ) + " found"
        text += f" in {self.planes:,} {self.part}s." if self.planes > 1 else "."
        if not self.converged:
            text += " The outlines are unfinished: raise the step limit, under Advanced."
        return text + " Your own edits were kept." * self.kept


class Segmenter(QObject):
    finished = Signal()

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.context = context
        self.request: Request | None = None
        self.outcome: Outcome | None = None
        self._jobs: dict[Job, Request] = {}
        context.form.changed.connect(self.again)

    def start(self, *, paused: bool = False) -> None:
        """Segment what the target controls say, at the playback speed."""
        if (request := self._ask(self.context.target.source, {})) is not None:
            self._submit(request, paused=paused)

    def follow(self, source: SourceImage, cache: dict[str, Any], note: Note) -> list[Job]:
        """Segment the displayed slice or volume after a stroke, at full speed.

        `note` is asked when the run's turn comes: for a remark, or None to leave the run out.
        """
        request = self._ask(source, cache, displayed=True)
        return [] if request is None else [self._submit(request, note=note)]

    def _ask(
        self, source: SourceImage | None, cache: dict[str, Any], *, displayed: bool = False
    ) -> Request | None:
        context, target = self.context, self.context.target
        if source is None:
            return None
        try:
            box, cut = target.box(displayed=displayed)
            run = Run(axes=target.engine_axes(), box=box)
        except ValueError as error:
            context.say(f"Cannot segment: {error}.")
            return None
        limit = " Only the visible region was done." if target.visible.isChecked() else ""
        if cut:
            limit = ' Only the middle of the view was done; untick "Visible region only" for all.'
        self.request = Request(source, run, limit, cache)
        return self.request

    def again(self) -> None:
        """Repeat the last run with the settings as they are now, at full speed."""
        request, source = self.request, self.context.target.source
        if request is None or source is None or request.source.layer is not source.layer:
            return
        if request.source.layout is not source.layout:  # The pixel size was corrected.
            source = replace(request.source, layout=source.layout)
            self.request = request = replace(request, source=source)
        self._submit(request, again=True)

    def forget(self) -> None:
        """Settings that move from now on wait for the button."""
        self.request = self.outcome = None
        self.context.form.show_estimates(None)

    def _submit(
        self,
        request: Request,
        *,
        again: bool = False,
        paused: bool = False,
        note: Note | None = None,
    ) -> Job:
        context, worker = self.context, self.context.worker
        for job, earlier in self._jobs.items():
            same = earlier.source.layer is request.source.layer and earlier.run == request.run
            young = job is worker.job and time.monotonic() - job.started < _PATIENCE_SECONDS
            if job.paused or (same and not (again and young)):
                worker.cancel(job)
        taught, source = note is not None, request.source

        def begin() -> Updates | None:
            if (remark := "" if note is None else note()) is None:
                self.forget()
                return None
            if not (again or taught):
                context.live.clear_outlines()
            run = request.run.replace(settings=(settings := context.form.settings))
            job.done = lambda outcome: self._done(request, run, outcome, remark, again, taught)
            inputs = inputs_for(settings.model, context.target, source)
            view, mask = view_slice_of(context.viewer, source), context.mask(source)
            return _segment(request, run, inputs, context.store(source), mask, view)

        def show(drawing: Drawing) -> None:
            covering = context.target.labels_for(request.source)
            context.live.show(request.source, drawing, covering)

        job = Job(
            begin,
            show=show,
            ended=context.live.end,
            seconds=lambda: 0.0 if again or taught else context.playback_seconds,
            layers=(request.source.layer,),
            paused=paused,
        )
        self._jobs = {each: self._jobs[each] for each in worker.jobs if each in self._jobs}
        self._jobs[job] = request
        worker.submit(job)
        return job

    def _done(
        self, request: Request, run: Run, outcome: Outcome, note: str, again: bool, taught: bool
    ) -> None:
        context = self.context
        if outcome.edit is None:
            outcome.store.steps = (run,)
            context.history.adopt(outcome.store)
            self.forget()  # Far too slow to repeat whenever a slider moves.
        else:
            context.history.commit(outcome.store, [outcome.edit], [run], again=again, taught=taught)
            outcome.edit = None
        if outcome.classes is not None or not shows_classes(run.settings):
            context.classified.emit(outcome.store.layer, outcome.classes)
        context.draw(request.source, outcome.drawing)
        if request is self.request:
            self.outcome = outcome
        if outcome.result is not None:
            context.form.show_estimates(outcome.result.settings)
        if (mask := context.target.mask_for(request.source)) is not None:
            note = f" Only inside {mask.name}.{note}"
        context.say(outcome.message + request.limit + note)
        self.finished.emit()


def _segment(
    request: Request,
    run: Run,
    inputs: Inputs,
    store: LabelStore,
    mask: Array | None,
    view: ViewSlice,
) -> Updates:
    """On the worker: find the objects, and work out what they change in the labels."""
    source = request.source
    box, axes = run_box(run, source.shape), run.axes or ()
    part = "volume" if len(axes) == 3 else "frame" if source.axes == "TYX" else "slice"
    outcome = Outcome(store, part)
    shape = tuple(box[axis].stop - box[axis].start for axis in axes)
    total = math.prod(side.stop - side.start for side in box) // math.prod(shape)

    def convert(item: tuple[tuple[Any, ...], Frame]) -> Update:
        index, frame = item
        plane = Plane(axes, tuple(getattr(at, "start", at) for at in index), shape)
        progress = (outcome.planes + frame.progress) / total
        if frame.result is not None:
            if outcome.plane is None or not outcome.plane.shown_in(view):
                outcome.result, outcome.plane = frame.result, plane
            outcome.planes += 1
            outcome.count += frame.result.count
            outcome.converged &= bool(frame.result.converged)
        stage = (
            frame.stage
            if total == 1
            else f"Segmenting {part} {min(outcome.planes + 1, total)} of {total}"
        )
        if drawings.has_drawing(frame) and plane.shown_in(view):
            return Update(
                stage, progress, lambda: drawings.of_frame(frame, plane, view, whole=True)
            )
        return Update(stage, progress)

    frames = planes.find(run, stacked(inputs), source.shape, source.spacing, mask, request.cache)
    try:
        found = yield from relay(frames, convert)
    except ValueError as error:
        if "model" not in str(error):
            raise
        raise ValueError(f'{error}. To do without it, untick "Use what I taught"') from None
    if is_lazy(found) and found.size > HUGE:
        # Too large to merge or undo in memory, so these labels get a layer of their own.
        outcome.store = LabelStore(source)
        yield from outcome.store.take(found, box, outcome.count)
        return outcome
    if is_lazy(found):
        lazy, found = found, np.zeros(found.shape, found.dtype)
        yield from copy_blocks(lazy, found)
    strokes, former = None, store.remember(box)
    while strokes != store.strokes:
        strokes, kept = store.strokes, store.kept(box)
        outcome.edit = store.prepare(merge(store.labels, run, found, kept, former))
    outcome.kept = kept is not None
    assert outcome.result is not None and outcome.plane is not None and outcome.edit is not None
    classes = outcome.result.classes
    wanted = total == 1 and shows_classes(run.settings) and can_colour(outcome.edit.highest)
    if wanted and isinstance(classes, np.ndarray):
        outcome.classes = _classes_of(outcome.edit, classes, None if kept is None else kept[box])
    # Tracing a class that winds through the image takes as long as finding it.
    quick = run.settings is not None and run.settings.model is not None
    if outcome.kept:
        values = outcome.edit.values
        outcome.count = len(ids_in(values))
        outcome.drawing = drawings.of_labels(
            values, [side.start for side in box], view, quick=quick
        )
    else:
        outcome.drawing = drawings.of_result(outcome.result, outcome.plane, view, quick=quick)
    return outcome


def _classes_of(edit: Edit, classes: np.ndarray, kept: np.ndarray | None) -> Classified:
    """The ids of the objects that a run has found, and their classes."""
    by_id = np.zeros(edit.highest + 1, np.uint8)
    by_id[edit.values.ravel()] = classes.ravel()
    by_id[0 if kept is None else np.append(edit.values[kept], 0)] = 0
    return (ids := np.flatnonzero(by_id)), by_id[ids]

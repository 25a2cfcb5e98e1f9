"""Teaching again after every stroke, and segmenting with what was learnt."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from napari.layers import Labels
from qtpy.QtCore import QObject, Qt, Signal

from napari_ldf.api.steps import Recipe, Run
from napari_ldf.api.strokes import Strokes, Teaching
from napari_ldf.gui.actions.segmenting import Note, Segmenter
from napari_ldf.gui.context import Context
from napari_ldf.gui.layers.source_image import SourceImage
from napari_ldf.gui.layers.strokes import extended, named
from napari_ldf.gui.teaching import stored
from napari_ldf.gui.teaching.lessons import TOO_FEW, learn, lesson_of
from napari_ldf.gui.teaching.sheets import Sheet, Sheets
from napari_ldf.gui.worker import Job, Updates
from napari_ldf.model import Model


class Teacher(QObject):
    """Keeps the model in step with the strokes.

    Attributes
    ----------
    model : the last one that was taught or loaded. The settings hold it only while it is in use.
    home : the channel on which teach mode began.
    """

    changed = Signal()

    def __init__(self, context: Context, segmenter: Segmenter) -> None:
        super().__init__(context)
        self.context, self.segmenter = context, segmenter
        self.sheets = Sheets(context)
        self.model: Model | None = None
        self.home: SourceImage | None = None
        self._from_strokes = self._behind = False
        self._cache: dict[str, Any] = {}
        self._jobs: list[Job] = []
        self._searched: set[Any] = set()
        self._search: Job | None = None
        # Queued, because some of napari's tools announce a stroke before they write it.
        context.history.stroked.connect(self._stroked, Qt.ConnectionType.QueuedConnection)
        context.target.changed.connect(self._target_changed)
        context.classes_changed.connect(self.rename)
        self.sheets.recover()

    def teach(self) -> None:
        """Learn from all strokes, and segment the displayed slice or volume."""
        if (source := self._source()) is not None:
            note = self._learn(source)
            self._jobs += self.segmenter.follow(source, self._cache, note)

    def catch_up(self) -> None:
        """Learn from the strokes whose teaching was stopped or has failed."""
        if self._behind and (source := self._source()) is not None:
            self._learn(source)

    def apply(self) -> None:
        """Segment the displayed slice or volume with the model as it is."""
        if (source := self._source()) is not None:
            self._jobs += self.segmenter.follow(source, self._cache, lambda: "")

    def _source(self) -> SourceImage | None:
        """A model of all channels has one result, whichever channel is looked at."""
        source, home = self.context.target.source, self.home
        if source is None or home is None or not self.sheets.sees_all(source):
            return source
        moved = replace(source, channel=home.channel)
        return moved if moved.same_pixels(home) else source

    def _learn(self, source: SourceImage) -> Note:
        context, taught = self.context, []
        used: list[str] = []
        left_out: list[str] = []
        for job in self._jobs:
            context.worker.cancel(job)

        def begin() -> Updates:
            letters = "".join(source.axes[axis] for axis in context.target.engine_axes())
            inputs, lessons = self.sheets.seen(source), []
            for sheet in self.sheets.in_use():
                if (lesson := lesson_of(sheet, inputs, letters)) is not None:
                    lessons.append(replace(lesson, mask=context.mask(sheet.source)))
                if sheet.marks.any():
                    (left_out if lesson is None else used).append(sheet.source.layer.name)
            return learn(lessons, [each.name for each in context.classes], self._cache)

        def done(model: Model | None) -> None:
            self._behind = False
            if model is not None:
                taught.append(model)
            else:
                context.say(TOO_FEW + self.remark(used, left_out))
            # A model that was loaded stays until there is another.
            if model is not None or self._from_strokes:
                self._take(model, from_strokes=True)
                self.rename()

        self._behind, self._jobs = True, [Job(begin, done, layers=(source.layer,))]
        context.worker.submit(self._jobs[0])
        return lambda: self.remark(used, left_out) if taught else None

    def remark(self, used: Sequence[str] = (), unfit: Sequence[str] = ()) -> str:
        """Sentences about the images whose strokes count, and about those whose do not."""
        closed = [each.image for each in self.sheets.waiting]
        return (
            f" Learnt from strokes on {len(used)} images." * (len(used) > 1)
            + f" Left out {_listed(unfit)}, with other channels or axes." * bool(unfit)
            + f" Open {_listed(closed)} to go on with those strokes too." * bool(closed)
        )

    def use(self, wanted: bool) -> None:
        """Segment with the model, or without it."""
        self._behind &= wanted
        self.context.form.set(model=self.model if wanted else None)

    def rename(self) -> None:
        """Give the model, and the runs that were made with it, the classes' names."""
        context, old = self.context, self.model
        if old is None:
            return
        names = dict(zip(old.classes, old.names, strict=True))
        names |= {n: each.name for n, each in enumerate(context.classes, 1)}
        self.model = new = old.replace(names=[names[number] for number in old.classes])
        if new == old:
            return

        def renamed(step: Any) -> Any:
            used = isinstance(step, Run) and step.settings and step.settings.model == old
            return step.replace(settings=step.settings.replace(model=new)) if used else step

        for store in context.history.stores:
            store.steps = tuple(map(renamed, store.steps))
        if context.form.settings.model is not None:
            context.form.load(context.form.settings.replace(model=new))
        context.redrawn.emit()  # The tables follow.

    def paint(self, sheet: Sheet, marks: np.ndarray) -> bool:
        """Add strokes where there are none yet, as one stroke of the brush. Returns if any."""
        places = np.argwhere((marks != 0) & (sheet.marks == 0))
        if len(places):
            values = marks[tuple(places.T)].astype(np.uint8)
            self.context.classes = extended(self.context.classes, int(values.max()))
            sheet.layer.data_setitem(tuple(sheet.source.in_layer(places).T), values)
        return bool(len(places))

    def start_again(self) -> None:
        for job in self._jobs:
            self.context.worker.cancel(job)
        for layer in self.sheets.retire():
            self.context.viewer.layers.remove(layer)
        self._cache = {}
        self._take(None, from_strokes=False)
        self.context.classes = extended((), 2)

    def teaching_steps(self) -> Updates:
        """A job that gives the classes and strokes as a file holds them."""
        sheets = self.sheets
        teaching = Teaching(
            classes=self.context.classes,
            all_channels=sheets.every_channel,
            strokes=tuple(sheets.waiting),
        )
        return stored.packed(teaching, sheets.in_use())

    def take_over(self, recipe: Recipe) -> None:
        """Go on from a file's model and strokes. Earlier strokes stay, as ordinary layers."""
        context, model, teaching = self.context, recipe.settings.model, recipe.teaching
        if model is not None or teaching is not None:
            for layer in self.sheets.retire():
                layer.mode, layer.visible = "pan_zoom", False
                layer.name = f"{layer.name} (earlier)"
            classes = extended((), 2) if teaching is None else teaching.classes
            if model is not None:
                classes = named(classes, dict(zip(model.classes, model.names, strict=True)))
            self.model, self._from_strokes, self._behind = model, False, False
            context.classes = classes
        if teaching is not None:
            self.sheets.waiting, self._searched = [*teaching.strokes], set()
            self.sheets.every_channel = teaching.all_channels
        self._target_changed()

    def _take(self, model: Model | None, *, from_strokes: bool) -> None:
        self.model, self._from_strokes = model, from_strokes
        self.context.form.load(self.context.form.settings.replace(model=model))
        self.changed.emit()

    def _stroked(self, layer: Labels) -> None:
        target = self.context.target
        sheet = self.sheets.of(layer)
        if sheet is None or sheet.layer is not layer:
            return
        self.context.classes = extended(self.context.classes, layer.selected_label)
        if sheet.source.layer in target.image.values:
            target.image.value = sheet.source.layer
        self.teach()

    def _target_changed(self) -> None:
        """Look for the images of the strokes that wait, once in each image."""
        self.sheets.follow()
        worker = self.context.worker
        if self.sheets.waiting and self._unsearched() and self._search not in worker.jobs:
            self._search = Job(self._begin_search)
            worker.submit(self._search)
        self.changed.emit()

    def _unsearched(self) -> list[SourceImage]:
        target = self.context.target
        new = (each for each in target.image.values if each.unique_id not in self._searched)
        return [SourceImage(each, target.layout_of(each)) for each in new]

    def _begin_search(self) -> Updates:
        images = self._unsearched()

        def done(found: list[tuple[Strokes, SourceImage, np.ndarray]]) -> None:
            self._searched |= {each.layer.unique_id for each in images}
            self._found(found)
            self._target_changed()

        assert self._search is not None
        self._search.done = done
        return stored.matched([*self.sheets.waiting], images)

    def _found(self, found: list[tuple[Strokes, SourceImage, np.ndarray]]) -> None:
        target = self.context.target
        for strokes, source, marks in found:
            if strokes not in self.sheets.waiting or source.layer not in target.image.values:
                continue
            self.sheets.waiting.remove(strokes)
            self.context.classes = extended(self.context.classes, int(marks.max()))
            if (sheet := self.sheets.of(source.layer)) is None:
                self.sheets.add(source, marks)
            else:
                np.copyto(sheet.marks, marks, where=sheet.marks == 0)
                sheet.layer.refresh()


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:2]) + f" and {len(names) - 2} more" * (len(names) > 2)

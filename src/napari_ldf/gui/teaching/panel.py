"""The teach mode's controls, and the brush."""

from functools import partial

import numpy as np
from napari.layers import Image, Labels
from qtpy.QtWidgets import QCheckBox, QWidget

from napari_ldf.gui import keys
from napari_ldf.gui.actions.files import Files
from napari_ldf.gui.actions.views import Views
from napari_ldf.gui.labels.store import can_hold, can_paint
from napari_ldf.gui.layers.overlays import is_overlay
from napari_ldf.gui.layers.source_image import SourceImage, finest
from napari_ldf.gui.layers.strokes import extended, is_strokes
from napari_ldf.gui.panels.controls import allow, button, column, delayed, row
from napari_ldf.gui.teaching.classes import ClassList
from napari_ldf.gui.teaching.examples import from_objects
from napari_ldf.gui.teaching.inputs import all_channels
from napari_ldf.gui.teaching.lessons import Lesson
from napari_ldf.gui.teaching.sheets import Sheet
from napari_ldf.gui.teaching.teacher import Teacher
from napari_ldf.gui.worker import Job, Updates, at_once
from napari_ldf.model import BACKGROUND, MOST_CLASSES
from napari_ldf.settings import UNUSED_WITH_MODEL

_HINT = "Paint a few strokes for each class, and for the background. Hold Space to pan."
_TOO_WIDE = "napari has no brush for an image this wide. Teach on a part that is saved on its own."


class TeachPanel(QWidget):
    """Shown while `mode` is on. `in_use` stays in view, and `options` are folded away."""

    def __init__(self, teacher: Teacher, views: Views, files: Files) -> None:
        super().__init__()
        self.teacher, self.context, self.files = teacher, teacher.context, files
        self.mode = button(
            f"Teach ({keys.TEACH_MODE})",
            "Show what to find by painting a few strokes: for colour, texture or several classes.",
        )
        self.mode.setCheckable(True)
        self.classes = ClassList(self.context)
        self.add = button("Add class", "Tell one more kind of thing apart.", self._add_class)
        self.erase = button("Erase", "Take strokes away.", self._take_brush)
        self.unsure = button("Unsure", "Mark in magenta where another stroke would help most.")
        self.examples = button(
            "Learn from my objects",
            "Turn the objects that you clicked, corrected or painted into strokes of the chosen "
            "class, with background around them.",
            self._from_objects,
        )
        for toggle in (self.erase, self.unsure):
            toggle.setCheckable(True)
        column(self.classes, row(self.add, self.erase, self.unsure), self.examples, holder=self)
        self.hide()

        self.in_use = QCheckBox("Use what I taught")
        self.in_use.setToolTip("Segment with the taught model, here and in a folder.")
        self.every_channel = QCheckBox("Learn from all channels")
        self.every_channel.setToolTip("Otherwise the model sees the chosen channel alone.")
        self.copy = button(
            "Copy strokes from the selected layer",
            "Take a Labels layer's values as strokes: 1 is background, 2 onwards the classes.",
            self._from_layer,
        )
        self.again = button("Start again...", "Forget all strokes and classes.", self._start_again)
        self.options = column(self.every_channel, self.copy, self.again)

        self._layer: Labels | None = None
        # Not at once: napari may be in the middle of adding or removing layers.
        self._moved_on = delayed(self, 0, self._prepare)
        self._image: Image | None = None
        self.mode.toggled.connect(self._switch)
        self.classes.chosen.connect(self._class_chosen)
        self.unsure.toggled.connect(views.show_unsure)
        self.unsure.clicked.connect(self._unsure_clicked)
        self.context.history.created.connect(self._labels_added)
        self.in_use.clicked.connect(teacher.use)
        self.every_channel.clicked.connect(self._channels_chosen)
        for change in (teacher.changed, self.context.form.changed, self.context.selected):
            change.connect(self.refresh)

    @property
    def sheet(self) -> Sheet | None:
        return self.teacher.sheets.of(self.context.target.image.value)

    def refresh(self) -> None:
        context, teacher, source = self.context, self.teacher, self.context.target.source
        too_wide = source is not None and not can_paint(source.layer_shape)
        allow(self.mode, context.lacks_image() or (_TOO_WIDE if too_wide else None))
        if too_wide or source is None:
            self.mode.setChecked(False)
        on, used = self.mode.isChecked(), context.form.settings.model is not None
        if on and source is not None and source.layer is not self._image:
            self._moved_on.start()
        elif on and self.sheet is None:  # The user has deleted the strokes.
            self.mode.setChecked(False)
            return
        self.in_use.setVisible(teacher.model is not None and not (on and used))
        self.in_use.setChecked(used)
        context.form.conceal(UNUSED_WITH_MODEL, on or used)
        several = source is not None and len(all_channels(context.target, source)) > 1
        allow(self.every_channel, None if several else "Needs an image with several channels.")
        self.every_channel.setChecked(
            several and source is not None and teacher.sheets.sees_all(source)
        )
        full = len(context.classes) == MOST_CLASSES
        allow(self.add, f"There can be {MOST_CLASSES} classes." if full else None)
        allow(self.examples, context.lacks_labels())
        lacks_layer = "Select a Labels layer of the image's size that holds strokes."
        allow(self.copy, None if self._other_layer() else lacks_layer)
        begun = teacher.model or teacher.sheets.sheets or teacher.sheets.waiting
        allow(self.again, None if begun else "Nothing has been taught yet.")

    def _switch(self, on: bool) -> None:
        self.setVisible(on)
        if on:
            self._prepare()
            return
        self._image = self.teacher.home = None
        self._link(None)
        self.unsure.setChecked(False)
        selection, source = self.context.viewer.layers.selection, self.context.target.source
        if source is not None and selection.active is not None and is_strokes(selection.active):
            selection.active = self.context.target.labels_shown(source) or source.layer
        self.refresh()

    def _prepare(self) -> None:
        """Make the chosen image ready to be painted on."""
        context, source = self.context, self.context.target.source
        if source is None or not self.mode.isChecked():
            return
        self._image, painted = None, self.sheet is not None and self.sheet.marks.any()
        if fresh := context.target.labels_for(source) is None:
            context.history.adopt(context.store(source))  # The first result need not wait for it.
        self._bring_forward(source, (self.sheet or self.teacher.sheets.add(source)).layer)
        context.live.put_outlines_away()
        context.live.add_segments(source)
        self._image, self.teacher.home = source.layer, source
        self._moved_on.stop()
        self.refresh()
        self.erase.setChecked(False)
        self._take_brush()
        context.say(_HINT)
        if self.teacher.model is None and painted:  # as when the widget was opened again
            self.teacher.teach()
        elif fresh and context.form.settings.model is not None:
            self.teacher.apply()

    def _labels_added(self) -> None:
        if self._image is not None:  # The new layer lies over the strokes.
            self._moved_on.start()

    def _unsure_clicked(self, wanted: bool) -> None:
        if wanted and self.teacher.segmenter.outcome is None and self.context.form.settings.model:
            self.teacher.apply()

    def _bring_forward(self, source: SourceImage, strokes: Labels) -> None:
        """Strokes are of no use if another image hides the one that they are painted on."""
        layers = self.context.viewer.layers
        above = list(layers)[layers.index(source.layer) + 1 :]
        hiding = (each for each in above if isinstance(each, Image) and not is_overlay(each))
        raised = [strokes]
        if any(each.visible and each.blending != "additive" for each in hiding):
            raised = [source.layer, *self.context.target.outputs(source.layer).values(), strokes]
        for layer in raised:
            layers.move(layers.index(layer), len(layers))

    def _link(self, layer: Labels | None) -> None:
        if (old := self._layer) is not layer:
            self._layer = layer
            if old is not None:
                old.events.selected_label.disconnect(self._brush_changed)
                old.events.mode.disconnect(self._brush_changed)
                old.mode = "pan_zoom"
            if layer is not None:
                layer.events.selected_label.connect(self._brush_changed)
                layer.events.mode.connect(self._brush_changed)

    def _take_brush(self) -> None:
        if (sheet := self.sheet) is None:
            return
        layer, mode = sheet.layer, "erase" if self.erase.isChecked() else "paint"
        self._link(layer)
        layer.visible, layer.selected_label, layer.mode = True, self.classes.number, mode
        self.context.viewer.layers.selection.active = layer

    def _brush_changed(self) -> None:
        """Follow napari's own controls for the layer."""
        if self._layer is not None:
            self.classes.select(self._layer.selected_label)
            self.erase.setChecked(self._layer.mode == "erase")

    def _class_chosen(self) -> None:
        self.erase.setChecked(False)
        self._take_brush()

    def _add_class(self) -> None:
        self.context.classes = extended(self.context.classes, len(self.context.classes) + 1)
        self.classes.select(len(self.context.classes))
        self._class_chosen()

    def _channels_chosen(self, every: bool) -> None:
        self.teacher.sheets.every_channel = every
        if self.teacher.sheets.sheets:
            self.teacher.teach()

    def _from_objects(self) -> None:
        context, source, number = self.context, self.context.target.source, self.classes.number
        if source is None or (sheet := self.sheet) is None:
            return
        if number == BACKGROUND:
            context.say("Choose the class of your objects first.")
            return

        def begin() -> Updates:
            store, axes = context.shown_store(source), context.target.engine_axes()
            lesson = Lesson(
                sheet.marks, self.teacher.sheets.seen(source), axes, context.mask(source)
            )
            work = partial(from_objects, store, lesson, number, guess=len(context.classes) == 2)
            return at_once("Looking at your objects", work)

        def done(marks: np.ndarray) -> None:
            if not self.teacher.paint(sheet, marks):
                context.say("Click or correct a few more objects first, in click mode.")

        context.worker.submit(Job(begin, done, layers=(source.layer,)))

    def _other_layer(self) -> Labels | None:
        layer, source = self.context.viewer.layers.selection.active, self.context.target.source
        if source is None or not isinstance(layer, Labels) or is_overlay(layer):
            return None
        own = is_strokes(layer) and self.teacher.sheets.of(layer) is self.sheet
        return layer if can_hold(layer, source) and not own else None

    def _from_layer(self) -> None:
        layer, source = self._other_layer(), self.context.target.source
        if layer is None or source is None:
            return
        marks = source.on_label_axes(finest(layer))
        if marks.min() < 0 or marks.max() > MOST_CLASSES:
            self.context.say(f"Not copied: strokes have values from 1 to {MOST_CLASSES}.")
            return
        layer.visible = False
        self.mode.setChecked(True)
        if (sheet := self.sheet) is not None and not self.teacher.paint(sheet, marks):
            self.context.say("That layer holds no new strokes.")
        self._take_brush()

    def _start_again(self) -> None:
        if self.files.ask("Delete the strokes on every image, and forget what was taught?"):
            on = self.mode.isChecked()
            self.mode.setChecked(False)
            self.teacher.start_again()
            self.mode.setChecked(on)

"""The Segment widget: lays the parts out, and connects them to each other and to the viewer."""

from functools import partial
from typing import Any

from napari.components import ViewerModel
from napari.layers import Labels
from qtpy.QtCore import QEvent, QSize, Qt
from qtpy.QtWidgets import (
    QCheckBox,
    QFrame,
    QMainWindow,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from napari_ldf.gui import keys
from napari_ldf.gui.actions.files import Files
from napari_ldf.gui.actions.folder import FolderRun
from napari_ldf.gui.actions.saving import Saving
from napari_ldf.gui.actions.segmenting import Segmenter
from napari_ldf.gui.actions.views import Views
from napari_ldf.gui.click.panel import ClickPanel
from napari_ldf.gui.context import Context
from napari_ldf.gui.experiment.lab import Lab
from napari_ldf.gui.experiment.panel import ExperimentPanel
from napari_ldf.gui.experiment.table import MeasurementTable
from napari_ldf.gui.panels.controls import Fold, allow, button, column, row
from napari_ldf.gui.panels.playback import Playback
from napari_ldf.gui.teaching.panel import TeachPanel
from napari_ldf.gui.teaching.teacher import Teacher
from napari_ldf.gui.watcher import Watcher
from napari_ldf.gui.worker import Job, Worker


class SegmentWidget(QWidget):
    """Outline objects with one button, with one click each, or by teaching with strokes."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__()
        # napari's proxy wraps each layer anew on every access, which is slow and defeats `is`.
        self.viewer = getattr(napari_viewer, "__wrapped__", napari_viewer)
        self.context = context = Context(self.viewer, self)
        self.segmenter = Segmenter(context)
        self.views = Views(context, self.segmenter)
        self.teacher = Teacher(context, self.segmenter)
        self.lab = Lab(context)
        self.experiment = ExperimentPanel(self.lab)
        self.files = Files(context, self.lab, self)
        self.saving = Saving(context, self.lab, self.files, self.teacher)
        self.folder_run = FolderRun(context, self.files, self.saving)
        self.clicking = ClickPanel(context)
        self.teaching = TeachPanel(self.teacher, self.views, self.files)
        self.playback = Playback(context, partial(self.segmenter.start, paused=True))
        self.table: MeasurementTable | None = None
        self._make_buttons()
        self._lay_out()

        self.workers: list[Worker] = [
            context.worker,
            self.clicking.hover.worker,
            self.playback.compiler,
            self.lab.worker,
        ]
        undo_keys = {keys.UNDO: lambda _: self.undo(), keys.REDO: lambda _: self.redo()}
        mode_keys = {
            keys.CLICK_MODE: lambda _: self.clicking.mode.click(),
            keys.TEACH_MODE: lambda _: self.teaching.mode.click(),
            keys.NEXT_OUTLINE: lambda _: self.clicking.gestures.next_outline(),
        }
        self.watcher = Watcher(context, self.segmenter, self.clicking, undo_keys, mode_keys)
        self.destroyed.connect(partial(_abandon, self.workers, self.watcher))
        for change in (context.target.changed, context.history.edited, context.worker.changed):
            change.connect(self._refresh)
        self.modes = self.clicking.mode, self.teaching.mode
        for mode, other in (self.modes, self.modes[::-1]):
            mode.toggled.connect(lambda on, other=other: on and other.setChecked(False))
        for change in (self.lab.changed, context.slid, self.teaching.mode.toggled):
            change.connect(self._show_shares)
        self.watcher.attach()

    def _make_buttons(self) -> None:
        files = self.files
        self.segment = button("Segment image", "Find every object.", self._segment)
        self.segment.setStyleSheet("QPushButton { font-weight: bold; }")
        self.undo_button = button("Undo", f"Take back the last edit ({keys.UNDO}).", self.undo)
        self.redo_button = button("Redo", f"Make that edit again ({keys.REDO}).", self.redo)
        self.measure = button("Measure", "Show a table of sizes and intensities.", self._measure)
        self.export = button("Export...", "Save labels, outlines or measurements.", files.export)
        self.folder = button(
            "Folder...", "Do all this to every image in a folder.", self.folder_run.start
        )
        self.save = button(
            "Save...", "Save your work, and the settings for a batch.", self.saving.save
        )
        self.load = button(
            "Load...", "Load settings, and the work saved with them.", self.saving.load
        )
        self.reset = button("Reset the settings", "Go back to the default settings.", self._reset)
        self.surface = button("Show surface", "Show 3D objects as a mesh.", self.views.show_surface)
        self.fields = QCheckBox("Show grey levels and force")
        self.fields.setToolTip(
            "Add layers with the local background level (h1), the local object level (h2), the "
            "fitted prior and the force, which is positive where a pixel looks like an object."
        )
        self.fields.toggled.connect(self.views.show_fields)

    def _lay_out(self) -> None:
        target, form, click_form = self.context.target, self.context.form, self.context.click_form
        clicking, teaching = self.clicking, self.teaching
        self.folds = [
            self.experiment,
            Fold("Clean up", form.block("objects")),
            Fold("Layers and region", target.more, self.surface),
            Fold("Click options", clicking.options, click_form.block("objects", "advanced")),
            Fold("Teach options", teaching.options),
            Fold("Advanced", form.block("advanced"), self.fields, self.reset),
            Fold(
                "Published methods",
                form.block("paper"),
                click_form.block("paper"),
                clicking.histogram,
            ),
        ]
        content: Any = column(
            target.front,
            row(self.segment, clicking.mode, teaching.mode),
            clicking,
            teaching,
            teaching.in_use,
            form.block("main"),
            row(self.measure, self.export, self.folder),
            row(self.undo_button, self.redo_button, self.save, self.load),
            *self.folds,
        )
        content.layout().addStretch()
        content.setContentsMargins(0, 0, 2, 0)
        self.scroller = QScrollArea()
        self.scroller.setWidget(content)
        self.scroller.setWidgetResizable(True)
        self.scroller.setFrameShape(QFrame.Shape.NoFrame)
        self.scroller.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(6, 4, 6, 4)
        layout.addWidget(self.scroller)
        layout.addWidget(self.playback)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)

    def minimumSizeHint(self) -> QSize:
        """Wide enough for the folded controls too, so that opening a section moves nothing."""
        parts: list[Any] = [self.scroller.widget(), *(fold.body for fold in self.folds)]
        width = max(part.minimumSizeHint().width() for part in parts)
        return super().minimumSizeHint().expandedTo(QSize(max(width + 28, 300), 0))

    def sizeHint(self) -> QSize:
        return QSize(self.minimumSizeHint().width(), 600)

    def undo(self) -> None:
        self._travel(undoing=True)

    def redo(self) -> None:
        self._travel(undoing=False)

    def _travel(self, *, undoing: bool) -> None:
        """Undo or redo, after any clicks that still wait."""
        context, name = self.context, "undo" if undoing else "redo"

        def begin() -> None:
            history, active = context.history, self.viewer.layers.selection.active
            if getattr(history, name)():
                context.say("Undone." if undoing else "Redone.")
            elif not (history.past or history.future) and isinstance(active, Labels):
                getattr(active, name)()  # Strokes from before the widget was opened.

        context.worker.submit(Job(begin))

    def _segment(self) -> None:
        self.teacher.catch_up()
        self.segmenter.start()

    def _measure(self) -> None:
        if self.table is None:
            self.table = MeasurementTable(self.lab)
        dock: Any = self.table.parent()
        if dock is None and hasattr(self.viewer, "window"):
            # Under the canvas only, or the table would take its height from the side panels.
            window, corners, areas = self.window(), Qt.Corner, Qt.DockWidgetArea
            if isinstance(window, QMainWindow):
                window.setCorner(corners.BottomLeftCorner, areas.LeftDockWidgetArea)
                window.setCorner(corners.BottomRightCorner, areas.RightDockWidgetArea)
            dock = self.viewer.window.add_dock_widget(
                self.table, name="Measurements", area="bottom"
            )
        for shown in (dock or self.table, self.table):
            shown.show()
        self.table.measure()

    def _show_shares(self) -> None:
        if self.teaching.mode.isChecked():
            self.teaching.classes.show_shares(self.lab.shares())

    def _reset(self) -> None:
        for form in (self.context.click_form, self.context.form):
            form.set(**type(form.settings)())

    def _refresh(self) -> None:
        context, source = self.context, self.context.target.source
        allow(self.segment, context.lacks_image())
        lacks_objects = context.lacks_labels()
        for control in (self.measure, self.export):
            allow(control, lacks_objects and (None if self.lab.with_objects() else lacks_objects))
        allow(self.undo_button, None if context.history.past else "There is nothing to undo.")
        allow(self.redo_button, None if context.history.future else "There is nothing to redo.")
        flat = source is None or "Z" not in source.axes
        allow(self.surface, "Needs a volume." if flat else context.lacks_labels())

    def event(self, event: Any) -> bool:
        kind = event.type()
        if kind == QEvent.Type.Show:
            self.watcher.attach()
        elif kind == QEvent.Type.Hide:
            window: Any = self.window()
            if not window.isVisible():
                self._shut()
            elif not event.spontaneous():  # Hidden, or behind another tab; not minimised.
                self._leave_modes()
        elif kind == QEvent.Type.Close:
            self._shut()
        elif kind == QEvent.Type.ParentChange and self.parent() is None:
            self._shut()
            self.context.live.remove_layers()
            if self.table is not None and self.table.parent() is not None:
                self.viewer.window.remove_dock_widget(self.table)
        return super().event(event)

    def _leave_modes(self) -> None:
        for mode in self.modes:
            mode.setChecked(False)

    def _shut(self) -> None:
        """The dock or the window has closed: end all work, and give the viewer back as it was."""
        self._leave_modes()
        self.lab.rest()
        for worker in self.workers:
            worker.stop()
        self.watcher.detach()


def _abandon(workers: list[Worker], watcher: Watcher, *_: Any) -> None:
    for worker in workers:
        worker.abandon()
    watcher.detach()

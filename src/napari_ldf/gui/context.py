"""What the widget's parts share."""

from collections.abc import Callable
from typing import Any

from napari.components import ViewerModel
from napari.layers import Labels
from qtpy.QtCore import QObject, Signal

from napari_ldf.click_settings import ClickSettings
from napari_ldf.gui.labels.history import History
from napari_ldf.gui.labels.store import HUGE, LabelStore
from napari_ldf.gui.layers.drawings import Drawing
from napari_ldf.gui.layers.live import LiveView
from napari_ldf.gui.layers.source_image import SourceImage, finest
from napari_ldf.gui.layers.strokes import Classes, extended, is_strokes
from napari_ldf.gui.panels.form import Form
from napari_ldf.gui.panels.target import Target
from napari_ldf.gui.worker import Job, Worker, at_once
from napari_ldf.image import Array
from napari_ldf.settings import Settings

NO_IMAGE = "Open an image first (File > Open Sample has some)."
AS_LABELS = (
    "There is no image layer. napari opens 32-bit images as labels: right-click such a layer and "
    "choose Convert to Image."
)
NO_LABELS = "There are no labels yet: segment the image or click an object first."


class Context(QObject):
    """Everything that reads or writes labels goes through `worker`, and so happens in order.

    Attributes
    ----------
    playback_seconds : the seconds over which a run's frames are spread; 0 is full speed.
    """

    said = Signal(str)
    redrawn = Signal()  # A layer was drawn again, which is the only sign of a change in place.
    selected = Signal()  # Another layer is the active one.
    moved = Signal()  # An image has another place in the world.
    slid = Signal()  # Another slice or frame is on display.
    classes_changed = Signal()
    # A run's layer, and its objects as `Classified`; None for a run without classes.
    classified = Signal(object, object)

    def __init__(self, viewer: ViewerModel, parent: QObject) -> None:
        super().__init__(parent)
        self.viewer = viewer
        self.playback_seconds = 0.0
        self._added: Labels | None = None
        self._classes = extended((), 2)
        self.form = Form(Settings, self)
        self.click_form = Form(ClickSettings, self)
        self.worker = Worker(self)
        self.history = History(viewer, self)
        self.live = LiveView(viewer, self)
        self.target = Target(viewer, self)
        self.history.created.connect(self._labels_created)
        for problem in (
            self.worker.failed,
            self.target.refused,
            self.form.refused,
            self.click_form.refused,
        ):
            problem.connect(self.said)

    @property
    def classes(self) -> Classes:
        """The name and colour of each class that strokes can have, from class 1 on."""
        return self._classes

    @classes.setter
    def classes(self, classes: Classes) -> None:
        if classes != self._classes:
            self._classes = classes
            self.classes_changed.emit()

    def say(self, text: str) -> None:
        self.said.emit(text)

    def store(self, source: SourceImage) -> LabelStore:
        """Where an image's objects go."""
        return self.history.store(self.target.labels_for(source), source)

    def shown_store(self, source: SourceImage) -> LabelStore:
        """The objects to show: a channel's own or, if it has none, another's."""
        layer = self.target.labels_shown(source)
        return self.history.find(layer, source) or self.history.store(layer, source)

    def draw(self, source: SourceImage, drawing: Drawing) -> None:
        """Show a finished job's outlines, and select the labels layer if the job has added it.

        Each layer that napari adds stalls the window, so no two share a turn of the event loop.
        """
        added, self._added = self._added, None

        def finish() -> None:
            self._select(added)
            self.live.show(source, drawing)

        def later(action: Callable[[], Any]) -> None:
            job = Job(lambda: at_once("", bool), lambda _: action(), layers=(source.layer,))
            self.worker.submit(job)

        if added is None or self.worker.busy:
            finish()
            return
        if drawing.segments is not None:
            later(lambda: self.live.add_segments(source))
        later(finish)

    def _select(self, layer: Labels | None) -> None:
        selection = self.viewer.layers.selection
        painting = selection.active is not None and is_strokes(selection.active)
        if layer is not None and layer in self.viewer.layers and not painting:
            selection.active = layer

    def mask(self, source: SourceImage) -> Array | None:
        layer = self.target.mask_for(source)
        if layer is None:
            return None
        mask = source.on_label_axes(finest(layer))
        # A copy, or painting on it would change a run that is under way.
        return mask != 0 if mask.size <= HUGE else mask

    def lacks_image(self) -> str | None:
        if self.target.source is not None:
            return None
        return AS_LABELS if any(layer.source.path for layer in self.viewer.layers) else NO_IMAGE

    def lacks_labels(self) -> str | None:
        if (source := self.target.source) is None:
            return self.lacks_image()
        return NO_LABELS if self.target.labels_shown(source) is None else None

    def _labels_created(self, store: Any) -> None:
        active = self.viewer.layers.selection.active
        self._added = None if store.layer is active else store.layer
        self.target.use_labels(store.layer, store.source)

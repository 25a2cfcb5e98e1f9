"""The click mode's controls, and what connects the pointer to the clicks."""

import numpy as np
from napari.layers import Shapes
from qtpy.QtWidgets import QCheckBox, QWidget

from napari_ldf.gui import keys
from napari_ldf.gui.click.gestures import Gestures
from napari_ldf.gui.click.histogram import HistogramPlot
from napari_ldf.gui.click.hover import Hover
from napari_ldf.gui.click.pointer import Place, Pointer
from napari_ldf.gui.context import Context
from napari_ldf.gui.layers.coordinates import point_under, to_data, to_world, view_slice_of
from napari_ldf.gui.layers.live import PREVIEW
from napari_ldf.gui.layers.overlays import is_overlay
from napari_ldf.gui.panels.controls import allow, button, column, plain_label, row
from napari_ldf.gui.worker import Job, at_once
from napari_ldf.result import Result

_LEGEND = f"""\
Click: outline an object, or choose one
Shift-click: add this part, or join this object
{keys.CONTROL}-click: take this part away
{keys.CONTROL}-Shift-click: delete    and drag: cut
{keys.CONTROL}-drag: a box    Shift-drag: an outline
{keys.NEXT_OUTLINE}: next outline     {keys.UNDO}: undo"""


class ClickPanel(QWidget):
    """Shown while `mode` is on. `options` and `histogram` belong in the folded sections."""

    def __init__(self, context: Context) -> None:
        super().__init__()
        self.context = context
        self.gestures = Gestures(context)
        self.hover = Hover(context)
        self.pointer = Pointer(context.viewer, self)
        self.mode = button(
            f"Click ({keys.CLICK_MODE})", "Outline objects one by one, by clicking on them."
        )
        self.mode.setCheckable(True)
        self.next = button(
            "Next outline", "Try the next best outline of this object.", self.gestures.next_outline
        )
        self.follow = button(
            "Follow object", "Carry this object through the frames or slices.", self.gestures.follow
        )
        self.preview = QCheckBox("Preview under the pointer")
        self.preview.setToolTip("Show what a click would give, wherever the pointer rests.")
        self.preview.setChecked(True)
        self.from_shapes = button(
            "Outline the drawn shapes",
            "Outline the object in each shape of the selected Shapes layer, or in its selected "
            "ones. A rectangle is a box, a line cuts, and any other shape is a rough outline.",
            self._outline_shapes,
        )
        self.options = column(self.preview, self.from_shapes)
        self.histogram = HistogramPlot()
        column(plain_label(_LEGEND), row(self.next, self.follow), holder=self)
        self.hide()

        self.mode.toggled.connect(self._switch)
        self.preview.toggled.connect(self.hover.clear)
        self.pointer.clicked.connect(self.gestures.click)
        self.pointer.rested.connect(self._rested)
        self.pointer.drawing.connect(self._drawing)
        self.pointer.drawn.connect(self._drawn)
        self.gestures.answered.connect(self._plot)
        changes = self.gestures.changed, context.target.changed, context.history.edited
        for change in (*changes, context.selected):
            change.connect(self.refresh)

    def refresh(self) -> None:
        context, source = self.context, self.context.target.source
        allow(self.mode, context.lacks_image())
        if source is None:
            self.mode.setChecked(False)
        store = context.history.find(context.target.labels.value, source) if source else None
        lacks_object = None if self.gestures.current(store) else "Click an object first."
        allow(self.next, lacks_object)
        flat = source is None or len(source.axes) == 2
        allow(self.follow, "Needs a time series or a stack." if flat else lacks_object)
        lacks_shapes = "Select a Shapes layer in which you have drawn around objects."
        allow(self.from_shapes, context.lacks_image() or (None if self._shapes() else lacks_shapes))

    def _switch(self, on: bool) -> None:
        context = self.context
        self.setVisible(on)
        self.pointer.listen(on)
        self.hover.clear()
        if on:
            context.live.clear_outlines()
            if (active := context.viewer.layers.selection.active) is not None:
                active.mode = "pan_zoom"
            context.say("Click inside an object. Dragging still pans.")
        elif not context.worker.busy:
            context.live.drop_points()

    def _rested(self, place: Place) -> None:
        if self.preview.isChecked():
            self.hover.preview(place)

    def _points(self, trail: list[Place]) -> np.ndarray:
        viewer, source = self.context.viewer, self.context.target.source
        assert source is not None
        return np.array([point_under(viewer, source, place.position) for place in trail])

    def _drawing(self, trail: list[Place], kind: str) -> None:
        if (source := self.context.target.source) is None:
            return
        self.hover.clear()
        # Thinned, because a long trail is converted anew on every move.
        points = self._points([*trail[:: len(trail) // 40 + 1], trail[-1]])
        if kind == "box":
            columns = view_slice_of(self.context.viewer, source).displayed[-1]
            corners = points[[0, 0, -1, -1, 0]]
            corners[[1, 3], columns] = points[[-1, 0], columns]
            points = corners
        self.context.live.draw_outlines(source, [points], PREVIEW)

    def _drawn(self, trail: list[Place], kind: str) -> None:
        self.context.live.clear_outlines()
        if self.context.target.source is None:
            return
        if kind == "line":
            self.gestures.outline([], [self._points(trail)])
        elif kind == "box" or len(trail) > 2:
            self.gestures.outline([self._points(trail)])

    def _shapes(self) -> Shapes | None:
        layer = self.context.viewer.layers.selection.active
        return layer if isinstance(layer, Shapes) and not is_overlay(layer) else None

    def _outline_shapes(self) -> None:
        viewer, source = self.context.viewer, self.context.target.source
        if source is None or (layer := self._shapes()) is None or not layer.nshapes:
            self.context.say("Draw a box or a rough shape around an object first.")
            return
        shapes, lines, data, kinds = [], [], layer.data, layer.shape_type
        for at in sorted(layer.selected_data) or range(layer.nshapes):
            worlds = (to_world(viewer, layer, vertex) for vertex in data[at])
            points = np.array([to_data(viewer, source.layer, world) for world in worlds])
            if kinds[at] == "line":
                lines.append(points[:, source.dims])
            else:
                shapes.append(_as_prompt(points[:, source.dims], kinds[at]))
        self.gestures.outline(shapes, lines)

    def _plot(self, result: Result) -> None:
        self.context.click_form.show_estimates(result.settings)
        if result.settings.preset == "paper":
            self.context.worker.submit(
                Job(lambda: at_once("Plotting", result.fields), done=self.histogram.plot)
            )
        else:
            self.histogram.plot({})


def _as_prompt(vertices: np.ndarray, kind: str) -> np.ndarray:
    """Two corners for an upright rectangle, or else the outline of a napari shape."""
    if kind not in ("rectangle", "ellipse"):
        return vertices if len(vertices) > 2 else vertices[:1]
    first, second = (vertices[1] - vertices[0]) / 2, (vertices[3] - vertices[0]) / 2
    if kind == "rectangle":
        upright = np.count_nonzero(np.abs(first) > 0.5) < 2
        return vertices[::2] if upright else vertices
    turn = np.linspace(0, 2 * np.pi, 32, endpoint=False)[:, np.newaxis]
    return vertices.mean(axis=0) + np.cos(turn) * first + np.sin(turn) * second

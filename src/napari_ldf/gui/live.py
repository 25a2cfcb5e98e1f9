"""The layers that show an engine at work: its region, its outlines and the snake's points."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels, Layer, Points, Shapes
from napari.utils import DirectLabelColormap
from qtpy.QtCore import QObject, QTimer

from napari_ldf.gui.coordinates import align, placement, screen_pixel
from napari_ldf.gui.pictures import Picture
from napari_ldf.gui.source import Source

OUTLINE, PREVIEW = "#ffd60a", "#35e0ff"
_AID = "napari-ldf display"
_MOST_POINTS = 120
# Thinner lines break into dots. Both are in pixels of the screen.
_LINE_WIDTH, _POINT_SIZE = 2, 5


def is_aid(layer: Layer) -> bool:
    """Whether a layer is one of the widget's displays, rather than something to work on."""
    return _AID in layer.metadata


def add_aid(viewer: ViewerModel, layer: Layer) -> None:
    """Add a display layer without taking the selection, and with it the user's tool."""
    layer.metadata[_AID] = True
    selected = list(viewer.layers.selection)
    viewer.add_layer(layer)
    viewer.layers.selection = selected


class LiveView(QObject):
    """Owns its layers, and makes them again if the user deletes them."""

    def __init__(self, viewer: ViewerModel, parent: QObject) -> None:
        super().__init__(parent)
        self.viewer = viewer
        self.region: Labels | None = None
        self.outlines: Shapes | None = None
        self.points: Points | None = None
        self._corner: tuple[int, ...] = ()
        self._covered: Layer | None = None
        self.zoomed = QTimer(self)
        self.zoomed.setSingleShot(True)
        self.zoomed.setInterval(200)
        self.zoomed.timeout.connect(self._fit_lines)

    def forget(self, layer: Layer) -> None:
        """Note that a layer has left the viewer."""
        for name in ("region", "outlines", "points", "_covered"):
            if getattr(self, name) is layer:
                setattr(self, name, None)

    def show(self, source: Source, picture: Picture, covering: Layer | None = None) -> None:
        """Draw a moment of a run. `covering` is hidden for as long as the region shows."""
        if picture.region is not None:
            self._draw_region(source, picture.region, picture.corner)
            if covering is not None and covering.visible:
                self._covered, covering.visible = covering, False
        self.draw_outlines(source, picture.paths)
        if picture.points is not None:
            self._draw_points(source, picture.points[:: len(picture.points) // _MOST_POINTS + 1])

    def end(self) -> None:
        """Take away what only a running engine shows."""
        self._remove(self.region)
        if self.points is not None and len(self.points.data):
            self.points.data = np.empty((0, self.points.ndim))
        if self._covered is not None:
            self._covered.visible, self._covered = True, None

    def clear_outlines(self) -> None:
        if self.outlines is not None and self.outlines.nshapes:
            self.outlines.data = []

    def drop_points(self) -> None:
        self._remove(self.points)

    def draw_outlines(
        self, source: Source, paths: Sequence[np.ndarray], colours: Any = OUTLINE
    ) -> None:
        self.clear_outlines()
        if not len(paths):
            return
        if not self._fits(self.outlines, source):
            self.outlines = Shapes(
                ndim=source.layer.ndim, name="outlines", opacity=1, **placement(source.layer)
            )
            add_aid(self.viewer, self.outlines)
        assert self.outlines is not None
        width = _LINE_WIDTH * screen_pixel(self.viewer, source.layer)
        paths = [source.in_layer(path) for path in paths]
        self.outlines.add_paths(paths, edge_width=width, edge_color=colours)

    def _draw_points(self, source: Source, points: np.ndarray) -> None:
        if not self._fits(self.points, source):
            self.points = Points(
                ndim=source.layer.ndim, name="control points", face_color="#ff4d4d",
                border_width=0, **placement(source.layer),
            )  # fmt: skip
            add_aid(self.viewer, self.points)
        assert self.points is not None
        self.points.data = source.in_layer(points)
        self.points.size = _POINT_SIZE * screen_pixel(self.viewer, source.layer)

    def _draw_region(self, source: Source, region: np.ndarray, corner: tuple[int, ...]) -> None:
        if source.channel_axis is not None:
            region = np.expand_dims(region, source.channel_axis)
        place = placement(source.layer, source.in_layer(np.array(corner)))
        if self.region is None:
            colours = DirectLabelColormap(color_dict={None: "transparent", 1: OUTLINE})
            self.region = Labels(
                region.copy(), name="live region", opacity=0.35, colormap=colours, **place
            )
            self.region.editable = False
            add_aid(self.viewer, self.region)
        elif self.region.data.shape == region.shape and corner == self._corner:
            self.region.data[...] = region
            self.region.refresh(thumbnail=False, extent=False, highlight=False)
        else:
            self.region.data, self.region.translate = region.copy(), place["translate"]
        self._corner = corner

    def _fits(self, layer: Layer | None, source: Source) -> bool:
        """Lay one of our layers over the image, or remove it if it has other axes."""
        if layer is None or layer.ndim != source.layer.ndim:
            self._remove(layer)
            return False
        align(layer, source.layer)
        layers = self.viewer.layers
        if layers.index(layer) < layers.index(source.layer):
            layers.move(layers.index(layer), len(layers))
        return True

    def _remove(self, layer: Layer | None) -> None:
        if layer is not None:
            self.forget(layer)
            if layer in self.viewer.layers:
                self.viewer.layers.remove(layer)

    def _fit_lines(self) -> None:
        if self.outlines is not None and self.outlines.nshapes:
            self.outlines.edge_width = _LINE_WIDTH * screen_pixel(self.viewer, self.outlines)
            self.outlines.refresh(thumbnail=False, extent=False)

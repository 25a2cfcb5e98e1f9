"""The layers that show an engine at work: its region, its outlines and the snake's points."""

from collections.abc import Sequence
from threading import Event
from typing import Any
from weakref import WeakSet

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels, Layer, Points, Shapes, Vectors
from napari.utils import CyclicLabelColormap
from napari.utils.color import ColorArray
from qtpy.QtCore import QObject

from napari_ldf.gui.layers.coordinates import screen_pixel
from napari_ldf.gui.layers.drawings import Drawing
from napari_ldf.gui.layers.overlays import add_overlay, is_overlay, lay_over, remove_overlay
from napari_ldf.gui.layers.source_image import SourceImage
from napari_ldf.gui.panels.controls import delayed
from napari_ldf.gui.workarounds import guard_layer_removal

OUTLINE, PREVIEW = "#ffd60a", "#35e0ff"
# In pixels of the screen. Thinner lines break into dots, and closer points hide the line.
_LINE_WIDTH, _THIN_WIDTH, _POINT_SIZE, _POINT_GAP = 2, 1.25, 5, 12
shapes_compiled = Event()


def compile_shapes() -> None:
    """napari compiles for seconds for the first Shapes layer. Call this off the GUI thread."""
    Shapes([np.array([[0.0, 0], [0, 5], [5, 5], [0, 0]])], shape_type="path")
    shapes_compiled.set()


class LiveView(QObject):
    """Owns its layers, and makes them again if the user deletes them.

    Between runs they are hidden at the bottom of the layer list, not removed: napari stalls for a
    full garbage collection whenever a layer goes.
    """

    def __init__(self, viewer: ViewerModel, parent: QObject) -> None:
        super().__init__(parent)
        self.viewer = viewer
        self.region: Labels | None = None
        self.outlines: Shapes | None = None
        self.segments: Vectors | None = None
        self.points: Points | None = None
        self._parked: WeakSet[Layer] = WeakSet()
        self._covered: Layer | None = None
        guard_layer_removal(viewer)
        self.zoomed = delayed(self, 200, self._fit_lines)

    def forget(self, layer: Layer) -> None:
        """Note that a layer has left the viewer."""
        for name in ("region", "outlines", "segments", "points"):
            if getattr(self, name) is layer:
                setattr(self, name, None)

    def remove_layers(self) -> None:
        for layer in (self.region, self.outlines, self.segments, self.points):
            self._remove(layer)

    def show(self, source: SourceImage, drawing: Drawing, covering: Layer | None = None) -> None:
        """Draw a moment of a run. `covering` is hidden for as long as the region shows."""
        if drawing.region is not None:
            first = self.region is None
            self._draw_region(source, drawing.region, drawing.corner)
            if covering is not None and covering.visible:
                self._covered, covering.visible = covering, False
            if first or (drawing.segments is not None and self.add_segments(source)):
                return  # Adding a layer has stalled the window for long enough.
        self.draw_outlines(source, drawing.paths)
        if drawing.segments is not None:
            self._draw_segments(source, drawing.segments)
        if drawing.points is not None:
            self._draw_points(source, drawing.points)

    def end(self) -> None:
        """Take away what only a running engine shows."""
        if self.region is not None and self.region not in self._parked:
            self._park(self.region)
            self.region.data = np.zeros((1,) * self.region.ndim, np.uint8)
        if self.points is not None and len(self.points.data):
            self._park(self.points)
            self.points.data = np.empty((0, self.points.ndim))
        if self._covered is not None:
            self._covered.visible, self._covered = True, None

    def clear_outlines(self) -> None:
        if self.outlines is not None and self.outlines.nshapes:
            self.outlines.data = []
        if self.segments is not None and len(self.segments.data):
            self.segments.data = np.empty((0, 2, self.segments.ndim))

    def put_outlines_away(self) -> None:
        self.clear_outlines()
        self._park(self.outlines)
        self._park(self.segments)

    def drop_points(self) -> None:
        self._remove(self.points)

    def draw_outlines(
        self, source: SourceImage, paths: Sequence[np.ndarray], colour: str = OUTLINE
    ) -> None:
        self.clear_outlines()
        if not len(paths):
            return
        if not shapes_compiled.is_set():  # The first result must not wait for that.
            ends = np.concatenate([np.stack([path[:-1], path[1:]], axis=1) for path in paths])
            self._draw_segments(source, ends, colour)
            return
        style = {
            "edge_width": _LINE_WIDTH * screen_pixel(self.viewer, source.layer),
            "edge_color": colour,
        }
        paths = [source.in_layer(path) for path in paths]
        if self._fits(self.outlines, source) and self.outlines is not None:
            self.outlines.add_paths(paths, **style)
        else:
            # Not empty at first: for that, napari would compile more than paths need.
            self.outlines = Shapes(paths, shape_type="path", name="outlines", opacity=1, **style)
            add_overlay(self.viewer, self.outlines, source.layer)
        self._park(self.segments)

    def add_segments(self, source: SourceImage) -> bool:
        """Make the layer for loose segments ready. Returns whether it had to be added."""
        if added := not self._fits(self.segments, source):
            self.segments = Vectors(
                ndim=source.layer.ndim,
                name="many outlines",
                edge_color=OUTLINE,
                vector_style="line",
                opacity=1,
            )
            add_overlay(self.viewer, self.segments, source.layer)
        return added

    def _draw_segments(self, source: SourceImage, ends: np.ndarray, colour: str = OUTLINE) -> None:
        self.add_segments(source)
        assert self.segments is not None
        self._park(self.outlines)
        start, stop = source.in_layer(ends).swapaxes(0, 1)
        self.segments.edge_width = _THIN_WIDTH * screen_pixel(self.viewer, source.layer)
        self.segments.data = np.stack([start, stop - start], axis=1)
        if not np.allclose(self.segments.edge_color[-1:], ColorArray(colour)):
            self.segments.edge_color = colour

    def _draw_points(self, source: SourceImage, points: np.ndarray) -> None:
        if not self._fits(self.points, source):
            self.points = Points(
                ndim=source.layer.ndim,
                name="control points",
                face_color="#ff4d4d",
                border_width=0,
            )
            add_overlay(self.viewer, self.points, source.layer)
        assert self.points is not None
        pixel = screen_pixel(self.viewer, source.layer)
        walked = np.cumsum(np.linalg.norm(points - np.roll(points, 1, axis=0), axis=1))
        _, shown = np.unique(walked // (_POINT_GAP * pixel), return_index=True)
        self.points.data = source.in_layer(points[shown])
        self.points.size = _POINT_SIZE * pixel

    def _draw_region(
        self, source: SourceImage, region: np.ndarray, corner: tuple[int, ...]
    ) -> None:
        if source.channel_axis is not None:
            region = np.expand_dims(region, source.channel_axis)
        first = source.in_layer(np.array(corner))
        if not self._fits(self.region, source, first) or self.region is None:
            colours = CyclicLabelColormap(colors=["transparent", OUTLINE])
            self.region = Labels(region.copy(), name="live region", opacity=0.35, colormap=colours)
            add_overlay(self.viewer, self.region, source.layer, first)
        elif self.region.data.shape == region.shape:
            self.region.data[...] = region
            self.region.refresh(thumbnail=False, extent=False, highlight=False)
        else:
            self.region.data = region.copy()
        self.region.editable = False

    def _fits(self, layer: Layer | None, source: SourceImage, corner: Any = None) -> bool:
        """Lay one of our layers over the image, or remove it if it has other axes."""
        if layer is None or layer not in self.viewer.layers or layer.ndim != source.layer.ndim:
            self._remove(layer)
            return False
        lay_over(layer, source.layer, corner)
        layers = self.viewer.layers
        above = list(layers)[layers.index(layer) :]
        if source.layer in above or (layer is not self.region and not all(map(is_overlay, above))):
            layers.move(layers.index(layer), len(layers))
        if layer in self._parked:
            self._parked.remove(layer)
            layer.visible = True
        return True

    def _park(self, layer: Layer | None) -> None:
        """Put a layer that has nothing to show out of the way."""
        if layer is not None and layer not in self._parked and layer in self.viewer.layers:
            self._parked.add(layer)
            layer.visible = False
            self.viewer.layers.move(self.viewer.layers.index(layer), 0)

    def _remove(self, layer: Layer | None) -> None:
        if layer is not None:
            self.forget(layer)
            remove_overlay(self.viewer, layer)

    def _fit_lines(self) -> None:
        if self.outlines is not None and self.outlines.nshapes:
            self.outlines.edge_width = _LINE_WIDTH * screen_pixel(self.viewer, self.outlines)
            self.outlines.refresh(thumbnail=False, extent=False)
        if self.segments is not None and len(self.segments.data):
            self.segments.edge_width = _THIN_WIDTH * screen_pixel(self.viewer, self.segments)

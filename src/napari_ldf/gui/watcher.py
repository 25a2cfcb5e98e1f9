"""Following the viewer: layers that come, go or change, sliders, zoom and keys."""

from collections.abc import Callable, Mapping
from typing import Any

from napari.layers import Image, Labels, Layer

from napari_ldf.gui.actions.segmenting import Segmenter
from napari_ldf.gui.click.panel import ClickPanel
from napari_ldf.gui.context import Context
from napari_ldf.gui.keys import Keys
from napari_ldf.gui.layer_file import note_file
from napari_ldf.gui.layers.coordinates import PLACEMENT
from napari_ldf.gui.layers.overlays import drop_orphans, follow, is_overlay
from napari_ldf.gui.layers.sides import SideMarks
from napari_ldf.gui.layers.strokes import is_strokes
from napari_ldf.gui.panels.controls import delayed

Actions = Mapping[str, Callable[[Any], None]]


class Watcher:
    """Holds every connection to the viewer, so that all can be undone when the widget closes."""

    def __init__(
        self,
        context: Context,
        segmenter: Segmenter,
        clicking: ClickPanel,
        undo: Actions,
        others: Actions,
    ) -> None:
        self.context, self.segmenter, self.clicking = context, segmenter, clicking
        self._undo_keys, self._viewer_keys = undo, {**undo, **others}
        self._keys = Keys()
        self.sides = SideMarks(context.viewer)
        self._attached = False
        self._orphaned = delayed(context, 0, lambda: drop_orphans(context.viewer))
        context.history.edited.connect(self._edited)
        context.target.changed.connect(self._target_changed)

    def attach(self) -> None:
        if not self._attached:
            self._connect(True)
            self.context.target.list_layers(prefer=self.context.viewer.layers.selection.active)

    def detach(self) -> None:
        if self._attached:
            self._connect(False)
            self.sides.show(None)

    def _connect(self, on: bool) -> None:
        self._attached, viewer = on, self.context.viewer
        _link(
            on,
            (viewer.layers.events.inserted, self._inserted),
            (viewer.layers.events.removed, self._removed),
            (viewer.layers.selection.events.active, self._selected),
            (viewer.dims.events.point, self._slid),
            (viewer.dims.events.order, self._turned),
            (viewer.dims.events.ndisplay, self._turned),
            (viewer.scene.camera.events.zoom, self._zoomed),
            (viewer.scene.camera.events.angles, self._mark_sides),
            (viewer.scene.camera.events.orientation, self._mark_sides),
        )
        self._keys.bind(viewer, self._viewer_keys) if on else self._keys.release(viewer)
        for layer in viewer.layers:
            self._connect_layer(layer, on)

    def _connect_layer(self, layer: Layer, on: bool) -> None:
        if is_overlay(layer) or not isinstance(layer, Image | Labels):
            return
        if on:
            note_file(layer)
        _link(on, (layer.events.name, self._renamed), (layer.events.data, self._refilled))
        _link(on, (layer.events.set_data, self._redrawn))
        if isinstance(layer, Image):
            _link(on, *((layer.events[name], self._moved) for name in PLACEMENT))
            return
        _link(on, (layer.events.paint, self.context.history.note_stroke))
        # A selected Labels layer gets the undo keys before the viewer does.
        self._keys.bind(layer, self._undo_keys) if on else self._keys.release(layer)

    def _inserted(self, event: Any) -> None:
        layer = event.value
        self._connect_layer(layer, True)
        if not is_overlay(layer):
            # An image that was just opened is what the user wants to work on, unless a run is on.
            self.context.target.list_layers(prefer=None if self.context.worker.busy else layer)

    def _removed(self, event: Any) -> None:
        context, layer = self.context, event.value
        context.live.forget(layer)
        if is_overlay(layer):
            return
        self._connect_layer(layer, False)
        context.history.forget(layer)
        self._let_go(layer, "removed")
        context.target.list_layers()
        self._orphaned.start()  # Not now: napari may be in the middle of removing several.

    def _refilled(self, event: Any) -> None:
        context, layer = self.context, event.source
        if context.history.writing:
            return
        self._let_go(layer, "given other pixels")
        if isinstance(layer, Image):
            context.target.reread(layer)
        else:
            context.history.note_new_data(layer)
            context.target.list_layers()

    def _let_go(self, layer: Layer, reason: str) -> None:
        """End whatever depends on a layer."""
        context, target, request = self.context, self.context.target, self.segmenter.request
        if not (isinstance(layer, Image) or target.uses(layer)):
            return
        self.clicking.hover.clear()
        if any(layer in job.layers or isinstance(layer, Labels) for job in context.worker.jobs):
            context.worker.stop()
            context.say(f"Stopped, because a layer in use was {reason}.")
        if request is not None and (request.source.layer is layer or isinstance(layer, Labels)):
            self.segmenter.forget()
            context.live.clear_outlines()

    def _mark_sides(self, event: Any = None) -> None:
        self.sides.show(self.context.target.source if self._attached else None)

    def _target_changed(self) -> None:
        self._mark_sides()
        request, source = self.segmenter.request, self.context.target.source
        if request is None:
            return
        old = request.source
        if source is None or not source.same_pixels(old):
            self.segmenter.forget()
        elif source.spacing != old.spacing:
            self.segmenter.again()

    def _edited(self) -> None:
        """The outlines are out of date, unless a stroke was added, whose result will follow."""
        past = self.context.history.past
        if not (past and is_strokes(past[-1].layer) and not self.context.history.future):
            self.context.live.clear_outlines()

    def _redrawn(self, event: Any) -> None:
        self.context.redrawn.emit()

    def _renamed(self, event: Any) -> None:
        self.context.target.list_layers()

    def _moved(self, event: Any) -> None:
        follow(event.source)
        self.context.history.follow(event.source)
        self.context.target.reread(event.source)
        self.context.moved.emit()

    def _selected(self, event: Any) -> None:
        self.context.selected.emit()

    def _slid(self, event: Any) -> None:
        self.context.target.follow_view()
        self.context.slid.emit()

    def _turned(self, event: Any) -> None:
        self._mark_sides()
        # Outlines lie in the slice on which they were drawn.
        self.clicking.hover.clear()
        self.context.live.clear_outlines()

    def _zoomed(self, event: Any) -> None:
        self.context.live.zoomed.start()


def _link(on: bool, *pairs: tuple[Any, Callable[[Any], None]]) -> None:
    for emitter, handler in pairs:
        (emitter.connect if on else emitter.disconnect)(handler)

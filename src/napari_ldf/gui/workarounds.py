"""The two places where the widget reaches into napari. Both do nothing if napari changes."""

from contextlib import suppress
from functools import partial
from typing import Any
from weakref import ref

from napari.components import ViewerModel
from napari.layers import Layer
from qtpy.QtCore import QTimer

_STAGE_MS = 150
_guarded: list[ref] = []


def guard_layer_removal(viewer: ViewerModel) -> None:
    """Keep the viewer alive when a layer is removed, for as long as the viewer lasts.

    napari frees a removed layer's shaders in whichever OpenGL context is current, which is often
    Qt's own and not the canvas's. Mesa 22 then crashes on the next draw. It happens without this
    plugin too, but the widget adds layers that users will delete.
    """
    if any(known() is viewer for known in _guarded):
        return
    _guarded.append(weak := ref(viewer))

    def make_current(event: Any) -> None:
        # There is no public way to the canvas, and a viewer without a window has none.
        with suppress(AttributeError, RuntimeError):
            weak().window._qt_viewer.canvas.native.makeCurrent()  # type: ignore[union-attr]

    viewer.layers.events.removing.connect(make_current)


def add_in_stages(viewer: ViewerModel, layer: Layer) -> None:
    """Add a layer, leaving the cursors of its painting tools for a moment later.

    Building them is half of the time for which adding a Labels layer stalls the window.
    """
    cursors = [each for each in getattr(layer, "_overlays", {}).values() if each.visible]
    for cursor in cursors:
        cursor.visible = False
    viewer.add_layer(layer)
    for turn, cursor in enumerate(cursors, 1):
        QTimer.singleShot(turn * _STAGE_MS, partial(_reveal, cursor))


def _reveal(cursor: Any) -> None:
    with suppress(RuntimeError):  # The window may have closed since.
        cursor.visible = True

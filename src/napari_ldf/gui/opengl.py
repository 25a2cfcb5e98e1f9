"""Keeping the viewer alive when a layer is removed.

napari frees a removed layer's shaders in whichever OpenGL context is current, which is often Qt's
own and not the canvas's. Mesa 22 then crashes on the next draw. It happens without this plugin too,
but the widget adds layers that users will delete.
"""

from contextlib import suppress
from typing import Any
from weakref import ref

from napari.components import ViewerModel

_guarded: list[ref] = []


def guard_layer_removal(viewer: ViewerModel) -> None:
    """Lasts as long as the viewer, because the widget's layers outlive the widget."""
    if any(known() is viewer for known in _guarded):
        return
    _guarded.append(weak := ref(viewer))

    def make_current(event: Any) -> None:
        # There is no public way to the canvas, and a viewer without a window has none.
        with suppress(AttributeError, RuntimeError):
            weak().window._qt_viewer.canvas.native.makeCurrent()  # type: ignore[union-attr]

    viewer.layers.events.removing.connect(make_current)

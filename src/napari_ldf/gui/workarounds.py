"""The places where the widget reaches into napari.

If a release of napari moves what they use, they warn and do nothing. The tests then fail.
"""

import time
import warnings
from contextlib import suppress
from typing import Any
from weakref import ref

import napari
from napari.components import ViewerModel
from napari.layers import Layer
from qtpy.QtCore import QTimer

_STAGE_MS, _LATE_SECONDS, _MOST_WAITS = 150, 0.015, 3
_guarded: list[ref] = []


class NapariChangedWarning(RuntimeWarning):
    """A part of napari that is not public is no longer where it was."""


def guard_layer_removal(viewer: ViewerModel) -> None:
    """Keep the viewer alive when a layer is removed, for as long as the viewer lasts.

    napari frees a removed layer's shaders in whichever OpenGL context is current, which is often
    Qt's own and not the canvas's. Mesa 22 then crashes on the next draw. It happens without this
    plugin too, but the widget adds layers that users will delete.
    """
    if any(known() is viewer for known in _guarded):
        return
    _guarded.append(weak := ref(viewer))
    if not hasattr(viewer, "window"):
        return
    try:
        _canvas(viewer)
    except AttributeError:
        _warn("its canvas", "removing a layer may crash the viewer with some graphics drivers")
        return

    def make_current(event: Any) -> None:
        with suppress(AttributeError, RuntimeError):  # The window may have closed since.
            _canvas(weak()).makeCurrent()

    viewer.layers.events.removing.connect(make_current)


def add_in_stages(
    viewer: ViewerModel, layer: Layer, *, select: bool = True, tools: bool = True
) -> None:
    """Add a layer, leaving the cursors of its painting tools for a moment later.

    Building them is half of the time for which adding a Labels layer stalls the window. napari
    selects every new layer, which takes the user's tool away, even in the middle of a stroke.
    A layer that is only looked at needs no `tools`.
    """
    if not hasattr(layer, "_overlays"):
        _warn("a layer's cursors", "adding a layer stalls the window for longer")
    if not hasattr(viewer.layers, "_activate_on_insert"):
        _warn("what selects a new layer", "the brush may be put down while you paint")
    cursors = [each for each in getattr(layer, "_overlays", {}).values() if each.visible]
    for cursor in cursors:
        cursor.visible = False
    viewer.layers._activate_on_insert = select
    try:
        viewer.add_layer(layer)
    finally:
        viewer.layers._activate_on_insert = True
    _reveal_later(cursors if tools else [])


def skip_thumbnail(layer: Any) -> None:
    """Leave a layer's icon blank. For outlines, drawing it takes longer than drawing them."""
    if not hasattr(layer, "_update_thumbnail"):
        _warn("a layer's thumbnail", "outlines are drawn more slowly")
    layer._update_thumbnail = lambda: None


def _canvas(viewer: Any) -> Any:
    return viewer.window._qt_viewer.canvas.native


def _warn(what: str, effect: str) -> None:
    warnings.warn(
        f"napari-ldf cannot find {what} in napari {napari.__version__}, so {effect}. "
        "Update napari-ldf, or go back to napari 0.10.",
        NapariChangedWarning,
        stacklevel=3,
    )


def _reveal_later(cursors: list[Any], waits: int = _MOST_WAITS) -> None:
    """One at a time, and not straight after other work, with which it would make one stall."""
    due = time.monotonic() + _STAGE_MS / 1000

    def reveal() -> None:
        if waits and time.monotonic() > due + _LATE_SECONDS:
            _reveal_later(cursors, waits - 1)
            return
        with suppress(RuntimeError):  # The window may have closed since.
            cursors[0].visible = True
            _reveal_later(cursors[1:], waits)

    if cursors:
        QTimer.singleShot(_STAGE_MS, reveal)

"""Overlays: the layers that the widget adds for display, as against those that hold work."""

from weakref import WeakKeyDictionary, ref

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer, Points, Shapes, Vectors

from napari_ldf.gui.layers.coordinates import align
from napari_ldf.gui.workarounds import add_in_stages, skip_thumbnail

# For each overlay, the image that it lies over and the pixel at which it starts.
_OVERLAYS: WeakKeyDictionary[Layer, tuple[ref, np.ndarray | None]] = WeakKeyDictionary()


def is_overlay(layer: Layer) -> bool:
    return layer in _OVERLAYS


def lay_over(overlay: Layer, image: Layer, corner: np.ndarray | None = None) -> None:
    _OVERLAYS[overlay] = ref(image), corner
    align(overlay, image, corner)


def add_overlay(
    viewer: ViewerModel, overlay: Layer, image: Layer, corner: np.ndarray | None = None
) -> None:
    """Add an overlay without taking the selection, and with it the user's tool."""
    if isinstance(overlay, Shapes | Points | Vectors):
        # On this event the viewer works out its sliders again, which takes longer than drawing.
        overlay.events.data.block()
        skip_thumbnail(overlay)
    lay_over(overlay, image, corner)
    add_in_stages(viewer, overlay, select=False, tools=False)


def remove_overlay(viewer: ViewerModel, overlay: Layer | None) -> None:
    if overlay is not None and overlay in viewer.layers:
        viewer.layers.remove(overlay)


def follow(image: Layer) -> None:
    """Move an image's overlays with it."""
    for overlay, (under, corner) in list(_OVERLAYS.items()):
        if overlay.ndim == image.ndim and under() is image:
            align(overlay, image, corner)


def drop_orphans(viewer: ViewerModel) -> None:
    """Remove the overlays whose image has gone."""
    for overlay in [layer for layer in viewer.layers if is_overlay(layer)]:
        if (image := _OVERLAYS[overlay][0]()) is None or image not in viewer.layers:
            remove_overlay(viewer, overlay)

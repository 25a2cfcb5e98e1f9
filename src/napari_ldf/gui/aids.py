"""Aids: the layers that the widget adds for display, as against those that hold work."""

from weakref import WeakKeyDictionary, ref

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer

from napari_ldf.gui.coordinates import align
from napari_ldf.gui.workarounds import add_in_stages

# For each aid, the image that it lies over and the pixel at which it starts.
_AIDS: WeakKeyDictionary[Layer, tuple[ref, np.ndarray | None]] = WeakKeyDictionary()


def is_aid(layer: Layer) -> bool:
    return layer in _AIDS


def lay_over(aid: Layer, image: Layer, corner: np.ndarray | None = None) -> None:
    _AIDS[aid] = ref(image), corner
    align(aid, image, corner)


def add_aid(
    viewer: ViewerModel, aid: Layer, image: Layer, corner: np.ndarray | None = None
) -> None:
    """Add an aid without taking the selection, and with it the user's tool."""
    lay_over(aid, image, corner)
    selected = list(viewer.layers.selection)
    add_in_stages(viewer, aid)
    viewer.layers.selection = selected


def remove_aid(viewer: ViewerModel, aid: Layer | None) -> None:
    if aid is not None and aid in viewer.layers:
        viewer.layers.remove(aid)


def follow(image: Layer) -> None:
    """Move an image's aids with it."""
    for aid, (under, corner) in list(_AIDS.items()):
        if aid.ndim == image.ndim and under() is image:
            align(aid, image, corner)


def drop_orphans(viewer: ViewerModel) -> None:
    """Remove the aids whose image has gone."""
    for aid in [layer for layer in viewer.layers if is_aid(layer)]:
        if (image := _AIDS[aid][0]()) is None or image not in viewer.layers:
            remove_aid(viewer, aid)

"""Strokes from the objects that the user clicked, corrected, painted or deleted."""

import numpy as np

from napari_ldf.api.planes import engine_spacing
from napari_ldf.gui.labels.store import LabelStore, blank
from napari_ldf.gui.teaching.lessons import planes_with
from napari_ldf.model import BACKGROUND
from napari_ldf.teaching.strokes import strokes_from


def from_objects(
    store: LabelStore, marks: np.ndarray, axes: tuple[int, ...], number: int
) -> np.ndarray:
    """Strokes of class `number` for the user's own objects that have none yet."""
    made = blank(marks.shape, np.uint8)
    if (own := store.users_own()) is None:
        return made
    for index in planes_with(own, axes):
        labels, changed = store.labels[index], own[index]
        ids = np.setdiff1d(labels[changed], [0, *np.unique(labels[marks[index] > BACKGROUND])])
        objects = np.where(np.isin(labels, ids), labels, 0)
        spacing = engine_spacing(None, store.source.spacing, axes, labels.shape)
        strokes = strokes_from(objects, None, spacing)
        # The ring must not call a neighbour background, and a gap that the user made is background.
        strokes[(labels != 0) & (objects == 0)] = 0
        strokes[changed & (labels == 0)] = BACKGROUND
        made[index] = np.where(objects != 0, number, strokes)
    return made

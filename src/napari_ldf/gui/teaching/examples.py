"""Strokes from the objects that the user clicked, corrected, painted or deleted."""

import numpy as np

from napari_ldf.api.planes import engine_spacing
from napari_ldf.api.teaching import example_strokes
from napari_ldf.gui.labels.store import LabelStore, blank
from napari_ldf.gui.teaching.inputs import stacked
from napari_ldf.gui.teaching.lessons import Lesson, planes_with
from napari_ldf.model import BACKGROUND
from napari_ldf.teaching.strokes import strokes_from


def from_objects(store: LabelStore, lesson: Lesson, number: int, *, guess: bool) -> np.ndarray:
    """Strokes of class `number` for the user's own objects that have none yet.

    With `guess`, which suits one kind of object, the first examples also get lines across the
    image that say what the rest of it probably is.
    """
    marks, made = lesson.marks, blank(lesson.marks.shape, np.uint8)
    if (own := store.users_own()) is None:
        return made
    image = stacked(lesson.inputs) if guess and not marks.any() else None
    for index in planes_with(own, lesson.axes):
        labels, changed = store.labels[index], own[index]
        ids = np.setdiff1d(labels[changed], [0, *np.unique(labels[marks[index] > BACKGROUND])])
        objects = np.where(np.isin(labels, ids), labels, 0)
        spacing = engine_spacing(None, store.source.spacing, lesson.axes, labels.shape)
        if image is None:
            strokes = strokes_from(objects, None, spacing)
        else:
            mask = None if lesson.mask is None else lesson.mask[index]
            strokes = example_strokes(image[index], objects, None, spacing, mask)
        # A neighbour is no background, but a gap that the user has made is.
        strokes[(labels != 0) & (strokes == BACKGROUND)] = 0
        strokes[changed & (labels == 0)] = BACKGROUND
        made[index] = np.where(strokes > BACKGROUND, number, strokes)
    return made

"""Compiling, or loading from the cache, all that a first run, click or stroke needs."""

import numpy as np

from napari_ldf import segment, segment_at, teach
from napari_ldf.gui.layers import live
from napari_ldf.gui.worker import Update, Updates
from napari_ldf.precompile import disc

STAGE = "Getting ready in the background, which takes some seconds the first time."


def warm_up() -> Updates:
    """What a newcomer tries first comes first."""
    if live.shapes_compiled.is_set():  # That is the last, so an earlier widget has done it all.
        return
    yield Update(STAGE, 0.0)
    image = disc()
    _ = (result := segment(image)).outlines
    yield Update(STAGE, 0.3)
    clicked = segment_at(image, (48, 48))
    yield Update(STAGE, 0.5)
    segment_at(image, None, exclude=[(48, 58)], previous=clicked)
    yield Update(STAGE, 0.55)
    segment_at(image, None, box=((33, 33), (63, 63)))
    yield Update(STAGE, 0.6)
    segment(colour := np.dstack([image] * 3))
    yield Update(STAGE, 0.65)
    segment(image, split=True)
    yield Update(STAGE, 0.7)
    strokes = np.zeros(image.shape, np.uint8)
    strokes[48] = 1 + (result.labels[48] > 0)
    strokes[48, 48:56] = 3
    model = teach(colour, strokes)
    yield Update(STAGE, 0.8)
    segment(colour, model=model)
    yield Update(STAGE, 0.9)
    live.compile_shapes()

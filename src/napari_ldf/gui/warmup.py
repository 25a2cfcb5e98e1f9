"""Compiling, or loading from the cache, all that a first run, click or stroke needs."""

from napari_ldf import first_uses
from napari_ldf.gui.layers import live
from napari_ldf.gui.worker import Update, Updates

STAGE = "Getting ready in the background, which takes some seconds the first time."


def warm_up() -> Updates:
    if live.shapes_compiled.is_set():  # That is the last, so an earlier widget has done it all.
        return
    for done, _ in enumerate(first_uses.run_each()):
        yield Update(STAGE, done / (len(first_uses.USES) + 1))
    yield Update(STAGE, 0.9)
    live.compile_shapes()

"""Strokes on their way into a saved file, and back on to their images. This runs on the worker."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from napari_ldf.api.fingerprint import fingerprint
from napari_ldf.api.strokes import Strokes, Teaching
from napari_ldf.api.work import Packed
from napari_ldf.gui.labels.store import blank
from napari_ldf.gui.layers.source_image import SourceImage
from napari_ldf.gui.teaching.sheets import Sheet
from napari_ldf.gui.worker import Update, Updates


def packed(teaching: Teaching, sheets: Sequence[Sheet]) -> Updates:
    """`teaching` with the sheets' strokes too."""
    strokes = list(teaching.strokes)
    for sheet in sheets:
        yield Update("Packing the strokes", 0.0)
        source = sheet.source
        if (marks := Packed.of(sheet.marks.__getitem__, source.shape)).blocks:
            image = {"image": source.layer.name, "axes": source.layout.axes, "shape": source.shape}
            strokes.append(Strokes.checked(**image, fingerprint=_hash(source), marks=marks))
    return teaching.replace(strokes=strokes)


def matched(strokes: Sequence[Strokes], images: Sequence[SourceImage]) -> Updates:
    """For each of the strokes whose image is among these: them, that image, and their pixels."""
    found: list[tuple[Strokes, SourceImage, np.ndarray]] = []
    for each in strokes:
        for image in images:
            yield Update("", 0.0)
            if len(each.axes) != len(image.layout.axes) or ("S" in each.axes) != image.layer.rgb:
                continue
            layout = replace(image.layout, axes=each.axes)
            source = SourceImage(image.layer, layout, 0 if "C" in each.axes else None)
            if source.shape == each.shape and _hash(source) == each.fingerprint:
                marks = each.marks.unpack(each.shape, blank).astype(np.uint8, copy=False)
                found.append((each, source, marks))
                break
    return found


def _hash(source: SourceImage) -> str:
    return fingerprint(source.image, source.shape)

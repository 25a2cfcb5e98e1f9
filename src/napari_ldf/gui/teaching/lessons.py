"""From the strokes on several images to the planes or volumes that a model is taught on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from napari_ldf.api.planes import engine_spacing
from napari_ldf.api.teaching import lessons_of, teach_steps
from napari_ldf.gui.layers.source_image import SourceImage, finest
from napari_ldf.gui.teaching.inputs import Inputs, channel_count, stacked
from napari_ldf.gui.teaching.sheets import Sheet
from napari_ldf.gui.worker import Update, Updates
from napari_ldf.image import Array
from napari_ldf.model import TooFewClasses
from napari_ldf.result import relay
from napari_ldf.teaching.learning import anticipate

TOO_FEW = "Paint on the background, and on at least one other class."


@dataclass(frozen=True)
class Lesson:
    """One image's strokes, what the model sees of it, and the label axes that make a plane."""

    marks: np.ndarray
    inputs: Inputs
    axes: tuple[int, ...]
    mask: Array | None = None


def lesson_of(sheet: Sheet, chosen: Inputs, letters: str) -> Lesson | None:
    """A sheet seen as the chosen image is; None if it has other channels or axes."""
    source, like = sheet.source, chosen[0]
    inputs = sheet.channels if len(chosen) > 1 else [replace(source, channel=like.channel)]
    if channel_count(inputs) != channel_count(chosen) or not {*letters} <= {*source.axes}:
        return None
    if len(chosen) == 1 and _bands(source) != _bands(like):
        return None
    return Lesson(sheet.marks, inputs, tuple(sorted(map(source.axes.rindex, letters))))


def _bands(source: SourceImage) -> tuple[bool, int | None]:
    axis = source.channel_axis
    return source.layer.rgb, None if axis is None else finest(source.layer).shape[axis]


def planes_with(marks: np.ndarray, axes: tuple[int, ...]) -> list[tuple[Any, ...]]:
    """The index of each plane along `axes` that is not all 0."""
    corners = np.argwhere(marks.any(axis=axes, keepdims=True)).tolist()
    return [tuple(slice(None) if n in axes else at for n, at in enumerate(c)) for c in corners]


def learn(lessons: Sequence[Lesson], names: Sequence[str], cache: dict[str, Any]) -> Updates:
    """A job that gives the model, or None while fewer than two classes are painted."""
    yield Update("Learning from the strokes", 0.0)
    images, strokes, masks = [], [], []
    for lesson in lessons:
        painted = planes_with(lesson.marks, lesson.axes)
        pixels = stacked(lesson.inputs) if painted else np.empty(0)
        for index in painted:
            images.append(pixels[index])
            strokes.append(lesson.marks[index].copy())  # The brush may be at work again.
            masks.append(None if lesson.mask is None else lesson.mask[index])
    if not images:
        return None
    first = lessons[0]
    spacing = engine_spacing(None, first.inputs[0].spacing, first.axes, strokes[0].shape)
    steps = teach_steps(images, strokes, spacing, masks, names=names, cache=cache)
    try:
        return (yield from relay(steps, lambda frame: Update(frame.stage, frame.progress)))
    except TooFewClasses:
        # While the user paints the next class.
        ahead = anticipate(lessons_of(images, strokes, spacing, masks)[0], cache)
        yield from relay(ahead, lambda frame: Update(TOO_FEW, frame.progress))
        return None

"""The click engine: the prior picks the object, the snake outlines it, and points correct it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from napari_ldf.click_settings import ClickSettings
from napari_ldf.image import is_lazy
from napari_ldf.result import Frame, Result, finish
from napari_ldf.snake import meaning, paper
from napari_ldf.snake.buffer import Buffer
from napari_ldf.snake.corrections import correct
from napari_ldf.snake.ending import Placement, last_frame
from napari_ldf.snake.likelihood import Evidence
from napari_ldf.snake.outline import place
from napari_ldf.snake.pixels import is_taken
from napari_ldf.snake.prompt import Prompt, Region

# A runner-up that overlaps a better object by more than this (IoU) is a repeat of it.
_SAME = 0.8


def run(prompt: Prompt, settings: ClickSettings) -> Iterator[Frame]:
    """Outline the object that a prompt points at."""
    if settings.preset == "paper":
        yield from paper.run(prompt, settings)
        return
    if is_lazy(prompt.image):
        prompt = replace(prompt, image=Buffer(prompt.image, prompt.shape))
    if prompt.previous is not None and (prompt.previous.mask.any() or not len(prompt.include)):
        outline = yield from correct(prompt, Placement.of(prompt.previous), settings)
        yield last_frame(prompt, settings, outline)
        return
    prompt = replace(prompt, previous=None)

    def alternatives(after: int) -> Iterator[Result]:
        for item in _objects(prompt, settings):
            if not isinstance(item, Frame) and item[1].choice > after:
                yield finish(_outline(prompt, *item))

    objects = []
    for item in _objects(prompt, settings):
        if isinstance(item, Frame):
            yield item
            continue
        objects.append(item)
        if len(objects) > settings.choice:
            break
    if not objects:
        # A further point may still be on an object.
        rest = replace(prompt, include=prompt.include[1:], box=None, start=None, insists=True)
        yield from (
            run(rest, settings) if len(rest.include) else [last_frame(prompt, settings, None)]
        )
        return
    evidence, used = objects[settings.choice % len(objects)]
    for frame in _outline(prompt, evidence, used):
        if frame.result is not None:
            others = partial(alternatives, used.choice)
            frame = replace(frame, result=replace(frame.result, alternatives=others))
        yield frame


def _first_marks(prompt: Prompt) -> Prompt:
    return replace(prompt, include=prompt.include[:1], exclude=prompt.exclude[:0])


def _objects(
    prompt: Prompt, settings: ClickSettings
) -> Iterator[Frame | tuple[Evidence, ClickSettings]]:
    """The object and its runners-up, each with the settings that repeat it, and frames between."""
    prompt, seen = _first_marks(prompt), list[Region]()
    if len(prompt.include) and is_taken(prompt, prompt.include[0]):
        return
    yield Frame("Finding the object", 0.0)
    for item in meaning.objects(prompt, settings):
        if isinstance(item, Frame):
            yield item
            continue
        evidence, bright = item
        region = evidence.belief.region
        if all(region.overlap(other) < _SAME for other in seen):
            polarity = settings.polarity if seen else "bright" if bright else "dark"
            yield evidence, settings.replace(choice=len(seen), polarity=polarity)
            seen.append(region)


def _outline(prompt: Prompt, evidence: Evidence, settings: ClickSettings) -> Iterator[Frame]:
    first = _first_marks(prompt)
    anchor = prompt.start
    if prompt.box is not None:
        anchor = Region.filling(*prompt.box)
        first = replace(first, start=anchor)
    elif len(first.include):
        anchor = Region.filling(*first.include[[0, 0]])
    assert anchor is not None
    outline = yield from place(first, evidence, anchor, settings)
    if outline is not None:
        outline = yield from correct(prompt, outline, settings)
    yield last_frame(prompt, settings, outline)

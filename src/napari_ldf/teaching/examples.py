"""Gathering what a model learns from: the features under the strokes, and around them."""

import math
from collections.abc import Generator, Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from napari_ldf.image import Array, Box
from napari_ldf.levelset.planes import to_planes
from napari_ldf.model import Exposure
from napari_ldf.result import Frame
from napari_ldf.teaching import exposure
from napari_ldf.teaching.channels import grey_of
from napari_ldf.teaching.features import Features
from napari_ldf.teaching.strokes import read_strokes
from napari_ldf.teaching.views import Stack

PROBES = 2, 4, 8, 16, 32
"""How far from a stroke it is asked whether its class goes on."""

# A larger image is read only around its strokes, in windows of this depth and width.
_WHOLE_PIXELS, _WINDOW = 2**25, (16, 1024)
# The most pixels taken from one window: of each class, at random, and of each class for probes.
_PAINTED, _UNMARKED, _PROBED = 1024, 1024, 64


class Lesson(NamedTuple):
    """One image with its channels last, and its strokes."""

    image: Array
    strokes: Array
    mask: Array | None
    stack: Stack


class Examples(NamedTuple):
    """Features of pixels, a row for each.

    Attributes
    ----------
    classes, weights, windows : for each painted pixel, its class, how much it counts, and the
        number of the window that it is from.
    probes, probed : for some painted pixels, the features at each of `PROBES`; and their classes.
    kinds : what each feature responds to.
    """

    painted: np.ndarray
    classes: np.ndarray
    weights: np.ndarray
    windows: np.ndarray
    unmarked: np.ndarray
    probes: np.ndarray
    probed: np.ndarray
    kinds: np.ndarray


class Window(NamedTuple):
    """A box around some strokes, which are 0 in its margin."""

    lesson: int
    box: Box
    strokes: np.ndarray


def windows_of(lesson: Lesson, number: int) -> Iterator[Window | None]:
    """The parts of an image that have strokes inside its mask, and None for each that has none."""
    stack, shape = lesson.stack, lesson.stack.shape
    sides = shape if math.prod(shape) <= _WHOLE_PIXELS else stack.lengths(*_WINDOW)
    for corner in product(*map(range, (0, 0, 0), shape, sides)):
        core = tuple(
            slice(at, min(at + side, n)) for at, side, n in zip(corner, sides, shape, strict=True)
        )
        strokes = read_strokes(lesson.strokes[core])
        if lesson.mask is not None and strokes.any():
            strokes = strokes * np.asarray(lesson.mask[core])
        if not strokes.any():
            yield None
            continue
        reaches = zip(core, stack.halo, shape, strict=True)
        margins = [(min(halo, side.start), min(halo, n - side.stop)) for side, halo, n in reaches]
        box = tuple(slice(s.start - a, s.stop + b) for s, (a, b) in zip(core, margins, strict=True))
        yield Window(number, box, np.pad(strokes, margins) if np.any(margins) else strokes)


def gather(
    lessons: Sequence[Lesson],
    windows: Sequence[Window],
    own: dict[int, Exposure],
    balance: Sequence[float],
    cache: dict[str, Any] | None,
) -> Generator[Frame, None, tuple[Examples, list[Exposure]]]:
    """The examples, and the exposures of the images that were judged on their own grey range."""
    parts: list[Examples] = []
    taught: list[Exposure] = []
    # The richest image comes first, so that a blank one is judged on its range.
    for number in sorted(own, key=lambda n: own[n].noise / (own[n].high - own[n].low)):
        image, _, mask, stack = lessons[number]
        ends, first, greys = exposure.grey_range(own[number], taught), len(parts), []
        for window in (each for each in windows if each.lesson == number):
            part = np.asarray(image[window.box])
            features = yield from stack.features(part, balance, ends, cache)
            region = None if mask is None else to_planes(np.asarray(mask[window.box]), stack.axis)
            strokes = to_planes(window.strokes, stack.axis)
            found, places = _sampled(features, strokes, region, len(parts))
            greys.append(grey_of(to_planes(part, stack.axis)[places], balance))
            parts.append(found)
        if ends == (own[number].low, own[number].high):
            classes = np.concatenate([each.classes for each in parts[first:]])
            taught.append(exposure.with_classes(own[number], np.concatenate(greys), classes))
    return Examples(*map(np.concatenate, zip(*parts, strict=True))), taught


def _sampled(
    features: Features, strokes: np.ndarray, mask: np.ndarray | None, window: int
) -> tuple[Examples, Any]:
    random, shape = np.random.RandomState(0), strokes.shape
    painted = np.flatnonzero(strokes > 0)
    painted = painted[~np.isnan(features.pixels.ravel()[painted])]
    classes = strokes.ravel()[painted]
    own = [painted[classes == each] for each in np.unique(classes)] or [painted]
    taken = [_spread(each, _PAINTED) for each in own]
    weights = [
        np.full(len(t), len(o) ** 0.5 / max(len(t), 1)) for t, o in zip(taken, own, strict=True)
    ]
    places = np.unravel_index(np.concatenate(taken), shape)

    anywhere = np.unravel_index(random.randint(strokes.size, size=64 * _UNMARKED), shape)
    known = ~np.isnan(features.pixels[anywhere]) & (True if mask is None else mask[anywhere])
    unmarked = features.at(*(each[known][:_UNMARKED] for each in anywhere))

    z, y, x = np.unravel_index(np.concatenate([_spread(each, _PROBED) for each in own]), shape)
    steps = np.exp(2j * np.pi * random.rand(len(z), len(PROBES))) * PROBES
    around = (y[:, None] + steps.real).ravel(), (x[:, None] + steps.imag).ravel()
    probes = features.at(z.repeat(len(PROBES)), *around)
    examples = Examples(
        features.at(*places), strokes[places], np.concatenate(weights),
        np.full(len(places[0]), window), unmarked,
        probes.reshape(len(z), len(PROBES), probes.shape[1]), strokes[z, y, x],
        np.array(features.kinds * (window == 0), str),
    )  # fmt: skip
    return examples, places


def _spread(pixels: np.ndarray, most: int) -> np.ndarray:
    """At most so many of some pixels. The golden ratio keeps them off any one column."""
    if len(pixels) <= most:
        return pixels
    return pixels[np.sort((np.arange(most) * 0.6180339887 % 1 * len(pixels)).astype(int))]

"""Gathering what a model learns from: the features under the strokes, and around them."""

import math
from collections.abc import Generator, Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from napari_ldf.image import Array, Box
from napari_ldf.levelset.planes import to_planes
from napari_ldf.result import Frame
from napari_ldf.teaching.channels import grey_of
from napari_ldf.teaching.strokes import read_strokes
from napari_ldf.teaching.views import Stack

PROBES = 2, 4, 8, 16, 32
"""How far from a stroke it is asked whether its class goes on."""

# A larger image is read only around its strokes, in windows of this depth and width.
_WHOLE_PIXELS, _WINDOW = 2**25, (16, 1024)
# The most pixels taken from one window: of each class, at random, and of each class for probes.
_PAINTED, _UNMARKED, _PROBED = 512, 768, 48


class Lesson(NamedTuple):
    """One image with its channels last, and its strokes, which may be made from `outlines`."""

    image: Array
    strokes: Array
    mask: Array | None
    stack: Stack
    outlines: bool = False


class Examples(NamedTuple):
    """Features of pixels, a row for each.

    Attributes
    ----------
    classes, weights, places : for each painted pixel, its class, how much it counts, and its
        window, plane, row and column.
    probes, probed : for some painted pixels, the features at each of `PROBES`; and their classes.
    kinds : those of `Features`.
    """

    painted: np.ndarray
    classes: np.ndarray
    weights: np.ndarray
    places: np.ndarray
    unmarked: np.ndarray
    probes: np.ndarray
    probed: np.ndarray
    kinds: np.ndarray


class Window(NamedTuple):
    """A box around some strokes: the painted pixels' places in its planes, and their classes."""

    lesson: int
    box: Box
    places: np.ndarray
    classes: np.ndarray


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
        places = np.transpose(np.unravel_index(np.flatnonzero(strokes > 0), strokes.shape))
        if not len(places):
            yield None
            continue
        reaches = list(zip(core, stack.halo, strict=True))
        box = tuple(slice(max(side.start - halo, 0), side.stop + halo) for side, halo in reaches)
        inner = places + [min(side.start, halo) for side, halo in reaches]
        yield Window(number, box, inner, strokes[tuple(places.T)])


def painted_greys(lesson: Lesson, window: Window, balance: Sequence[float]) -> np.ndarray:
    low, high = window.places.min(axis=0), window.places.max(axis=0) + 1
    part = np.asarray(lesson.image[window.box][tuple(map(slice, low, high))])
    return grey_of(part[tuple((window.places - low).T)], balance).astype(float)


def examples_of(
    lesson: Lesson,
    window: Window,
    number: int,
    balance: Sequence[float],
    ends: tuple[float, float],
    cache: dict[str, Any] | None,
) -> Generator[Frame, None, Examples]:
    """The examples of one window, which has a `number`."""
    stack, random = lesson.stack, np.random.RandomState(0)
    features = yield from stack.features(np.asarray(lesson.image[window.box]), balance, ends, cache)
    axis, places = stack.axis, window.places
    across = np.zeros(len(places), int) if axis is None else places[:, axis]
    places = np.column_stack([across, places if axis is None else np.delete(places, axis, 1)])
    classes = window.classes * ~np.isnan(features.pixels[tuple(places.T)])
    own = [np.flatnonzero(classes == each) for each in np.unique(window.classes)]
    taken, probed = (
        np.concatenate([_spread(o, most) for o in own]) for most in (_PAINTED, _PROBED)
    )
    # By the root of its area, a small correction counts beside a large stroke.
    sizes = np.bincount(classes)[classes[taken]]
    weights = sizes**0.5 / np.minimum(sizes, _PAINTED)

    anywhere = np.unravel_index(
        random.randint(features.pixels.size, size=16 * _UNMARKED), features.pixels.shape
    )
    known = ~np.isnan(features.pixels[anywhere])
    if lesson.mask is not None:
        known &= to_planes(np.asarray(lesson.mask[window.box]), axis)[anywhere]
    unmarked = features.at(*(each[known][:_UNMARKED] for each in anywhere))

    steps = np.exp(2j * np.pi * random.rand(len(probed), len(PROBES))) * PROBES
    z, y, x = places[probed].repeat(len(PROBES), axis=0).T
    probes = features.at(z, y + steps.real.ravel(), x + steps.imag.ravel())
    return Examples(
        features.at(*places[taken].T), classes[taken], weights,
        np.insert(places[taken], 0, number, axis=1), unmarked,
        probes.reshape(*steps.shape, probes.shape[1]), classes[probed], features.kinds,
    )  # fmt: skip


def joined(parts: Sequence[Examples]) -> Examples:
    *columns, kinds = zip(*parts, strict=True)
    return Examples._make([*map(np.concatenate, columns), kinds[0]])


def _spread(pixels: np.ndarray, most: int) -> np.ndarray:
    """At most so many of some pixels. The golden ratio keeps them off any one column."""
    if len(pixels) <= most:
        return pixels
    return pixels[np.sort((np.arange(most) * 0.6180339887 % 1 * len(pixels)).astype(int))]

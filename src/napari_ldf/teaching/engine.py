"""Outlining with a taught model: its log-odds are the level set's force.

The objects are first cut from the background. Each class in turn is then cut from the rest of
them, so that classes meet with no gap or overlap.
"""

from collections.abc import Generator, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from napari_ldf.image import Array
from napari_ldf.levelset import energy, engine
from napari_ldf.levelset.engine import SOLVE_ENDS, SOLVE_STARTS
from napari_ldf.levelset.planes import from_planes
from napari_ldf.model import BACKGROUND, Model
from napari_ldf.ndimage.resampling import upsample
from napari_ldf.result import Frame, Result, drain, relay
from napari_ldf.settings import Settings
from napari_ldf.teaching import exposure, forces, objects
from napari_ldf.teaching.perceptrons import log_odds
from napari_ldf.teaching.views import Stack, remembered

# The length weight against the thinnest class's width. A larger one only slows the solver.
_LENGTH_SHARE, _MOST_LENGTH = 0.3, 6.0
# The length term's reach across the planes of a volume.
_LENGTH_REACH = 16


class Whole(NamedTuple):
    """What is decided once for a whole image, and holds for all its tiles."""

    model: Model
    stack: Stack
    ends: tuple[float, float]

    def tiling(self, settings: Settings) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """Along each axis, what tiles must start at a multiple of, and their halo."""
        steps, halo = self.stack.alignment, tuple(max(n, _LENGTH_REACH) for n in self.stack.halo)
        if settings.split and (axis := self.stack.axis) is not None:
            # Seams are seen from a volume's sides too.
            widest = settings.replace(downsampling=_downsampling(max(self.model.widths)))
            across = (f(widest, self.stack.shape)[axis] for f in (engine.alignment, engine.halo))
            steps, halo = (
                (*own[:axis], max(own[axis], more), *own[axis + 1 :])
                for own, more in zip((steps, halo), across, strict=True)
            )
        return steps, halo

    def odds(
        self, part: np.ndarray, cache: dict[str, Any] | None = None
    ) -> Generator[Frame, None, tuple[np.ndarray, np.ndarray]]:
        """A part's planes of grey values, and each class's log-odds on blocks of 2 x 2."""
        features = yield from self.stack.features(part, self.model.balance, self.ends, cache)
        yield Frame("Recognising the classes", 0.4)
        return features.pixels, log_odds(features.levels, self.model.perceptrons())

    def enlarged(self, blocks: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """Blocks of 2 x 2 as an image, whose planes have a `shape`."""
        return from_planes(upsample(blocks, forces.BLOCK, shape), self.stack.axis)


def judge(image: Array, shape: tuple[int, ...], settings: Settings) -> Whole:
    """Measure a checked image, with its channels last, from samples."""
    model = settings.model
    assert model is not None
    stack = Stack(shape, settings.spacing, model.ndim)
    own = exposure.measure(sample := stack.sample(image), model.balance, model.exposures)
    low, high = exposure.grey_range(own, model.exposures, sample, model.balance)
    return Whole(model, stack, (high, low) if model.dark else (low, high))


def run(
    image: np.ndarray,
    mask: np.ndarray | None,
    shape: tuple[int, ...],
    settings: Settings,
    cache: dict[str, Any] | None = None,
    live: bool = False,
    whole: Whole | None = None,
) -> Iterator[Frame]:
    """Segment a checked image with its channels last; or a tile of a `whole` one."""
    yield Frame("Measuring the image", 0.0)
    if whole is None:
        whole = judge(image, shape, settings)
        cache = remembered(whole.model) if cache is None else cache
    pixels, odds = yield from whole.odds(image, cache)
    model, axis = whole.model, whole.stack.axis
    known = ~np.isnan(from_planes(pixels, axis))
    known = known if mask is None else known & mask
    if model.classes[0] == BACKGROUND:
        odds[0] -= forces.SENSITIVITY_RANGE * (settings.sensitivity - 0.5)
    edges = forces.Edges.of(pixels, settings)

    def force(cut: int) -> np.ndarray:
        """Positive for the classes after the first `cut`, against that one."""
        return from_planes(edges.force(odds[cut + 1 :].max(axis=0) - odds[cut]), axis)

    classes = known * np.uint8(model.classes[0])
    level, converged, cuts = None, True, len(model.classes) - 1
    for cut in range(cuts):
        push, undecided = force(cut), classes == model.classes[cut]
        np.copyto(push, np.nan, where=~undecided)
        solving = engine.cut(
            push, _length_weight(model.widths[cut:]) * settings.smoothness, settings, live
        )
        own, finished = yield from relay(solving, partial(_overall, cut, cuts))
        converged &= finished
        np.copyto(classes, model.classes[cut + 1], where=own > 0)
        if level is None:
            level = own
        else:  # An outline passes where the nearer of the two cuts does.
            np.minimum(abs(level), abs(own), out=level, where=undecided)
    assert level is not None
    if model.classes[0] != BACKGROUND:
        level = np.where(known, abs(level), level)
    yield Frame("Numbering the objects", SOLVE_ENDS)

    def seams(number: int) -> np.ndarray:
        likelihood = forces.probabilities(odds)[model.classes.index(number)]
        planes = upsample(likelihood, forces.BLOCK, pixels.shape)
        # The probability shows the necks, and the grey values show dim seams.
        planes *= 0.3 + 0.7 * pixels.clip(0, 1)
        return from_planes(_seams(planes, whole.stack.shape, splitting[number]), axis)

    def fields() -> dict[str, np.ndarray]:
        second, best = np.sort(forces.probabilities(odds), axis=0)[-2:]
        unsure = whole.enlarged(1 - (best - second), pixels.shape) * known
        low, high = whole.ends
        h1, h2 = (low + (high - low) * whole.enlarged(h, pixels.shape) for h in edges[-2:])
        prior = whole.enlarged(odds[1:].max(axis=0) - odds[0], pixels.shape)
        return {"unsure": unsure, "prior": prior, "h1": h1, "h2": h2, "force": force(0)}

    splitting = {
        number: settings.replace(downsampling=_downsampling(width), object_width=None)
        for number, width in zip(model.classes, model.widths, strict=True)
        if number != BACKGROUND
    }
    labels, count, classes = objects.find(classes, splitting, seams)
    origin = (0,) * level.ndim
    result = Result(
        level.shape, settings, converged, count, labels, origin, level, fields=fields,
        classes=classes,
    )  # fmt: skip
    yield Frame("Done", 1.0, result=result)


def _length_weight(widths: tuple[float, ...]) -> float:
    """The cost of a pixel of outline: as much as the thinnest class can bear."""
    return min(_LENGTH_SHARE * min(widths), _MOST_LENGTH)


def _downsampling(width: float) -> int:
    return 1 if width < 24 else 2 if width < 48 else 4


def _seams(likelihood: np.ndarray, shape: tuple[int, ...], settings: Settings) -> np.ndarray:
    """Where the button's prior sees objects meet, in planes of a class's probability."""
    scale = engine.scale_of(settings, shape)
    terms = drain(energy.measure(likelihood, None, scale, settings))
    return upsample(terms.seams, scale.block, likelihood.shape)


def _overall(cut: int, cuts: int, frame: Frame) -> Frame:
    share = (cut + frame.progress) / cuts
    return replace(frame, progress=SOLVE_STARTS + (SOLVE_ENDS - SOLVE_STARTS) * share)

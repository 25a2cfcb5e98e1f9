"""The method as published: one grey-value model for the whole image, and a greedy contour."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from napari_ldf.click_settings import ClickSettings
from napari_ldf.image import read_grey
from napari_ldf.ndimage.resampling import blur
from napari_ldf.ndimage.run_lengths import fill_holes
from napari_ldf.result import Frame
from napari_ldf.snake import lcg
from napari_ldf.snake.contour import run_front
from napari_ldf.snake.ending import Placement, last_frame
from napari_ldf.snake.gibbs import potential, relax
from napari_ldf.snake.greedy import run_greedy
from napari_ldf.snake.pixels import read_taken
from napari_ldf.snake.polygon import circle, outline_of
from napari_ldf.snake.prompt import Prompt, Region, box_of
from napari_ldf.snake.regions import pieces_of

_MOST_PIXELS = 2**26
_START_RADIUS = 20


def run(prompt: Prompt, settings: ClickSettings) -> Iterator[Frame]:
    """Steps 1 to 3 of the paper, then the contour from each point."""
    if prompt.box is not None or prompt.previous is not None:
        raise ValueError(
            "the published method takes points or a start outline, not box or previous"
        )
    if math.prod(prompt.shape) > _MOST_PIXELS:
        raise ValueError(
            f"the published method reads the whole image, and takes at most {_MOST_PIXELS:,} "
            "pixels; crop the image or use the default method"
        )
    yield Frame("Fitting the histogram", 0.0)
    everything = (slice(None),) * len(prompt.shape)
    bins, counts, grey = lcg.bin_values(read_grey(prompt.image, everything))
    if np.count_nonzero(counts) < 2:
        yield last_frame(prompt, settings, None)
        return
    modes = settings.modes or max(lcg.count_modes(counts), settings.object_class or 0)
    model = lcg.fit(counts, modes)
    classes = np.searchsorted(model.thresholds, np.arange(counts.size), "right").astype(np.int8)
    bayes = classes[bins]
    gamma = potential(bayes, modes)
    target = _object_class(prompt, settings, bayes, modes)
    settings = settings.replace(modes=modes, object_class=target + 1, choice=0)
    fields = {
        "grey": grey,
        "histogram": model.histogram,
        "densities": model.densities,
        "thresholds": np.interp(model.thresholds - 0.5, np.arange(grey.size), grey),
        "gamma": gamma,
    }

    yield Frame("Labelling the pixels", 0.0)
    own, rest = model.densities[target], np.delete(model.densities, target, axis=0).sum(axis=0)
    # The thresholds give the sign, as the far tails of signed sums say nothing.
    odds = np.abs(np.log(own / rest)) * np.where(classes == target, 1, -1)
    odds = np.where(bins < 0, 0, odds.astype(np.float32)[bins])
    blocked = np.broadcast_to(read_taken(prompt, everything), odds.shape)
    odds[blocked] = -np.inf
    force = relax(odds, gamma, prompt.sizes)
    force[*prompt.exclude.T] = -1
    joint = np.where(force > 0, -own[bins] / own.max(), rest[bins] / rest.max()) * np.abs(force)

    origin, labels = np.zeros(force.ndim, int), pieces_of(force > 0)
    held, converged = np.zeros(force.shape, bool), True
    for seed in _seeds(prompt, joint):
        if not labels[*seed] and not blocked[*seed]:
            # The click may have hit one stray pixel.
            seed = next(iter(Region(labels > 0, origin).within(seed - 1, seed + 2).pixels()), seed)
        if held[*seed] or not labels[*seed]:
            continue
        piece = labels == labels[*seed]
        if force.ndim == 3:
            reached, settled = yield from run_front(piece, origin, seed, prompt.sizes, settings)
        else:
            # The paper's circle, shrunk to fit, so that it begins on one object only.
            radius = max(_clearance(piece, seed) - 1, 1)
            start = outline_of(prompt.start) if prompt.start else circle(seed, radius)
            reached, settled = yield from run_greedy(joint, start, settings)
        held |= fill_holes(reached & piece)
        converged &= settled
    held &= ~blocked
    held[*prompt.exclude.T] = False
    frame = last_frame(prompt, settings, Placement(Region(held, origin), force / 2, converged))
    assert frame.result is not None
    yield replace(frame, result=replace(frame.result, fields=lambda: fields))


def _clearance(piece: np.ndarray, seed: np.ndarray) -> float:
    """The distance from a pixel to the outside of its piece, up to the paper's start radius."""
    low = np.maximum(seed - _START_RADIUS, 0)
    outside = np.argwhere(~piece[box_of(low, seed + _START_RADIUS + 1)]) + low
    return float(np.linalg.norm(outside - seed, axis=1).min(initial=_START_RADIUS))


def _object_class(prompt: Prompt, settings: ClickSettings, bayes: np.ndarray, modes: int) -> int:
    """The class to outline, from 0."""
    if settings.object_class is not None:
        if settings.object_class > modes:
            raise ValueError(f"object_class is {settings.object_class}, but modes is {modes}")
        return settings.object_class - 1
    if settings.polarity != "auto":
        return 0 if settings.polarity == "dark" else modes - 1
    if len(prompt.include):
        near = bayes[tuple(slice(max(at - 2, 0), at + 3) for at in prompt.include[0])]
        return int(np.bincount(near.ravel()).argmax())
    return int(np.bincount(bayes[*prompt.start.pixels().T]).argmax()) if prompt.start else modes - 1


def _seeds(prompt: Prompt, joint: np.ndarray) -> np.ndarray:
    """The points or, without any, the most probable pixel. Its neighbours break the many ties."""
    if len(prompt.include):
        return prompt.include
    energy = np.where(joint < 0, blur(joint, 2.0, prompt.sizes), np.inf)
    if prompt.start:
        energy[~prompt.start.within(np.zeros(2, int), np.array(prompt.shape)).mask] = np.inf
    return np.array([np.unravel_index(energy.argmin(), energy.shape)])

"""The level-set engine, stage by stage: normalise, prior, force, solve, objects."""

import math
from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from napari_ldf.image import Array, relative_spacing
from napari_ldf.levelset import energy, paper
from napari_ldf.levelset.automatic import prepare
from napari_ldf.levelset.energy import Scale, Terms
from napari_ldf.levelset.flow import evolve
from napari_ldf.levelset.global_solver import minimise
from napari_ldf.levelset.planes import (
    from_planes,
    sample_planes,
    stack_axis,
    stack_spacing,
    to_planes,
)
from napari_ldf.levelset.stages import Stages
from napari_ldf.ndimage.resampling import upsample
from napari_ldf.objects.labelling import find_objects
from napari_ldf.prior.whole import GRID, REACH
from napari_ldf.result import Frame, Result, relay
from napari_ldf.settings import Settings

Solving = Generator[Frame, None, tuple[np.ndarray, bool]]

# Makes a force in log-odds about as strong, for the flow, as the paper's at a clear edge.
_FLOW_GAIN = 50.0
SOLVE_STARTS, SOLVE_ENDS = 0.5, 0.95

_AFTER_SOLVING = {"split", "min_size", "fill_holes", "drop_border"}
_AFTER_MEASURING = {"sensitivity", "smoothness", "max_steps", "solver", "mu", "epsilon", "start"}
_BEFORE_LEVELS = "polarity", "intensity_range", "colour_weights", "spacing", "operator", "window"


class _Problem(NamedTuple):
    """What a preset hands to the last two stages."""

    solve: Callable[[], Solving]
    fields: Callable[[], dict[str, np.ndarray]]


def resolve(
    image: Array, mask: Array | None, shape: tuple[int, ...], settings: Settings
) -> Settings:
    """Resolve the automatic settings from samples of an image that is too large to read whole."""
    axis = stack_axis(shape, settings.spacing)
    planes = sample_planes(image, shape, axis)
    mask = None if mask is None else sample_planes(mask, shape, axis)
    return prepare(planes, mask, settings, stack_spacing(settings.spacing, axis)[1:], Stages())[0]


def alignment(settings: Settings, shape: tuple[int, ...]) -> tuple[int, ...]:
    """A tile that starts at a multiple of this shares the whole image's reduced grids."""
    return _lengths(GRID, settings, shape)


def halo(settings: Settings, shape: tuple[int, ...]) -> tuple[int, ...]:
    """How many pixels around a tile, along each axis, bear on its result."""
    return _lengths(max(REACH + GRID, settings.window + 3 * settings.sigma), settings, shape)


def run(
    image: np.ndarray,
    mask: np.ndarray | None,
    shape: tuple[int, ...],
    settings: Settings,
    cache: dict[str, Any] | None = None,
    live: bool = False,
) -> Iterator[Frame]:
    """Segment a checked image, grey or RGB, whose spatial shape is `shape`; or a tile of one.

    A run that is not `live` may leave the pictures out of its frames.
    """
    axis = stack_axis(shape, settings.spacing)
    yield Frame("Measuring the image", 0.0)
    planes, mask = to_planes(image, axis), None if mask is None else to_planes(mask, axis)
    spacing = stack_spacing(settings.spacing, axis)[1:]
    chosen, normalised = prepare(planes, mask, settings, spacing, Stages(cache))
    stages, scale, pixels = Stages(cache), scale_of(chosen, shape), normalised.pixels

    def key(*unaffected: set[str]) -> dict[str, Any]:
        return {name: value for name, value in chosen if not any(name in u for u in unaffected)}

    if chosen.preset == "default" or chosen.split:
        measuring = energy.measure(pixels, normalised.chroma, scale, chosen)
        terms = yield from stages.run("terms", key(_AFTER_SOLVING, _AFTER_MEASURING), measuring)
    if chosen.preset == "paper":
        yield Frame("Measuring the edges", SOLVE_STARTS)
        problem = _published(from_planes(pixels, axis), chosen, stages)
    else:
        problem = _default(pixels, terms, scale, axis, chosen, live)
    level, converged = yield from stages.run("solution", key(_AFTER_SOLVING), _solving(problem))
    yield Frame("Numbering the objects", SOLVE_ENDS)

    def seams() -> np.ndarray:
        return from_planes(upsample(terms.seams, scale.block, pixels.shape), axis)

    def fields() -> dict[str, np.ndarray]:
        found = problem.fields()
        span = normalised.one - normalised.zero
        return found | {name: normalised.zero + span * found[name] for name in ("h1", "h2")}

    labels, count = find_objects(level, chosen, seams)
    origin = (0,) * level.ndim
    result = Result(level.shape, chosen, converged, count, labels, origin, level, fields=fields)
    yield Frame("Done", 1.0, result=result)


def cut(force: np.ndarray, weight: float, settings: Settings, live: bool) -> Solving:
    """Run the settings' solver on a force in log-odds, which it may overwrite."""
    problem = force, weight, relative_spacing(settings.spacing, force.ndim), settings.max_steps
    if settings.solver == "flow":
        flow = {name: settings[name] for name in ("start", "mu", "epsilon")}
        return evolve(*problem, **flow, gain=_FLOW_GAIN)
    return minimise(*problem, in_place=True, live=live)


def scale_of(settings: Settings, shape: tuple[int, ...]) -> Scale:
    """How the prior's pixels relate to those of an image of spatial `shape`."""
    axis = stack_axis(shape, settings.spacing)
    planes = 1 if axis is None else shape[axis]
    return Scale.of(planes, stack_spacing(settings.spacing, axis), settings.downsampling or 1)


def _lengths(length: float, settings: Settings, shape: tuple[int, ...]) -> tuple[int, ...]:
    """A length in the prior's pixels, along each of the image's axes."""
    (across, *factors), stretch = scale_of(settings, shape)
    within: list[float] = [*factors]
    if (axis := stack_axis(shape, settings.spacing)) is not None:
        # Without side views, only the length term reaches across the planes.
        within.insert(axis, across / (stretch or GRID))
    return tuple(math.ceil(length * factor) for factor in within)


def _default(
    pixels: np.ndarray, terms: Terms, scale: Scale, axis: int | None, settings: Settings, live: bool
) -> _Problem:
    def force() -> np.ndarray:
        return from_planes(energy.force(pixels, terms, scale, settings.sensitivity), axis)

    def solve() -> Solving:
        return cut(force(), energy.length_weight(settings), settings, live)

    def fields() -> dict[str, np.ndarray]:
        return {
            name: from_planes(upsample(getattr(terms, name), scale.block, pixels.shape), axis)
            for name in ("prior", "h1", "h2")
        } | {"force": force()}

    return _Problem(solve, fields)


def _published(pixels: np.ndarray, settings: Settings, stages: Stages) -> _Problem:
    key = [settings[name] for name in _BEFORE_LEVELS]
    h1, h2 = stages.get("levels", key, lambda: paper.levels(pixels, settings))

    def force() -> np.ndarray:
        return paper.force(pixels, h1, h2, settings)

    return _Problem(
        lambda: paper.solve(force(), settings), lambda: {"h1": h1, "h2": h2, "force": force()}
    )


def _solving(problem: _Problem) -> Solving:
    """The solver's frames, with its progress as a share of the whole run's."""

    def overall(frame: Frame) -> Frame:
        return replace(frame, progress=SOLVE_STARTS + (SOLVE_ENDS - SOLVE_STARTS) * frame.progress)

    return (yield from relay(problem.solve(), overall))

"""The global minimum of ``weight * perimeter - sum of the force over the object``.

The force does not depend on the outline, so the energy is a minimum cut. Coarse grids give the
first guess, which matters inside wide objects, where a local force may say nothing.
"""

from collections.abc import Generator, Iterator, Sequence
from functools import partial

import numpy as np

from napari_ldf.levelset.cut_grid import CutGrid
from napari_ldf.levelset.primal_dual import FULL
from napari_ldf.levelset.snapshots import STAGE, snapshot
from napari_ldf.ndimage.resampling import as_volume, block_mean
from napari_ldf.result import Frame

# A coarse grid is only a guess, so it gets a looser tolerance and few steps.
_COARSE_SLACK = 2
_COARSE_STEPS = 256
_COARSEST_BLOCKS = 2**15
# Steps of the force alone that correct a coarse guess: firm pixels start on their own side.
_HEAD_START = 8.0
# What the strongest force adds to the membership in each of the first steps.
_FADE_IN = np.geomspace(FULL / 24, 2 * FULL, 24)


def minimise(
    force: np.ndarray,
    weight: float,
    spacing: Sequence[float],
    max_steps: int,
    in_place: bool = False,
    live: bool = True,
) -> Generator[Frame, None, tuple[np.ndarray, bool]]:
    """Yield coarse snapshots, then return the level set and whether it converged.

    A positive force says "object". NaN marks ignored pixels: they are never object and, like the
    image border, their rim costs no perimeter. `max_steps` counts the steps on all grids.
    `in_place` lets the level set overwrite the force. Only `live` frames hold pictures.
    """
    shape = force.shape
    force = as_volume(np.require(force, np.float32, ["C", "W"]))
    sizes = np.array((1.0, *spacing)[-3:], float)
    weight = max(float(weight), 1e-12)
    pyramid = _pyramid(force, sizes)
    guess, coarser = None, np.zeros(3, int)
    frame = Frame(STAGE, 0.0)
    for done, (reduced, shifts) in enumerate(pyramid):
        finest = reduced is force
        grid = CutGrid(reduced, weight, sizes * 2**shifts)
        budget = max_steps if finest else min(max_steps // 2, _COARSE_STEPS)
        step = (2**shifts)[-len(shape) :].tolist()
        membership = grid.membership.reshape(reduced.shape[-len(shape) :])
        picture = partial(snapshot, membership, FULL / 2, step, force=reduced) if live else _blank
        if guess is None:
            for share in _fade_in(grid, budget):
                yield (frame := picture(share / 2 / len(pyramid)))
            guess, coarser = grid.membership.copy(), shifts
        grid.start(guess, tuple((coarser - shifts).tolist()), _HEAD_START, grid.scale)
        for count, _ in enumerate(grid.settle(budget, 1 if finest else _COARSE_SLACK), 1):
            progress = (done + 1 - 2 / (count + 4)) / len(pyramid)
            # Ever less changes, so ever fewer rounds are worth a new picture.
            if count in (4, 16, 64):
                frame = picture(progress)
            yield Frame(STAGE, progress, frame.level, frame.step, frame.origin)
        yield (frame := picture((done + 1) / len(pyramid)))
        if not finest:
            guess, coarser = grid.membership.copy(), shifts
            max_steps -= grid.steps
    return grid.level(in_place).reshape(shape), grid.converged


def _blank(progress: float) -> Frame:
    return Frame(STAGE, progress)


def _fade_in(grid: CutGrid, max_steps: int) -> Iterator[float]:
    """Turn the force up from nothing, a step at a time: the clearest objects emerge first."""
    strongest = float(np.fmax.reduce(grid.force, axis=None, initial=1e-12))
    for done, strength in enumerate(_FADE_IN[:max_steps]):
        grid.start(grid.membership.copy(), (0, 0, 0), 0.0, min(strength / strongest, grid.scale))
        grid.step_everywhere(1)
        if not done or grid.membership.max() > FULL // 2:
            yield done / _FADE_IN.size


def _pyramid(force: np.ndarray, sizes: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """The force's mean over blocks of ``2 ** shifts`` pixels, and the shifts; coarsest first."""
    pyramid = [(force, np.zeros(3, int))]
    while force.size > _COARSEST_BLOCKS:
        shape, shifts = np.array(force.shape), pyramid[0][1].copy()
        # Halve twice: a grid just twice as coarse costs more than it saves.
        for _ in range(2):
            if shape.prod() > _COARSEST_BLOCKS:
                block = np.where(shape > 1, sizes * 2**shifts, np.inf)
                halved = block < 1.5 * block.min()
                shape, shifts = (shape + halved) >> halved, shifts + halved
        force = block_mean(force, (2 ** (shifts - pyramid[0][1])).tolist())
        pyramid.insert(0, (force, shifts))
    return pyramid

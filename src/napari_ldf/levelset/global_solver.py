"""The global minimum of ``weight * perimeter - sum of the force over the object``."""

from collections.abc import Generator, Iterator, Sequence
from itertools import pairwise, product
from math import prod

import numpy as np

from napari_ldf.kernels import in_bands, kernel, parallel_map, thread_count
from napari_ldf.levelset import primal_dual as pd
from napari_ldf.levelset.lanes import SHORTS, aligned_zeros
from napari_ldf.levelset.perimeter import neighbour_weights
from napari_ldf.result import Frame

STAGE = "Finding outlines"
_ROUND = 8
_TOLERANCE = 0.25
_COARSE_TOLERANCE = 1.0
_COARSEST = 16
_COARSE_STEPS = 64
_TRUST = 2.0
_HOLD = 4
_BALANCE = 1.0
LOG = []


def minimise(
    force: np.ndarray, weight: float, spacing: Sequence[float], max_steps: int
) -> Generator[Frame, None, tuple[np.ndarray, bool]]:
    """Yield coarse snapshots, then return the level set and whether it converged."""
    shape = force.shape
    force = np.ascontiguousarray(force, np.float32).reshape((1, *shape)[-3:])
    sizes = np.array((1.0, *spacing)[-3:])
    weight = max(weight, 1e-12)
    pyramid = [(force, np.ones(3, int))]
    while max(pyramid[-1][0].shape) > _COARSEST:
        finer, step = pyramid[-1]
        cell = np.where(np.array(finer.shape) > 1, sizes * step, np.inf)
        factors = np.where((cell < 1.5 * cell.min()) & (np.array(finer.shape) > 1), 2, 1)
        pyramid.append((_reduce(finer, factors), step * factors))
    guess = np.zeros(pyramid[-1][0].shape, np.int16)
    left = max_steps
    for depth, (reduced, step) in reversed(list(enumerate(pyramid))):
        grid = _Grid(reduced, weight, sizes * step, guess)
        budget = min(left, _COARSE_STEPS) if depth else left
        for _ in grid.settle(budget, _COARSE_TOLERANCE if depth else _TOLERANCE):
            yield Frame(STAGE, 1 - (depth + 0.5) / len(pyramid))
        left -= grid.steps
        LOG.append((reduced.shape, grid.steps, round(grid.work * 32 / force.size, 2)))
        guess = grid.membership()
        if depth:
            guess = guess.copy()
            yield Frame(
                STAGE,
                1 - depth / len(pyramid),
                guess.reshape(guess.shape[-len(shape) :]) - np.float32(pd.FULL / 2),
                tuple(step[-len(shape) :].tolist()),
                (0,) * len(shape),
            )
    return grid.level().reshape(shape), grid.converged


def _reduce(force: np.ndarray, factors: np.ndarray) -> np.ndarray:
    reduced = np.empty(-(-np.array(force.shape) // factors), np.float32)
    rows = prod(reduced.shape[:2])
    in_bands(lambda a, b: _reduce_rows(force, reduced, *factors, a, b), rows, force.size // 4)
    return reduced


@kernel
def _reduce_rows(
    force: np.ndarray, reduced: np.ndarray, fz: int, fy: int, fx: int, start: int, stop: int
) -> None:
    depth, rows, columns = force.shape
    line = np.empty(columns + 1, np.float32)
    for row in range(start, stop):
        z, y = row // reduced.shape[1], row % reduced.shape[1]
        line[:] = 0
        for k in range(fz):
            for j in range(fy):
                source = force[min(z * fz + k, depth - 1), min(y * fy + j, rows - 1)]
                for x in range(columns):
                    line[x] += source[x]
        line[columns] = line[columns - 1]
        share = np.float32(1 / (fz * fy * fx))
        target = reduced[z, y]
        if fx == 2:
            for x in range(len(target)):
                target[x] = (line[2 * x] + line[2 * x + 1]) * share
        else:
            for x in range(len(target)):
                target[x] = line[x] * share


class _Grid:
    def __init__(
        self, force: np.ndarray, weight: float, sizes: np.ndarray, guess: np.ndarray
    ) -> None:
        self.force, self.weight = force, weight
        _, rows, columns = force.shape
        axes = [axis for axis in range(3) if force.shape[axis] > 1] or [2]
        steps, weights = neighbour_weights(tuple(sizes[axes] / sizes[axes].min()))
        weights = weights / sizes[axes].min()
        pitch = columns + (columns > 1)
        self.strides = np.array([(rows + (rows > 1)) * pitch, pitch, 1])
        offsets = steps @ self.strides[axes]
        corners = np.array(list(product((0, 1), repeat=len(axes))))
        stiffness = 4 * (corners @ steps.T % 2 @ weights).max()
        self.unit = _BALANCE * pd.FULL / stiffness
        rates = np.rint(65536 * weights / stiffness)
        capacities = np.rint(weights * self.unit)
        self.edges = np.transpose([offsets, capacities, rates, np.rint(32768 / rates)]).astype(
            np.intp, order="C"
        )
        self.perimeter = self.unit / sizes[axes].min()
        self.reach = int(offsets.max()) // SHORTS + 1
        self.neighbours = np.unique([0, *(offsets // SHORTS), *(-(-offsets // SHORTS))])
        starts = self.strides[:2] @ np.indices(force.shape[:2]).reshape(2, -1) + self.reach * SHORTS
        count = (int(starts[-1] + columns) // SHORTS + 1 + self.reach) | 1
        self.row_starts = np.append(starts, count * SHORTS)
        fields = pd.FLOWS + len(offsets)
        self.state = aligned_zeros(fields * count * SHORTS, np.int16).reshape(fields, -1)
        self.state[[pd.FORCE, pd.AHEAD], : starts[0]] = pd.IGNORED
        limit = 2.0 * capacities.sum() + pd.FULL / 8
        arguments = self.state, force, self.unit / weight, limit, guess, _TRUST, self.row_starts
        in_bands(lambda a, b: pd.fill(*arguments, a, b), starts.size, force.size)
        self.steps, self.converged, self.work = 0, False, 0

    def membership(self) -> np.ndarray:
        first = self.state[pd.MEMBERSHIP, self.row_starts[0] :]
        return np.lib.stride_tricks.as_strided(first, self.force.shape, 2 * self.strides)

    def level(self) -> np.ndarray:
        force = self.force.reshape(-1, self.force.shape[2])
        level = np.empty_like(force)
        floor = 1e-3 * self.weight
        in_bands(
            lambda a, b: pd.write_level(
                self.state, force[a:b], floor, self.row_starts[a:b], level[a:b]
            ),
            len(force),
            force.size,
        )
        return level

    def _widen(self, marks: np.ndarray) -> np.ndarray:
        wider = np.zeros_like(marks)
        inner = wider[self.reach : -self.reach]
        for shift in self.neighbours:
            inner |= marks[self.reach + shift :][: inner.size]
            inner |= marks[self.reach - shift :][: inner.size]
        return wider

    def settle(self, max_steps: int, tolerance: float) -> Iterator[None]:
        count = self.state.shape[1] // SHORTS
        awake = np.zeros(count, bool)
        gaps = np.zeros(count, np.int32)
        rounds_left = np.zeros(count, np.int16)
        in_bands(lambda a, b: pd.mark_occupied(self.state, awake, a, b), count, self.force.size)
        while True:
            near = np.flatnonzero(self._widen(awake))
            in_bands(
                lambda a, b: pd.measure_gaps(self.state, self.edges, near[a:b], gaps),
                near.size,
                near.size * 8,
            )
            unsettled = gaps > int(tolerance * self.perimeter)
            self.converged = not unsettled.any()
            if self.converged or self.steps >= max_steps:
                return
            rounds_left -= awake
            rounds_left[unsettled] = 1 + self.steps // (_ROUND * _HOLD)
            awake = self._widen(rounds_left > 0)
            np.maximum(rounds_left, 0, out=rounds_left)
            steps = min(_ROUND, max_steps - self.steps)
            self._advance(np.flatnonzero(awake), steps)
            self.steps += steps
            yield

    def _advance(self, chunks: np.ndarray, steps: int) -> None:
        self.work += chunks.size * steps
        layers = pd.cut_layers(chunks, self.reach)
        count = layers.size - 1
        bands = max(1, min(thread_count(), count // 4, chunks.size // 2048))
        cuts = np.unique(np.searchsorted(layers, np.linspace(0, chunks.size, bands + 1))).tolist()
        stride = steps if len(cuts) == 2 else int(np.diff(cuts).min()) // 2
        if not stride:
            cuts, stride = [0, count], steps
        for done in range(0, steps, stride):
            job = self.state, self.edges, chunks, layers, min(stride, steps - done)
            parallel_map(
                lambda c: pd.advance(*job, *c, int(c[0] > 0), -int(c[1] < count)), pairwise(cuts)
            )
            parallel_map(lambda c: pd.advance(*job, c, c, -1, 1), cuts[1:-1])

"""One grid of the global solver: its layout in memory, and which parts of it are worked on."""

from collections.abc import Iterator
from functools import partial
from itertools import count, pairwise, product

import numpy as np

from napari_ldf.levelset import primal_dual, worklist
from napari_ldf.levelset.perimeter import neighbour_weights
from napari_ldf.levelset.primal_dual import AHEAD, FLOWS, FORCE, FULL, IGNORED, MEMBERSHIP, Edges
from napari_ldf.ndimage.kernels import in_bands, parallel_map, thread_count
from napari_ldf.ndimage.simd import SHORTS, aligned_zeros

# The duality gap that a chunk of 32 pixels may keep, in pixels of outline. It is local, so that a
# wrong patch cannot hide in a large image. Where the force is near zero over a wide area, rounding
# keeps the gap up long after the labels are right: so it doubles every few rounds, up to a limit.
_TOLERANCE, _DOUBLING_ROUNDS, _LOOSEST = 0.04, 6, 0.5
# Steps in one pass through memory, between two measurements of the gap.
_ROUND = 8
# The first round covers every outline, and most of them need little.
_FIRST_ROUND = 6
# Up to this round only the nearest chunks wake with an unsettled one; later, all that it touches.
_THRIFTY_ROUNDS = 3
# Neighbours that sleep by turns can hand a flow back and forth for ever. So an unsettled chunk
# stays awake for this share of the rounds so far, and hard regions end up iterated as a whole.
_WAKEFULNESS = 0.25
# With this share awake, the few sleepers stir up more work than they save.
_MOSTLY = 0.6
# Fewer chunks than this are done sooner than a second thread wakes.
_CHUNKS_PER_THREAD = 512


class CutGrid:
    """The primal-dual state for a 3D force (2D has depth one), whose pixels have given sizes."""

    def __init__(self, force: np.ndarray, weight: float, sizes: np.ndarray) -> None:
        self.force, self.weight = force, weight
        self.steps, self.converged = 0, False
        _, rows, columns = force.shape
        # One ignored pixel ends each row and one ignored row each plane, so nothing wraps round.
        pitch = columns + (columns > 1)
        self._strides = np.array([(rows + (rows > 1)) * pitch, pitch, 1])
        axes = [axis for axis in range(3) if force.shape[axis] > 1] or [2]
        self._edges, unit = _edges(tuple(sizes[axes].tolist()), self._strides[axes])
        self.scale = unit / weight
        """What a force of 1 adds to the membership in a step."""
        self._side_cost = unit / sizes[axes].min()
        offsets = [sign * edge[0] for edge in self._edges for sign in (-1, 1)]
        self._shifts = np.array(
            sorted({(o + d) // SHORTS for o in offsets for d in (0, SHORTS - 1)} | {0})
        )
        self._nearest = np.array(sorted({(o + SHORTS // 2) // SHORTS for o in offsets} | {0}))
        self._margin = int(self._shifts[-1])
        starts = self._strides[:2] @ np.indices(force.shape[:2]).reshape(2, -1)
        starts += self._margin * SHORTS
        # An odd count keeps the fields from competing for the same cache sets.
        self._chunks = (int(starts[-1] + columns) // SHORTS + 1 + self._margin) | 1
        self._row_starts = np.append(starts, self._chunks * SHORTS)
        self._marks = np.zeros(8 * (self._chunks // 8 + 1), np.uint8)
        fields = FLOWS + len(self._edges)
        self._state = aligned_zeros(fields * self._chunks * SHORTS, np.int16).reshape(fields, -1)
        self._state[[FORCE, AHEAD], : starts[0]] = IGNORED
        self.membership = np.lib.stride_tricks.as_strided(
            self._state[MEMBERSHIP, starts[0] :], force.shape, 2 * self._strides
        )

    def start(
        self, guess: np.ndarray, shifts: tuple[int, ...], head_start: float, scale: float
    ) -> None:
        """Load the force at a `scale`, and a membership: see `primal_dual.fill`."""
        # A force beyond what its edges can carry decides its pixel, so clipping changes no label.
        limit = 2 * sum(edge[1] for edge in self._edges) + FULL / 8
        job = self._state, self.force, scale, limit, guess, shifts, head_start, self._row_starts
        in_bands(
            lambda *band: primal_dual.fill(*job, np.empty(self.force.shape[2], np.float32), *band),
            self._row_starts.size - 1,
            self.force.size // 2,
        )

    def step_everywhere(self, steps: int) -> None:
        self._advance(self._everywhere(), steps)

    def settle(self, max_steps: int, slack: float) -> Iterator[None]:
        """Iterate, yielding after each round, until every chunk's gap is within the tolerance.

        `slack` multiplies that tolerance.
        """
        awake = self._everywhere() if self.steps else self._near_outlines()
        last_round = np.zeros(self._chunks, np.int32)
        for done in count(1):
            self._advance(awake, min(_ROUND if done > 1 else _FIRST_ROUND, max_steps - self.steps))
            touched = self._widen(awake, self._shifts)
            gaps = self._gaps(touched)
            tolerance = min(_TOLERANCE * 2 ** min(done / _DOUBLING_ROUNDS, 10), _LOOSEST)
            closed = gaps.max(initial=0) <= tolerance * slack * self._side_cost
            # A run cut short before one whole round is never called finished.
            self.converged = bool(closed) and self.steps >= _FIRST_ROUND
            if self.converged or self.steps >= max_steps:
                return
            yield
            # Chunks that slept at the looser tolerance would keep waking each other.
            unsettled = touched.compress(gaps > int(_TOLERANCE * slack * self._side_cost))
            primal_dual.break_ties(self._state, unsettled)
            last_round[unsettled] = done + int(done * _WAKEFULNESS)
            restless = touched.compress(last_round[touched] >= done)
            shifts = self._nearest if done < _THRIFTY_ROUNDS else self._shifts
            before, awake = awake, self._widen(restless, shifts)
            if awake.size > _MOSTLY * self._chunks:
                awake = self._everywhere()
            primal_dual.rest(self._state, worklist.without(before, awake, self._marks))

    def level(self, in_place: bool) -> np.ndarray:
        """The force's size with the cut's sign, whose zero crossing is the force's own."""
        force = self.force.reshape(-1, self.force.shape[2])
        level = force if in_place else force.copy()

        def band(start: int, stop: int) -> None:
            rows = self._row_starts[start:stop], level[start:stop]
            primal_dual.write_level(self._state, 1e-3 * self.weight, *rows)

        in_bands(band, len(force), force.size // 4)
        return level.reshape(self.force.shape)

    def _everywhere(self) -> np.ndarray:
        return np.arange(self._margin, self._chunks - self._margin)

    def _near_outlines(self) -> np.ndarray:
        """With no flow yet, there is a gap only where object and background meet."""
        sides = np.empty((2, self._chunks), bool)
        job = partial(primal_dual.mark_sides, self._state, sides)
        in_bands(job, self._chunks, self.force.size // 8)
        inside, outside = sides
        inner = slice(self._margin, -self._margin)
        meeting = np.zeros(self._chunks, bool)
        for shift in self._shifts:
            meeting[inner] |= outside[self._margin + shift :][: self._chunks - 2 * self._margin]
        return self._widen(np.flatnonzero(meeting & inside), self._nearest)

    def _widen(self, chunks: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        ends = self._margin, self._chunks - self._margin
        return worklist.widen(chunks, shifts, *ends, self._marks)

    def _gaps(self, chunks: np.ndarray) -> np.ndarray:
        gaps = np.empty(chunks.size, np.int32)

        def band(start: int, stop: int) -> None:
            primal_dual.gap_shares(self._state, self._edges, chunks[start:stop], gaps[start:stop])

        in_bands(band, chunks.size, chunks.size * 8)
        return gaps

    def _advance(self, chunks: np.ndarray, steps: int) -> None:
        """Each thread steps a shrinking band of layers, then the seams between them are filled."""
        self.steps += steps
        layers = worklist.cut_layers(chunks, self._margin)
        last = layers.size - 1
        bands = min(thread_count(), last // 2, chunks.size * steps // (_ROUND * _CHUNKS_PER_THREAD))
        if bands < 2:
            primal_dual.advance(self._state, self._edges, chunks, layers, steps, 0, last, 0, 0)
            return
        cuts = [0]
        for band in range(1, bands):
            even = int(np.searchsorted(layers, chunks.size * band // bands))
            cuts.append(min(max(even, cuts[-1] + 2), last - 2 * (bands - band)))
        cuts.append(last)
        at_once = min(stop - start for start, stop in pairwise(cuts)) // 2

        def run(task: tuple[int, ...]) -> None:
            primal_dual.advance(self._state, self._edges, chunks, layers, *task)

        for done in range(0, steps, at_once):
            now = min(at_once, steps - done)
            parallel_map(run, [(now, a, b, int(a > 0), -int(b < last)) for a, b in pairwise(cuts)])
            parallel_map(run, [(now, cut, cut, -1, 1) for cut in cuts[1:-1]])


def _edges(sizes: tuple[float, ...], strides: np.ndarray) -> tuple[Edges, float]:
    """The edges, and the integer that stands for a perimeter cost of 1."""
    steps, weights = neighbour_weights(sizes)
    # The step sizes are the largest stable ones, set by the stiffest checkerboard pattern.
    patterns = np.array(list(product((0, 1), repeat=len(sizes))))
    stiffness = 4 * (patterns @ steps.T % 2 @ weights).max()
    rates = np.rint(65536 * weights / stiffness)
    table = np.transpose([steps @ strides, FULL * weights / stiffness, rates, 32768 / rates])
    edges = [tuple(edge) for edge in np.rint(table).astype(int).tolist()]
    # Dead edges fill up to 4 or 9, because each length is compiled separately.
    edges += [(0, 0, 0, 0)] * ((4 if len(edges) <= 4 else 9) - len(edges))
    return tuple(edges), FULL / stiffness

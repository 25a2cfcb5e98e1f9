"""Chambolle and Pock's primal-dual steps for a minimum cut, in int16.

A grid's state has one row for each field, flat and padded: the force, the membership u (0 to
`FULL`), its extrapolation 2 u' - u, and a flow to each of half the neighbours. Integers make every
result exact, however the work is shared out. Work is listed in chunks, each one vector of pixels.
"""

import numpy as np

from napari_ldf.ndimage.kernels import kernel
from napari_ldf.ndimage.simd import SHORTS, load, repeat, scaled, store, total, where

FORCE, MEMBERSHIP, AHEAD, FLOWS = range(4)

FULL = 8191
IGNORED = -32768
"""The force and the extrapolation of masked pixels and of the padding: no flow reaches them."""

_TIE = 32

Edges = tuple[tuple[int, int, int, int], ...]
"""For each edge: the neighbour's offset, the flow's capacity, the dual step's rate and rounding.

A tuple, because the loops over it are then unrolled and its values stay in registers.
"""


@kernel
def fill(
    state: np.ndarray,
    force: np.ndarray,
    scale: float,
    limit: float,
    guess: np.ndarray,
    shifts: tuple[int, int, int],
    head_start: float,
    row_starts: np.ndarray,
    line: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Write rows of a 3D force, scaled and clipped, and their first membership.

    That is the `guess`, on a grid ``2 ** shifts`` times coarser, after `head_start` steps of the
    force alone. `line` is scratch for a row.
    """
    _, rows, columns = force.shape
    zero, bound = np.float32(0), np.float32(limit)
    for row in range(start, stop):
        z, y = row // rows, row % rows
        if row == start or y % (1 << shifts[1]) == 0:
            coarse = guess[z >> shifts[0], y >> shifts[1]]
            for x in range(columns):
                line[x] = coarse[np.uint64(x >> shifts[2])]
        first = np.uint64(row_starts[row])
        for x in range(columns):
            value = force[z, y, x] * np.float32(scale)
            known = value == value
            value = min(max(value, -bound), bound) if known else zero
            u = np.int32(min(max(line[x] + np.float32(head_start) * value, zero), np.float32(FULL)))
            at = first + np.uint64(x)
            state[FORCE, at] = np.int32(np.rint(value)) if known else np.int32(IGNORED)
            state[MEMBERSHIP, at] = u if known else np.int32(0)
            state[AHEAD, at] = u if known else np.int32(IGNORED)
        for pad in range(row_starts[row] + columns, row_starts[row + 1]):
            state[FORCE, pad] = state[AHEAD, pad] = IGNORED


@kernel
def mark_sides(state: np.ndarray, sides: np.ndarray, start: int, stop: int) -> None:
    """Mark the chunks with any sign of object, and those with any sign of background."""
    size = state.shape[1]
    for chunk in range(start, stop):
        force = load(state, FORCE * size + chunk * SHORTS)
        u = load(state, MEMBERSHIP * size + chunk * SHORTS)
        sides[0, chunk] = total(max(force, u)) > 0
        sides[1, chunk] = total(where(force > IGNORED, max(0 - force, FULL - u), 0)) > 0


@kernel
def advance(
    state: np.ndarray,
    edges: Edges,
    chunks: np.ndarray,
    layers: np.ndarray,
    steps: int,
    first: int,
    last: int,
    first_drift: int,
    last_drift: int,
) -> None:
    """Take several steps in one pass through memory, each a layer behind the one before.

    The range of layers from `first` to `last` moves its ends by their drifts at each step: it
    shrinks away from another thread's range, or grows to fill the seam between two.
    """
    size = state.shape[1]
    for front in range(max(0, first - 1), last + 2 * steps):
        for step in range(steps):
            layer = front - step
            low, high = first + step * first_drift, last + (step + 1) * last_drift
            if low - (first_drift < 0) <= layer < high - (last_drift > 0):
                for index in range(layers[layer], layers[layer + 1]):
                    at = chunks[index] * SHORTS
                    here = load(state, AHEAD * size + at)
                    flows = FLOWS * size + at
                    for offset, capacity, rate, rounding in edges:
                        there = load(state, AHEAD * size + at + offset)
                        flow = load(state, flows) + scaled(there - here + rounding, rate)
                        flow = min(max(flow, -capacity), capacity)
                        store(state, flows, where(min(here, there) > IGNORED, flow, 0))
                        flows += size
            if low + first_drift <= layer < high:
                for index in range(layers[layer], layers[layer + 1]):
                    at = chunks[index] * SHORTS
                    force = excess = load(state, FORCE * size + at)
                    flows = FLOWS * size + at
                    for offset, _, _, _ in edges:
                        excess += load(state, flows) - load(state, flows - offset)
                        flows += size
                    old = load(state, MEMBERSHIP * size + at)
                    new = min(max(old + excess, 0), FULL)
                    store(state, MEMBERSHIP * size + at, new)
                    store(state, AHEAD * size + at, where(force > IGNORED, new + new - old, force))


@kernel
def gap_shares(state: np.ndarray, edges: Edges, chunks: np.ndarray, gaps: np.ndarray) -> None:
    """Write each chunk's share of the duality gap between the flows and the cut u > 1/2.

    No share is negative, and their sum bounds how far the cut's energy is above the minimum.
    """
    size = state.shape[1]
    for index in range(chunks.size):
        at = chunks[index] * SHORTS
        force = excess = load(state, FORCE * size + at)
        inside = load(state, MEMBERSHIP * size + at) > FULL // 2
        slack = repeat(np.int16(0))
        flows = FLOWS * size + at
        for offset, capacity, _, _ in edges:
            flow = load(state, flows)
            excess += flow - load(state, flows - offset)
            flows += size
            beside = load(state, MEMBERSHIP * size + at + offset) > FULL // 2
            unused = where(
                inside, where(beside, 0, capacity + flow), where(beside, capacity - flow, 0)
            )
            slack += where(load(state, FORCE * size + at + offset) > IGNORED, unused, 0)
        slack += max(where(inside, 0 - excess, excess), 0)
        gaps[index] = total(where(force > IGNORED, slack, 0))


@kernel
def write_level(state: np.ndarray, floor: float, row_starts: np.ndarray, level: np.ndarray) -> None:
    """Turn rows of the force, in a 2D view, into its size with the cut's sign."""
    for row in range(len(level)):
        at = np.uint64(row_starts[row])
        for x in range(level.shape[1]):
            value = level[row, x]
            size = max(abs(value), np.float32(floor)) if value == value else np.float32(1)
            level[row, x] = size if state[MEMBERSHIP, at + np.uint64(x)] > FULL // 2 else -size


@kernel
def rest(state: np.ndarray, chunks: np.ndarray) -> None:
    """Drop the extrapolation of chunks that go to sleep, or it would keep pulling on others."""
    size = state.shape[1]
    for chunk in chunks:
        at = chunk * SHORTS
        force = load(state, FORCE * size + at)
        store(
            state,
            AHEAD * size + at,
            where(force > IGNORED, load(state, MEMBERSHIP * size + at), force),
        )


@kernel
def break_ties(state: np.ndarray, chunks: np.ndarray) -> None:
    """Move memberships off 1/2, where a tied patch would be cut by rounding errors alone."""
    for chunk in chunks:
        at = MEMBERSHIP * state.shape[1] + chunk * SHORTS
        u = load(state, at)
        store(state, at, where(u > FULL // 2 + _TIE, u, min(u, FULL // 2 - _TIE)))

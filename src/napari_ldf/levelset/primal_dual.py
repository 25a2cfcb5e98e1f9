"""Chambolle and Pock's primal-dual steps for a minimum cut, in int16.

A grid's state has one row for each field, flat and padded: the force, the membership u (0 to
`FULL`), its extrapolation 2 u' - u, and a flow to each of half the neighbours. Integers make every
result exact, however the work is shared out. Work is listed in chunks, each one vector of pixels.
"""

import numpy as np

from napari_ldf.kernels import kernel
from napari_ldf.levelset.lanes import SHORTS, load, repeat, scaled, store, total, where

FORCE, MEMBERSHIP, AHEAD, FLOWS = range(4)
OFFSET, CAPACITY, RATE, ROUNDING = range(4)
"""Columns of the table of edges, which has a row for each flow."""

FULL = 8191
IGNORED = -32768
"""The force and the extrapolation of masked pixels and of the padding: no flow reaches them."""


@kernel
def fill(
    state: np.ndarray,
    force: np.ndarray,
    scale: float,
    limit: float,
    guess: np.ndarray,
    trust: float,
    row_starts: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Write rows of a 3D force, and a first membership from a guess on a grid up to twice as coarse."""
    depth, rows, columns = force.shape
    line = np.empty(2 * columns, np.int16)
    for row in range(start, stop):
        z, y = row // rows, row % rows
        coarse = guess[z * len(guess) // depth, y * guess.shape[1] // rows]
        if len(coarse) == columns:
            for x in range(columns):
                line[x] = coarse[x]
        else:
            for x in range(len(coarse)):
                line[2 * x] = line[2 * x + 1] = coarse[x]
        values = force[z, y]
        at = np.uint64(row_starts[row])
        for x in range(columns):
            value = values[x] * np.float32(scale)
            known = value == value
            value = (
                min(max(value, np.float32(-limit)), np.float32(limit)) if known else np.float32(0)
            )
            first = np.float32(line[x]) + np.float32(trust) * value
            u = np.int16(np.int32(min(max(first, np.float32(0)), np.float32(FULL))))
            i = at + np.uint64(x)
            state[FORCE, i] = np.int16(np.int32(np.rint(value))) if known else np.int16(IGNORED)
            state[MEMBERSHIP, i] = u if known else np.int16(0)
            state[AHEAD, i] = u if known else np.int16(IGNORED)
        for field in FORCE, AHEAD:
            state[field, row_starts[row] + columns : row_starts[row + 1]] = IGNORED


@kernel
def cut_layers(chunks: np.ndarray, reach: int) -> np.ndarray:
    """Cut a sorted list of chunks into layers, each touching only the one before and after it."""
    starts = np.empty(chunks.size // 16 + 2, np.intp)
    count = index = 0
    while index < chunks.size:
        starts[count] = index
        count += 1
        end = chunks[index] + reach
        index += 16
        while index < chunks.size and chunks[index] < end:
            index += 1
    starts[count] = chunks.size
    return starts[: count + 1]


@kernel
def advance(
    state: np.ndarray,
    edges: np.ndarray,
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
                    for k in range(len(edges)):
                        there = load(state, AHEAD * size + at + edges[k, OFFSET])
                        push = scaled(there - here + edges[k, ROUNDING], edges[k, RATE])
                        flow = load(state, (FLOWS + k) * size + at) + push
                        flow = min(max(flow, -edges[k, CAPACITY]), edges[k, CAPACITY])
                        flow = where(min(here, there) > IGNORED, flow, 0)
                        store(state, (FLOWS + k) * size + at, flow)
            if low + first_drift <= layer < high:
                for index in range(layers[layer], layers[layer + 1]):
                    at = chunks[index] * SHORTS
                    force = excess = load(state, FORCE * size + at)
                    for k in range(len(edges)):
                        flows = (FLOWS + k) * size + at
                        excess += load(state, flows) - load(state, flows - edges[k, OFFSET])
                    old = load(state, MEMBERSHIP * size + at)
                    new = min(max(old + excess, 0), FULL)
                    store(state, MEMBERSHIP * size + at, new)
                    store(state, AHEAD * size + at, where(force > IGNORED, new + new - old, force))


@kernel
def measure_gaps(
    state: np.ndarray, edges: np.ndarray, chunks: np.ndarray, gaps: np.ndarray
) -> None:
    """Write each chunk's share of the duality gap between the flows and the cut u > 1/2.

    No share is negative, and their sum bounds how far the cut's energy is above the minimum.
    """
    size = state.shape[1]
    for chunk in chunks:
        at = chunk * SHORTS
        force = excess = load(state, FORCE * size + at)
        inside = load(state, MEMBERSHIP * size + at) > FULL // 2
        slack = repeat(np.int16(0))
        for k in range(len(edges)):
            offset, capacity = edges[k, OFFSET], edges[k, CAPACITY]
            flow = load(state, (FLOWS + k) * size + at)
            excess += flow - load(state, (FLOWS + k) * size + at - offset)
            beside = load(state, MEMBERSHIP * size + at + offset) > FULL // 2
            unused = where(
                inside, where(beside, 0, capacity + flow), where(beside, capacity - flow, 0)
            )
            slack += where(load(state, FORCE * size + at + offset) > IGNORED, unused, 0)
        slack += max(where(inside, 0 - excess, excess), 0)
        gaps[chunk] = total(where(force > IGNORED, slack, 0))


@kernel
def mark_occupied(state: np.ndarray, marks: np.ndarray, start: int, stop: int) -> None:
    """Mark the chunks with any force or membership above zero. Far from them there is no gap."""
    size = state.shape[1]
    for chunk in range(start, stop):
        at = chunk * SHORTS
        highest = max(load(state, FORCE * size + at), load(state, MEMBERSHIP * size + at))
        marks[chunk] = total(highest) > 0


@kernel
def write_level(
    state: np.ndarray, force: np.ndarray, floor: float, row_starts: np.ndarray, level: np.ndarray
) -> None:
    """The force's size with the cut's sign, for rows of a 2D view."""
    for row in range(len(level)):
        at = np.uint64(row_starts[row])
        for x in range(level.shape[1]):
            value = force[row, x]
            size = max(abs(value), np.float32(floor)) if value == value else np.float32(1)
            level[row, x] = size if state[MEMBERSHIP, at + np.uint64(x)] > FULL // 2 else -size

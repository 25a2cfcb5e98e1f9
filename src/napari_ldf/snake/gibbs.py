"""The Gibbs field of region labels: neighbours tend to agree."""

import numpy as np

from napari_ldf.ndimage.kernels import kernel
from napari_ldf.snake.regions import neighbours, strides_of

# The log-odds from which a label counts fully with its neighbours.
_SURE = 2.5
_SWEEPS = 5


def potential(labels: np.ndarray, classes: int) -> float:
    """The paper's analytic gamma, from the share of equal labels among nearest neighbours."""
    equal = pairs = 0
    steps = neighbours(labels.ndim)
    for step in steps[len(steps) // 2 :].tolist():
        one = labels[tuple(slice(max(d, 0), d if d < 0 else None) for d in step)]
        other = labels[tuple(slice(max(-d, 0), -d if d > 0 else None) for d in step)]
        equal, pairs = equal + int(np.count_nonzero(one == other)), pairs + one.size
    return max(classes**2 / (classes - 1) * (equal / max(pairs, 1) - 1 / classes), 0.0)


def relax(
    odds: np.ndarray, gamma: float, sizes: tuple[float, ...], full: float = _SURE
) -> np.ndarray:
    """Each pixel's pull towards the object, from -1 to 1, given its log-odds and its neighbours'.

    This is a few sweeps of the mean field, with a clipped line for the hyperbolic tangent. The
    pull is complete at log-odds of `full`.
    """
    steps = neighbours(odds.ndim)
    # Near neighbours count most. Together they weigh half of the paper's eight, which would erase
    # thin parts.
    weights = 1 / ((steps * sizes) ** 2).sum(axis=1)
    weights *= 4 * gamma / weights.sum()
    padded = odds.astype(np.float32)
    for axis, length in enumerate(odds.shape):
        padded = padded.take(np.arange(-1, length + 1), axis, mode="clip")
    inner = (slice(1, -1),) * odds.ndim
    free = np.zeros(padded.shape, np.bool_)
    free[inner] = True
    offsets = steps @ strides_of(padded.shape)
    gain, weights = np.float32(1 / _SURE), weights.astype(np.float32)
    # A pixel further from zero than this stays sure, whatever its neighbours say.
    unsure = np.flatnonzero(free & (np.abs(padded) < sum(weights, 1 / gain)))
    totals = np.empty(unsure.size, np.float32)
    force = (gain * padded).clip(-1, 1).ravel()
    for _ in range(_SWEEPS):
        _sweep(padded.ravel(), force, unsure, offsets, weights, totals)
        force[unsure] = (gain * totals).clip(-1, 1)
    padded.put(unsure, totals)
    return (np.float32(1 / full) * padded[inner]).clip(-1, 1)


@kernel
def _sweep(
    odds: np.ndarray,
    force: np.ndarray,
    unsure: np.ndarray,
    offsets: np.ndarray,
    weights: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Write the log-odds of the unsure pixels, with their neighbours' pull added, into `totals`."""
    for index in range(unsure.size):
        total = odds[unsure[index]]
        for near in range(offsets.size):
            total += weights[near] * force[np.uint64(unsure[index] + offsets[near])]
        totals[index] = total

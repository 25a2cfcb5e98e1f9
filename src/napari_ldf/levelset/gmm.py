"""A mixture of two Gaussians in each window, fitted by EM (the paper's Eq. 7 and 9)."""

from typing import Any

import numpy as np

from napari_ldf.ndimage.kernels import allocating_kernel, kernel
from napari_ldf.ndimage.simd import FLOATS, load, repeat, root, store

# At an edge EM settles in a few rounds. In plain noise it wanders for hundreds, to no purpose.
_ROUNDS = 10
# As a share of the window's variance. Without it a component collapses onto one grey value.
_VARIANCE_FLOOR = 0.01


@kernel
def _exp(x: Any) -> Any:
    """exp(x) as a polynomial in x / 16 to the 16th power; beyond +-16 the odds are settled."""
    x = min(max(x * (1 / 16), -1), 1)
    power = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24))))
    for _ in range(4):
        power *= power
    return power


@allocating_kernel
def fit_rows(
    padded: np.ndarray,
    offsets: np.ndarray,
    masks: np.ndarray,
    row_starts: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
) -> None:
    """Write the two means of each window's mixture."""
    columns = low.shape[1]
    zero = repeat(np.float32(0))
    scores = np.empty((2 * offsets.size, FLOATS), np.float32)
    for row in range(row_starts.size):
        for column in range(0, columns, FLOATS):
            x = min(column, columns - FLOATS)  # the last vector overlaps the one before
            at = row_starts[row] + x
            centre = load(padded, at)
            mean = variance = zero
            for sample in range(len(scores)):
                value = load(padded, at + offsets[sample >> 1] * (1 - 2 * (sample & 1))) - centre
                store(scores, sample * FLOATS, value)
                mean += value * masks[sample >> 1, 0]
                variance += value * value * masks[sample >> 1, 0]
            spread = root(max(variance - mean * mean, 1e-24))
            # On standard scores the lower component follows from the upper one.
            for sample in range(len(scores)):
                store(scores, sample * FLOATS, (load(scores, sample * FLOATS) - mean) / spread)

            # The odds of the lower component are prior * exp(a z^2 + b z + c).
            # They start as a cut at the mean.
            a, b, c, prior = zero, zero - 16, zero, zero + 1
            lower = upper = zero
            for _ in range(_ROUNDS):
                share = first = second = zero
                for sample in range(len(scores)):
                    z = load(scores, sample * FLOATS)
                    weight = masks[sample >> 1, 0] / (1 + prior * _exp((a * z + b) * z + c))
                    share += weight
                    first += weight * z
                    second += weight * z * z
                share = min(max(share, 1e-4), 1 - 1e-4)
                upper, lower = first / share, first / (share - 1)
                upper_precision = 1 / max(second / share - upper * upper, _VARIANCE_FLOOR)
                lower_variance = (1 - second) / (1 - share) - lower * lower
                lower_precision = 1 / max(lower_variance, _VARIANCE_FLOOR)
                a = 0.5 * (upper_precision - lower_precision)
                b = lower * lower_precision - upper * upper_precision
                c = 0.5 * (upper * upper * upper_precision - lower * lower * lower_precision)
                prior = (1 - share) / share * root(lower_precision / upper_precision)
            store(low, row * columns + x, centre + mean + spread * min(lower, upper))
            store(high, row * columns + x, centre + mean + spread * max(lower, upper))

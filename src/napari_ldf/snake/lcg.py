"""The paper's grey-value model: a linear combination of Gaussians (LCG) with signed weights.

A set of components is an array of rows (weight, mean, variance), in units of histogram bins.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

BINS = 256
_LEAST_VARIANCE = 0.5
_MOST_SUBORDINATE = 4
_TINY = 1e-12


@dataclass(frozen=True, eq=False)
class Model:
    """A histogram, divided among classes."""

    histogram: np.ndarray
    densities: np.ndarray
    """Each class's joint probability p(q, k), darkest class first."""
    thresholds: np.ndarray
    """The first bin of each class but the darkest."""


def bin_values(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each value's bin (-1 if not finite), the count in each bin, and the bins' grey values."""
    values = values.astype(np.float64)
    finite = np.isfinite(values)
    known = values[finite] if finite.any() else np.zeros(1)
    low, high = np.quantile(known, [0.001, 0.999], method="nearest")
    if low == high:
        low, high = known.min(), known.max()
    width = (high - low) / (BINS - 1) or 1.0
    levels = np.unique(known[:: 1 + known.size // 100_000])
    step = np.diff(levels).min(initial=np.inf)
    if levels.size > 16 and step > width / 8:
        # Bins hold a whole number of grey steps, or their counts would form a comb.
        width, low = step * np.ceil(width / step - 1e-3), low - step / 2
    else:
        low -= width / 2
    size = int((high - low) / width) + 1
    bins = np.where(finite, ((values - low) / width).clip(0, size - 1), -1).astype(np.int16)
    counts = np.bincount(bins[finite], minlength=size)
    return bins, counts, low + width * (np.arange(size) + 0.5)


def count_modes(counts: np.ndarray) -> int:
    """How many peaks stand out from a histogram's counting noise, from 2 to 5."""
    from scipy import ndimage, signal

    # The square root gives every bin the same noise.
    heights = np.pad(np.sqrt(ndimage.gaussian_filter1d(counts * 1.0, 3 * counts.size / BINS)), 1)
    peaks, about = signal.find_peaks(heights, prominence=1)
    return int(np.clip(np.count_nonzero(about["prominences"] > 0.15 * heights[peaks]), 2, 5))


def fit(counts: np.ndarray, modes: int) -> Model:
    """Fit dominant Gaussians, then signed ones to what is left, and deal all out to classes."""
    histogram = counts / counts.sum()
    dominant = _mixture(histogram, _classes(histogram, modes))
    deviation = histogram - _terms(dominant, counts.size).sum(axis=0)
    scale = np.abs(deviation).sum() / 2
    components = dominant
    if scale > max(0.01, np.sqrt(histogram / counts.sum()).sum() / 2):
        parts = [_subordinate(np.maximum(sign * deviation, 0) / scale) for sign in (1, -1)]
        components = np.vstack([dominant, parts[0] * (scale, 1, 1), parts[1] * (-scale, 1, 1)])
        components = _mixture(histogram, components)
    return Model(histogram, *_deal(components, modes, counts.size))


def _terms(components: np.ndarray, size: int) -> np.ndarray:
    """Each weighted Gaussian, integrated over each bin, with its tails in the end bins."""
    from scipy.special import ndtr

    weight, mean, variance = components.T[..., None]
    edges = np.r_[-np.inf, np.arange(size - 1) + 0.5, np.inf]
    return weight * np.diff(ndtr((edges - mean) / np.sqrt(variance)))


def _moments(masses: np.ndarray) -> np.ndarray:
    """The component with the moments of each row."""
    grey, weight = np.arange(masses.shape[1]), masses.sum(axis=1)
    shares = masses / np.where(weight == 0, 1, weight)[:, None]
    mean = (shares * grey).sum(axis=1)
    variance = (shares * (grey - mean[:, None]) ** 2).sum(axis=1)
    return np.column_stack([weight, mean, np.maximum(variance, _LEAST_VARIANCE)])


def _classes(histogram: np.ndarray, count: int) -> np.ndarray:
    """Components of the `count` intervals with the least variance within: Otsu's, for any count.

    scikit-image's `threshold_multiotsu` tries every combination, which takes seconds for five.
    """
    size = histogram.size
    mass, moment = (np.r_[0, np.cumsum(histogram * np.arange(size) ** k)] for k in (0, 1))
    merit = (moment - moment[:, None]) ** 2 / np.maximum(mass - mass[:, None], _TINY)
    merit[np.tril_indices(size + 1, -1)] = -np.inf
    best, starts = merit[0], []
    for _ in range(count - 1):
        starts.append((best[:, None] + merit).argmax(axis=0))
        best = (best[:, None] + merit).max(axis=0)
    cuts = [size]
    for start in reversed(starts):
        cuts.insert(0, start[cuts[0]])
    member = np.searchsorted(cuts, np.arange(size), "right") == np.arange(count)[:, None]
    return _moments(member * histogram)


def _mixture(histogram: np.ndarray, components: np.ndarray) -> np.ndarray:
    """EM. With negative weights it is the paper's modified EM, whose steps may go downhill."""
    best, likelihood, seen = components, -np.inf, histogram > 0
    for _ in range(200):
        terms = _terms(components, histogram.size)
        total = terms.sum(axis=0)
        reached = (histogram[seen] * np.log(np.maximum(total[seen], _TINY))).sum()
        if reached < likelihood + 1e-7 or total[seen].min() < 0:
            break
        best, likelihood = components, reached
        components = _moments(terms * histogram / np.maximum(total, _TINY))
    return best


def _subordinate(deviation: np.ndarray) -> np.ndarray:
    """The fewest Gaussians that fit one sign of the deviation; each more must cut the error."""
    best, least = np.empty((0, 3)), np.inf
    for count in range(1, _MOST_SUBORDINATE + 1):
        components = _mixture(deviation, _classes(deviation, count))
        error = np.abs(deviation - _terms(components, deviation.size).sum(axis=0)).sum()
        if error < 0.9 * least:
            best, least = components, error
    return best


def _deal(components: np.ndarray, modes: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Give the subordinate components to the classes, so that the fewest pixels are misjudged."""
    dominant, others = (rows[rows[:, 1].argsort()] for rows in np.split(components, [modes]))
    densities, terms = _terms(dominant, size), _terms(others, size)
    place = np.searchsorted(dominant[:, 1], others[:, 1])
    densities[0] += terms[place == 0].sum(axis=0)
    densities[-1] += terms[place == modes].sum(axis=0)
    thresholds = []
    for upper, (darker, brighter) in enumerate(pairwise(dominant[:, 1].clip(0, size - 1)), 1):
        between = terms[place == upper]
        given = np.cumsum(np.vstack([np.zeros(size), between]), axis=0)
        low, high = densities[upper - 1] + given, densities[upper] + given[-1] - given
        # The mass on the wrong side of each threshold, for each way to divide the components.
        wrong = np.cumsum(np.abs(high) - np.abs(low), axis=1) + np.abs(low).sum(1, keepdims=True)
        wrong = wrong[:, int(darker) : int(brighter) + 1]
        cut = wrong.min(axis=1).argmin()
        ties = np.flatnonzero(wrong[cut] <= wrong[cut].min() + _TINY)
        thresholds.append(int(darker) + ties[len(ties) // 2] + 1)
        densities[upper - 1], densities[upper] = low[cut], high[cut]
    return np.maximum(densities, _TINY), np.array(thresholds)

"""The paper's grey-value model: a linear combination of Gaussians (LCG) with signed weights.

A set of components is an array of rows (weight, mean, variance), in units of histogram bins.
"""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from napari_ldf.ndimage.kernels import kernel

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
    """Approximate a histogram, and deal the components out to classes."""
    components = _approximate(counts, modes, _MOST_SUBORDINATE, 1e-7)
    return Model(counts / counts.sum(), *_deal(components, modes, counts.size))


def density(counts: np.ndarray) -> np.ndarray:
    """One class's histogram as a quick LCG: one dominant Gaussian, and one of each sign."""
    return np.maximum(_terms(_approximate(counts, 1, 1, 1e-3), counts.size).sum(axis=0), 0)


def _approximate(counts: np.ndarray, modes: int, most: int, tolerance: float) -> np.ndarray:
    """Dominant Gaussians, then up to `most` of each sign for what they leave."""
    histogram = counts / counts.sum()
    dominant = _mixture(histogram, _classes(histogram, modes), tolerance)
    deviation = histogram - _terms(dominant, counts.size).sum(axis=0)
    scale = np.abs(deviation).sum() / 2
    if scale <= max(0.01, np.sqrt(histogram / counts.sum()).sum() / 2):
        return dominant
    parts = [
        _subordinate(np.maximum(sign * deviation, 0) / scale, most, tolerance)
        * (sign * scale, 1, 1)
        for sign in (1, -1)
    ]
    return _mixture(histogram, np.vstack([dominant, *parts]), tolerance)


def _terms(components: np.ndarray, size: int) -> np.ndarray:
    """Each weighted Gaussian, integrated over each bin, with its tails in the end bins."""
    _integrate(components, terms := np.empty((len(components), size)))
    return terms


@kernel
def _integrate(components: np.ndarray, terms: np.ndarray) -> None:
    size = terms.shape[1]
    for row in range(len(components)):
        weight, mean, variance = components[row, 0], components[row, 1], components[row, 2]
        below = 0.0
        for grey in range(size):
            edge = (grey + 0.5 - mean) / math.sqrt(2 * variance)
            upto = math.erfc(-edge) / 2 if grey < size - 1 else 1.0
            terms[row, grey], below = weight * (upto - below), upto


@kernel
def _maximise(histogram: np.ndarray, terms: np.ndarray, components: np.ndarray) -> float:
    """Share each bin out as the `terms` say, and write the moments of each row's share.

    Returns the terms' log-likelihood, which is minus infinity if they give a count no density.
    """
    likelihood = 0.0
    for row in range(len(terms)):
        weight = first = second = likelihood = 0.0
        for grey in range(histogram.size):
            total = 0.0
            for other in range(len(terms)):
                total += terms[other, grey]
            if total < 0 < histogram[grey]:
                return -math.inf
            mass = terms[row, grey] * histogram[grey] / max(total, _TINY)
            weight, first, second = weight + mass, first + mass * grey, second + mass * grey * grey
            likelihood += histogram[grey] * math.log(max(total, _TINY))
        mean, square = (first / weight, second / weight) if weight else (0.0, 0.0)
        components[row, 0], components[row, 1] = weight, mean
        components[row, 2] = max(square - mean * mean, _LEAST_VARIANCE)
    return likelihood


def _moments(histogram: np.ndarray, member: np.ndarray) -> np.ndarray:
    """The component of each row's bins."""
    _maximise(histogram, member.astype(float), components := np.empty((len(member), 3)))
    return components


def _classes(histogram: np.ndarray, count: int) -> np.ndarray:
    """Components of the `count` intervals with the least variance within: Otsu's, for any count.

    scikit-image's `threshold_multiotsu` tries every combination, which takes seconds for five.
    """
    if count == 1:
        return _moments(histogram, np.ones((1, histogram.size)))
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
    return _moments(histogram, member)


def _mixture(histogram: np.ndarray, components: np.ndarray, tolerance: float) -> np.ndarray:
    """EM. With negative weights it is the paper's modified EM, whose steps may go downhill."""
    best, likelihood = components, -np.inf
    for _ in range(200):
        following = np.empty_like(components)
        reached = _maximise(histogram, _terms(components, histogram.size), following)
        if reached == -np.inf or reached < likelihood + tolerance:
            break
        best, likelihood, components = components, reached, following
    return best


def _subordinate(deviation: np.ndarray, most: int, tolerance: float) -> np.ndarray:
    """The fewest Gaussians that fit one sign of the deviation; each more must cut the error."""
    best, least = np.empty((0, 3)), np.inf
    for count in range(1, most + 1):
        components = _mixture(deviation, _classes(deviation, count), tolerance)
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

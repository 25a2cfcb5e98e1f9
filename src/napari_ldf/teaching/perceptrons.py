"""Fitting and running a few small perceptrons, whose log-odds are averaged.

A perceptron is one array with `HIDDEN` columns: a row for each feature, the hidden biases, a row
for each class, and a row that starts with the classes' biases. The products are not left to BLAS,
whose rounding depends on the number of threads and on where a tile starts.
"""

import math
from functools import cache

import numpy as np

from napari_ldf.model import HIDDEN
from napari_ldf.ndimage.kernels import in_bands, kernel, parallel_map, subroutine
from napari_ldf.ndimage.simd import FLOATS, aligned_zeros, load, repeat, root, store, total, where

_MEMBERS, _STEPS, _BATCH, _RATE, _DECAY = 2, 200, 128, 0.01, 0.1
# Each example is disturbed by white noise, and by another's distance from its own class's mean.
# The second teaches a perceptron to ignore whatever varies within a class.
_WHITE, _WITHIN = 0.6, 1.5
_POOL = 2**16


def fit(
    examples: np.ndarray, classes: np.ndarray, weights: np.ndarray, drifts: np.ndarray
) -> np.ndarray:
    """Fit to standardised `examples` of `classes` from 0, drawn as often as their `weights` say.

    `drifts` are the directions in which another image may differ, each of its likely length.
    """
    count, features = classes.max() + 1, examples.shape[1]
    means = [np.average(examples[classes == n], 0, weights[classes == n]) for n in range(count)]
    scatter = _WITHIN * (examples - np.array(means, np.float32)[classes])
    length = _BATCH * _STEPS * min(max(count - 2, 1), 4)  # many classes take longer to tell apart
    ladder = np.cumsum(weights, dtype=float)

    def member(seed: int) -> np.ndarray:
        random = np.random.RandomState(seed)
        places = (np.arange(length) + random.rand()) * (ladder[-1] / (length))
        picks = np.searchsorted(ladder, places).clip(0, len(ladder) - 1)
        draws = np.stack([random.permutation(picks), random.permutation(picks), picks], 1)
        draws[:, 2] = random.randint(_POOL, size=len(draws))
        state = _sums(4, features + count + 2)
        state[0, :features] = random.randn(features, HIDDEN) * 0.5 / features**0.5
        state[0, features + 1 : -1] = random.randn(count, HIDDEN) * 0.2 / HIDDEN**0.5
        batch = np.ones((_BATCH, features + 1), np.float32)
        work = batch, _sums(_BATCH), np.empty((count, _BATCH), np.float32)
        given = examples, classes, scatter, drifts, _noise(), draws
        _descend(*given, _WHITE, _RATE, _DECAY, state, batch.ravel(), *work)
        return state[0]

    return np.stack(parallel_map(member, range(_MEMBERS)))


def mixed(perceptrons: np.ndarray, slopes: np.ndarray, bias: float, share: float) -> np.ndarray:
    """Perceptrons of two classes, a `share` of whose log-odds is ``features @ slopes + bias``."""
    count, features = len(perceptrons), len(slopes)
    found = np.concatenate([perceptrons, np.zeros_like(perceptrons[:1])])
    found[:-1, features + 1 :] *= (1 - share) * (count + 1) / count
    # One hidden unit passes the positive sums, and one the negative.
    found[-1, : features + 1, :2] = np.outer(np.append(slopes, bias), (1, -1))
    found[-1, -2, :2] = np.multiply(share * (count + 1), (1, -1))
    return found


def likeliest(examples: np.ndarray, perceptrons: np.ndarray) -> np.ndarray:
    """The class, from 0, for each row of features."""
    level = np.ascontiguousarray(examples.T)[:, None, None]
    return log_odds([level], perceptrons).argmax(axis=0).ravel()


def log_odds(levels: list[np.ndarray], perceptrons: np.ndarray) -> np.ndarray:
    """Each class's log-odds on the finest blocks, up to a term that all classes share.

    The first layer is linear, so each level's share is computed on its own blocks.
    """
    ends = np.cumsum([0, *map(len, levels)])
    count = perceptrons.shape[1] - ends[-1] - 2
    odds = np.zeros((count, *levels[0].shape[1:]), np.float32)
    odds += perceptrons[:, -1, :count].mean(axis=0).reshape(-1, 1, 1, 1)
    sums = [np.empty((*level.shape[1:], HIDDEN), np.float32) for level in levels[1:]]
    for own in perceptrons:
        coarse = np.tile(own[ends[-1]], (odds.shape[1], 1, 1, 1))
        # Only differences between classes count, so the first one's sum is left out.
        heads = (own[ends[-1] + 2 : -1] - own[ends[-1] + 1]) / np.float32(len(perceptrons))
        for n in reversed(range(len(levels))):
            level, weights = levels[n], own[ends[n] : ends[n + 1]]
            fine = sums[n - 1] if n else coarse[:0]
            _run_level(level, weights, coarse, fine, heads, odds[1:])
            coarse = fine
    return odds


def _run_level(
    level: np.ndarray, weights: np.ndarray, coarse: np.ndarray, *out: np.ndarray
) -> None:
    def band(start: int, stop: int) -> None:
        # Whole planes apart, the features of a pixel would compete for one set of the cache.
        inputs = np.empty(len(level) * (level.shape[3] + FLOATS + 1), np.float32)
        _layer(level, weights, coarse, *out, inputs, _sums(level.shape[3]), start, stop)

    in_bands(band, level[0, ..., 0].size, 8 * level[0].size)


def _sums(*shape: int) -> np.ndarray:
    return aligned_zeros(math.prod(shape) * HIDDEN, np.float32).reshape(*shape, HIDDEN)


@cache
def _noise() -> np.ndarray:
    # RandomState's numbers are the same in every version of NumPy.
    return np.random.RandomState(0).randn(_POOL + 2048).astype(np.float32)


@subroutine
def _multiply(left: np.ndarray, step: int, stride: int, right: np.ndarray, out: np.ndarray) -> None:
    """``out[row] += sum(left[row * step + k * stride] * right[k] for each k)``."""
    # Two rows' sums fill half of AVX2's registers. An odd last row is simply computed twice.
    for p in range(0, len(out), 2):
        q = min(p + 1, len(out) - 1)
        p0, p1 = load(out, p * HIDDEN), load(out, p * HIDDEN + FLOATS)
        q0, q1 = load(out, q * HIDDEN), load(out, q * HIDDEN + FLOATS)
        for k in range(len(right)):
            low, high = load(right, k * HIDDEN), load(right, k * HIDDEN + FLOATS)
            a, b = left[np.uint64(p * step + k * stride)], left[np.uint64(q * step + k * stride)]
            p0, p1, q0, q1 = p0 + low * a, p1 + high * a, q0 + low * b, q1 + high * b
        store(out, p * HIDDEN, p0)
        store(out, p * HIDDEN + FLOATS, p1)
        store(out, q * HIDDEN, q0)
        store(out, q * HIDDEN + FLOATS, q1)


@subroutine
def _respond(hidden: np.ndarray, heads: np.ndarray, head: int, odds: np.ndarray) -> None:
    """Add one class's log-odds for each row of hidden sums."""
    first, second = load(heads, head * HIDDEN), load(heads, head * HIDDEN + FLOATS)
    for row in range(len(hidden)):
        low, high = load(hidden, row * HIDDEN), load(hidden, row * HIDDEN + FLOATS)
        odds[row] += total(max(low, 0) * first + max(high, 0) * second)


@kernel
def _layer(
    level: np.ndarray,
    weights: np.ndarray,
    coarse: np.ndarray,
    fine: np.ndarray,
    heads: np.ndarray,
    odds: np.ndarray,
    inputs: np.ndarray,
    line: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Add a level's share to the upsampled sums. Without room for them, go on to the odds."""
    _, rows, columns, _ = coarse.shape
    pitch = inputs.size // len(level)
    near, far = np.float32(0.75), np.float32(0.25)
    for row in range(start, stop):
        z, y = divmod(row, level.shape[2])
        out = fine[z, y] if len(fine) else line
        here = coarse[z, min(y // 2, rows - 1)]
        other = coarse[z, max(min(y // 2 + 2 * (y % 2) - 1, rows - 1), 0)]
        for n in range(0, HIDDEN, FLOATS):
            before = middle = load(here, n) * near + load(other, n) * far
            for x in range(0, len(line), 2):
                at = min(x // 2 + 1, columns - 1) * HIDDEN + n
                after = load(here, at) * near + load(other, at) * far
                # At an odd end, the second pixel's sums land on the first's, and are replaced.
                store(out, min(x + 1, len(line) - 1) * HIDDEN + n, middle * near + after * far)
                store(out, x * HIDDEN + n, middle * near + before * far)
                before, middle = middle, after
        for feature in range(len(level)):
            source = level[feature, z, y]
            for x in range(len(line)):
                inputs[np.uint64(feature * pitch + x)] = source[x]
        _multiply(inputs, 1, pitch, weights, out)
        for head in range(0 if len(fine) else len(heads)):
            _respond(line, heads, head, odds[head, z, y])


@kernel
def _descend(
    examples: np.ndarray,
    classes: np.ndarray,
    scatter: np.ndarray,
    drifts: np.ndarray,
    noise: np.ndarray,
    draws: np.ndarray,
    white: float,
    rate: float,
    decay: float,
    state: np.ndarray,
    flat: np.ndarray,
    batch: np.ndarray,
    hidden: np.ndarray,
    odds: np.ndarray,
) -> None:
    """AdamW on the cross-entropy. `state` holds the weights, their gradient and its two moments."""
    size, features = len(batch), examples.shape[1]
    steps, bias = len(draws) // size, state.shape[1] - 1
    weights, gradient, mean, square = state[0], state[1], state[2], state[3]
    for step in range(steps):
        for n in range(size):
            at = step * size + n
            x, own, other = batch[n], examples[draws[at, 0]], scatter[draws[at, 1]]
            random = noise[draws[at, 2] :]
            for f in range(features):
                x[f] = own[f] + np.float32(white) * random[f] + random[features] * other[f]
            for d in range(len(drifts)):
                drift, amount = drifts[d], random[features + 1 + d]
                for f in range(features):
                    x[f] += amount * drift[f]
            for h in range(HIDDEN):
                hidden[n, h] = 0
        _multiply(flat, features + 1, 1, weights[: features + 1], hidden)
        for k in range(len(odds)):
            for n in range(size):
                odds[k, n] = weights[bias, k]
            _respond(hidden, weights, features + 1 + k, odds[k])
        for n in range(size):
            most, whole = np.float32(-np.inf), np.float32(0)
            for k in range(len(odds)):
                most = max(most, odds[k, n])
            for k in range(len(odds)):
                odds[k, n] = np.exp(max(odds[k, n] - most, np.float32(-30)))
                whole += odds[k, n]
            for k in range(len(odds)):
                right = np.float32(k == classes[draws[step * size + n, 0]])
                odds[k, n] = odds[k, n] / whole - right
                gradient[bias, k] += odds[k, n]
            for h in range(0, HIDDEN, FLOATS):
                active, back = max(load(hidden, n * HIDDEN + h), 0), repeat(np.float32(0))
                for k in range(len(odds)):
                    at = (features + 1 + k) * HIDDEN + h
                    store(gradient, at, load(gradient, at) + active * odds[k, n])
                    back += load(weights, at) * odds[k, n]
                store(hidden, n * HIDDEN + h, where(active > 0, back, 0))
        _multiply(flat, 1, features + 1, hidden, gradient[: features + 1])
        pace = rate * min(1.0, 2 * (1 - step / steps))
        length = pace * (1 - 0.99 ** (step + 1.0)) ** 0.5 / (1 - 0.9 ** (step + 1.0))
        for at in range(0, weights.size, FLOATS):
            slope = load(gradient, at)
            first = load(mean, at) * 0.9 + slope * 0.1
            second = load(square, at) * 0.99 + slope * slope * 0.01
            kept = 1 - pace * decay * (at < features * HIDDEN)
            store(weights, at, load(weights, at) * kept - first * length / (root(second) + 1e-6))
            store(mean, at, first)
            store(square, at, second)
            store(gradient, at, repeat(np.float32(0)))

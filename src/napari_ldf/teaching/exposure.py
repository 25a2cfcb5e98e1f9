"""The grey range on which an image is judged, so that gain and offset drop out.

An image's own range would mislead where a class is missing from it: an empty frame would be
stretched until its noise looked like objects. The taught images' exposures guard against that.
"""

from collections.abc import Sequence

import numpy as np

from napari_ldf.model import Exposure
from napari_ldf.ndimage.resampling import block_mean
from napari_ldf.teaching.channels import grey_of

_TAIL, _CLASS_TAIL = 0.002, 0.01
# An image passes for part of a taught one if its range is narrower than this share, its ends lie
# this near to those of painted classes, and its noise differs by less than this factor.
_NARROWER, _NEAR, _SAME_NOISE = 0.8, 0.08, 1.25
# Below this share of the taught images' range over noise, an image is taken to be blank.
_BLANK = 0.25
# Within these multiples of their noise it is exposed like them, so faint things in it are debris.
_SAME_GAIN = 0.5, 1.5
# Any other image may only be noisier. It shows objects if its strongest curvatures are this many
# times their upper quartile (2.7 in Gaussian noise of any grain), or this many times its noise.
_OVER_USUAL, _OVER_NOISE = 4.0, 35.0
_SAMPLES, _NARROWEST = 2**15, 48


def measure(
    planes: np.ndarray, balance: Sequence[float], taught: Sequence[Exposure] = ()
) -> Exposure:
    """The exposure of a stack. A scale bar or padding that `taught` images lack is left out."""
    step = int((planes[..., 0].size / _SAMPLES) ** 0.5) | 1
    # A few small objects on a flat background can slip through the lattice.
    for skip in step, 1:
        length = max(planes.shape[2] - 2, 1)
        starts = (min(n, planes.shape[2] - 1) for n in range(3))
        shifted = [grey_of(planes[:, ::skip, n : n + length : skip], balance) for n in starts]
        trios = np.array(shifted, float).reshape(3, -1)
        trios = trios.compress(np.isfinite(trios).all(axis=0), axis=1)
        if own := _of_trios(trios):
            break
    else:
        low = np.median(trios) if trios.size else 0.0
        return Exposure(low=low, high=low + max(abs(low) * 1e-6, 1e-30), noise=0)
    flat = trios[0, (trios[0] == trios[1]) & (trios[1] == trios[2])]
    drawn = np.unique(flat[(flat <= own.low) | (flat >= own.high)])
    if (
        taught
        and len(drawn)
        and (rest := _of_trios(trios.compress(~np.isin(trios, drawn).any(axis=0), axis=1)))
    ):
        narrower = rest.high - rest.low < _NARROWER * (own.high - own.low)
        if narrower and _unlikeness(rest, taught) < _unlikeness(own, taught) - np.log(_SAME_NOISE):
            return rest
    return own


def _of_trios(trios: np.ndarray) -> Exposure | None:
    """From medians of three pixels in a row, which leave out hot and dead ones. None if flat."""
    a, b, c = trios
    medians = np.sort(_median(a, b, c))
    for tail in int(_TAIL * len(medians)), 0:
        if len(medians) and (low := medians[tail]) < (high := medians[-1 - tail]):
            # The smaller differences alone: edges come and go with the objects.
            clipped = (a == b) & (b == c) & ((a <= low) | (a >= high))
            steps = np.sort(np.abs(a - b)[~clipped] if clipped.mean() < 0.5 else np.abs(a - b))
            noise = steps[: len(steps) * 3 // 4 + 1].mean()
            return Exposure(low=low, high=high, noise=noise)
    return None


def _unlikeness(own: Exposure, taught: Sequence[Exposure]) -> float:
    """How far its range over its noise is from the nearest taught image's, as a logarithm."""
    mine, *others = (np.log(each.noise / (each.high - each.low) + 1e-4) for each in (own, *taught))
    return min(abs(mine - other) for other in others)


def with_classes(own: Exposure, greys: np.ndarray, classes: np.ndarray) -> Exposure:
    """An exposure that knows the range of each class, from painted pixels' grey values."""
    tails = _CLASS_TAIL, 1 - _CLASS_TAIL
    ranges = [np.quantile(greys[classes == each], tails).tolist() for each in np.unique(classes)]
    return own.replace(ranges=ranges)


def lender(own: Exposure, taught: Sequence[Exposure]) -> Exposure | None:
    """The taught image that this one looks like a part of, at the same exposure."""

    def distance(other: Exposure) -> float:
        span = other.high - other.low
        noises = sorted((own.noise, other.noise))
        if own.high - own.low > _NARROWER * span or noises[1] > _SAME_NOISE * noises[0]:
            return np.inf
        ends = np.array([(other.low, other.high), *other.ranges]) - (own.low, own.high)
        return np.abs(ends).min(axis=0).max() / span

    nearest = min(taught, key=distance, default=None)
    return nearest if nearest is not None and distance(nearest) < _NEAR else None


def grey_range(
    own: Exposure, taught: Sequence[Exposure], planes: np.ndarray, balance: Sequence[float]
) -> tuple[float, float]:
    """The lowest and highest grey value that count, for `planes` whose exposure is `own`."""
    if (other := lender(own, taught)) is not None:
        return other.low, other.high
    noisiest = max(taught, key=lambda each: each.noise / (each.high - each.low), default=own)
    gain = own.noise / noisiest.noise if noisiest.noise else 0
    span = gain * (noisiest.high - noisiest.low)
    if own.high - own.low >= _BLANK * span or not noisiest.ranges:
        return own.low, own.high
    alike = _SAME_GAIN[0] < gain < _SAME_GAIN[1]
    if not alike and _shows_objects(grey_of(planes, balance), own.noise):
        return own.low, own.high
    # All that is known of a blank image's gain is its noise. It gets the first class's level.
    low = (own.low + own.high) / 2 - gain * (sum(noisiest.ranges[0]) / 2 - noisiest.low)
    return low, low + span


def _shows_objects(grey: np.ndarray, noise: float) -> bool:
    """Whether anything stands out from the noise. Second differences do not see shading."""
    rows = _median(grey[..., :-2], grey[..., 1:-1], grey[..., 2:])
    if min(rows.shape[1:]) < _NARROWEST:
        return False
    blocks = block_mean(rows.astype(np.float32), (1, 4, 4))[:, :-1, :-1]  # Whole blocks only.
    bends = np.abs(2 * blocks[..., 4:-4] - blocks[..., :-8] - blocks[..., 8:])
    if not (bends := bends[np.isfinite(bends)]).size:
        return False
    usual, strongest = np.quantile(bends, (0.75, 1 - _TAIL))
    return bool(strongest > min(_OVER_USUAL * usual, _OVER_NOISE * noise))


def _median(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> np.ndarray:
    return np.clip(a, np.minimum(b, c), np.maximum(b, c))

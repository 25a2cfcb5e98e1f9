"""What the click network is shown: a window of the image, and the user's marks in it.

Fitting builds its inputs with this same code.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from napari_ldf.ndimage.kernels import kernel
from napari_ldf.prior.features import soft_log

SIZE = 64
"""Samples along each side of a window."""
CHANNELS = 8
SIDES = (24, 48, 96, 192, 384, 768, 1536, 3072)
"""The widths of the windows around a first click, in pixels."""

_STEPS = np.arange(SIZE, dtype=np.float32)
_MIDDLE = (SIZE - 1) / 2
_OFFSETS = _STEPS - _MIDDLE
_RADII = np.hypot(_OFFSETS, _OFFSETS[:, None])
_LEVELS = 64
# Around an object, a window is this much wider than it, and stretched by at most this.
_MARGIN, _STRETCH, _LEAST_SIDE = 1.45, 3.0, 16
# Red against green, and both against blue; orthogonal, and on the scale of the mean of the three.
_CHROMA = np.array([[1, -1, 0], [1, 1, -2]], np.float32) / np.sqrt([[6], [18]], dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Window:
    """A rectangle of a plane, in pixels, that is sampled `SIZE` times along each side."""

    centre: np.ndarray
    sides: np.ndarray

    @classmethod
    def around(cls, low: np.ndarray, high: np.ndarray, sizes: np.ndarray | float = 1) -> "Window":
        """The window for an object that spans these coordinates. `sizes` are the pixel's."""
        sides = np.maximum((high - low) * sizes * _MARGIN + 2, _LEAST_SIDE)
        return cls((low + high) / 2, np.maximum(sides, sides.max() / _STRETCH) / sizes)

    @property
    def step(self) -> np.ndarray:
        return self.sides / SIZE

    def scaled(self, factor: float) -> "Window":
        return Window(self.centre, self.sides * factor)

    def to_samples(self, points: np.ndarray) -> np.ndarray:
        return (points - self.centre) / self.step + _MIDDLE

    def to_pixels(self, samples: np.ndarray) -> np.ndarray:
        return (samples - _MIDDLE) * self.step + self.centre


@dataclass(frozen=True, eq=False)
class Marks:
    """A prompt within one window. Points and corners are in samples; masks run from 0 to 1.

    `guide` says roughly where the object is. `previous` is right but for where the points say.
    """

    include: np.ndarray
    exclude: np.ndarray
    box: np.ndarray | None = None
    guide: np.ndarray | None = None
    previous: np.ndarray | None = None


def encode(values: np.ndarray, marks: list[Marks]) -> np.ndarray:
    """The network's input, from windows of shape (count, 1 or 3, SIZE, SIZE), NaN where unknown."""
    inputs = np.zeros((len(values), CHANNELS, SIZE, SIZE), np.float32)
    focus = np.empty((len(values), SIZE, SIZE), np.float32)
    for channels, attention, mark in zip(inputs, focus, marks, strict=True):
        attention[:] = _draw(mark, *channels[5:])
    known = ~np.isnan(values).any(axis=1)
    inputs[:, 4] = ~known
    unlike = _contrasts(
        np.where(known[:, None], values, np.float32(0)), known, focus, inputs[:, :4]
    )
    levels = np.where(known, np.sqrt(unlike.clip(0, 1)) * (_LEVELS - 1), _LEVELS - 1).astype(
        np.uint8
    )
    for channels, heights, mark in zip(inputs, levels, marks, strict=True):
        # The previous mask's channel is free at a first click, and says what is connected to it.
        if mark.previous is None and len(mark.include):
            _connect(heights, np.rint(mark.include[0]).clip(0, SIZE - 1).tolist(), channels[7])
    return inputs


def describe(
    odds: np.ndarray, scores: np.ndarray, summaries: np.ndarray, unseen: np.ndarray
) -> np.ndarray:
    """What the choosing network is told of each window around a click, from the smallest up.

    The arguments are the click network's outputs, and each window's share outside the image. Each
    window is twice as wide as the one before.
    """
    masks, quarter = (odds > 0).astype(np.float32), SIZE // 4
    areas = masks.sum(axis=(1, 2))
    pairs = masks[:-1, ::2] + masks[:-1, 1::2]
    halved = (pairs[..., ::2] + pairs[..., 1::2]) / 4
    shared = (halved * masks[1:, quarter:-quarter, quarter:-quarter]).sum(axis=(1, 2))
    outward, inward = (
        np.append(4 * shared / (areas[:-1] + 1), 0),
        np.append(0, shared / (areas[1:] + 1)),
    )
    cut = (areas - masks[:, 1:-1, 1:-1].sum(axis=(1, 2))) / np.sqrt(areas + 1)
    order = np.arange(len(masks))
    facts = [np.log(areas + 1) / 2 - 3, 2 * outward, 2 * inward, cut, order / 2 - 1, unseen]
    facts += _centrality(masks, areas)
    return np.column_stack([scores.clip(-6, 6) / 2, *facts, summaries]).astype(np.float32)


def _centrality(masks: np.ndarray, areas: np.ndarray) -> list[np.ndarray]:
    """The click's depth in each mask, and its distance from the centroid: people click middles."""
    depths = np.where(masks > 0, _MIDDLE, _RADII).min(axis=(1, 2))
    rims = sum(np.abs(np.diff(masks, axis=axis)).sum(axis=(1, 2)) for axis in (1, 2))
    shifts = np.hypot(masks.sum(axis=1) @ _OFFSETS, masks.sum(axis=2) @ _OFFSETS)
    return [np.minimum(depths * rims / (areas + 1), 3) - 1.5, 4 * shifts / (areas + 1) ** 1.5]


def _bump(point: np.ndarray, sigma: float) -> np.ndarray:
    return _gaussian_at(*point.astype(np.float32).tolist(), sigma)


@lru_cache(maxsize=8)  # A first click is in the middle of all its windows.
def _gaussian_at(row: float, column: float, sigma: float) -> np.ndarray:
    # Cut off before exp gives denormal numbers, which are slow.
    distances = (_STEPS - np.array([[row], [column]], np.float32)) / sigma
    down, across = np.exp(-0.5 * np.minimum(distances**2, 40))
    return down[:, None] * across


def _draw(marks: Marks, points: np.ndarray, rough: np.ndarray, previous: np.ndarray) -> np.ndarray:
    """Draw the marks, and return weights for the part that surely shows the object."""
    focus = _bump(marks.include[0] if len(marks.include) else np.full(2, _MIDDLE), 1.2)
    for side, group in (1, marks.include), (-1, marks.exclude):
        for point in group:
            points += side * (2 * _bump(point, 1.2) + _bump(point, 5))
    if marks.box is not None:
        low, high = marks.box[..., None]
        rough += np.outer(*(np.minimum(_STEPS + 0.5, high) - np.maximum(_STEPS - 0.5, low)).clip(0))
        focus = rough * _bump(marks.box.mean(axis=0), 10)
    if marks.guide is not None:
        rough -= marks.guide
        focus = marks.guide + 0.01 * focus
    if marks.previous is not None:
        previous += marks.previous
        focus = marks.previous + 0.01 * focus
    return focus


def _compressed(values: np.ndarray) -> np.ndarray:
    return soft_log(1.5 * values)


def _contrasts(
    values: np.ndarray, known: np.ndarray, focus: np.ndarray, out: np.ndarray
) -> np.ndarray:
    """Grey, compressed grey and two colour differences, all against the object's own value.

    Gain, offset and polarity drop out, and so does the hue but for its handedness. Returns how
    unlike the object each sample is, from 0 to about 1.
    """
    count = len(values)
    values, known = values.reshape(count, -1, SIZE**2), known.reshape(count, 1, -1)
    weights = (focus.reshape(known.shape) + np.float32(1e-9)) * known
    total = weights.sum(axis=2, keepdims=True) + np.float32(1e-30)
    offsets = (values - (values * weights).sum(axis=2, keepdims=True) / total) * known
    chroma = _CHROMA @ offsets if values.shape[1] == 3 else None
    grey = offsets[:, 0] if chroma is None else offsets.mean(axis=1)
    distance = np.abs(grey) if chroma is None else np.sqrt(grey**2 + (chroma**2).sum(axis=1))

    # Unknown samples are 0, and so sort first.
    ranked, seen = np.sort(distance, axis=1), known.sum(axis=2)
    usual, far = (
        np.take_along_axis(ranked, SIZE**2 - 1 - (seen * share).astype(int), 1)
        for share in (0.5, 0.02)
    )
    far = np.maximum(far, 0.1 * ranked[:, -1:]) + np.float32(1e-6)
    knee = 0.5 * usual + 0.02 * far
    soft = _compressed(grey / knee)
    polarity = np.where(soft.sum(axis=1, keepdims=True) > 0, np.float32(-1), np.float32(1))
    out[:, 0] = (2 * polarity * (grey / far).clip(-1.5, 1.5)).reshape(-1, SIZE, SIZE)
    out[:, 1] = (0.5 * polarity * soft).reshape(-1, SIZE, SIZE)
    if chroma is not None:
        a, b = chroma.sum(axis=2).T
        turn = (
            np.array([[a, b], [-b, a]]).transpose(2, 0, 1) / (np.hypot(a, b) + 1e-30)[:, None, None]
        )
        out[:, 2:] = (0.6 * _compressed(turn @ chroma / knee[:, None])).reshape(-1, 2, SIZE, SIZE)
    return (distance / far).reshape(-1, SIZE, SIZE)


def _connect(heights: np.ndarray, seed: Sequence[float], out: np.ndarray) -> None:
    """The minimax path from a seed: -2 where no height is in the way, 0 behind the greatest."""
    lists = np.full(_LEVELS, -1), np.full(SIZE**2, -2)
    _flood(heights.ravel(), int(seed[0] * SIZE + seed[1]), *lists, out.ravel())


@kernel
def _flood(
    heights: np.ndarray, seed: int, head: np.ndarray, after: np.ndarray, out: np.ndarray
) -> None:
    """Each level has a linked list: its `head`, and what comes `after` each sample, -2 if unmet."""
    head[0], after[seed] = seed, -1
    for level in range(_LEVELS):
        while head[level] >= 0:
            here = head[level]
            head[level], out[here] = after[here], 2 * level / (_LEVELS - 1) - 2
            for other in (here - SIZE, here + SIZE, here - 1, here + 1):
                beside = abs(other % SIZE - here % SIZE) < 2
                if (other >= 0) & (other < heights.size) & beside and after[other] == -2:
                    reached = max(level, int(heights[other]))
                    after[other], head[reached] = head[reached], other

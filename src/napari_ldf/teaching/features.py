"""What a model sees of each pixel: grey value, edges, ridges, texture, colour and objectness.

Each feature is computed on the level of a pyramid that suits its scale. Saved models rest on all
that is computed here, so a change needs a new `Model.format`.
"""

from collections.abc import Generator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from napari_ldf.ndimage.gaussian import gaussian
from napari_ldf.ndimage.kernels import parallel_map
from napari_ldf.ndimage.normalising import mend
from napari_ldf.ndimage.resampling import block_mean, reduced_shape, upsample
from napari_ldf.prior import whole
from napari_ldf.teaching.channels import grey_of
from napari_ldf.teaching.derivatives import derivatives

BLOCKS = 2, 4, 8
"""The widths of the blocks on which features are kept."""
_PYRAMID = 2, 4, 8, 16, 32
_COARSEST_VIEW = 4
GRID = whole.GRID * _COARSEST_VIEW
"""Shifting an image by this only shifts its features."""
REACH = whole.REACH * _COARSEST_VIEW
_DEPTH_SIGMAS = 2.0, 6.0
_FAINTEST = 0.0025
_SLAB_PIXELS = 2**22

Map = tuple[str, int, np.ndarray]
"""A feature's kind, the width of its blocks, and its stack of planes."""


class Features(NamedTuple):
    """A stack of planes as a model sees it.

    Attributes
    ----------
    pixels : grey values, from 0 to 1 over the grey range, and NaN where there is none.
    levels : for each of `BLOCKS`, an array of features, planes, rows and columns.
    kinds : for each feature, the "kind" of thing that it responds to, and its "block".
    """

    pixels: np.ndarray
    levels: list[np.ndarray]
    kinds: np.ndarray

    def at(self, planes: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The features of some pixels, a row for each."""
        parts = []
        for block, level in zip(BLOCKS, self.levels, strict=True):
            height, width = level.shape[2:]
            y, x = ((at.astype(np.float32) + 0.5) / block - 0.5 for at in (rows, columns))
            y, x = y.clip(0, height - 1), x.clip(0, width - 1)
            first = (planes * height + y.astype(int)) * width + x.astype(int)
            right, below = 1 * (x < width - 1), width * (y < height - 1)
            flat = level.reshape(len(level), -1)
            a, b, c, d = (flat.take(first + n, 1) for n in (0, right, below, below + right))
            a += x % 1 * (b - a)
            c += x % 1 * (d - c)
            parts.append(a + y % 1 * (c - a))
        return np.concatenate(parts).T


def depth_reach(thickness: float) -> int:
    """How many planes to each side bear on a volume's features."""
    return int(3 * _depth_sigmas(thickness)[-1] + 1)


def describe(
    planes: np.ndarray,
    balance: Sequence[float],
    ends: tuple[float, float],
    thickness: float | None,
) -> Generator[float, None, Features]:
    """The features of a stack with channels last, yielding the progress.

    `thickness` is that of a volume's planes, in pixels; with None, each plane stands alone.
    """
    count = max(1, _SLAB_PIXELS // planes[0, ..., 0].size)
    pixels = np.empty(planes.shape[:3], np.float32)
    maps: list[Map] = []
    for first in range(0, len(planes), count):
        yield first / len(planes)
        some = slice(first, first + count)
        pixels[some] = mend(grey_of(planes[some], balance), *ends)
        found = _in_planes(planes[some], pixels[some], balance, ends)
        if count >= len(planes):
            maps = found
            break
        maps = maps or [(k, b, np.empty((len(planes), *m.shape[1:]), m.dtype)) for k, b, m in found]
        for (_, _, stack), (_, _, part) in zip(maps, found, strict=True):
            stack[some] = part
    if thickness is not None:
        maps += _across_planes(maps, thickness)
    return _gathered(pixels, maps)


def _gathered(pixels: np.ndarray, maps: list[Map]) -> Features:
    def level(block: int) -> np.ndarray:
        shape = reduced_shape(pixels.shape, (1, block, block))
        return np.stack([_up(stack, size // block, shape) for _, size, stack in own[block]])

    own = {block: [m for m in maps if min(m[1], BLOCKS[-1]) == block] for block in BLOCKS}
    order = [(kind, size) for each in own.values() for kind, size, _ in each]
    kinds = np.array(order, [("kind", "U16"), ("block", int)])
    return Features(pixels, parallel_map(level, BLOCKS), kinds)


def _in_planes(
    planes: np.ndarray, pixels: np.ndarray, balance: Sequence[float], ends: tuple[float, float]
) -> list[Map]:
    # Stray values far outside the range would drown their surroundings.
    grey = _filled(pixels.clip(-1, 2))
    half = _down(grey)
    quarter = _down(half)
    # The longest first. At full size the network is too slow to look for both polarities.
    views = (grey, 1), (half, 2), (1 - half, 2), (quarter, 4), (1 - quarter, 4)
    tasks = [partial(_objectness, *view) for view in views]
    tasks[1:1] = partial(_grain, grey), partial(_structure, half)
    if len(balance) > 1:
        tasks.insert(3, partial(_colour, planes, balance, ends))
    return [each for maps in parallel_map(lambda task: task(), tasks) for each in maps]


def _grain(grey: np.ndarray) -> list[Map]:
    """What only the full resolution shows."""
    smooth = _blur(grey, 0.7)
    sizes = derivatives(smooth, False)[1]
    maps: list[Map] = [("shape", 2, _soft_root(each, 0.0125)) for each in sizes[3:]]
    noise = _down(np.abs(np.subtract(grey, smooth, out=smooth), out=smooth))
    return maps + _pooled("grain", np.concatenate([sizes, noise[None]]), 2, 4)


def _structure(level: np.ndarray) -> list[Map]:
    """Grey values and their derivatives at each scale, and their mean size at coarser ones."""
    maps: list[Map] = [("grey", 2, level)]
    smooth = {}
    for block in _PYRAMID:
        smooth[block] = _blur(level, 0.8)
        level = _down(smooth[block])
        shapes, sizes = derivatives(smooth[block], True)
        maps.append(("grey", block, smooth[block]))
        maps += [("shape", block, each) for each in _soft_root(shapes, 0.0125)]
        maps += _pooled("texture", sizes, 2 * block, 3) if block <= 8 else []
    for block in _PYRAMID[:-1]:
        wider = min(4 * block, _PYRAMID[-1])
        around = _up(smooth[wider], wider // block, smooth[block].shape)
        maps.append(("shape", block, _soft_root(smooth[block] - around, 0.075)))
    return maps


def _pooled(kind: str, sizes: np.ndarray, block: int, count: int) -> list[Map]:
    """The local means of `derivatives`' sizes on some levels, and how well the slopes align."""
    maps: list[Map] = []
    for step, wider in enumerate(_PYRAMID[_PYRAMID.index(block) :][:count]):
        sizes = _down(sizes) if step else sizes
        means = _blur(sizes, 1.0)
        cosine, sine, totals = means[0], means[1], means[2:]
        totals += _FAINTEST
        if step < 3:
            maps.append(("shape", wider, np.sqrt(cosine * cosine + sine * sine) / totals[0]))
        maps += [(kind, wider, each) for each in np.log(totals, out=totals)]
    return maps


def _objectness(grey: np.ndarray, block: int) -> list[Map]:
    """What a frozen copy of the button's network says of bright objects, and of their seams."""
    odds, _, seams = whole.predict(grey, None, network="teach", alone=False)
    return [("object", 2 * block, _soft_root(each, 2)) for each in (odds, seams)]


def _colour(planes: np.ndarray, balance: Sequence[float], ends: tuple[float, float]) -> list[Map]:
    """Each channel's share of the light, which gain and shading leave alone."""
    floor = min(*ends, 0.0)
    span = max(ends) - floor

    def scaled(channel: int) -> np.ndarray:
        with np.errstate(invalid="ignore", over="ignore"):
            values = _down(planes[..., channel].astype(np.float32))
            values = (values / balance[channel] - floor) / span
        return _filled(values.clip(0, 2 * len(balance)))

    level = np.stack([scaled(channel) for channel in range(len(balance))])
    light = level.mean(axis=0)
    level = (level - light) / (light + 0.1)
    maps: list[Map] = []
    for block in _PYRAMID:
        smooth = _blur(level, 0.8)
        maps += [(f"channel {n}", block, each) for n, each in enumerate(smooth)]
        if block == 2:
            grain = np.log(_blur(_down(np.abs(level - smooth), 4), 1.0) + _FAINTEST)
            maps += [("colour grain", 8, each) for each in grain]
        level = _down(level)
    return maps


def _across_planes(maps: list[Map], thickness: float) -> list[Map]:
    """Grey value, grain and objectness, averaged with the neighbouring planes."""

    def on_quarters(wanted: str) -> list[np.ndarray]:
        return [stack for kind, block, stack in maps if (kind, block) == (wanted, 4)]

    fine = next(stack for kind, _, stack in maps if kind == "grey")
    sources = [(2, fine), *((4, each) for each in on_quarters("grey") + on_quarters("grain")[-1:])]
    sources += [(4, each) for each in on_quarters("object")[::2]]
    kinds = "grey", "grey", "grain", "object", "object"
    return [
        (kind, block, gaussian(stack, (sigma, 0, 0)))
        for kind, (block, stack) in zip(kinds, sources, strict=True)
        for sigma in _depth_sigmas(thickness)
    ]


def _depth_sigmas(thickness: float) -> list[float]:
    return [max(sigma / thickness, sigma / 4) for sigma in _DEPTH_SIGMAS]


def _filled(planes: np.ndarray, block: int = 1) -> np.ndarray:
    """Planes whose NaN is continued from around it, and fades to mid-grey far inside."""
    if not (unknown := np.isnan(planes)).any():
        return planes
    around: Any = np.float32(0.5)
    if block < _PYRAMID[-1]:
        around = _up(_filled(_down(planes), 2 * block), 2, planes.shape)
    return np.where(unknown, around, planes)


def _blur(planes: np.ndarray, sigma: float) -> np.ndarray:
    return gaussian(planes.reshape(-1, *planes.shape[-2:]), (0, sigma, sigma)).reshape(planes.shape)


def _down(planes: np.ndarray, factor: int = 2) -> np.ndarray:
    blocks = block_mean(planes.reshape(-1, *planes.shape[-2:]), (1, factor, factor))
    return blocks.reshape(*planes.shape[:-2], *blocks.shape[1:])


def _up(planes: np.ndarray, factor: int, shape: tuple[int, ...]) -> np.ndarray:
    return planes if factor == 1 else upsample(planes, (1, factor, factor), shape)


def _soft_root(values: np.ndarray, knee: float) -> np.ndarray:
    """Linear up to about the knee, and a square root beyond."""
    scale = np.abs(values)
    scale += knee
    scale *= knee
    return np.divide(values, np.sqrt(scale, out=scale), out=scale)

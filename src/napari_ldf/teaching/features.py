"""What a model sees of each pixel: grey value, edges, ridges, texture, colour and objectness.

Each feature is computed on the level of a pyramid that suits its scale. Saved models rest on all
that is computed here, so a change needs a new `Model.format`.
"""

from collections.abc import Generator, Sequence
from typing import Any, NamedTuple

import numpy as np

from napari_ldf.levelset.pixels import mend
from napari_ldf.ndimage.gaussian import gaussian
from napari_ldf.ndimage.kernels import in_bands, kernel
from napari_ldf.ndimage.resampling import block_mean, reduced_shape, upsample
from napari_ldf.prior import whole
from napari_ldf.teaching.channels import grey_of

BLOCKS = 2, 4, 8
"""The widths of the blocks on which features are kept."""
_PYRAMID = 2, 4, 8, 16, 32
_NETWORK_BLOCKS = 1, 2, 4
GRID = whole.GRID * _NETWORK_BLOCKS[-1]
"""Shifting an image by this only shifts its features."""
REACH = whole.REACH * _NETWORK_BLOCKS[-1]
_DEPTH_SIGMAS = 2.0, 6.0
_SLAB_PIXELS = 2**22

Map = tuple[str, int, np.ndarray]
"""A feature's kind, the width of its blocks, and its stack of planes."""


class Features(NamedTuple):
    """A stack of planes as a model sees it.

    Attributes
    ----------
    pixels : grey values, from 0 to 1 over the grey range, and NaN where there is none.
    levels : for each of `BLOCKS`, an array of features, planes, rows and columns.
    kinds : what each feature responds to, level by level.
    """

    pixels: np.ndarray
    levels: list[np.ndarray]
    kinds: list[str]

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
    levels, kinds = [], []
    for block in BLOCKS:
        own = [each for each in maps if min(each[1], BLOCKS[-1]) == block]
        shape = reduced_shape(pixels.shape, (1, block, block))
        levels.append(np.stack([_up(stack, size // block, shape) for _, size, stack in own]))
        kinds += [kind for kind, _, _ in own]
    return Features(pixels, levels, kinds)


def _in_planes(
    planes: np.ndarray, pixels: np.ndarray, balance: Sequence[float], ends: tuple[float, float]
) -> list[Map]:
    # Stray values far outside the range would drown their surroundings.
    grey = _filled(pixels.clip(-1, 2))
    maps = [*_structure(grey), *_objectness(grey)]
    return maps + _colour(planes, balance, ends) if len(balance) > 1 else maps


def _structure(grey: np.ndarray) -> list[Map]:
    """Grey values and their derivatives at each scale, and their mean size at coarser ones."""
    smooth, level = {1: _blur(grey, 0.7)}, _down(grey)
    maps: list[Map] = [("grey", 2, level)]
    for block in _PYRAMID:
        smooth[block] = _blur(level, 0.8)
        level = _down(_blur(level, 0.6))
        maps.append(("grey", block, smooth[block]))
    for block in _PYRAMID[:-1]:
        wider = min(4 * block, _PYRAMID[-1])
        around = _up(smooth[wider], wider // block, smooth[block].shape)
        maps.append(("shape", block, _soft_log(smooth[block] - around, 0.075)))
    maps += _pooled("grain", _down(np.abs(grey - smooth[1])), 2, 4)
    for block, level in smooth.items():
        slope, most, least, valleys, ridges, *tensor = _derivatives(level)
        shapes = [_down(most), _down(least)] if block == 1 else [slope, most, least]
        maps += [("shape", max(block, 2), _soft_log(each, 0.0125)) for each in shapes]
        if block <= 8:
            kind, count = ("grain", 4) if block == 1 else ("texture", 3)
            for size in slope, valleys, ridges:
                maps += _pooled(kind, _down(size), 2 * block, count)
        if block <= 4:
            parts = [*tensor, slope]
            for wider in 2 * block, 4 * block, 8 * block:
                parts = [_down(each) for each in parts]
                a, b, total = (_blur(each, 1.0) for each in parts)
                maps.append(("shape", wider, np.sqrt(a * a + b * b) / (total + 0.0025)))
    return maps


def _objectness(grey: np.ndarray) -> list[Map]:
    """What a frozen copy of the button's network says of bright and of dark objects."""
    maps: list[Map] = []
    for block in _NETWORK_BLOCKS:
        grey = _down(grey) if block > 1 else grey
        for planes in grey, 1 - grey:
            odds, _, seams = whole.predict(planes, None, network="teach")
            maps += [("object", 2 * block, _soft_log(each, 2)) for each in (odds, seams)]
    return maps


def _colour(planes: np.ndarray, balance: Sequence[float], ends: tuple[float, float]) -> list[Map]:
    """Each channel's share of the light, which gain and shading leave alone."""
    floor = min(ends[0], 0.0)
    span = ends[1] - floor

    def scaled(channel: int) -> np.ndarray:
        with np.errstate(invalid="ignore", over="ignore"):
            values = planes[..., channel].astype(np.float32)
            values -= floor * balance[channel]
            values *= np.float32(1 / (span * balance[channel]))
        return values

    bands = [_filled(_down(scaled(n)).clip(0, 2 * len(balance))) for n in range(len(balance))]
    light = sum(bands) / np.float32(len(bands))
    maps: list[Map] = []
    for channel, band in enumerate(bands):
        level = (band - light) / (light + 0.1)
        for block in _PYRAMID:
            smooth = _blur(level, 0.8)
            maps.append((f"channel {channel}", block, smooth))
            if block == 2:
                maps += _pooled("colour grain", _down(np.abs(level - smooth), 4), 8, 1)
            level = _down(level)
    return maps


def _across_planes(maps: list[Map], thickness: float) -> list[Map]:
    """How the neighbouring planes differ in grey value, in grain and in objectness."""

    def on_quarters(wanted: str) -> list[np.ndarray]:
        return [stack for kind, block, stack in maps if (kind, block) == (wanted, 4)]

    fine = next(stack for kind, _, stack in maps if kind == "grey")
    sources = [(2, fine), *((4, each) for each in on_quarters("grey") + on_quarters("grain")[:1])]
    sources += [(4, each) for each in on_quarters("object")[::2]]
    # A blur is linear in what the model sees, and unlike a difference it tames the noise.
    kinds = "grey", "grey", "grain", "object", "object"
    return [
        (kind, block, gaussian(stack, (sigma, 0, 0)))
        for kind, (block, stack) in zip(kinds, sources, strict=True)
        for sigma in _depth_sigmas(thickness)
    ]


def _depth_sigmas(thickness: float) -> list[float]:
    return [max(sigma / thickness, sigma / 4) for sigma in _DEPTH_SIGMAS]


def _pooled(kind: str, size: np.ndarray, block: int, count: int) -> list[Map]:
    """The logarithm of a size's mean, on its own level of the pyramid and on coarser ones."""
    maps: list[Map] = []
    for wider in _PYRAMID[_PYRAMID.index(block) :][:count]:
        size = _down(size) if wider > block else size
        maps.append((kind, wider, np.log(_blur(size, 1.0) + 0.0025)))
    return maps


def _filled(planes: np.ndarray, block: int = 1) -> np.ndarray:
    """Planes whose NaN is continued from around it, and fades to mid-grey far inside."""
    if not (unknown := np.isnan(planes)).any():
        return planes
    around: Any = np.float32(0.5)
    if block < _PYRAMID[-1]:
        around = _up(_filled(_down(planes), 2 * block), 2, planes.shape)
    return np.where(unknown, around, planes)


def _blur(planes: np.ndarray, sigma: float) -> np.ndarray:
    return gaussian(planes, (0, sigma, sigma))


def _down(planes: np.ndarray, factor: int = 2) -> np.ndarray:
    return block_mean(planes, (1, factor, factor))


def _up(planes: np.ndarray, factor: int, shape: tuple[int, ...]) -> np.ndarray:
    return planes if factor == 1 else upsample(planes, (1, factor, factor), shape)


def _soft_log(values: np.ndarray, knee: float) -> np.ndarray:
    return np.copysign(np.log(1 + np.abs(values) * (1 / knee)), values)


def _derivatives(planes: np.ndarray) -> np.ndarray:
    """The slope, the Hessian's eigenvalues, their outer halves, and the slope's doubled angle."""
    padded = np.pad(planes, ((0, 0), (1, 1), (1, 1)), "edge")
    found = np.empty((7, *planes.shape), np.float32)
    in_bands(lambda *band: _derive(padded, found, *band), planes[..., 0].size, planes.size)
    return found


@kernel
def _derive(padded: np.ndarray, found: np.ndarray, start: int, stop: int) -> None:
    zero, half, quarter = np.float32(0), np.float32(0.5), np.float32(0.25)
    for row in range(start, stop):
        z, y = divmod(row, found.shape[2])
        above, here, below = padded[z, y], padded[z, y + 1], padded[z, y + 2]
        slopes, cosines, sines = found[0, z, y], found[5, z, y], found[6, z, y]
        most, least = found[1, z, y], found[2, z, y]
        valleys, ridges = found[3, z, y], found[4, z, y]
        for x in range(slopes.size):
            dx, dy = (here[x + 2] - here[x]) * half, (below[x + 1] - above[x + 1]) * half
            slope = np.sqrt(dx * dx + dy * dy)
            scale = np.float32(1) / (slope + np.float32(2.5e-4))
            slopes[x], cosines[x] = slope, (dx * dx - dy * dy) * scale
            sines[x] = (dx + dx) * dy * scale
        for x in range(slopes.size):
            across, down = (here[x] + here[x + 2]) * half, (above[x + 1] + below[x + 1]) * half
            twist = (below[x + 2] + above[x] - below[x] - above[x + 2]) * quarter
            mean = across + down - here[x + 1] - here[x + 1]
            spread = np.sqrt((across - down) * (across - down) + twist * twist)
            most[x], least[x] = mean + spread, mean - spread
        for x in range(slopes.size):
            valleys[x], ridges[x] = max(most[x], zero), max(-least[x], zero)

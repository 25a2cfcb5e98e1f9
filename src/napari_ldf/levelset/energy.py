"""The default model's force on each pixel: the prior, plus the LDF force as far as it is trusted.

All of it is in log-odds, and positive says object. Arrays are stacks of planes.
"""

import math
from collections.abc import Generator, Sequence
from typing import NamedTuple

import numpy as np

from napari_ldf.levelset.ldf import force_line, plane_levels
from napari_ldf.ndimage.kernels import elementwise, kernel
from napari_ldf.ndimage.normalising import mend
from napari_ldf.ndimage.resampling import block_factors, block_mean, reduced_shape, upsample
from napari_ldf.prior.whole import predict
from napari_ldf.result import Frame
from napari_ldf.settings import Settings

# The cost of one of the prior's pixels of outline, at smoothness 1.
LENGTH_WEIGHT = 2.2
# What the whole range of `sensitivity` adds to the log-odds.
_SENSITIVITY_RANGE = 10.0
# The prior is seldom sure just where a seam lies, so its odds are spread thin.
_SEAM_BIAS = 1.5
_SUREST = 20
# Side views need this many rows, from slices no thicker than this many of the prior's pixels.
_FEWEST_ROWS, _THICKEST = 16, 8
_MOST_STRETCH = 4
# The thickness of a side view's planes, in the prior's pixels. Thinner ones gain next to nothing.
_SIDE_THICKNESS = 4
_SLAB_PIXELS = 2**22


class Terms(NamedTuple):
    """The force ``offset + slope * I`` and its parts, on blocks of 2 x 2 of the prior's pixels."""

    offset: np.ndarray
    slope: np.ndarray
    seams: np.ndarray
    """The log-odds that two objects meet."""
    prior: np.ndarray
    h1: np.ndarray
    h2: np.ndarray


class Scale(NamedTuple):
    """How the pixels that the prior sees relate to those of a stack."""

    factors: tuple[int, ...]
    """The stack's pixels in one of the prior's, across and within the planes."""
    stretch: int
    """The rows that a side view makes of each plane; 0 if there are no side views."""

    @classmethod
    def of(cls, planes: int, spacing: Sequence[float], downsampling: int) -> "Scale":
        factors = block_factors(downsampling, spacing)
        thickness = spacing[0] / max(factors[1:])
        stretch = min(2 ** max(0, round(math.log2(thickness))), _MOST_STRETCH)
        seen = thickness <= _THICKEST and planes * stretch >= _FEWEST_ROWS * factors[0]
        return cls(factors, stretch * seen)

    @property
    def block(self) -> tuple[int, int, int]:
        """The stack's pixels in one block of the `Terms`."""
        across = self.factors[0] * (2 if self.stretch == 1 else 1) if self.stretch else 1
        return across, 2 * self.factors[1], 2 * self.factors[2]


def measure(
    pixels: np.ndarray, chroma: np.ndarray | None, scale: Scale, settings: Settings
) -> Generator[Frame, None, Terms]:
    """The terms of a normalised stack.

    One plane cannot show where an object ends in depth, or a seam that lies along it. So a volume
    is also seen from its two sides. The three forces are averaged, and so are the odds of a seam.
    """
    within = 1, *scale.factors[1:]
    width = (settings.object_width or math.nan) / max(within)
    reduced = mend(block_mean(pixels, within)) if max(within) > 1 else pixels
    across = scale.block[0], 1, 1
    planes = reduced if across[0] == 1 else block_mean(reduced, across)
    if chroma is not None:
        factors = across[0], *within[1:]
        chroma = np.stack([block_mean(chroma[:, band], factors) for band in range(2)], axis=1)
    slabs = _slabs(planes.shape)
    if len(slabs) == 1:
        yield _progress(0)
        terms = _in_planes(planes, chroma, width, settings)
    else:
        terms = Terms(*np.empty((6, *reduced_shape(planes.shape, (1, 2, 2))), np.float32))
        for some in slabs:
            yield _progress(some.start / len(planes) / (3 if scale.stretch else 1))
            found = _in_planes(
                planes[some], None if chroma is None else chroma[some], width, settings
            )
            for whole, part in zip(terms, found, strict=True):
                whole[some] = part
    if scale.stretch:
        yield from _add_sides(terms, reduced, scale, width, settings)
    return terms


def force(pixels: np.ndarray, terms: Terms, scale: Scale, sensitivity: float) -> np.ndarray:
    """The force at full resolution; NaN for ignored pixels."""
    shift = _SENSITIVITY_RANGE * (sensitivity - 0.5)
    return line_at(pixels, terms.offset, terms.slope, scale.block, shift)


def line_at(
    pixels: np.ndarray,
    offset: np.ndarray,
    slope: np.ndarray,
    block: Sequence[int],
    shift: float = 0,
) -> np.ndarray:
    """``offset + slope * pixels + shift``, for an offset and a slope that are given on blocks."""
    offset, slope = (upsample(term, block, pixels.shape) for term in (offset, slope))
    elementwise(_apply_line, offset, slope, pixels, shift)
    return offset


def length_weight(settings: Settings) -> float:
    """The cost of a pixel of outline. Against areas, lengths shrink with the downsampling."""
    return LENGTH_WEIGHT * settings.smoothness * (settings.downsampling or 1)


def _in_planes(
    planes: np.ndarray, chroma: np.ndarray | None, width: float, settings: Settings
) -> Terms:
    odds, trust, seams = predict(planes, chroma, width)
    # The levels vary slowly, so they need no finer grid than the prior's.
    h1, h2 = plane_levels(block_mean(planes, (1, 2, 2)), settings.operator, settings.window / 2)
    # Where lambda1 (I - h1)^2 = lambda2 (I - h2)^2, as a share of the step.
    share = 1 / (1 + math.sqrt(settings.lambda1 / settings.lambda2))
    offset, slope = force_line(h1, h2, settings.sigma / 2, share)
    trust = np.abs(trust, out=trust)
    slope *= trust
    offset *= trust
    offset += odds
    seams += np.float32(_SEAM_BIAS)
    return Terms(offset, slope, seams, odds, h1, h2)


def _add_sides(
    terms: Terms, reduced: np.ndarray, scale: Scale, width: float, settings: Settings
) -> Generator[Frame, None, None]:
    """Average the force, the odds of a seam and the prior with those of both side views."""
    depth, stretch = scale.factors[0], scale.stretch
    sums = terms[:4]
    _to_odds(terms.seams)
    for axis in 1, 2:
        factors = [depth, 1, 1]
        factors[axis] = _SIDE_THICKNESS
        side = np.moveaxis(block_mean(reduced, factors), axis, 0)
        count, rows, columns = side.shape
        views = np.empty((len(sums), count, *np.delete(terms.offset.shape, axis)), np.float32)
        for some in _slabs((count, stretch * rows, columns)):
            yield _progress((axis + some.start / count) / 3)
            planes = side[some]
            planes = upsample(planes, (1, stretch, 1), (len(planes), stretch * rows, columns))
            found = _in_planes(planes, None, width, settings)
            _to_odds(found.seams)
            for view, part in zip(views, found, strict=False):
                view[some] = part if stretch <= 2 else block_mean(part, (1, stretch // 2, 1))
        factors = [1, 1, 1]
        factors[axis] = _SIDE_THICKNESS // 2
        for whole, view in zip(sums, views, strict=True):
            whole += upsample(np.moveaxis(view, 0, axis), factors, whole.shape)
    for whole in sums:
        whole /= np.float32(3)
    np.log(terms.seams, out=terms.seams)


def _to_odds(log_odds: np.ndarray) -> None:
    np.exp(log_odds.clip(-_SUREST, _SUREST, out=log_odds), out=log_odds)


def _slabs(shape: Sequence[int]) -> list[slice]:
    """A stack in parts that bound the memory, and the wait for Stop."""
    count = max(1, _SLAB_PIXELS // math.prod(shape[1:]))
    return [slice(first, first + count) for first in range(0, shape[0], count)]


def _progress(share: float) -> Frame:
    return Frame("Recognising the objects", 0.1 + 0.4 * share)


@kernel
def _apply_line(
    offset: np.ndarray, slope: np.ndarray, pixels: np.ndarray, shift: np.float32
) -> None:
    for at in range(offset.size):
        offset[at] += slope[at] * pixels[at] + shift

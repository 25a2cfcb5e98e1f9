"""Polarity and scale, from a small network that sees a few windows at each level of a pyramid."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from napari_ldf.ndimage.kernels import parallel_map
from napari_ldf.ndimage.resampling import block_factors, block_mean
from napari_ldf.prior.features import CONTEXT_BLOCK, features, smooth
from napari_ldf.prior.runtime import infer

WINDOW = 128
MOST_DOWNSAMPLING = 64
OCTAVES = np.arange(-3, 3)
"""The classes of scale: how often a window should still be halved. The ends include all beyond."""

_MOST_PLANES = 16
# Detail that halving loses stays lost, so each halving needs this much evidence, in log-odds.
_HALVING_COST = 2.0


class Verdict(NamedTuple):
    bright: float
    """The log-odds that the objects are bright."""
    downsampling: dict[str, int]
    """By how much the image is best reduced for the prior, under each polarity."""


def classify(planes: np.ndarray, chroma: np.ndarray | None, spacing: Sequence[float]) -> Verdict:
    """Judge a stack of planes from 0 to 1, whose `chroma` lies on the grid of the context.

    Each window is judged as it is and inverted, so an inverted image gets the opposite verdict.
    """
    some = slice(None, None, -(-len(planes) // _MOST_PLANES))
    found = list(_windows(planes[some], None if chroma is None else chroma[some], spacing))
    levels, grey, colour = (np.array(column) for column in zip(*found, strict=True))
    inputs = [features(grey, colour), features(1 - grey, -colour)]
    bright, dark = parallel_map(
        lambda each: infer("button-classifier", detail=each[0], context=each[1])[0], inputs
    )

    def downsampling(odds: np.ndarray) -> int:
        # Each window gives the likelihood of each choice of level, seen from its own.
        choices = np.arange(levels.max() + 1)[:, None]
        classes = np.clip(choices - levels, OCTAVES[0], OCTAVES[-1]) - OCTAVES[0]
        likelihoods = odds[np.arange(len(levels)), 1 + classes].sum(axis=1)
        return 2 ** int((likelihoods - _HALVING_COST * choices[:, 0]).argmax())

    # Each level has one vote, however many windows it gave.
    odds = float((np.bincount(levels, bright[:, 0] - dark[:, 0]) / np.bincount(levels)).sum()) / 2
    return Verdict(odds, {"bright": downsampling(bright), "dark": downsampling(dark)})


def _windows(
    planes: np.ndarray, chroma: np.ndarray | None, spacing: Sequence[float]
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Each window's level, grey values and chroma. The last level fits in one window."""
    before = np.ones(3, int)
    pyramid = []
    for level in count():
        factors = np.array((1, *block_factors(2**level, spacing)))
        if level:
            planes = block_mean(planes, (factors // before).tolist())
        pyramid.append((planes, before := factors))
        if max(planes.shape[1:]) <= WINDOW or 2**level == MOST_DOWNSAMPLING:
            break
    for level, (planes, factors) in enumerate(pyramid):
        # Any coarser level is nearer to blocks of four pixels, and quicker to reduce.
        coarser, larger = pyramid[min(level + 2, len(pyramid) - 1)]
        blocks = block_mean(coarser, ((1, 4, 4) * factors // larger).tolist())
        for plane, top, left in _busy_places(blocks, planes.shape):
            grey = planes[plane, top : top + WINDOW, left : left + WINDOW]
            colour = np.zeros((2, 0, 0), np.float32)
            if chroma is not None:
                y, x = np.array((top, left)) * factors[1:] // CONTEXT_BLOCK
                height, width = WINDOW * factors[1:] // CONTEXT_BLOCK
                colour = block_mean(
                    chroma[plane, :, y : y + height, x : x + width], factors.tolist()
                )
            yield level, centred(grey, WINDOW), centred(colour, WINDOW // CONTEXT_BLOCK)


def centred(part: np.ndarray, size: int) -> np.ndarray:
    """Planes in the middle of a square of NaN."""
    square = np.full((*part.shape[:-2], size, size), np.nan, np.float32)
    (height, width), (top, left) = part.shape[-2:], (size - np.array(part.shape[-2:])) // 2
    square[..., top : top + height, left : left + width] = part
    return square


def _busy_places(blocks: np.ndarray, shape: Sequence[int]) -> list[tuple[int, int, int]]:
    """The corners of the windows with the strongest detail, the most, and an average amount."""
    detail = np.sqrt(np.abs(blocks - smooth(blocks, 1.5)))
    window = 1, WINDOW // 4, WINDOW // 4
    most = np.nan_to_num(block_mean(np.nan_to_num(detail), window))
    strongest = np.nan_to_num(block_mean(np.square(np.square(np.square(detail))), window))
    ranks = np.argsort(-most, axis=None, kind="stable")
    chosen = {strongest.argmax(), ranks[0], ranks[np.count_nonzero(most) // 2]}
    last = np.maximum(np.array(shape) - (1, WINDOW, WINDOW), 0)
    corners = np.transpose(np.unravel_index(list(chosen), most.shape)) * (1, WINDOW, WINDOW)
    return sorted({tuple(corner) for corner in np.minimum(corners, last).tolist()})

"""From a model's log-odds on blocks to a force on pixels."""

from typing import NamedTuple

import numpy as np

from napari_ldf.levelset.energy import line_at
from napari_ldf.levelset.ldf import force_line, plane_levels
from napari_ldf.ndimage.gaussian import gaussian
from napari_ldf.ndimage.resampling import block_mean
from napari_ldf.settings import Settings

BLOCK = 1, 2, 2
# What the whole range of `sensitivity` adds to the objects' log-odds.
SENSITIVITY_RANGE = 8.0
# The LDF force's weight where the classes and the grey values step together, and over how many
# blocks that is judged.
_TRUST, _TRUST_SIGMA = 5.0, 2.0


class Edges(NamedTuple):
    """The LDF force ``offset + slope * pixels``, positive on the bright side, and its levels."""

    pixels: np.ndarray
    offset: np.ndarray
    slope: np.ndarray
    on_blocks: np.ndarray
    h1: np.ndarray
    h2: np.ndarray

    @classmethod
    def of(cls, pixels: np.ndarray, settings: Settings) -> "Edges":
        blocks = block_mean(pixels, BLOCK)
        h1, h2 = plane_levels(blocks, settings.operator, settings.window / 2)
        offset, slope = force_line(h1, h2, settings.sigma / 2)
        force = np.nan_to_num(offset + slope * blocks, copy=False).clip(-1, 1)
        return cls(pixels, offset, slope, force, h1, h2)

    def force(self, odds: np.ndarray) -> np.ndarray:
        """The log-odds at each pixel, plus the LDF force where it agrees with them.

        A class may be brighter than one neighbour and darker than the next. So the LDF force gets
        its sign and weight from its local covariance with the class, which is 0 in mere texture.
        """
        side = np.tanh(odds / 2)
        trust = _local(side * self.on_blocks) - _local(side) * _local(self.on_blocks)
        trust *= _TRUST
        return line_at(self.pixels, odds + trust * self.offset, trust * self.slope, BLOCK)


def probabilities(odds: np.ndarray) -> np.ndarray:
    shares = np.exp(odds - odds.max(axis=0))
    return shares / shares.sum(axis=0)


def _local(blocks: np.ndarray) -> np.ndarray:
    return gaussian(blocks, (0, _TRUST_SIGMA, _TRUST_SIGMA))

"""What is decided once for a whole image: its grey scale, its polarity and its downsampling."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_ldf.image import Array, to_grey
from napari_ldf.levelset.stages import Stages
from napari_ldf.ndimage.normalising import grey_range, normalise, unpadded
from napari_ldf.ndimage.resampling import block_mean
from napari_ldf.prior.classifier import classify
from napari_ldf.prior.colour import colour_differences, colour_weights
from napari_ldf.prior.features import CONTEXT_BLOCK
from napari_ldf.settings import Settings

# Objects of the hinted width keep at least this many of the prior's pixels.
_NARROWEST_HINT = 6


@dataclass(frozen=True, eq=False)
class Normalised:
    """A stack of planes on the scale that the prior and the operators work on."""

    pixels: np.ndarray
    """Grey values: 0 at `zero` and 1 at `one`, so that objects are bright. NaN where ignored."""
    chroma: np.ndarray | None
    """Two colour differences on the same scale, for each block of the prior's context."""
    zero: float
    one: float

    def inverted(self) -> "Normalised":
        chroma = None if self.chroma is None else -self.chroma
        return Normalised(1 - self.pixels, chroma, self.one, self.zero)


def prepare(
    planes: np.ndarray,
    mask: np.ndarray | None,
    settings: Settings,
    spacing: Sequence[float],
    stages: Stages,
) -> tuple[Settings, Normalised]:
    """Resolve the automatic settings for a stack of grey or RGB planes, and normalise it."""
    weights = settings.colour_weights
    if planes.ndim == 4 and weights is None:
        luminance = tuple(to_grey(np.eye(3)).tolist())
        weights = luminance if settings.preset == "paper" else _main_colour(planes, mask)
    key = weights, settings.intensity_range, settings.spacing
    polarity, downsampling = settings.polarity, settings.downsampling
    image = stages.get("pixels", key, lambda: _normalised(planes, mask, weights, key[1]))
    ends = image.zero, image.one
    if polarity == "auto" or downsampling is None:
        verdict = stages.get("verdict", key, lambda: classify(image.pixels, image.chroma, spacing))
        if polarity == "auto":
            polarity = "dark" if verdict.bright < 0 else "bright"
        most = max(1, (settings.object_width or math.inf) / _NARROWEST_HINT)
        downsampling = downsampling or 2 ** int(
            math.log2(min(verdict.downsampling[polarity], most))
        )
    resolved = settings.replace(
        polarity=polarity, downsampling=downsampling, colour_weights=weights, intensity_range=ends
    )
    return resolved, image if polarity == "bright" else image.inverted()


def _main_colour(planes: np.ndarray, mask: np.ndarray | None) -> tuple[float, float, float]:
    lattice = tuple(slice(None, None, size // 64 | 1) for size in planes.shape[:3])
    mask = unpadded(planes[..., 1], mask)
    pixels = planes[lattice] if mask is None else planes[lattice][mask[lattice]]
    return colour_weights(pixels[..., :3].reshape(-1, 3))


def _normalised(
    planes: np.ndarray,
    mask: np.ndarray | None,
    weights: Sequence[float] | None,
    ends: tuple[float, float] | None,
) -> Normalised:
    grey: Array = planes
    if planes.ndim == 4 and weights:
        with np.errstate(invalid="ignore", over="ignore"):
            grey = sum(planes[..., band] * np.float32(share) for band, share in enumerate(weights))
    some = slice(None, None, len(planes) // 64 + 1)
    low, high = ends or grey_range(
        grey[some], unpadded(grey[some], None if mask is None else mask[some])
    )
    pixels = normalise(grey, mask, low, high)
    if planes.ndim == 3:
        return Normalised(pixels, None, low, high)
    # Every second pixel is plenty for a block's mean.
    with np.errstate(invalid="ignore", over="ignore"):
        chroma = (colour_differences(planes[:, ::2, ::2, :3]) / (high - low)).astype(np.float32)
    chroma[np.isnan(pixels[:, ::2, ::2, None]) | np.isinf(chroma)] = np.nan
    block = 1, CONTEXT_BLOCK // 2, CONTEXT_BLOCK // 2
    bands = [block_mean(chroma[..., band], block) for band in range(2)]
    return Normalised(pixels, np.stack(bands, axis=1), low, high)

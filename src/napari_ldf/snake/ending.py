"""An outlined object, and the last frame of a click."""

from dataclasses import dataclass

import numpy as np

from napari_ldf.click_settings import ClickSettings
from napari_ldf.result import Frame, Result
from napari_ldf.snake.prompt import Prompt, Region, recut


@dataclass(frozen=True, eq=False)
class Placement:
    """An object's pixels. `level`, over the same box, places its outline between them."""

    region: Region
    level: np.ndarray
    converged: bool = True
    contour: np.ndarray | None = None

    @classmethod
    def of(cls, region: Region) -> "Placement":
        return cls(region, region.mask - np.float32(0.5))

    def within(self, low: np.ndarray, high: np.ndarray) -> "Placement":
        level = recut(self.level, self.region.origin, low, high, -0.5)
        return Placement(self.region.within(low, high), level, self.converged, self.contour)


def last_frame(prompt: Prompt, settings: ClickSettings, outline: Placement | None) -> Frame:
    """The result, cut down to the object's box."""
    ndim = len(prompt.shape)
    if outline is None or not outline.region.mask.any():
        nothing, converged = np.zeros((0,) * ndim, np.uint8), outline is None or outline.converged
        result = Result(prompt.shape, settings, converged, 0, nothing, (0,) * ndim)
        return Frame("Done", 1.0, result=result)
    first, stop = outline.region.bounds()
    # One pixel of background tells where between two pixels the outline runs.
    outline = outline.within(np.maximum(first - 1, 0), np.minimum(stop + 1, prompt.shape))
    mask, level, origin = outline.region.mask, outline.level, tuple(outline.region.origin.tolist())
    level = np.where(mask, level.clip(0.02, 0.5), level.clip(-0.5, -0.02)).astype(np.float32)
    patch = mask.astype(np.uint8)
    result = Result(prompt.shape, settings, outline.converged, 1, patch, origin, level)
    return Frame("Done", 1.0, level, (1,) * ndim, origin, outline.contour, result)

"""The last frame of a click."""

import numpy as np

from napari_ldf.click_settings import ClickSettings
from napari_ldf.result import Frame, Result
from napari_ldf.snake.prompt import Patch, Prompt, box_of


def last_frame(
    prompt: Prompt,
    settings: ClickSettings,
    region: Patch | None,
    level: np.ndarray | None = None,
    converged: bool = True,
) -> Frame:
    """The result, cut down to the object's box. `level` places the outline between pixels."""
    ndim = len(prompt.shape)
    if region is None or level is None or not region.mask.any():
        nothing = np.zeros((0,) * ndim, np.uint8)
        return Frame(
            "Done", 1.0, result=Result(prompt.shape, settings, converged, 0, nothing, (0,) * ndim)
        )
    first, last = region.bounds()
    # One pixel of background tells where between two pixels the outline runs.
    low, high = np.maximum(first - 1, region.origin), np.minimum(last + 1, region.end)
    box = box_of(low - region.origin, high - region.origin)
    mask, level = region.mask[box], level[box]
    level = np.where(mask, level.clip(0.02, 0.5), level.clip(-0.5, -0.02)).astype(np.float32)
    origin = tuple(low.tolist())
    result = Result(prompt.shape, settings, converged, 1, mask.astype(np.uint8), origin, level)
    return Frame("Done", 1.0, level, (1,) * ndim, origin, result=result)

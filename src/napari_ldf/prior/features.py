"""What the button's networks see of an image. Fitting and segmenting share this code.

Planes come as a float32 stack: 0 to 1 over the grey range, objects bright, NaN where ignored.
"""

import math

import numpy as np

from napari_ldf.ndimage.gaussian import gaussian
from napari_ldf.ndimage.kernels import elementwise, kernel
from napari_ldf.ndimage.resampling import block_mean, upsample

CONTEXT_BLOCK = 8
"""The width of a context pixel."""

# Local contrast below this share of the grey range is not amplified any further.
_FAINTEST = 2e-4


def smooth(blocks: np.ndarray, sigma: float) -> np.ndarray:
    """Blur each plane, leaving out NaN. Far from any known value the result is 0."""
    unknown = np.isnan(blocks)
    sigmas = 0, sigma, sigma
    if not unknown.any():
        return gaussian(blocks, sigmas)
    return gaussian(np.where(unknown, 0, blocks), sigmas) / (gaussian(~unknown, sigmas) + 1e-12)


def features(
    planes: np.ndarray, chroma: np.ndarray | None = None, width: np.ndarray | float = math.nan
) -> tuple[np.ndarray, np.ndarray]:
    """The detail, (n, 1, h, w), and the context, (n, 8, h / 8, w / 8). Both are 0 where ignored.

    The detail is a high-pass over its own local size, so it is the same for dim and bright objects.
    `chroma` holds two colour differences on the context's grid, and `width` is the hint, or NaN.
    """
    context_block = 1, CONTEXT_BLOCK, CONTEXT_BLOCK
    quarter = block_mean(planes, (1, 4, 4))
    detail = upsample(smooth(quarter, 1.5), (1, 4, 4), planes.shape)
    # A mean of roots, so that one strong edge does not drown its faint neighbours.
    roots = np.empty_like(detail)
    elementwise(_high_pass, planes, detail, roots)
    contrast = smooth(block_mean(roots, context_block), 2.0) ** 2 + np.float32(_FAINTEST)
    del roots
    elementwise(_compress, detail, upsample(1 / contrast, context_block, planes.shape))

    grey = block_mean(quarter, (1, 2, 2))
    context = np.zeros((len(planes), 8, *grey.shape[1:]), np.float32)
    context[:, 0] = 2 * np.clip(grey, -1, 2) - 1
    context[:, 1] = soft_log(30 * grey) / 2
    context[:, 2] = soft_log((grey - smooth(grey, 4.0)) / contrast)
    context[:, 3] = np.log(contrast / _FAINTEST) / 3 + 0.2
    if chroma is not None:
        context[:, 4:6] = soft_log(8 * chroma)
    hint = np.log2(np.clip(width, 2, 256) / 16).reshape(-1, 1, 1) / 2
    context[:, 6], context[:, 7] = ~np.isnan(hint), hint
    np.copyto(context, 0, where=np.isnan(grey)[:, None] | np.isnan(context))
    return detail[:, None], context


def soft_log(values: np.ndarray) -> np.ndarray:
    return np.copysign(np.log(1 + np.abs(values)), values)


@kernel
def _high_pass(planes: np.ndarray, low_pass: np.ndarray, roots: np.ndarray) -> None:
    for at in range(planes.size):
        difference = planes[at] - low_pass[at]
        low_pass[at], roots[at] = difference, np.sqrt(abs(difference))


@kernel
def _compress(detail: np.ndarray, gain: np.ndarray) -> None:
    for at in range(detail.size):
        value = detail[at] * gain[at]
        value = value / (np.float32(1.5) + np.float32(0.2) * abs(value))
        detail[at] = value if value == value else np.float32(0)

"""A picture of the outlines over the image, for checking by eye."""

import math
from pathlib import Path

import numpy as np
from PIL import Image

from napari_ldf.image import Array

_LARGEST_SIDE = 4096
_MOST_PLANES = 16
_COLOURS = np.array(
    [(255, 215, 0), (0, 230, 255), (255, 80, 200), (90, 255, 90), (255, 130, 40), (150, 150, 255)],
    np.uint8,
)


def write_overlay(path: Path, labels: Array, image: Array) -> None:
    """Draw a plane, or a grid of evenly spaced planes from a stack."""
    stack = labels.shape[:-2]
    total = math.prod(stack)
    count = min(total, _MOST_PLANES)
    columns = math.ceil(math.sqrt(count))
    step = math.ceil(max(labels.shape[-2:]) * columns / _LARGEST_SIDE)
    planes = [np.unravel_index(int((n + 0.5) * total / count), stack) for n in range(count)]
    boxes = [
        (*map(int, plane), slice(None, None, step), slice(None, None, step)) for plane in planes
    ]
    shown = _displayed(np.stack([np.asarray(image[box]) for box in boxes]))
    height, width = shown.shape[1:3]
    sheet = np.zeros((math.ceil(count / columns) * height, columns * width, 3), np.uint8)
    for number, (box, picture) in enumerate(zip(boxes, shown, strict=True)):
        plane = np.asarray(labels[box])
        around = np.pad(plane, 1)
        rim = (plane != around[:-2, 1:-1]) | (plane != around[2:, 1:-1])
        rim |= (plane != around[1:-1, :-2]) | (plane != around[1:-1, 2:])
        rim &= plane != 0
        picture[rim] = _COLOURS[plane[rim] % len(_COLOURS)]
        top, left = number // columns * height, number % columns * width
        sheet[top : top + height, left : left + width] = picture
    Image.fromarray(sheet).save(path, "PNG", compress_level=1)


def _displayed(planes: np.ndarray) -> np.ndarray:
    """Planes as 8-bit RGB, stretched between their darkest and brightest half percent."""
    values = (planes[..., :3] if planes.ndim == 4 else planes[..., None]).astype(np.float32)
    sample = values.ravel()[:: 1 + values.size // 2**20]
    sample = sample[np.isfinite(sample)]
    low, high = np.percentile(sample, (0.5, 99.5)) if sample.size else (0, 1)
    if high <= low:
        low, high = sample.min(), sample.max()
    grey = np.nan_to_num((values - low) * (255 / ((high - low) or 1))).clip(0, 255)
    return np.broadcast_to(grey.astype(np.uint8), (*planes.shape[:3], 3)).copy()

"""Pieces, neighbours and depths of boolean regions, in 2D and 3D."""

from collections.abc import Sequence
from functools import cache
from itertools import product

import numpy as np

from napari_ldf.geometry import pixel_of
from napari_ldf.ndimage.run_lengths import connect, paint


@cache
def neighbours(ndim: int) -> np.ndarray:
    """The steps to a pixel's 8 or 26 neighbours. The second half mirrors the first."""
    return np.array([step for step in product((-1, 0, 1), repeat=ndim) if any(step)])


def strides_of(shape: tuple[int, ...]) -> np.ndarray:
    """The flat offset of one step along each axis."""
    return np.cumprod((1, *shape[:0:-1]))[::-1].copy()


def pieces_of(region: np.ndarray, diagonal: bool = False) -> np.ndarray:
    """Labels of a region's pieces. Pixels that meet at a corner are apart, unless `diagonal`."""
    return paint(connect(region, diagonal)[0], region.shape)[0]


def is_cut(region: np.ndarray) -> bool:
    """Whether a plane's region touches the border of its array."""
    return bool(np.count_nonzero(region) > np.count_nonzero(region[1:-1, 1:-1]))


def nearest(region: np.ndarray, point: np.ndarray) -> np.ndarray:
    """The pixel of a region, which is not empty, that is nearest to a point."""
    pixel = pixel_of(point).clip(0, np.subtract(region.shape, 1))
    if region[*pixel]:
        return pixel
    pixels = np.argwhere(region)
    return pixels[np.square(pixels - point).sum(axis=1).argmin()]


def piece_at(region: np.ndarray, point: np.ndarray) -> np.ndarray:
    """The piece of a region at, or nearest to, a point."""
    if not region.any():
        return region
    labels = pieces_of(region, diagonal=True)
    return labels == labels[*nearest(region, point)]


def depth_in(region: np.ndarray, sizes: Sequence[float]) -> np.ndarray:
    """Each pixel's distance to the outside of a region, or of its array."""
    from scipy import ndimage

    return ndimage.distance_transform_edt(np.pad(region, 1), sizes)[(slice(1, -1),) * region.ndim]


def innermost(region: np.ndarray, sizes: Sequence[float]) -> np.ndarray:
    """The pixel that is furthest from a region's outside."""
    return np.array(np.unravel_index(depth_in(region, sizes).argmax(), region.shape))

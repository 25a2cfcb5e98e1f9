"""From points to pixels."""

import numpy as np
from numpy.typing import ArrayLike


def pixel_of(points: ArrayLike) -> np.ndarray:
    """The index of the pixel that holds each coordinate. Whole numbers are pixels' centres.

    A point on an edge belongs to the next pixel, as in napari; `np.rint` would pick the even one.
    """
    # Clipped, because a cast from beyond the integers' range is undefined.
    return np.floor(np.add(points, 0.5)).clip(-(2**62), 2**62).astype(np.int64)

"""The threshold recipes that people use instead, each told the polarity.

A recipe takes an image from `bright`, and perhaps the mask in which to find its threshold, and
returns the foreground.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import ndimage
from skimage import color, feature, filters, segmentation

Recipe = Callable[..., np.ndarray]


def bright(image: np.ndarray, polarity: str) -> np.ndarray:
    """The grey image from 0 to 1, with its objects bright."""
    image = (color.rgb2gray(image) if image.shape[2:] == (3,) else image).astype(np.float32)
    image = (image - image.min()) / (np.ptp(image) or 1)
    return image if polarity == "bright" else 1 - image


def _smoothed(image: np.ndarray) -> np.ndarray:
    return ndimage.gaussian_filter(image, 1)


def _top_hat(width: int) -> Callable[[np.ndarray], np.ndarray]:
    return lambda image: ndimage.white_tophat(_smoothed(image), width)


def _ridges(image: np.ndarray) -> np.ndarray:
    return filters.sato(image, sigmas=(1, 2, 3, 4), black_ridges=False)


def _thresholded(prepare: Callable, threshold: Callable) -> Recipe:
    def recipe(image: np.ndarray, mask: np.ndarray | None = None) -> np.ndarray:
        prepared = prepare(image)
        return prepared > threshold(prepared if mask is None else prepared[mask])

    return recipe


def sauvola(image: np.ndarray, mask: np.ndarray | None = None) -> np.ndarray:
    ink = 1 - image
    return ink < filters.threshold_sauvola(ink, 51, r=0.5)


def isauvola(image: np.ndarray, mask: np.ndarray | None = None) -> np.ndarray:
    """Those regions of Sauvola's result that hold a pixel of high local contrast."""
    high, low = ndimage.maximum_filter(1 - image, 3), ndimage.minimum_filter(1 - image, 3)
    contrast = (high - low) / (high + low + 1e-4)
    labels = components(sauvola(image))
    seeds = labels[(contrast > filters.threshold_otsu(contrast)) & (labels > 0)]
    return np.isin(labels, seeds)


RECIPES: dict[str, Recipe] = {
    "smoothed Otsu": _thresholded(_smoothed, filters.threshold_otsu),
    "smoothed Li": _thresholded(_smoothed, filters.threshold_li),
    "smoothed triangle": _thresholded(_smoothed, filters.threshold_triangle),
    "top-hat 25 + Otsu": _thresholded(_top_hat(25), filters.threshold_otsu),
    "top-hat 101 + Li": _thresholded(_top_hat(101), filters.threshold_li),
    "Sauvola": sauvola,
    "ISauvola": isauvola,
    "Sato + Otsu": _thresholded(_ridges, filters.threshold_otsu),
}


def components(region: np.ndarray) -> np.ndarray:
    return ndimage.label(region, np.ones((3,) * region.ndim))[0]


def objects(region: np.ndarray, spacing: Sequence[float] | None = None) -> dict[str, np.ndarray]:
    """The filled regions of 20 pixels or more, as they are and after each watershed."""
    labels = components(ndimage.binary_fill_holes(region))
    labels[(np.bincount(labels.ravel()) < 20)[labels]] = 0
    distance = ndimage.gaussian_filter(ndimage.distance_transform_edt(labels, spacing), 2)
    cut = {f"watershed {gap}": _watershed(labels, distance, gap) for gap in (5, 10, 20)}
    return {"no watershed": labels, **cut}


def _watershed(parts: np.ndarray, distance: np.ndarray, gap: int) -> np.ndarray:
    """Cut between the peaks of the distance that lie `gap` pixels apart, or in separate `parts`."""
    peaks = feature.peak_local_max(distance, min_distance=gap, exclude_border=False, labels=parts)
    markers = np.zeros(parts.shape, np.int32)
    markers[*peaks.T] = np.arange(1, len(peaks) + 1)
    return segmentation.watershed(-distance, markers, mask=parts > 0)

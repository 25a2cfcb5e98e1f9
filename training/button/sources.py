"""Whole images with their truth, real or generated, in the one form that views are cut from."""

from dataclasses import dataclass
from functools import cache, lru_cache

import cv2
import numpy as np

from napari_ldf.ndimage.normalising import grey_range
from napari_ldf.prior.colour import colour_differences, colour_weights
from training.real import load_fit_sets
from training.scenes.fields import pick

# Their objects are one of two things that the images show, and so say nothing about polarity.
_ON_REQUEST = {"sem-axons"}
# Their objects lie inside larger ones, and so are meant only with a width hint.
_INNER = {"brightfield-nuclei-grey"}
# The prior is at its best with wide objects of up to this many pixels, and thin ones of at least.
_WIDE, _THIN = 56, 4


@dataclass(frozen=True)
class Source:
    pixels: np.ndarray
    """Grey from 0 to 1 with bright objects, NaN outside the field; then any colour differences."""
    labels: np.ndarray
    instances: bool
    width: float
    sharp_zoom: float
    """By how much the objects' sizes ask for the image to be reduced."""
    inner: "Source | None" = None
    needs_hint: bool = False
    polar: bool = True

    @property
    def zoom(self):
        """By how much the image is best reduced. It is never enlarged."""
        return max(1, self.sharp_zoom)


def make_source(image, labels, instances, mask=None, ends=None, **more):
    """`image` has bright objects. `ends` is its grey range, if it is a part of something larger."""
    image = image.astype(np.float32)
    grey = (
        image @ np.float32(colour_weights(image[::3, ::3].reshape(-1, 3)))
        if image.ndim == 3
        else image
    )
    low, high = ends or grey_range(grey, mask)
    pixels = grey[..., None] - low
    if image.ndim == 3:
        pixels = np.dstack([pixels, colour_differences(image)])
    pixels /= high - low
    if mask is not None:
        pixels[~mask] = np.nan
    labels = labels.astype(np.float32)
    thin, width, wide = _widths(labels if instances else np.minimum(labels, 1))
    return Source(pixels, labels, instances, width, min(wide / _WIDE, thin / _THIN) or 0.1, **more)


def _widths(labels):
    """The width of the thin, the typical and the wide objects, measured on their ridges."""
    square = np.ones((3, 3), np.uint8)
    inside = (labels > 0) & (cv2.dilate(labels, square) == labels)
    depth = np.minimum(cv2.distanceTransform(inside.view(np.uint8), cv2.DIST_L2, 5), 500)
    widths = np.sort(2 * depth[inside & (depth >= cv2.dilate(depth, np.ones((7, 7))))])
    if not widths.size:
        return 0, 20, 0
    area = np.cumsum(widths**2)
    typical, wide = widths[np.searchsorted(area, area[-1] * np.array([0.5, 0.8]))].tolist()
    return float(widths[np.searchsorted(np.cumsum(widths), 0.1 * widths.sum())]), typical, wide


def _sides(image, truth):
    """A volume's planes along its depth, as the engine cuts those of thick slices."""
    for axis in 1, 2:
        planes, labels = np.moveaxis(image, axis, 0), np.moveaxis(truth, axis, 0)
        for at in range(0, len(planes) - 1, 2):
            if labels[at].any() or at % 8 == 0:
                plane = cv2.resize(planes[at : at + 2].mean(axis=0), None, fx=1, fy=2)
                yield plane, labels[at].repeat(2, axis=0)


@cache
def real_sources(folder):
    """The sources of each real set that may be fitted on."""
    sources = {}
    for data in load_fit_sets(folder):
        about = {"polar": data.name not in _ON_REQUEST, "needs_hint": data.name in _INNER}
        sources[data.name] = found = []
        for case in data.cases:
            image = case.image.astype(np.float32) * (1 if data.polarity == "bright" else -1)
            truth = case.truth
            instances = bool({"objects", "click"} & set(data.tasks))
            if truth.ndim == 2:
                found.append(make_source(image, truth, instances, case.field_of_view, **about))
            else:
                ends = grey_range(image, None)
                planes = zip(image, truth, strict=True)
                found += [make_source(*plane, instances, ends=ends) for plane in planes]
                sides = sources.setdefault(f"{data.name}, side", [])
                sides += [
                    make_source(*plane, instances, ends=ends) for plane in _sides(image, truth)
                ]
    return sources


@lru_cache(maxsize=1024)
def generated_source(kinds, seed, number):
    """A scene of one of `kinds`, which are pairs of a function and its weight."""
    rng = np.random.default_rng([seed, number, 1])
    scene = pick(rng, dict(kinds))(rng)
    inner = None if scene.inner is None else make_source(scene.image, scene.inner, True)
    return make_source(scene.image, scene.labels, scene.instances, inner=inner)

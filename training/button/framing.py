"""Views that are a whole image: a tight crop, or a field inside a black frame."""

import cv2
import numpy as np

from napari_ldf.ndimage.normalising import grey_range
from napari_ldf.ndimage.resampling import block_mean
from napari_ldf.prior.classifier import WINDOW, centred
from napari_ldf.prior.features import CONTEXT_BLOCK
from training.button.phantoms import with_noise
from training.button.views import View
from training.scenes.fields import blur, log_uniform, rotation


def crop_shape(rng):
    side, stretch = log_uniform(rng, 14, 90), log_uniform(rng, 1, 2) ** (rng.random() < 0.5)
    return tuple(rng.permutation([max(12, int(side / stretch)), int(min(side * stretch, 128))]))


def tiny_shape(rng):
    return tuple(rng.integers(12, 25, 2))


def card_view(rng, shape):
    """A box or a disc with a smooth rim, alone on a small image that may be lit steeply."""
    centre, radii = shape * rng.uniform(0.4, 0.6, 2), shape * rng.uniform(0.13, 0.36, 2)
    y, x = np.abs(np.indices(shape) + 0.5 - centre[:, None, None])
    if rng.random() < 0.5:
        light = np.float32((y < radii[0]) & (x < radii[1]))
    else:
        light = np.clip(radii.min() + 0.5 - np.hypot(y, x), 0, 1)
    grey = _on_ramp(rng, light) if rng.random() < 0.65 else light
    grey = with_noise(rng, grey, 0.1) if rng.random() < 0.7 else grey
    return _rescaled(View(grey, None, np.float32(light > 0.5)))


def crop_view(rng, source, shape, steep=False):
    """A small image around one object, and by how much it is magnified. It may be lit `steep`ly."""
    pixels, labels = source.pixels, source.labels
    if rng.random() < 0.5:
        pixels, labels = pixels.swapaxes(0, 1), labels.T
    places, shape = np.argwhere(labels[::2, ::2]) * 2, np.array(shape)
    centre, scale = rng.random(2) * labels.shape, 1.0
    if len(places):
        centre = places[rng.integers(len(places))]
        if source.instances:
            own = places[labels[*places.T] == labels[*centre]]
            centre, extent = (own.min(0) + own.max(0) + 1) / 2, np.ptp(own, axis=0) + 2
            scale = min(1, (shape / extent).min() * rng.uniform(0.45, 0.85))
    reach = np.minimum(np.rint(shape / scale).astype(int), labels.shape)
    corner = np.rint(centre + reach * (rng.normal(0, 0.05, 2) - 0.5)).astype(int)
    top, left = np.clip(corner, 0, labels.shape - reach)
    box = np.s_[top : top + reach[0], left : left + reach[1]]
    flip = np.s_[:: rng.choice([-1, 1]), :: rng.choice([-1, 1])]
    size = shape[::-1].tolist()
    pixels = cv2.resize(pixels[box][flip], size, interpolation=cv2.INTER_AREA).reshape(*shape, -1)
    labels = cv2.resize(labels[box][flip], size, interpolation=cv2.INTER_NEAREST_EXACT)
    grey, *colours = np.moveaxis(pixels, -1, 0)
    grey = _on_ramp(rng, grey) if steep else grey
    chroma = block_mean(np.stack(colours), (1, CONTEXT_BLOCK, CONTEXT_BLOCK)) if colours else None
    return _rescaled(View(grey, chroma, labels)), float((shape / reach).min())


def in_window(view):
    """A small image as the classifier gets it."""
    chroma = None if view.chroma is None else centred(view.chroma, WINDOW // CONTEXT_BLOCK)
    return View(centred(view.grey, WINDOW), chroma, view.labels)


def blackened(rng, view):
    """The view as a turned image or a round field, with black around it."""
    size = len(view.grey)
    y, x = (at - rng.normal(size / 2, size / 12) for at in np.ogrid[:size, :size])
    if rng.random() < 0.4:
        inside = size * log_uniform(rng, 0.42, 0.65) - np.hypot(y, x)
    else:
        (a, b), (c, d) = rotation(rng.uniform(0, 7))
        height, width = size * rng.uniform(0.28, 0.6, 2)
        inside = np.minimum(height - np.abs(a * y + b * x), width - np.abs(c * y + d * x))
    share = np.float32(inside < 0) if rng.random() < 0.7 else blur(inside < 0, 0.5)
    # Black lies beyond the level of dark objects, or below the background of bright ones.
    dark = rng.random() < (0.6 if view.chroma is None else 0.9)
    low, high = grey_range(view.grey[::2, ::2], None)
    excess = (high - low) * log_uniform(rng, 0.03, 3)
    grey = view.grey + share * ((high + excess if dark else low - excess) - view.grey)
    chroma = view.chroma
    if chroma is not None:
        chroma = chroma * (1 - block_mean(share, (CONTEXT_BLOCK, CONTEXT_BLOCK)))
    return _rescaled(View(grey, chroma, view.labels * (inside >= 0)))


def _on_ramp(rng, grey):
    way = rng.uniform(0, 7) if rng.random() < 0.5 else rng.integers(4) * np.pi / 2
    y, x = np.indices(grey.shape) / max(grey.shape)
    low, high = grey_range(grey, None)
    return grey + rng.uniform(0, 3.5) * (high - low) * (y * np.sin(way) + x * np.cos(way))


def _rescaled(view):
    low, high = grey_range(view.grey, None)
    chroma = None if view.chroma is None else view.chroma / (high - low)
    return View(np.float32((view.grey - low) / (high - low)), chroma, view.labels)

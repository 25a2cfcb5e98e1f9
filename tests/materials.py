"""Images of several materials, with their true classes and a few strokes."""

import numpy as np
from scipy import ndimage

COLOURS = np.array([(0, 0, 0), (190, 170, 160), (170, 130, 90), (110, 130, 190)])


def regions(shape=(160, 192), classes=3, seed=0, size=9):
    """Smooth regions of the classes from 1, all of which meet."""
    random = np.random.default_rng(seed)
    fields = [ndimage.gaussian_filter(random.normal(size=shape), size) for _ in range(classes)]
    return (np.argmax(fields, axis=0) + 1).astype(np.uint8)


def noise(shape, sigma, seed):
    return np.random.default_rng(seed + 1000).normal(0, sigma, shape)


def coloured(truth, seed=0):
    """Classes 2 and 3 differ in colour, and hardly in grey value."""
    return (COLOURS[truth] + noise((*truth.shape, 3), 8, seed)).clip(0, 255).astype(np.uint8)


def grey(truth, seed=0):
    return 50.0 * truth + noise(truth.shape, 6, seed)


def textured(truth, seed=0):
    """Class 2 differs from the background only by its grain."""
    return 100 + noise(truth.shape, 1, seed) * np.where(truth == 2, 15, 5)


def strokes_on(truth):
    """Three lines across an image, or across a volume's middle slice, that spare the borders."""
    lines = np.zeros(truth.shape, bool)
    plane = lines[len(lines) // 2] if truth.ndim == 3 else lines
    for share in 0.2, 0.5, 0.8:
        plane[int(share * len(plane)) :][:2] = True
    size = (1, 5, 5)[-truth.ndim :]
    sure = ndimage.minimum_filter(truth, size) == ndimage.maximum_filter(truth, size)
    return truth * (lines & sure)


def agreement(classes, truth):
    return np.mean(np.asarray(classes) == truth)

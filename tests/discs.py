"""Scenes of discs and balls: background 0.2, objects 0.7 and noise 0.03 unless stated."""

import numpy as np

from benchmarks.measures import dice


def discs(shape, *circles, spacing=None):
    """Labels of discs or balls, each given by its centre and radius."""
    labels = np.zeros(shape, int)
    for label, (*centre, radius) in enumerate(circles, 1):
        axes = zip(np.indices(shape, sparse=True), centre, spacing or [1] * len(shape), strict=True)
        labels[sum(((i - c) * size) ** 2 for i, c, size in axes) <= radius**2] = label
    return labels


def noisy(image, noise=0.03, seed=0):
    return image + np.random.default_rng(seed).normal(0, noise, image.shape)


def picture(truth, noise=0.03, seed=0):
    return noisy(0.2 + 0.5 * truth, noise, seed)


FIVE = discs((128, 128), (25, 25, 15), (25, 100, 15), (64, 64, 15), (102, 26, 15), (100, 100, 15))
SIXTEEN = discs((256, 256), *[(y, x, 15) for y in range(32, 256, 64) for x in range(32, 256, 64)])
SCENE = picture(FIVE > 0)


def assert_finds(result, truth, least=0.9):
    """Each true object has its own label, and there are no others."""
    assert result.count == truth.max()
    for label in range(1, truth.max() + 1):
        found = np.bincount(result.labels[truth == label]).argmax()
        assert found and dice(result.labels == found, truth == label) >= least

"""Small scenes: 128 x 128, background 0.2, objects 0.7 and noise 0.03 unless stated."""

import numpy as np


def disc(centre=(64, 64), radius=15, shape=(128, 128), spacing=None):
    axes = np.ix_(*map(np.arange, shape))
    sizes = spacing or (1,) * len(shape)
    return sum(((a - c) * s) ** 2 for a, c, s in zip(axes, centre, sizes, strict=True)) <= radius**2


def picture(truth, noise=0.03, seed=0):
    return 0.2 + 0.5 * truth + np.random.default_rng(seed).normal(0, noise, truth.shape)


def iou(result, truth):
    found = result.labels > 0
    return (found & truth).sum() / (found | truth).sum()

"""Small images with known objects."""

import numpy as np

CENTRES = [(28, 26), (30, 96), (64, 62), (100, 28), (98, 100)]


def balls(shape, centres, radius, spacing=None):
    grid = np.indices(shape).T
    labels = np.zeros(shape, int)
    for label, centre in enumerate(centres, 1):
        labels[radius >= np.linalg.norm((grid - centre) * (spacing or 1), axis=-1).T] = label
    return labels


def picture(truth, seed=0):
    noise = np.random.default_rng(seed).normal(0, 0.03, truth.shape)
    return (0.2 + 0.5 * (truth > 0) + noise).astype(np.float32)


TRUTH = balls((128, 140), CENTRES, 15)
DISCS = picture(TRUTH)


def dice(first, second):
    first, second = np.asarray(first) > 0, np.asarray(second) > 0
    return 2 * (first & second).sum() / (first.sum() + second.sum())


def count(labels):
    return len(np.setdiff1d(labels, [0]))

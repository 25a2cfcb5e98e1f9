"""Small images with known objects."""

import discs
import numpy as np

from benchmarks.measures import dice

__all__ = ["CENTRES", "DISCS", "TRUTH", "balls", "count", "dice", "picture"]

CENTRES = [(28, 26), (30, 96), (64, 62), (100, 28), (98, 100)]


def balls(shape, centres, radius, spacing=None):
    return discs.discs(shape, *[(*centre, radius) for centre in centres], spacing=spacing)


def picture(truth, seed=0):
    return discs.picture(truth > 0, seed=seed).astype(np.float32)


TRUTH = balls((128, 140), CENTRES, 15)
DISCS = picture(TRUTH)


def count(labels):
    return len(np.setdiff1d(labels, [0]))

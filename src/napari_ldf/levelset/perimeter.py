"""Perimeter on a grid, as a weighted count of the neighbouring pairs that an outline parts."""

from functools import lru_cache
from itertools import product

import numpy as np

# Across a coarser axis than this, the weights would vanish in the solver's integers.
_COARSEST_AXIS = 50


@lru_cache(maxsize=64)
def neighbour_weights(spacing: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The steps to half of a pixel's neighbours, and the perimeter that parting each one adds.

    Neighbours lie along one axis or diagonally across two: 8 in 2D, 18 in 3D. The weights make a
    flat cut cost its true size, by least squares over its directions. They are per unit of pixel
    volume, so that they compare with a plain sum of the force.
    """
    ndim = len(spacing)
    finest = min(spacing)
    sizes = np.minimum(np.divide(spacing, finest), _COARSEST_AXIS)
    steps = np.array(
        [s for s in product((-1, 0, 1), repeat=ndim) if s > (0,) * ndim and np.abs(s).sum() <= 2]
    )
    # Lattice points in a ball have the grid's own symmetry, so no flip or transpose is favoured.
    points = np.indices((17,) * ndim).reshape(ndim, -1).T - 8
    lengths = np.linalg.norm(points, axis=1)
    inside = (lengths > 4) & (lengths <= 8)
    crossings = np.abs(points[inside] / lengths[inside, None] @ (steps * sizes).T)
    while True:
        weights = np.linalg.lstsq(crossings, np.ones(len(crossings)))[0]
        useful = weights > 1e-3 * weights.max()
        if useful.all():
            return steps, weights / finest
        steps, crossings = steps[useful], crossings[:, useful]

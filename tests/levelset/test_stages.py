"""The default model's building blocks, against plain NumPy and scipy."""

import numpy as np
import pytest
from scipy import ndimage
from skimage.measure import block_reduce

from napari_ldf.levelset.ldf import force_line, plane_levels
from napari_ldf.levelset.operators import local_levels
from napari_ldf.ndimage.normalising import normalise
from napari_ldf.ndimage.resampling import block_mean, upsample

GRIDS = [((37, 50), (2, 2)), ((37, 50), (4, 8)), ((9, 21, 30), (1, 2, 4)), ((1, 5), (2, 2))]


def noise(shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize(("shape", "factors"), GRIDS)
def test_reduce_is_the_mean_of_known_pixels(shape, factors):
    image = noise(shape)
    image.flat[1::7] = np.nan
    expected = block_reduce(image, factors, np.nanmean, cval=np.nan)
    np.testing.assert_allclose(block_mean(image, factors), expected, atol=1e-5)


@pytest.mark.parametrize(("shape", "factors"), GRIDS)
def test_enlarge_is_linear_interpolation(shape, factors):
    cells = block_mean(noise(shape), factors)
    zoomed = ndimage.zoom(cells, factors, order=1, mode="nearest", grid_mode=True)
    expected = zoomed[tuple(map(slice, shape))]
    np.testing.assert_allclose(upsample(cells, factors, shape), expected, atol=1e-5)


def test_normalise_holds_each_pixel_within_its_neighbours():
    image = noise((300, 230))
    ring = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], bool)
    low = ndimage.minimum_filter(image, footprint=ring, mode="mirror")
    high = ndimage.maximum_filter(image, footprint=ring, mode="mirror")
    expected = (np.clip(image, low, high) - 2) / -5
    np.testing.assert_allclose(normalise(image, None, 2.0, -3.0), expected, atol=1e-6)


@pytest.mark.parametrize("operator", ["hueckel", "gmm"])
def test_the_planes_of_a_stack_have_their_own_levels(operator):
    stack = noise((3, 20, 31))
    for plane, *levels in zip(stack, *plane_levels(stack, operator, 5.5), strict=True):
        np.testing.assert_array_equal(levels, local_levels(plane, operator, 5.5, (1, 1)))


def test_the_force_is_the_papers_over_the_local_step_squared():
    image, low = noise((1, 30, 40)), noise((1, 30, 40), 1)
    high = low + 1 + np.abs(noise(low.shape, 2))

    def kernel(array):
        return ndimage.gaussian_filter(array, (0, 2, 2), truncate=3)

    e1, e2 = (image**2 - 2 * image * kernel(h) + kernel(h**2) for h in (low, high))
    offset, slope = force_line(low, high, 2)
    expected = (e1 - e2) / kernel(high - low) ** 2
    np.testing.assert_allclose(offset + slope * image, expected, rtol=3e-3, atol=1e-4)

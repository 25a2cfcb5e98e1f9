"""The LCG, the Gibbs field and the snake each decide something; and the kernels beneath them."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage, stats
from skimage.morphology import reconstruction
from snake.scenes import disc, picture

from napari_ldf import ClickSettings, samples, segment_at, segment_at_steps
from napari_ldf.prior import click_inputs
from napari_ldf.result import drain
from napari_ldf.snake import lcg, outline, pixels, polygon
from napari_ldf.snake.belief import Belief
from napari_ldf.snake.likelihood import gather
from napari_ldf.snake.limbs import follow_limbs
from napari_ldf.snake.prompt import Prompt, Region

CORNER = np.zeros(2, int)


def prompt_at(image, point):
    return Prompt(image, image.shape, (1.0, 1.0), np.array([point]), np.empty((0, 2), int))


def vague_belief(truth):
    """What a prior with samples four pixels wide might say."""
    odds = ndimage.gaussian_filter(truth.astype(np.float32), 4) * 10 - 5
    return Belief(odds, CORNER, np.full(2, 4.0))


def wrong_pixels(region, truth):
    return (region.within(CORNER, np.array(truth.shape)).mask != truth).sum()


def test_grey_values_restore_what_the_prior_blurred():
    truth = np.pad(samples.silhouette("hand", 160), 20)
    prompt, belief = prompt_at(samples.light(truth, 70, 40, 10), (130, 108)), vague_belief(truth)
    anchor = Region.filling(*prompt.include[[0, 0]])
    evidence = drain(follow_limbs(prompt, gather(prompt, belief), False))
    placed = drain(outline.place(prompt, evidence, anchor, ClickSettings()))
    assert wrong_pixels(belief.region, truth) > 500
    assert wrong_pixels(placed.region, truth) < 10


def test_log_ratios_match_the_closed_form():
    truth = disc(radius=45)
    image = picture(truth, noise=0.2)
    evidence = gather(prompt_at(image, (64, 64)), vague_belief(truth))
    grey = image[*map(slice, evidence.belief.origin, evidence.belief.end)]
    exact = stats.norm.logpdf(grey, 0.7, 0.2) - stats.norm.logpdf(grey, 0.2, 0.2)
    between = (grey > 0.2) & (grey < 0.7)
    evidence = replace(evidence, values=grey[None].astype(np.float32))  # unmended, so Gaussian
    assert np.abs(evidence.log_ratios(evidence.believed) - exact)[between].mean() < 0.3


def test_quick_lcg_fits_a_skewed_class():
    grey = np.arange(40)
    truth = stats.gamma.pdf(grey, 3, 2, 3)
    plain = stats.norm.pdf(grey, 11, 3 * np.sqrt(3))
    fitted = lcg.density(np.rint(1e5 * truth))
    assert np.abs(fitted - truth).sum() < 0.8 * np.abs(plain - truth).sum()


@pytest.mark.parametrize("noise", [25, 35])
def test_gibbs_field_keeps_noise_out_of_a_large_shape(noise):
    """With no potential, the stronger noise leaves about a hundred pixels as holes."""
    truth = np.pad(samples.silhouette("spiral"), 20)
    point = np.unravel_index(ndimage.distance_transform_edt(truth).argmax(), truth.shape)
    found = segment_at(samples.light(truth, 70, 0, noise), point).labels > 0
    assert (ndimage.binary_erosion(truth, iterations=2) & ~found).sum() < 20


def test_snake_decides_the_doubtful_pixels():
    """The result follows the last contour, and so its stiffness, where the labels are unsure."""
    truth = disc(radius=40)
    image = picture(truth, noise=0.25)
    *_, slack = segment_at_steps(image, (64, 64), tension=0.0, rigidity=0.0)
    *_, taut = segment_at_steps(image, (64, 64), tension=0.2, rigidity=0.04)
    assert (slack.result.labels != taut.result.labels).sum() >= 5
    for frame in slack, taut:
        enclosed = polygon.cover(frame.contour, truth.shape, 0.0)
        assert (enclosed != frame.result.labels).sum() < 10

    def wrong(**stiffness):
        images = (picture(truth, 0.25, seed) for seed in range(5))
        return sum((segment_at(i, (64, 64), **stiffness).labels != truth).sum() for i in images)

    assert wrong(tension=0.2, rigidity=0.04) < wrong(tension=0.0, rigidity=0.0)


@pytest.mark.parametrize("seed", range(5))
def test_resampling_is_linear_interpolation(seed):
    rng = np.random.default_rng(seed)
    array, first, step = (
        rng.random((20, 30), np.float32),
        rng.uniform(0, 3, 2),
        rng.uniform(0.1, 1, 2),
    )
    places = np.moveaxis(first + step * np.moveaxis(np.indices((16, 25)), 0, -1), -1, 0)
    exact = ndimage.map_coordinates(array, places, order=1)
    assert pixels.resample(array, first, step, (16, 25)) == pytest.approx(exact, abs=1e-5)


def test_resampling_leaves_out_nan_and_marks_the_outside():
    array = np.full((40, 40), 3, np.float32)
    array[::2, ::2] = np.nan
    coarse = pixels.resample(array, np.array([-4.0, 2]), np.array([4.0, 4]), (12, 10))
    assert np.isnan(coarse[[0, 11]]).all()
    assert coarse[1:11] == pytest.approx(3)


def test_connection_map_is_morphological_reconstruction():
    heights = np.random.default_rng(0).integers(1, 64, (64, 64)).astype(np.uint8)
    heights[20, 63] = 0
    found = np.empty(heights.shape, np.float32)
    click_inputs._connect(heights, (20, 63), found)
    seed = np.where(heights == 0, 0, 63)
    exact = reconstruction(seed, heights, "erosion", ndimage.generate_binary_structure(2, 1))
    assert found == pytest.approx(2 * exact / 63 - 2, abs=1e-6)

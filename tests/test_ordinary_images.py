"""Kinds of image that break threshold rules. They guard each refit of the button's networks."""

import imageio.v3 as imageio
import numpy as np
import pytest
from discs import FIVE, SCENE, SIXTEEN, assert_finds, discs, noisy
from scipy import ndimage

from benchmarks import robustness
from benchmarks.measures import dice, object_f1
from napari_ldf import samples, segment, segment_steps
from napari_ldf.cell_samples import culture

Y, X = np.indices((256, 256))
RADIUS = np.hypot(Y - 127.5, X - 127.5)


def scattered(count, radius, within=100, seed=0):
    """Discs well apart from each other, around the middle of the scene."""
    rng, centres = np.random.default_rng(seed), []
    while len(centres) < count:
        centre = rng.uniform(-within, within, 2)
        apart = all(np.hypot(*(centre - other)) > 2 * radius + 8 for other in centres)
        centres += [centre] * bool(apart and np.hypot(*centre) < within)
    return discs(X.shape, *[(*(centre + 128), radius) for centre in centres])


def soft(region, sigma=1.0):
    return ndimage.gaussian_filter(region * 1.0, sigma)


def counts(mean, seed=0):
    return np.random.default_rng(seed).poisson(mean)


def grain(sigma, seed=0):
    field = ndimage.gaussian_filter(noisy(np.zeros(X.shape), 1, seed), sigma)
    return field / field.std()


@pytest.mark.parametrize("split", [False, True])
@pytest.mark.parametrize(("radius", "sigma"), [(45, 1), (70, 2), (85, 4)])
def test_a_large_grainy_nucleus_is_one_solid_object(radius, sigma, split):
    truth = discs(X.shape, (120, 135, radius))
    image = counts(4 + 60 * soft(truth, 1.5) * np.exp(0.3 * grain(sigma)))
    assert_finds(segment(image, split=split), truth, 0.97)


def test_a_body_in_a_scanners_padded_circle():
    body = (np.hypot((Y - 130) / 65, (X - 125) / 95) < 1) * 1
    image = np.where(RADIUS < 126, noisy(1030.0 * body - 1000, 12), -3024).astype(np.int16)
    assert_finds(segment(image), body, 0.98)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["dark counts", "banding", "jpeg", "two grey values"])
def test_a_bare_camera_frame_is_empty(kind, seed):
    columns = noisy(np.zeros(256), 1, seed + 9)
    glass = noisy(230 - (RADIUS / 70) ** 2, 1.5, seed).astype(np.uint8)
    images = {
        "dark counts": counts(np.full(X.shape, 0.02 * 3**seed), seed),
        "banding": noisy(np.zeros(X.shape) + (1 + seed) * columns, 2, seed),
        "jpeg": imageio.imread(imageio.imwrite("<bytes>", glass, extension=".jpg", quality=70)),
        "two grey values": noisy(np.zeros(X.shape) + 0.2 * columns, 1, seed) > 1 + seed / 2,
    }
    assert segment(images[kind]).count == 0


@pytest.mark.parametrize("rate", [0.35, 1, 3])
def test_few_photons(rate):
    truth = scattered(9, 14)
    assert_finds(segment(counts(rate * (0.06 + (truth > 0)))), truth, 0.75)


def test_small_bright_bodies_beside_nuclei():
    truth = discs(
        X.shape, *[(70, x, 22) for x in (45, 128, 210)], *[(190, x, 4) for x in (60, 180)]
    )
    assert_finds(segment(noisy(soft((truth > 0) + 0.6 * (truth > 3)), 0.1)), truth, 0.8)


def test_faint_spots_on_a_wide_glow():
    truth = scattered(7, 3, seed=2)
    image = 170 * np.exp(-((RADIUS / 110) ** 2)) + 30 * soft(truth > 0)
    assert_finds(segment(noisy(image, 2)), truth, 0.65)


def test_a_dim_soft_nucleus_beside_a_bright_one():
    truth = discs((200, 300), (100, 80, 55), (95, 225, 50))
    assert_finds(segment(noisy(soft(25 * (truth == 1) + 110 * (truth == 2), 4), 1)), truth)


@pytest.mark.parametrize(("inside", "cells"), [(200, 150), (120, 200), (90, 40)])
def test_the_rim_of_a_dish_or_well_is_no_object(inside, cells):
    truth = scattered(14, 6, 90)
    image = soft(np.where(RADIUS < 118, np.where(truth, cells, inside), 15))
    assert_finds(segment(noisy(image, 3)), truth, 0.8)


def test_the_width_hint_picks_cells_or_their_puncta():
    cells = discs(X.shape, (70, 70, 42), (80, 185, 38), (185, 120, 45))
    places = [(y + dy, x + dx, 2.6) for y, x in ((70, 70), (80, 185), (185, 120))
              for dy, dx in ((-18, 3), (2, -20), (5, 14), (21, -4))]  # fmt: skip
    puncta = discs(X.shape, *places)
    image = counts(10 + soft(np.array([0, 80, 200, 400])[cells] * (1 + 1.2 * (puncta > 0))))
    assert_finds(segment(image, object_width=6), puncta, 0.6)
    for width in None, 80, 1000:
        assert_finds(segment(image, object_width=width), cells)


def test_a_hint_that_is_too_narrow_loses_nothing():
    truth = discs((300, 300), (90, 90, 60), (215, 215, 45))
    for width in 11, 12, 23, 24, 48:
        assert_finds(segment(noisy(soft(truth > 0)), object_width=width), truth, 0.97)


@pytest.mark.parametrize("seed", range(2))
def test_tiny_spots_in_faint_cells_need_no_setting(seed):
    scene = culture((256, 256), seed=seed)
    labels, spots = segment(scene.channels["GFP"]).labels, scene.spots
    assert ndimage.maximum(labels, spots, range(1, spots.max() + 1)).all()
    assert not labels[~ndimage.binary_dilation(spots, iterations=3)].any()
    assert object_f1(labels, spots) > 0.85


def test_tiny_spots_in_a_volume():
    truth = discs(
        (40, 64, 64), *[(9 + x // 3, y, x, 2.5) for y in (13, 32, 50) for x in (10, 31, 53)]
    )
    assert_finds(segment(noisy(soft(truth > 0, 0.6), 0.08)), truth, 0.8)


def test_stitched_tiles_of_unequal_brightness():
    truth = scattered(12, 11, 115, seed=1)
    offsets = np.random.default_rng(0).uniform(0, 0.5, (3, 3))[Y // 86, X // 86]
    assert_finds(segment(noisy(offsets + soft(truth > 0))), truth)


@pytest.mark.parametrize("change", robustness.CHANGES.values(), ids=robustness.CHANGES)
@pytest.mark.parametrize("make", [samples.grains, samples.vessels])
def test_frames_bars_and_enlarging_change_little(make, change):
    sample, box = make(), np.s_[120:376, :256]
    image, truth, _ = change(sample.image[box], sample.truth[box], np.ones(X.shape, np.uint8))
    assert dice(segment(image).labels, truth) > 0.87


@pytest.mark.parametrize("sign", [1, -1])
def test_a_crop_to_one_object_finds_it(sign):
    assert_finds(segment(sign * SCENE[45:84, 44:83]), (FIVE[45:84, 44:83] > 0) * 1)


@pytest.mark.parametrize(("size", "spacing"), [(300, (2, 1)), (800, (2, 1)), (1600, (1, 1))])
@pytest.mark.parametrize("kind", ["hand", "flower"])
def test_a_silhouette_of_any_size_is_solid(kind, size, spacing):
    truth = np.pad(samples.silhouette(kind, size), size // 12)[:: spacing[0]]
    assert dice(segment(samples.light(truth), spacing=spacing).labels, truth) >= 0.98


def test_phase_contrast_needs_no_setting():
    truth = scattered(40, 6, 110)
    cells = soft(truth > 0)
    assert_finds(segment(noisy(1 - 0.6 * cells + 0.8 * soft(cells, 4), 0.02)), truth, 0.8)


def test_stained_nuclei_need_no_setting():
    truth = scattered(30, 8, 115)
    eosin = 0.5 * np.exp(0.3 * grain(2)) * soft(grain(9, 1) > -0.8)
    density = np.multiply.outer(soft(truth > 0), (0.7, 0.8, 0.35)) + eosin[..., None] * (
        0.1,
        1,
        0.3,
    )
    assert_finds(segment(noisy(np.exp(-density), 0.01)), truth, 0.8)


def test_a_crack_in_a_grainy_surface_needs_no_setting():
    path = 120 + np.cumsum(noisy(np.zeros(256), 0.7))
    crack = np.abs(Y - path) < 1.6
    assert dice(segment(0.25 * grain(0.8) - soft(crack, 0.6)).labels, crack) > 0.7


@pytest.mark.parametrize(
    "colours", [((0, 0, 0.1), (0, 0, 0.6)), ((0.7, 0.4, 0.4), (0.36, 0.5, 0.4))]
)
def test_objects_in_one_channel_or_of_equal_luminance(colours):
    result = segment(noisy(np.array(colours)[(FIVE > 0) * 1], 0.02))
    assert_finds(result, FIVE)
    assert sum(map(abs, result.settings.colour_weights)) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    ("make", "least_dice", "least_f1"),
    [(samples.grains, 0.97, 0.97), (samples.nuclei_3d, 0.93, 0.95), (samples.shapes, 0.99, 1)],
)
def test_pinned_scores_of_the_samples(make, least_dice, least_f1):
    sample = make()
    labels = segment(sample.image, spacing=sample.spacing, split=True).labels
    assert dice(labels, sample.truth) >= least_dice and object_f1(labels, sample.truth) >= least_f1


FADING = noisy(soft(SIXTEEN**2 / 256, 2), 0.03)


@pytest.mark.parametrize(
    ("name", "values"),
    [("sensitivity", np.linspace(0, 1, 11)), ("lambda1", np.geomspace(0.3, 3, 9))],
)
def test_a_control_only_adds_pixels_and_never_many_at_once(name, values):
    regions = np.array([segment(FADING, **{name: value}).labels > 0 for value in values])
    changes = np.diff(regions.astype(int), axis=0)
    assert (changes < 0).sum() <= 0.001 * regions.sum()
    assert all(0 < added < 0.15 * regions[-1].sum() for added in changes.sum(axis=(1, 2)))


def test_smoothness_shortens_the_outlines():
    image = noisy(0.1 * (SIXTEEN > 0), 0.06)
    regions = [segment(image, smoothness=value).labels > 0 for value in (0, 0.3, 1, 3, 10)]
    lengths = [np.diff(region, axis=0).sum() + np.diff(region, axis=1).sum() for region in regions]
    assert lengths == sorted(lengths, reverse=True) and lengths[-1] < lengths[0]


def test_the_operator_places_the_outline():
    sample = samples.vessels()
    results = [segment(sample.image, operator=operator) for operator in ("hueckel", "gmm")]
    assert (results[0].labels != results[1].labels).any()
    prior_alone = dice(results[0].fields()["prior"] > 0, sample.truth)
    assert all(dice(result.labels, sample.truth) > prior_alone + 0.01 for result in results)


@pytest.mark.parametrize("make", [samples.grains, samples.vessels])
def test_the_live_view_grows_into_the_result(make):
    *frames, last = segment_steps(make().image)
    final = last.result.labels > 0
    shown = [np.kron(f.level > 0, np.ones(f.step, bool)) for f in frames if f.level is not None]
    np.testing.assert_array_equal(shown[-1], final)
    assert len({region.sum() for region in shown}) >= 8
    near = ndimage.maximum_filter(final, 9)
    assert not any((region & ~near).any() for region in shown)

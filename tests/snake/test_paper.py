"""The published method, and the parts that both methods stand on."""

import numpy as np
import pytest
import shapely
from scipy import ndimage, stats
from snake.scenes import disc, iou, picture

from napari_ldf import samples, segment_at
from napari_ldf.snake import gibbs, lcg, polygon

GREY = np.arange(256)


def test_lcg_recovers_gaussian_classes():
    truth = [
        w * stats.norm.pdf(GREY, m, s) for w, m, s in [(0.5, 50, 10), (0.3, 120, 15), (0.2, 200, 8)]
    ]
    counts = np.rint(1e6 * np.sum(truth, axis=0))
    assert lcg.count_modes(counts) == 3
    model = lcg.fit(counts, 3)
    assert np.abs(model.densities - truth).sum() < 0.005
    bayes = np.argmax(truth, axis=0)[50:200]
    assert model.thresholds == pytest.approx(51 + np.flatnonzero(np.diff(bayes)), abs=1)


def test_signed_components_fit_what_gaussians_cannot():
    classes = 0.6 * stats.gamma.pdf(GREY, 3, 10, 12), 0.4 * stats.uniform.pdf(GREY, 150, 70)
    histogram = np.sum(classes, axis=0) / np.sum(classes)
    plain = 0
    for density in classes:
        mean = np.average(GREY, weights=density)
        sigma = np.sqrt(np.average((GREY - mean) ** 2, weights=density))
        plain += density.sum() * stats.norm.pdf(GREY, mean, sigma)
    model = lcg.fit(np.rint(1e6 * histogram), 2)
    error = np.abs(model.densities.sum(axis=0) - histogram).sum()
    assert error < 0.5 * np.abs(plain - histogram).sum()
    assert 110 < model.thresholds[0] <= 150


@pytest.mark.parametrize("gain", [1, 3, 16, 1 / 255])
def test_bins_form_no_comb(gain):
    values = np.random.default_rng(0).normal(400, 60, 300_000).round() * gain
    _, counts, grey = lcg.bin_values(values)
    middle = counts[len(counts) // 3 : -len(counts) // 3]
    assert np.abs(np.diff(middle) / middle[1:]).max() < 0.2
    assert np.average(grey, weights=counts) == pytest.approx(400 * gain, rel=0.005)


def test_potential_has_its_closed_form():
    assert gibbs.potential(np.zeros((20, 20)), 3) == pytest.approx(3)
    assert gibbs.potential(np.random.default_rng(0).integers(0, 2, (300, 300)), 2) < 0.02
    # In stripes two wide, the pairs along them agree, and half of the other three kinds.
    stripes = np.tile([0, 0, 1, 1], (400, 100))
    assert gibbs.potential(stripes, 2) == pytest.approx(4 * (5 / 8 - 1 / 2), abs=0.01)


@pytest.mark.parametrize("kind", ["star", "hand", "spiral"])
@pytest.mark.parametrize(("noise", "allowed"), [(0, 0.001), (20, 0.01)])
def test_automatic_seed_outlines_intricate_shapes(kind, noise, allowed):
    truth = np.pad(samples.silhouette(kind), 20)
    result = segment_at(samples.light(truth, 70, 0, noise), None, preset="paper")
    assert result.converged
    assert ((result.labels > 0) != truth).sum() <= allowed * truth.sum()


def test_class_is_chosen_by_number_or_by_click():
    grey, white = disc((40, 40), 25), disc((90, 90), 25)
    image = picture(grey * 0.5 + white)
    by_click = segment_at(image, (40, 40), preset="paper")
    assert (by_click.settings.modes, by_click.settings.object_class) == (3, 2)
    assert iou(by_click, grey) > 0.99
    assert iou(segment_at(image, None, preset="paper", object_class=2), grey) > 0.99
    assert iou(segment_at(image, None, preset="paper"), white) > 0.99

    fields = by_click.fields()
    assert np.abs(fields["densities"].sum(axis=0) - fields["histogram"]).sum() < 0.1
    assert fields["grey"][fields["densities"].argmax(axis=1)] == pytest.approx(
        [0.2, 0.45, 0.7], abs=0.01
    )
    assert fields["thresholds"] == pytest.approx([0.325, 0.575], abs=0.03)
    assert 2.5 < fields["gamma"] <= 3


@pytest.mark.parametrize("first", range(0, 200, 13))
def test_untangling_keeps_the_larger_loop_of_an_eight(first):
    corners = np.array([(10, 10), (50, 10), (20, 70), (40, 70)]) + 0.1
    points = np.array(shapely.LinearRing(corners).segmentize(1).coords)[:-1]
    simple = polygon.untangle(np.roll(points, first, axis=0), np.ones(len(points), bool))
    assert polygon.area(simple) == pytest.approx(40 * 40 / 2)


@pytest.mark.parametrize("seed", range(20))
def test_untangled_polygons_are_simple(seed):
    rng = np.random.default_rng(seed)
    points = polygon.circle(np.array([30.0, 30.0]), 20)
    wobble = ndimage.gaussian_filter1d(rng.normal(0, 6, points.shape), 2, axis=0, mode="wrap")
    points = np.array(shapely.LinearRing(points + wobble).segmentize(1.5).coords)[:-1]
    simple = polygon.untangle(points, np.ones(len(points), bool))
    assert shapely.LinearRing(simple).is_simple
    assert polygon.area(simple) == pytest.approx(polygon.area(points), rel=0.1)
    inside = shapely.contains_xy(shapely.Polygon(simple), *np.mgrid[:60, :60])
    assert (polygon.cover(simple, (60, 60), 0.0) == inside).all()

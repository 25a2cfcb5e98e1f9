import numpy as np
import pytest

from napari_ldf.levelset.operators import local_levels

each_operator = pytest.mark.parametrize("operator", ["hueckel", "gmm"])


def step_edge(size, spacing, normal):
    """Levels 0.2 and 0.7 across a flat edge, and each pixel's distance from it."""
    points = np.moveaxis(np.indices((size,) * len(spacing)) - (size - 1) / 2, 0, -1) * spacing
    distance = points @ (np.array(normal) / np.linalg.norm(normal))
    return np.where(distance > 0, 0.7, 0.2).astype(np.float32), distance


@each_operator
@pytest.mark.parametrize("window", [7, 8, 11])
@pytest.mark.parametrize(
    ("spacing", "normal", "tolerance"),
    [
        ((1, 1), (0, 1), 0.01),
        ((1, 1), (3, -2), 0.05),
        ((2, 1), (1, 0), 0.01),
        ((1, 1, 1), (1, 0, 0), 0.01),
        ((1, 1, 1), (3, -2, 2), 0.05),
        ((3, 1, 1), (1, 0, 0), 0.01),
        ((30, 1, 1), (0, 1, 0), 0.01),
    ],
)
def test_recovers_both_levels_of_a_step(operator, window, spacing, normal, tolerance):
    image, distance = step_edge(24, spacing, normal)
    low, high = local_levels(image, operator, window, spacing)
    inner = (slice(6, -6),) * image.ndim
    near = np.abs(distance[inner]) <= 0.22 * window
    assert near.any()
    np.testing.assert_allclose(low[inner][near], 0.2, atol=tolerance)
    np.testing.assert_allclose(high[inner][near], 0.7, atol=tolerance)


def test_gmm_matches_plain_em():
    rng = np.random.default_rng(0)
    image = rng.normal(0.3, 0.03, (11, 11))
    upper = rng.random(image.shape) < 0.3
    image[upper] = rng.normal(0.6, 0.08, upper.sum())
    fine = (np.arange(220) - 109.5) / 110
    area = (np.hypot(*np.ix_(fine, fine)) <= 1).reshape(11, 20, 11, 20).mean((1, 3)).ravel()
    values = image.ravel()
    belief = np.array([values <= np.average(values, weights=area)] * 2) ^ [[False], [True]]
    for _ in range(100):
        weights = belief * area
        counts = weights.sum(1, keepdims=True)
        means = (weights * values).sum(1, keepdims=True) / counts
        variances = (weights * (values - means) ** 2).sum(1, keepdims=True) / counts
        belief = counts / np.sqrt(variances) * np.exp(-((values - means) ** 2) / variances / 2)
        belief /= belief.sum(0)
    low, high = local_levels(image.astype(np.float32), "gmm", 11, (1, 1))
    np.testing.assert_allclose([low[5, 5], high[5, 5]], means.ravel(), atol=0.002)


@each_operator
@pytest.mark.parametrize(
    "shape", [(1, 1), (1, 30), (30, 1), (3, 2), (1, 9, 9), (9, 9, 1), (4, 5, 19)]
)
def test_levels_are_ordered_and_in_range_at_any_size(operator, shape):
    spacing = (1,) * len(shape)
    image = np.random.default_rng(0).random(shape, np.float32)
    low, high = local_levels(image, operator, 5, spacing)
    assert low.shape == high.shape == shape
    assert (image.min() - 1e-4 <= low).all() and (high <= image.max() + 1e-4).all()
    assert (low <= high).all()
    for level in local_levels(np.full(shape, 0.3, np.float32), operator, 5, spacing):
        np.testing.assert_allclose(level, 0.3, atol=1e-7)


@each_operator
@pytest.mark.parametrize("spacing", [(1, 1.5), (2, 1, 1)])
def test_follows_flips_transposes_gain_and_inversion(operator, spacing):
    image = np.random.default_rng(1).random((12, 21, 18)[-len(spacing) :], np.float32)
    low, high = local_levels(image, operator, 7, spacing)
    turned = local_levels(3 - 2 * image[::-1].T, operator, 7, spacing[::-1])
    back = [(3 - level.T[::-1]) / 2 for level in turned]
    np.testing.assert_allclose(back, [high, low], atol=0.01)


@each_operator
def test_thread_count_does_not_matter(operator, monkeypatch):
    image = np.random.default_rng(2).random((401, 503), np.float32)
    results = []
    for threads in "1", "3":
        monkeypatch.setenv("NAPARI_LDF_THREADS", threads)
        results.append(local_levels(image, operator, 5, (1, 1)))
    np.testing.assert_array_equal(*results)

"""The race of the fronts, against SciPy's shortest paths."""

import numpy as np
import pytest
from scipy import sparse, spatial

from napari_ldf.cells.fronts import Fronts


@pytest.mark.parametrize("sources", [1, 127, 128, 700])
@pytest.mark.parametrize("roughest", [1, 255])
def test_each_pixel_goes_to_a_nearest_seed(sources, roughest):
    rng, shape = np.random.default_rng(sources), (70, 90)
    cost, seeds = rng.integers(1, roughest + 1, shape).astype(np.uint8), np.zeros(shape, np.int32)
    places = rng.choice(seeds.size, sources, replace=False)
    seeds.flat[places] = np.arange(sources) % 3 + 1
    fronts = Fronts(cost, 255, (1, 1))
    assert [*fronts.race(seeds, 0, np.inf, 2)][-1] == 1

    points = np.argwhere(cost)
    a, b = spatial.KDTree(points).query_pairs(1.5, output_type="ndarray").T
    ticks = np.where((points[a] != points[b]).all(axis=1), 7, 5)
    times = (ticks * (cost.flat[a].astype(int) + cost.flat[b]) + 1) // 2
    graph = sparse.csr_matrix((times, (a, b)), (cost.size,) * 2)
    each = [
        sparse.csgraph.dijkstra(graph, False, places[n::3], min_only=True)
        for n in range(min(3, sources))
    ]
    assert np.array_equal(np.choose(fronts.labels.ravel() - 1, each), np.min(each, axis=0))

import numpy as np
import pytest
from scipy import ndimage

from benchmarks.vessels import random_arc
from napari_ldf import measure, measure_branches


@pytest.mark.parametrize("round_ends", [False, True])
@pytest.mark.parametrize("width", [2, 4, 7, 12])
def test_length_and_width_of_an_arc(width, round_ends):
    arc, length = random_arc(width, round_ends, seed=width)
    row = measure(arc, spacing=(0.5, 0.5), skeleton=True).iloc[0]
    assert row.length == pytest.approx(0.5 * length, rel=0.04)
    assert row.mean_width == pytest.approx(0.5 * width, abs=0.5 * 0.7)
    assert row.branches == 1


def test_a_fork_and_a_loop():
    y, x = np.indices((140, 240))
    labels = 7 * (abs(np.hypot(y - 70, x - 190) - 40) <= 3)
    labels[20:29, 10:131] = labels[29:125, 68:73] = 3
    labels[19, 40] = 3  # a bump is no branch
    assert measure(labels, skeleton=True).branches.tolist() == [3, 1]
    table = measure_branches(labels).sort_values(["label", "length"])
    assert table.label.tolist() == [3, 3, 3, 7] and table.free_ends.tolist() == [1, 1, 1, 0]
    assert table.length.tolist() == pytest.approx([60.5, 60.5, 100, 80 * np.pi], rel=0.04)
    assert table.mean_width.tolist() == pytest.approx([9, 9, 5, 6], abs=0.7)


@pytest.mark.parametrize("middle", [6, 6.5])
def test_a_straight_tube_in_thick_slices(middle):
    z, y, x = np.indices((14, 14, 70))
    tube = (np.hypot(2 * (z - middle), y - middle) < 5) & (x >= 5) & (x < 65)
    row = measure(tube, spacing=(2, 1, 1), skeleton=True).iloc[0]
    assert (row.length, row.mean_width) == pytest.approx((60, 10), rel=0.08)


@pytest.mark.parametrize("shape", [(90, 90), (16, 30, 30)])
def test_an_object_measures_the_same_among_others_as_alone(shape):
    field = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), 1.5)
    labels = ndimage.label(field > field.std())[0]
    together = measure_branches(labels)
    assert together.label.nunique() == labels.max() > 8
    for label, rows in together.groupby("label"):
        alone = measure_branches(np.where(labels == label, labels, 0))
        assert alone.equals(rows.reset_index(drop=True))

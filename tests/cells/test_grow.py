import doctest
from functools import cache

import numpy as np
import pytest
from scipy import ndimage

from benchmarks.cells import mean_iou, seeded_watershed
from napari_ldf import cytoplasm, grow, grow_steps, rings
from napari_ldf.api import growing
from napari_ldf.cell_samples import culture
from napari_ldf.cells.filters import dilate


@cache
def scene(membranes=False, **options):
    made = culture(**{"shape": (240, 240), **options}, membranes=membranes)
    return made.channels["membrane" if membranes else "tubulin"], made.nuclei, made.cells


@pytest.mark.parametrize("cover", [0.8, 1])
@pytest.mark.parametrize("membranes", [False, True])
def test_touching_cells_beat_a_watershed(membranes, cover):
    image, nuclei, truth = scene(membranes, cover=cover)
    result = grow(image, nuclei)
    assert result.settings.borders == ("bright" if membranes else "dark")
    assert (result.labels[nuclei > 0] == nuclei[nuclei > 0]).all()
    peer = seeded_watershed(image, nuclei, membranes, mask=None)
    assert mean_iou(result.labels, truth) > max(0.9, mean_iou(peer, truth))


@pytest.mark.parametrize(
    ("fill", "seam", "rim", "borders"),
    [
        (0.5, 0, 0, "dark"),
        (0.5, -0.7, 0, "dark"),
        (0, 0.5, 0.5, "bright"),
        (0.3, 0.5, 0.5, "bright"),
    ],
)
def test_a_pair_stops_at_the_background(fill, seam, rim, borders):
    y, x = np.indices((128, 200))
    left, right = np.hypot(y - 64, x - 65), np.hypot(y - 64, x - 125)
    away = np.minimum(left, right)
    truth = np.where(left < right, 1, 2) * (away < 40)
    lines = np.where((abs(left - right) < 3) & (truth > 0), seam, rim * (abs(away - 40) < 1.5))
    image = np.random.default_rng(0).normal(0.2 + fill * (truth > 0) + lines, 0.02)
    result = grow(image, truth * (away < 8))
    assert result.settings.borders == borders and mean_iou(result.labels, truth) > 0.9


def test_a_long_process_stays_with_its_cell():
    y, x = np.indices((80, 320))
    truth = (np.hypot(y - 40, x - 40) < 22) | ((abs(y - 40) < 9) & (x > 40) & (x < 300))
    image = np.random.default_rng(0).normal(0.2 + 0.5 * truth, 0.02)
    assert mean_iou(grow(image, np.hypot(y - 40, x - 40) < 7).labels, 1 * truth) > 0.95


def test_thick_slices():
    image, nuclei, truth = (a[::2] for a in scene(shape=(40, 80, 80), width=40, cover=1))
    assert mean_iou(grow(image, nuclei, (2, 1, 1)).labels, truth) > 0.88


def test_ids_and_storage_do_not_matter():
    image, nuclei, _ = scene()
    plain = grow(image, nuclei)
    other = grow(np.asfortranarray(image * 0.25 + 1e6), nuclei.astype(np.int64) * 2**33)
    assert (other.labels == plain.labels.astype(np.int64) * 2**33).mean() > 0.999
    assert plain.count == other.count == len(np.unique(nuclei)) - 1
    assert grow(image, 0 * nuclei).count == 0


def test_contours_grow_out_live_to_the_same_result():
    image, nuclei, _ = scene()
    frames = list(grow_steps(image, nuclei))
    areas = [(frame.level > 0).sum() for frame in frames if frame.level is not None]
    assert len(areas) > 10 and areas[0] < areas[5] < areas[-1]
    assert (frames[-1].result.labels == grow(image, nuclei).labels).all()


def test_reach_mask_and_bad_pixels():
    image, nuclei, truth = scene()
    near = grow(image, nuclei, (0.5, 0.5), reach=2).labels > 0
    assert ndimage.distance_transform_edt(nuclei == 0)[near].max() == 4
    mask = np.indices(image.shape)[0] < 100
    assert not grow(image, nuclei, mask=mask).labels[~mask & (nuclei == 0)].any()
    spoilt = image.astype(float)
    spoilt[::37, ::41], spoilt[5, 5] = np.nan, 1e12
    assert mean_iou(grow(spoilt, nuclei).labels, truth) > 0.9
    with pytest.raises(ValueError, match="the seeds have shape"):
        grow(image, nuclei[1:])


@pytest.mark.parametrize("shape", [(1, 1), (1, 30), (1, 9, 9), (30, 30)])
def test_a_blank_image_of_any_size_goes_to_its_one_seed(shape):
    seeds = np.zeros(shape, bool)
    seeds.flat[0] = True
    assert grow(np.zeros(shape), seeds).labels.all()


def test_rings_and_cytoplasm():
    y, x = np.indices((60, 90))
    away = np.hypot(y - 30, x - 25)
    nuclei = 3 * (away <= 12) + 8 * (np.hypot(y - 30, x - 53) <= 12)
    band = rings(nuclei, 2.5, (0.5, 0.5), inside=1)
    assert band[30, 7:16].tolist() == [0, 3, 3, 3, 3, 3, 3, 3, 0]
    assert band[30, 37:42].tolist() in ([3, 3, 3, 8, 8], [3, 3, 8, 8, 8])
    assert not rings(nuclei, 5)[nuclei > 0].any()
    assert (cytoplasm(3 * (away <= 15), nuclei) == 3 * ((away <= 15) & (away > 12))).all()
    movie = np.stack([nuclei, 0 * nuclei])
    assert not rings(movie, 3, axes="TYX")[1].any()


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("planes", [1, 5, 16, 17, 50])
def test_the_box_filter_agrees_with_scipy(planes, order, monkeypatch):
    monkeypatch.setattr("napari_ldf.cells.filters._STRIP_BYTES", 1)
    array = np.random.default_rng(0).random((planes, 20, 30)).copy(order)
    assert (dilate(array, 6, (3, 1, 2)) == ndimage.maximum_filter(array, (5, 13, 7))).all()


def test_docstring_example():
    assert doctest.testmod(growing)[:2] == (0, 5)

from pathlib import Path

import dask.array
import numpy as np
import pytest
from materials import agreement, coloured, grey, noise, regions, strokes_on
from scipy import ndimage
from skimage import measure
from skimage.metrics import adapted_rand_error

from napari_ldf import Settings, io, samples, segment, segment_steps, teach, tiles
from napari_ldf.model import HIDDEN
from napari_ldf.teaching.features import Features
from napari_ldf.teaching.perceptrons import likeliest, log_odds

TRUTH = regions(seed=1)
IMAGE = coloured(TRUTH, 1)


def test_objects_are_the_connected_regions_of_each_class(model):
    result = segment(IMAGE, model=model)
    assert np.array_equal(result.labels, measure.label(result.classes, background=1))
    assert result.count == result.labels.max() == len(result.outlines)
    assert np.array_equal(result.level > 0, result.labels > 0)
    assert np.array_equal(segment(IMAGE, **result.settings).labels, result.labels)
    assert segment(IMAGE).classes is None


def test_masked_and_missing_pixels_have_no_class(model):
    image, mask = IMAGE.astype(float), np.ones(TRUTH.shape, bool)
    image[30:60, 40:80], image[70, 90, 1], mask[100:] = np.nan, np.inf, False
    result = segment(image, mask=mask, model=model)
    mask[30:60, 40:80] = False
    assert np.array_equal(result.classes > 0, mask)
    assert agreement(result.classes[mask], TRUTH[mask]) > 0.95
    assert not result.labels[~mask].any()


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (3, 2), (7, 9), (1, 20, 20)])
def test_a_tiny_image_gets_classes(model, shape):
    assert segment(coloured(np.full(shape, 3)), model=model).classes.all()


def test_a_hole_is_background_that_one_class_encloses(model):
    truth = np.ones((120, 200), int)
    truth[15:105, 15:130], truth[15:105, 130:185] = 2, 3
    truth[25:50, 30:55], truth[65:90, 30:55], truth[45:75, 115:145] = 1, 3, 1
    result = segment(coloured(truth), model=model, fill_holes=True)
    assert result.classes[[37, 77, 60], [42, 42, 130]].tolist() == [2, 3, 1]


def test_dropped_objects_become_background(model):
    result = segment(IMAGE, model=model, min_size=400)
    assert 0 < result.count < segment(IMAGE, model=model).count
    assert np.array_equal(result.classes == 1, result.labels == 0)


def test_sensitivity_smoothness_and_the_solvers_act(model):
    areas = [(segment(IMAGE, model=model, sensitivity=s).labels > 0).sum() for s in (0, 0.5, 1)]
    assert areas[0] < areas[1] < areas[2]
    edges = [np.diff(segment(IMAGE, model=model, smoothness=s).classes) != 0 for s in (0, 10)]
    assert edges[0].sum() > edges[1].sum()
    for options in {"solver": "flow"}, {"operator": "gmm"}:
        assert agreement(segment(IMAGE, model=model, **options).classes, TRUTH) > 0.9


def test_the_last_frame_of_the_solver_is_the_result():
    truth = regions(classes=2)
    frames = list(segment_steps(grey(truth), model=teach(grey(truth), strokes_on(truth))))
    progress = [frame.progress for frame in frames]
    assert progress == sorted(progress)
    first, *_, last = (frame.level > 0 for frame in frames if frame.level is not None)
    assert np.array_equal(last, frames[-1].result.labels > 0)
    assert first.sum() < last.sum()


def test_the_model_is_unsure_where_colours_mix(model):
    image = IMAGE.copy()
    image[40:100, 60:120] = (
        coloured(np.full((60, 60), 2)) // 2 + coloured(np.full((60, 60), 3)) // 2
    )
    unsure = segment(image, model=model).fields()["unsure"]
    assert 0 <= unsure.min() < unsure.max() <= 1
    assert unsure[50:90, 70:110].mean() > 3 * np.median(unsure)


@pytest.mark.parametrize("options", [{}, {"fill_holes": True, "min_size": 20}])
def test_tiles_equal_the_whole(model, options):
    truth = regions((150, 1400), size=7)
    image, mask = coloured(truth), regions(truth.shape, 5, 9, 20) > 1
    whole = segment(image, mask=mask, model=model, **options)
    settings = Settings(model=model, **options)
    tiled = tiles.lazy_result(image, mask, truth.shape, settings, side=256)
    assert agreement(tiled.classes, whole.classes) > 0.9995
    assert np.array_equal(np.asarray(tiled.classes) > 1, np.asarray(tiled.labels) > 0)
    assert abs(tiled.count - whole.count) <= 2
    assert np.array_equal(
        tiled.labels.compute(), measure.label(np.maximum(np.asarray(tiled.classes), 1), 1)
    )


def test_tiles_of_a_volume_split_as_the_whole_does():
    nuclei = samples.nuclei_3d()
    image, truth = nuclei.image[:, :, :48], nuclei.truth[:, :, :48] > 0
    strokes = np.zeros(image.shape, np.uint8)
    strokes[20, ::12] = 1 + truth[20, ::12]
    model = teach(image, strokes, nuclei.spacing)
    settings = Settings(model=model, spacing=nuclei.spacing, split=True)
    image = np.pad(image, [(0, 0), (0, 1240), (0, 0)], "symmetric")
    whole = segment(image, **settings)
    tiled = tiles.lazy_result(image[..., None], None, image.shape, settings, side=640)
    assert tiled.labels.numblocks == (1, 3, 1)
    assert tiled.count == whole.count > segment(image, **settings.replace(split=False)).count
    assert adapted_rand_error(whole.labels, tiled.labels.compute())[0] < 0.002


def test_a_lazy_image_gives_lazy_classes(model):
    result = segment(dask.array.from_array(IMAGE, 64), model=model)
    assert isinstance(result.classes, dask.array.Array)
    assert np.array_equal(result.classes.compute(), segment(IMAGE, model=model).classes)


def test_the_perceptrons_match_plain_numpy():
    shapes = (3, 2, 13, 18), (4, 2, 7, 9), (5, 2, 4, 5)
    levels = [noise(shape, 1, n).astype(np.float32) for n, shape in enumerate(shapes)]
    perceptrons = noise((2, 12 + 3 + 2, HIDDEN), 1, 9).astype(np.float32)

    def doubled(maps, shape):
        zoomed = ndimage.zoom(maps, (1, 1, 2, 2), order=1, mode="nearest", grid_mode=True)
        return zoomed[..., : shape[2], : shape[3]]

    maps = np.concatenate([levels[1], doubled(levels[2], shapes[1])])
    rows = np.concatenate([levels[0], doubled(maps, shapes[0])]).reshape(12, -1).T
    each = [np.maximum(rows @ p[:12] + p[12], 0) @ p[13:16].T + p[16, :3] for p in perceptrons]
    expected = np.mean(each, axis=0)
    error = log_odds(levels, perceptrons).reshape(3, -1).T - expected
    assert np.ptp(error, axis=1).max() < 1e-3  # All classes may share a term.
    assert np.array_equal(likeliest(rows, perceptrons), expected.argmax(axis=1))


def test_features_are_interpolated_between_the_blocks_centres():
    levels = [
        np.indices((2, 32 // block, 40 // block), np.float32) * block + (block - 1) / 2
        for block in (2, 4, 8)
    ]
    found = Features(np.zeros((2, 32, 40)), levels, []).at(*np.array([[1, 0], [9, 20], [30, 5]]))
    assert found[:, 1::3].tolist() == [[9] * 3, [20] * 3]
    assert found[:, 2::3].tolist() == [[30] * 3, [5] * 3]


def test_a_saved_model_keeps_its_log_odds():
    """Users' models rest on the features. If these must change, so must `Model.format`."""
    settings = io.load_recipe(Path(__file__).with_name("format-1.json")).settings
    truth = regions((4, 96, 96), size=(2, 7, 7), seed=1)
    grain = noise((*truth.shape, 1), 1, 6) * np.where(truth == 2, 40, 20)[..., None]
    result = segment(coloured(truth, 1) * np.linspace(0.5, 1, 96)[:, None] + grain, **settings)
    expected = [
        -2.51, 4.47, 3.83, 3.87, 4.75, 4.16, 3.09, -3.69, 3.89, 1.44, -1.66, 4.69,
        3.33, 2.12, 2.86, -3.49, 1.74, 1.09, 0.65, 5.07, 1.6, 4.52, -0.52, 3.97,
    ]  # fmt: skip
    assert result.fields()["prior"][1, 5::17, 5::29].ravel() == pytest.approx(expected, abs=0.02)
    assert agreement(result.classes, truth) > 0.96

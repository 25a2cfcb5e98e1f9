"""A taught model in a batch: its settings file, its channels and its tables."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from cli.batches import run, table, write_calibrated
from materials import agreement, coloured, regions, strokes_on

from napari_ldf import Recipe, Settings, io, measure, measure_classes, segment, teach

TRUTH, OTHER = regions(), regions(seed=1)
NAMES = "glass", "=brown", "blå"


def save(images):
    model = teach(images, strokes_on(TRUTH), names=NAMES)
    io.save_recipe("job.json", Recipe(settings=Settings(model=model)))
    assert io.load_recipe("job.json").settings.model == model
    Path("slides").mkdir()
    return model


def test_a_folder_gets_each_objects_class_and_each_classes_share():
    model, mask = save(coloured(TRUTH)), np.indices(TRUTH.shape)[1] < 150
    tifffile.imwrite("slides/a.tif", image := coloured(OTHER, 1), photometric="rgb")
    tifffile.imwrite("mask.tif", mask)
    options = "--settings", "job.json", "--mask", "mask.tif", "--spacing", "2", "--overlay"
    assert run("slides", *options) == 0
    result = segment(image, mask=mask, model=model)
    assert np.array_equal(tifffile.imread("out/a.labels.tif"), result.labels)
    own = measure(result.labels, classes=result.classes)["class"]
    assert agreement(table()["class"], own) > 0.95
    classes, shares = table("classes"), np.bincount(OTHER[mask])[1:] / mask.sum()
    assert classes.class_name.tolist() == ["glass", "'=brown", "blå"]
    assert classes.share.tolist() == pytest.approx(shares, abs=0.01)
    assert classes.area.sum() == 4 * mask.sum()
    expected = measure_classes(result.classes, (2, 2), model=model)
    assert classes.area.tolist() == pytest.approx(expected.area, rel=0.002)
    assert table("summary")["share_of_blå"][0] == classes.share[2]


def test_a_model_sees_every_channel_in_each_frame():
    def channels(truth, seed):
        return coloured(truth, seed)[..., ::2]

    save(channels(TRUTH, 0))
    film = np.stack([channels(OTHER, 1), channels(TRUTH, 2)])
    write_calibrated("slides/a.tif", np.moveaxis(film, -1, 1), axes="TCYX")
    assert run("slides", "--settings", "job.json", "--keep", "class", "3", "3") == 0
    assert agreement(tifffile.imread("out/a.labels.tif") > 0, np.stack([OTHER, TRUTH]) == 3) > 0.97
    shares = [np.mean(each == 3) for each in (OTHER, TRUTH)]
    assert table("frames")["share_of_blå"].tolist() == pytest.approx(shares, abs=0.01)


def test_an_image_with_other_channels_fails_alone(capsys):
    save(coloured(TRUTH))
    tifffile.imwrite("slides/a.tif", coloured(OTHER, 1), photometric="rgb")
    assert run("slides", "in/b.tif", "--settings", "job.json") == 1
    assert "taught on 3 channels, but the image has 1 channel" in capsys.readouterr().err
    assert len(table("summary")) == 1

"""Saved work comes back exactly, whatever the engines make of the image by then."""

import json
from pathlib import Path

import numpy as np
import pytest
from gui.driver import CONTROL, SHIFT
from gui.scenes import CENTRES, DISCS, TRUTH, balls, count, dice, picture

from napari_ldf import replay
from napari_ldf.api import edits, planes
from napari_ldf.io import load_recipe


@pytest.fixture
def saved(model, choose_file, tmp_path):
    """Saves, and starts again from the image alone."""

    def save(**image):
        choose_file(tmp_path / "work.json")
        model.press(model.widget.save)
        assert model.status.startswith("Saved")
        model.viewer.layers.clear()
        model.press(model.widget.reset)
        model.viewer.add_image(**image)
        return load_recipe(tmp_path / "work.json")

    return save


def test_labels_painting_mask_and_ownership_come_back_without_an_engine(model, saved, monkeypatch):
    ui, inside = model, np.zeros(TRUTH.shape, np.uint8)
    inside[:82] = 3
    ui.viewer.add_image(DISCS)
    ui.type_in(ui.target.geometry.sizes, "0.25 um")
    ui.target.mask.value = ui.viewer.add_labels(inside)
    ui.form.set(sensitivity=0.6)
    ui.segment()
    ui.click(CENTRES[0], CONTROL | SHIFT)
    ui.click(CENTRES[4])
    ui.layer.paint((64, 125), 400)
    ui.layer.paint((30, 108), 0)
    made = ui.labels.copy()
    recipe = saved(data=DISCS.astype(">f8"))
    with monkeypatch.context() as patch:
        patch.setattr(planes, "frames", None)
        patch.setattr(edits, "frames", None)
        ui.press(ui.widget.load)
        assert np.array_equal(replay(DISCS, recipe.replace(model="another")), made)
    assert np.array_equal(ui.labels, made)
    assert np.array_equal(ui.target.mask.value.data, inside)
    assert ui.form.settings.sensitivity == 0.6
    assert (ui.target.source.spacing, ui.target.source.layout.unit) == ((0.25, 0.25), "µm")
    assert np.array_equal(ui.segment(), made)
    ui.form.set(min_size=5000)
    ui.settle()
    assert np.array_equal(ui.labels, np.where(made == made[CENTRES[2]], 0, made))


def test_another_image_gets_the_settings_alone(model, saved):
    model.viewer.add_image(DISCS)
    model.form.set(min_size=7)
    model.segment()
    other = DISCS.copy()
    other[0, 0] += 0.01
    saved(data=other)
    model.press(model.widget.load)
    assert model.layer is None
    assert model.form.settings.min_size == 7
    assert "another image" in model.status


def test_every_channel_is_saved_and_so_is_what_the_axes_mean(model, saved):
    both = np.stack([DISCS, picture(balls(TRUTH.shape, [(64, 70)], 30))])
    image, made = model.viewer.add_image(both), []
    model.target.geometry.meanings[0].setCurrentText("channels")
    for channel in (1, 0):
        model.target.channel.value = channel
        made.insert(0, model.segment()[0].copy())
    assert saved(data=image.data).channel == 0
    model.press(model.widget.load)
    for channel in (0, 1):
        model.target.channel.value = channel
        assert np.array_equal(model.labels[0], made[channel])


def test_version_1_opens_with_its_steps_and_says_that_it_is_computed_anew(model, choose_file):
    rows, columns = np.indices((128, 128))
    centres = [(30, 30), (30, 95), (95, 30), (95, 95)]
    truth = sum(np.hypot(rows - y, columns - x) < 15 for y, x in centres)
    model.viewer.add_image(0.2 + 0.5 * truth + np.random.RandomState(0).normal(0, 0.03, (128, 128)))
    choose_file(Path(__file__).parent.parent / "io" / "version-1.json")
    model.press(model.widget.load)
    assert "4 steps" in model.status
    assert "computed anew" in model.status
    assert model.form.settings.min_size == 20
    assert count(model.segment()) == 3
    assert dice(model.labels == 7, balls((128, 128), centres[1:2], 15)) > 0.9


def test_a_bad_settings_file_is_named_and_changes_nothing(model, choose_file, tmp_path):
    (tmp_path / "bad.json").write_text('{"version": 1, "settings": {"split": true, "colour": 3}}')
    choose_file(tmp_path / "bad.json")
    model.press(model.widget.load)
    assert "colour" in model.status
    assert not model.form.settings.split


def test_damaged_labels_are_named_and_add_no_layer(model, saved, tmp_path):
    model.viewer.add_image(DISCS)
    model.segment()
    saved(data=DISCS)
    values = json.loads((tmp_path / "work.json").read_text())
    block = values["work"]["labels"]["blocks"][0]
    block[1] = block[1][:-8]
    (tmp_path / "work.json").write_text(json.dumps(values))
    model.press(model.widget.load)
    assert "damaged" in model.status
    assert len(model.viewer.layers) == 1

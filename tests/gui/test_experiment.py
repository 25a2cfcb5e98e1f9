"""From objects to a table: channels, cells, spots, ranges, colours and the folder."""

import numpy as np
import pandas
import pytest
import tifffile
from cli.batches import discs, field, write_calibrated
from gui.driver import CONTROL, SHIFT, wait_until
from qtpy.QtWidgets import QFileDialog
from skimage.color import hed2rgb

from napari_ldf import Recipe
from napari_ldf.gui.panels.controls import plain_number
from napari_ldf.io import save_recipe


def opened(ui, path, split):
    write_calibrated(path, field(), axes="CYX")
    ui.viewer.open(str(path), plugin="napari-ldf")
    if split:
        ui.split_stack()
        for each, name in zip(list(ui.viewer.layers), ("DAPI", "actin", "GFP"), strict=True):
            each.name = name
        ui.target.image.value = ui.viewer.layers["DAPI"]
    else:
        ui.target.channel.value = 0
    return ("DAPI", "actin", "GFP") if split else ("0", "1", "2")


def layer_of(ui, name):
    return ui.widget.lab.current().layer(name)


@pytest.mark.parametrize("split", [False, True])
def test_a_whole_job_is_saved_loaded_and_run_on_a_folder(
    model, split, tmp_path, choose_file, monkeypatch
):
    ui, panel, folder = model, model.widget.experiment, tmp_path / "in"
    folder.mkdir()
    _, actin, gfp = opened(ui, folder / "a.tif", split)
    assert panel.isHidden()
    ui.segment()
    ui.press(ui.widget.measure)
    table = ui.widget.table
    assert not panel.isHidden() and table.model.rowCount() == 3
    assert table.model.columns[f"intensity_mean_{actin}"] == pytest.approx([190] * 3, abs=3)

    ui.choose(panel.cells, actin)
    ui.choose(panel.spots, gfp)
    ui.choose(table.sets, "objects")
    ui.type_in(table.ranges.low, "80")
    assert table.caption.text().endswith("2 of 3.")
    nuclei, cells = layer_of(ui, "objects"), layer_of(ui, "cells")
    speck = nuclei.features.query("not kept")["index"].item()
    assert nuclei.get_color(speck)[3] == 0 and speck not in cells.data
    assert sorted(cells.features.spots_count) == [1, 3]

    cells.paint((0, 3, 3)[-cells.ndim :], int(cells.features.label[0]))
    painted = cells.data.copy()
    wait_until(lambda: cells.features.pixels.sum() == np.count_nonzero(painted[() if split else 0]))
    ui.choose(table.sets, "cells")
    choose_file(tmp_path / "cells.csv")
    ui.press(ui.widget.export)
    exported = pandas.read_csv(tmp_path / "cells.csv")
    assert exported.area.tolist() == cells.features.area.tolist()

    write_calibrated(folder / "b.tif", field((2, 4), seed=1), axes="CYX")
    folders = iter([str(folder), str(tmp_path / "out")])
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: next(folders))
    ui.press(ui.widget.folder)
    assert ui.status.startswith("2 segmented, 0 done before, 0 failed")
    rows = pandas.read_csv(tmp_path / "out" / "cells.csv")
    pandas.testing.assert_frame_equal(rows[:2][[*exported]], exported, check_dtype=False)
    assert sorted(rows.spots_count[2:]) == [2, 4]

    choose_file(tmp_path / "job.json")
    ui.press(ui.widget.save)
    ui.viewer.layers.clear()
    opened(ui, folder / "a.tif", split)
    ui.press(ui.widget.load)
    wait_until(lambda: layer_of(ui, "cells") is not None)
    assert (layer_of(ui, "cells").data == painted).all() and panel.spots.value == gfp
    ui.viewer.layers.remove(layer_of(ui, "cells"))
    assert ui.widget.lab.current().analysis.sets == ["objects", "spots"]


def test_spots_that_were_segmented_as_a_channel_are_counted_as_corrected(model, tmp_path):
    opened(model, tmp_path / "a.tif", False)
    model.segment()
    model.choose(model.widget.experiment.spots, "2")
    model.target.channel.value = 2
    model.segment()
    own = model.layer
    model.click((2, 76, 25), CONTROL | SHIFT)
    model.target.channel.value = 0
    model.press(model.widget.measure)
    assert layer_of(model, "spots") is own and len(own.features) == 3


def test_features_colours_and_a_new_pixel_size(model):
    image = model.viewer.add_image(discs() * np.linspace(1, 1.3, 160))
    labels = model.segment()
    layer, usual = model.layer, model.layer.get_color(1)
    layer.features = {"index": [3, 1], "class": ["b", "a"]}
    model.press(model.widget.measure)
    assert layer.features["class"].fillna("").tolist() == ["a", "", "b"]
    ranges = model.widget.table.ranges
    ranges.column.value = "intensity_mean"
    ranges.colour.click()
    dim, bright = (layer.get_color(labels[30, x]) for x in (25, 125))
    assert dim[1] < 0.1 and bright[1] > 0.8  # the ends of viridis
    ranges.colour.click()
    assert np.allclose(layer.get_color(1), usual)

    model.widget.experiment.outside.setValue(3)
    model.settle()
    ring = layer_of(model, "ring").data.copy()
    image.scale = (0.5, 0.5)
    model.press(model.widget.measure)
    assert model.widget.experiment.outside.value() == 1.5
    assert (layer_of(model, "ring").data == ring).all()


def test_a_stain_is_a_channel_and_vessels_have_branches(model):
    amounts = np.stack([0.08 * (discs() > 110), np.full((64, 160), 0.01), np.zeros((64, 160))], -1)
    model.viewer.add_image(np.rint(255 * hed2rgb(amounts)).astype(np.uint8))
    model.target.channel.value = "haematoxylin"
    model.segment()
    model.widget.experiment.skeleton.click()
    model.press(model.widget.measure)
    table = model.widget.table
    assert table.model.columns["intensity_mean_eosin"] == pytest.approx([0.01] * 3, abs=0.003)
    model.choose(table.sets, "branches")
    assert {*table.model.columns["label"]} == {1, 2, 3} and "free_ends" in table.model.columns


def test_cut_join_and_a_dragged_range_in_the_window(ui, tmp_path, choose_file):
    ui.viewer.add_image(discs())
    whole = ui.segment().copy()
    ui.key("K")
    ui.drag([(8, 70), (30, 70), (52, 70)], CONTROL | SHIFT)
    assert len({*ui.labels[30, [65, 80]]}) == 2 and ((ui.labels > 0) == (whole > 0)).all()

    ui.press(ui.widget.measure)
    ui.drag_range(600, 1e9)
    assert ui.widget.table.model.rowCount() == 2
    choose_file(tmp_path / "kept.tif")
    ui.press(ui.widget.export)
    assert (tifffile.imread(tmp_path / "kept.tif") == whole * (whole != whole[30, 75])).all()
    ui.press(ui.widget.table.ranges.clear)

    ui.click((30, 80))
    ui.click((30, 65), SHIFT)
    assert ui.status == "Joined the two objects." and (ui.labels == whole).all()
    ui.key("Ctrl+Z")
    assert ui.labels.max() == 4


def test_a_job_outlasts_a_new_name_and_sheds_what_an_image_lacks(model, tmp_path, choose_file):
    ranges = [{"column": name, "low": 0} for name in ("volume", "intensity_mean_b")]
    job = {"cells": {"channel": "b"}, "spots": [{"channel": "lost"}], "keep": ranges}
    save_recipe(tmp_path / "job.json", Recipe(analysis=job))
    choose_file(tmp_path / "job.json")
    model.press(model.widget.load)
    first, second = (model.viewer.add_image(field()[n], name=name) for n, name in enumerate("ab"))
    model.target.image.value = first
    model.segment()
    model.press(model.widget.measure)
    assert "Left out the spots in lost and the range of volume" in model.status
    second.name = "actin"
    model.press(model.widget.measure)
    analysis = model.widget.lab.current().analysis
    assert (analysis.cells.channel, analysis.keep[0].column) == ("actin", "intensity_mean_actin")


def test_cells_grow_in_view_on_the_displayed_channel_and_can_be_stopped(model, tmp_path):
    opened(model, tmp_path / "a.tif", False)
    seeds = np.count_nonzero(model.segment()[0])
    model.target.channel.value = 1
    panel, live = model.widget.experiment, model.context.live
    model.speed("slow")
    panel.cells.value = "1"
    panel.cells.activated.emit(0)
    wait_until(lambda: live.region is not None and live.region.data.sum() > 1.5 * seeds)
    assert live.region.data_to_world((0, 0, 0))[0] == 1
    model.press(model.playback.stop)
    wait_until(lambda: panel.cells.value is False)
    assert layer_of(model, "cells") is None


@pytest.mark.parametrize(
    ("value", "text"),
    [(131168.0, "131168"), (9999.7, "10000"), (-12345.6, "-12346"), (0.123456, "0.1235")],
)
def test_large_numbers_are_written_in_full(value, text):
    assert plain_number(value, 4) == text

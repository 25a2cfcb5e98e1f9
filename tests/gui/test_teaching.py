"""Teaching by strokes: results, undo, several images, tables and saved work."""

import json

import numpy as np
import pandas as pd
import pytest
import tifffile
from gui.driver import LEFT, NO_BUTTON, wait, wait_until
from gui.scenes import CENTRES, DISCS, TRUTH, count, dice, picture
from qtpy.QtCore import QEvent
from qtpy.QtWidgets import QFileDialog

import napari_ldf
from napari_ldf.io import load_recipe

# Discs 1, 3 and 5 are red and the others blue, all as bright as the background.
KINDS = np.array([1, 2, 3, 2, 3, 2])[TRUTH]
TINTS = np.array([(0, 0, 0), (130, 130, 130), (190, 110, 110), (110, 125, 200)])
STROKES = {
    1: [(29, 44), (29, 78)],
    2: [(28, 14), (28, 38)],
    3: [(30, 84), (30, 108)],
}


def tinted(seed=0, kinds=KINDS):
    noise = np.random.default_rng(seed).normal(0, 6, (*kinds.shape, 3))
    return (TINTS[kinds] + noise).clip(0, 255).astype(np.uint8)


def begin(ui, image=None, **options):
    ui.viewer.add_image(tinted() if image is None else image, **options)
    ui.press(ui.widget.teaching.mode)
    ui.widget.teaching.sheet.layer.brush_size = 5


def paint(ui, *numbers, at=()):
    for number in numbers:
        ui.stroke(number, *((*at, *point) for point in STROKES[number]))


def marks(ui):
    return ui.widget.teaching.sheet.marks


def measured(ui):
    ui.widget.lab.measure()
    ui.settle()
    return ui.widget.lab.current().findings


def rename(ui, number, name):
    ui.type_in(ui.widget.teaching.classes.rows[number - 1].name, name)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("order", [(1, 2), (2, 1)])
def test_the_features_are_ready_before_the_second_class(ui, monkeypatch, sign, order):
    begin(ui, sign * DISCS)
    paint(ui, order[0])
    monkeypatch.setattr("napari_ldf.teaching.features._in_planes", None)
    paint(ui, order[1])
    assert ui.labels[CENTRES[0]]


def test_each_stroke_of_the_mouse_gives_what_python_gives(ui):
    ui.viewer.add_image(tinted())
    ui.key("T")
    paint(ui, 1)
    assert "at least one other class" in ui.status
    paint(ui, 2)
    assert ui.labels[CENTRES[4]] and not ui.labels[64, 20]
    paint(ui, 3)
    result = napari_ldf.segment(tinted(), model=napari_ldf.teach(tinted(), marks(ui)))
    assert np.array_equal(ui.labels > 0, result.labels > 0)
    assert dice(ui.labels, TRUTH) > 0.9
    colours = ui.layer.colormap.map(ui.labels[tuple(np.transpose(CENTRES))])
    assert np.allclose(
        colours, ui.widget.teaching.sheet.layer.colormap.map(np.uint8([2, 3, 2, 3, 2]))
    )
    active = ui.viewer.layers.selection.active
    assert (active, active.mode) == (ui.widget.teaching.sheet.layer, "paint")
    assert active not in ui.target.labels.values


def test_a_result_that_arrives_during_a_stroke_leaves_it_whole(ui):
    begin(ui)
    paint(ui, 1)
    ui.choose_class(2)
    ui.send(QEvent.Type.MouseButtonRelease, ui.hold(STROKES[2]))
    ui.choose_class(1)
    ui.hold([(122, 10), (122, 30)])
    ui.settle()
    assert count(ui.labels)
    end = ui.on_canvas(ui.layer, (122, 70))
    wait(0.02)
    ui.send(QEvent.Type.MouseMove, end, button=NO_BUTTON, held=LEFT)
    ui.send(QEvent.Type.MouseButtonRelease, end)
    ui.settle()
    assert (marks(ui)[122, 12:68] == 1).all()


def test_undo_takes_back_a_stroke_with_its_result_and_redo_brings_both_back(model):
    begin(model)
    states = []
    for number in (1, 2, 3):
        paint(model, number)
        states.append((marks(model).copy(), model.labels > 0, model.form.settings.model))
    for button, order in ((model.widget.undo_button, (1, 0)), (model.widget.redo_button, (1, 2))):
        for at in order:
            model.press(button)
            assert np.array_equal(marks(model), states[at][0])
            assert np.array_equal(model.labels > 0, states[at][1])
            assert model.form.settings.model == states[at][2]


def test_strokes_outlast_modes_runs_errors_and_the_widget(model):
    begin(model)
    paint(model, 1, 2, 3)
    rename(model, 2, "red")
    painted, image, taught = (
        marks(model).copy(),
        model.target.image.value,
        model.form.settings.model,
    )
    model.press(model.widget.clicking.mode)
    assert not model.widget.teaching.mode.isChecked()
    model.click(CENTRES[0])
    model.segment()
    model.viewer.add_image(DISCS)
    model.press(model.widget.segment)
    assert "channel" in model.status and "Use what I taught" in model.status
    model.widget.teaching.in_use.click()
    assert count(model.segment()) == 5
    model.close()
    model.open()
    model.target.image.value = image
    model.press(model.widget.teaching.mode)
    assert np.array_equal(marks(model), painted)
    assert model.form.settings.model == taught


def test_strokes_on_several_images_add_up_even_when_one_is_closed(model):
    begin(model)
    paint(model, 1, 2)
    model.viewer.layers.clear()
    begin(model, tinted(1))
    assert model.labels[CENTRES[0]]
    paint(model, 3)
    assert model.form.settings.model.classes == (1, 2, 3)
    assert "on 2 images" in model.status
    assert dice(model.labels, TRUTH) > 0.9


def test_a_stroke_whose_teaching_was_stopped_counts_in_the_next_run(model):
    begin(model)
    paint(model, 1, 2)
    marks(model)[30, 84:108] = 3
    model.widget.teacher.teach()
    model.press(model.playback.stop)
    assert model.form.settings.model.classes == (1, 2)
    model.segment()
    assert model.form.settings.model.classes == (1, 2, 3)


def test_deleting_the_strokes_of_an_open_image_takes_them_out(model):
    begin(model)
    paint(model, 1, 2)
    model.viewer.layers.remove(model.widget.teaching.sheet.layer)
    model.press(model.widget.teaching.mode)
    paint(model, 1, 3)
    assert model.form.settings.model.classes == (1, 3)


def test_slices_add_up_and_a_stroke_redoes_only_the_one_on_display(model):
    begin(model, np.stack([tinted(seed) for seed in range(3)]), axis_labels=tuple("tyx"))
    model.target.scope.value = "slices"
    model.viewer.dims.set_current_step(0, 0)
    paint(model, 1, at=[0])
    model.viewer.dims.set_current_step(0, 2)
    paint(model, 2, 3, at=[2])
    assert model.labels.any(axis=(1, 2)).tolist() == [False, False, True]
    assert all(dice(plane, TRUTH) > 0.9 for plane in model.segment())


@pytest.mark.parametrize("layers", [False, True])
def test_the_model_sees_every_channel(model, layers, choose_file, tmp_path):
    channels = np.stack([picture(KINDS == 2), picture(KINDS == 3, 1)])
    if layers:
        model.viewer.add_image(channels[0])
        begin(model, channels[1], blending="additive")
        model.widget.teaching.every_channel.click()
    else:
        begin(model, channels, axis_labels=tuple("cyx"))
    paint(model, 1, 2, at=[0] * (not layers))
    if not layers:
        model.viewer.dims.set_current_step(0, 1)
    paint(model, 3, at=[1] * (not layers))
    assert sum(layer.name.endswith("labels") for layer in model.viewer.layers) == 1
    labels = model.target.labels_shown(model.target.source).data
    assert model.form.settings.model.channels == 2
    assert dice(labels if layers else labels[0], TRUTH) > 0.9
    choose_file(tmp_path / "work.json")
    model.press(model.widget.save)
    recipe = napari_ldf.Recipe(settings=load_recipe(tmp_path / "work.json").settings)
    assert dice(napari_ldf.replay(np.moveaxis(channels, 0, -1), recipe), TRUTH) > 0.9


def test_unsure_marks_what_no_stroke_has_shown(model):
    image = tinted()
    image[TRUTH == 3] = (image[TRUTH == 3] + TINTS[1]) / 2
    begin(model, image)
    paint(model, 1, 2)
    model.press(model.widget.teaching.unsure)
    layers, unsure = model.viewer.layers, model.viewer.layers["unsure"]
    assert unsure.data[TRUTH == 3].mean() > 2 * unsure.data[TRUTH == 1].mean()
    assert layers.index(unsure) < layers.index(model.layer)
    before = unsure.data[TRUTH == 3].mean()
    model.stroke(2, (64, 54), (64, 70))
    assert unsure.data[TRUTH == 3].mean() < before / 2
    model.press(model.widget.teaching.mode)
    assert "unsure" not in layers


def test_clicked_objects_become_strokes_of_the_chosen_class(model):
    model.viewer.add_image(DISCS)
    model.press(model.widget.clicking.mode)
    model.click(CENTRES[0])
    clicked, panel = model.labels.copy(), model.widget.teaching
    model.press(panel.mode)
    model.press(panel.examples)
    assert (marks(model)[clicked > 0] == 2).all()
    assert (marks(model)[TRUTH == 0] == 1).sum() > 10 * (marks(model)[TRUTH == 0] == 2).sum()
    assert dice(model.labels, TRUTH) > 0.9
    assert np.array_equal(model.labels == 1, clicked == 1)
    model.press(panel.examples)
    assert "more objects" in model.status
    model.press(model.widget.undo_button)
    assert not marks(model).any()
    assert np.array_equal(model.labels, clicked)


def test_another_layer_can_give_the_strokes(model):
    strokes = np.zeros(TRUTH.shape, np.int32)
    strokes[30] = KINDS[30]
    model.viewer.add_image(tinted())
    layer = model.viewer.add_labels(100 * strokes)
    model.press(model.widget.teaching.copy)
    assert "Not copied" in model.status
    layer.data = strokes
    model.press(model.widget.teaching.copy)
    assert model.form.settings.model == napari_ldf.teach(
        tinted(), strokes, names=["background", "objects", "class 3"]
    )


def test_classes_have_their_area_and_share_here_in_exports_and_in_a_folder(
    model, choose_file, tmp_path, monkeypatch
):
    begin(model)
    model.type_in(model.target.geometry.sizes, "0.5 um")
    paint(model, 1, 2, 3)
    rename(model, 2, "=1+1 <b>")
    rename(model, 3, "=1+1 <b>")
    assert "name of its own" in model.status
    model.press(model.widget.measure)
    model.choose(model.widget.table.sets, "classes")
    shown = [float(row.share.text()[:-1]) / 100 for row in model.widget.teaching.classes.rows]
    assert model.widget.table.model.columns["class_name"][1] == "=1+1 <b>"
    for name in ("classes.csv", "classes.tif"):
        choose_file(tmp_path / name)
        model.press(model.widget.export)
    table, image = pd.read_csv(tmp_path / "classes.csv"), tifffile.imread(tmp_path / "classes.tif")
    assert (image == KINDS).mean() > 0.95
    assert np.allclose(shown, np.bincount(image.ravel())[1:] / image.size, atol=1e-3)
    assert np.allclose(table["area"], np.bincount(image.ravel())[1:] / 4)
    assert table["class_name"][1] == "'=1+1 <b>"

    (tmp_path / "in").mkdir()
    tifffile.imwrite(tmp_path / "in" / "other.tif", tinted(1, KINDS[:80]))
    folders = iter([tmp_path / "in", tmp_path / "out"])
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(next(folders)))
    choose_file("", replace=False)
    model.press(model.widget.folder)
    table = pd.read_csv(tmp_path / "out" / "classes.csv")
    classes = napari_ldf.segment(tinted(1, KINDS[:80]), model=model.form.settings.model).classes
    assert np.allclose(table["share"], np.bincount(classes.ravel())[1:] / classes.size, atol=1e-4)
    assert table["class_name"][1] == "'=1+1 <b>"


def test_strokes_classes_and_model_are_saved_and_wait_for_their_images(
    model, choose_file, tmp_path
):
    begin(model, name="first")
    paint(model, 1, 2)
    first = marks(model).copy()
    model.viewer.add_image(tinted(1))
    wait_until(lambda: model.widget.teaching.sheet is not None)
    paint(model, 3)
    rename(model, 3, "blå")
    second, labels, taught = marks(model).copy(), model.labels.copy(), model.form.settings.model
    choose_file(path := tmp_path / "work.json")
    model.press(model.widget.save)
    assert len(json.loads(path.read_bytes())["steps"]) == 1
    assert load_recipe(path).settings.model == taught
    model.close()
    model.viewer.layers.clear()
    model.open()

    model.viewer.add_image(tinted(1))
    model.press(model.widget.load)
    assert np.array_equal(model.labels, labels) and np.array_equal(marks(model), second)
    assert model.form.settings.model == taught
    assert model.context.classes[2].name == "blå"
    assert "Open first" in model.status
    choose_file(path := tmp_path / "again.json")
    model.press(model.widget.save)
    assert len(load_recipe(path).teaching.strokes) == 2
    model.viewer.add_image(tinted())
    model.settle()
    assert np.array_equal(marks(model), first)


def test_loading_keeps_the_strokes_that_were_there(model, choose_file, tmp_path):
    begin(model)
    paint(model, 1, 2)
    choose_file(tmp_path / "work.json")
    model.press(model.widget.save)
    paint(model, 3)
    earlier = model.widget.teaching.sheet.layer
    model.press(model.widget.load)
    assert earlier in model.viewer.layers and earlier.data.max() == 3
    assert marks(model).max() == 2


@pytest.mark.parametrize("agreed", [False, True])
def test_starting_again_asks_first(model, choose_file, agreed):
    begin(model)
    paint(model, 1, 2)
    choose_file("", replace=agreed)
    model.press(model.widget.teaching.again)
    assert marks(model).any() != agreed
    assert (model.form.settings.model is None) == agreed

"""Click mode, with mouse and key events sent to the real canvas."""

import numpy as np
import pytest
from gui.driver import CONTROL, SHIFT, wait_until
from gui.scenes import CENTRES, DISCS, TRUTH, balls, count, dice, picture

from napari_ldf.api import edits


@pytest.fixture
def clicking(ui):
    ui.viewer.add_image(DISCS)
    ui.key("K")
    return ui


def test_clicks_count_only_in_click_mode_and_on_objects(ui):
    ui.viewer.add_image(DISCS)
    ui.viewer.scene.camera.zoom *= 0.7
    ui.click(CENTRES[0])
    ui.key("K")
    ui.click((-8, 30))
    ui.click((64, 20))
    assert ui.layer is None
    assert ui.status.startswith("No object")
    ui.click(CENTRES[1])
    assert dice(ui.labels, TRUTH == 2) > 0.95
    assert ui.status == "Added object 1."


def test_dragging_pans_and_adds_nothing(clicking):
    centre = clicking.viewer.scene.camera.center
    clicking.drag([CENTRES[0], (34, 32), (40, 40)])
    assert clicking.viewer.scene.camera.center != centre
    assert clicking.layer is None


def test_fast_clicks_are_all_served_in_order_without_zooming(clicking):
    clicking.speed("slow")
    zoom, order = clicking.viewer.scene.camera.zoom, [3, 0, 4, 1, 2]
    for at in order:
        clicking.click(CENTRES[at], settle=False, double=at == 0)
    clicking.speed("full speed")
    clicking.settle()
    assert [clicking.labels[CENTRES[at]] for at in order] == [1, 2, 3, 4, 5]
    assert clicking.viewer.scene.camera.zoom == zoom


def test_the_snake_streams_with_its_control_points(clicking):
    live = clicking.context.live
    clicking.speed("slow")
    clicking.click(CENTRES[2], settle=False)
    clicking.playback.step.click()
    wait_until(lambda: live.points is not None or not clicking.context.worker.busy)
    assert live.outlines.nshapes == 1
    assert np.linalg.norm(live.points.data - CENTRES[2], axis=1).max() < 18
    clicking.speed("full speed")
    clicking.press(clicking.playback.pause)
    assert len(live.points.data) == 0


@pytest.mark.parametrize("selected", ["image", "labels", "other labels", "points"])
def test_undo_and_redo_restore_exact_states_whichever_layer_is_selected(clicking, selected):
    ui, states = clicking, [np.zeros(TRUTH.shape)]
    for centre in CENTRES[:3]:
        ui.click(centre)
        states.append(ui.labels.copy())
    ui.layer.paint((64, 125), 9)
    states.append(ui.labels.copy())
    ui.click(CENTRES[0], CONTROL | SHIFT)
    states.append(ui.labels.copy())
    assert count(ui.labels) == 3
    if selected == "other labels":
        ui.viewer.add_labels(np.zeros(TRUTH.shape, np.uint8))
    elif selected == "points":
        ui.viewer.add_points()
    else:
        ui.viewer.layers.selection.active = ui.viewer.layers[0] if selected == "image" else ui.layer
    for state in reversed(states[:-1]):
        ui.key("Ctrl+Z")
        assert np.array_equal(ui.labels, state)
    for state in states[1:]:
        ui.key("Ctrl+Shift+Z")
        assert np.array_equal(ui.labels, state)


def test_a_click_spares_kept_objects_and_widens_a_full_layer(clicking):
    own = np.zeros(TRUTH.shape, np.uint8)
    own[20:36, 32:60] = 255
    clicking.target.labels.value = clicking.viewer.add_labels(own.copy())
    clicking.click((28, 40))
    assert np.array_equal(clicking.labels, own)
    clicking.click((28, 20))
    assert np.array_equal(clicking.labels == 255, own == 255)
    assert dice(clicking.labels == 256, (TRUTH == 1) & (own == 0)) > 0.9


def test_shift_click_adds_a_part_and_paint_on_the_object_stays(ui):
    parts = balls((96, 128), [(48, 40), (48, 68)], 15)
    ui.viewer.add_image(picture(parts))
    ui.key("K")
    ui.click((48, 36))
    ui.layer.paint((20, 30), 1)
    ui.click((48, 72), SHIFT)
    assert count(ui.labels) == 1
    assert ui.labels[20, 30] == 1
    assert dice(ui.labels[30:], parts[30:]) > 0.93


def test_ctrl_click_splits_a_merged_pair_for_good(ui):
    pair = balls((96, 128), [(48, 40), (48, 66)], 15)
    ui.viewer.add_image(picture(pair))
    assert count(ui.segment()) == 1
    ui.key("K")
    ui.click((48, 68), CONTROL)
    assert dice(ui.labels, pair == 1) > 0.9
    ui.click((48, 68))
    assert count(ui.labels) == 2
    before = ui.labels.copy()
    assert np.array_equal(ui.segment(), before)


def test_ctrl_click_takes_one_object_at_a_time_from_a_cluster(ui):
    chain = balls((80, 150), [(40, 30 + 27 * at) for at in range(4)], 15)
    ui.viewer.add_image(picture(chain))
    before = ui.segment().copy()
    ui.key("K")
    ui.click((40, 30), CONTROL)
    assert np.array_equal(ui.labels[:, 70:], before[:, 70:])
    assert dice(ui.labels, chain > 1) > 0.93
    ui.click((40, 111), CONTROL)
    assert dice(ui.labels, np.isin(chain, (2, 3))) > 0.93
    ui.click((40, 111), SHIFT)
    assert dice(ui.labels, chain > 1) > 0.93


def test_taking_the_middle_of_a_triple_leaves_two_objects(model):
    chain = balls((80, 130), [(40, 35 + 27 * at) for at in range(3)], 15)
    model.viewer.add_image(picture(chain))
    model.target.labels.value = model.viewer.add_labels((chain > 0).astype(np.uint8))
    model.click((40, 62), CONTROL)
    assert sorted(model.labels[40, [35, 62, 89]]) == [0, 1, 2]
    assert count(model.labels) == 2
    model.press(model.widget.undo_button)
    assert np.array_equal(model.labels, chain > 0)


def test_a_key_steps_through_the_runners_up(ui):
    nested = picture(balls((128, 128), [(64, 64)], 36)) + 0.5 * balls((128, 128), [(64, 64)], 14)
    ui.viewer.add_image(nested)
    ui.key("K")
    ui.click((64, 64))
    first = ui.labels.copy()
    ui.key("N")
    assert count(ui.labels) == 1
    assert dice(ui.labels, first) < 0.9
    ui.key("Ctrl+Z")
    assert np.array_equal(ui.labels, first)


def test_rough_outlines_shrink_or_grow_to_their_objects(clicking):
    ui, centre = clicking, clicking.viewer.scene.camera.center
    ui.drag([(44, 42), (44, 82), (84, 82), (84, 42), (46, 42)], SHIFT)
    assert dice(ui.labels, TRUTH == 3) > 0.93
    assert ui.viewer.scene.camera.center == centre
    ui.viewer.add_shapes([[(14, 13), (6, 6)]], shape_type="ellipse", scale=(2, 2))
    ui.press(ui.widget.clicking.from_shapes)
    assert dice(ui.labels == 2, TRUTH == 1) > 0.93


def test_a_ctrl_drag_draws_a_box_and_outlines_its_object(clicking):
    ui, centre = clicking, clicking.viewer.scene.camera.center
    ui.drag([(81, 45), (60, 60), (47, 79)], CONTROL)
    assert dice(ui.labels, TRUTH == 3) > 0.93
    assert ui.viewer.scene.camera.center == centre
    assert np.allclose(
        ui.context.store(ui.target.source).steps[0].box, [(47, 45), (81, 79)], atol=1
    )


def test_rectangles_are_boxes_on_their_own_slices_and_one_undo_step(model):
    model.viewer.add_image(np.stack([DISCS] * 3), scale=(1, 2, 2))
    around = np.array([(0, -17, -17), (0, -17, 17), (0, 17, 17), (0, 17, -17)])
    places = [(at % 3, *centre) for at, centre in enumerate(CENTRES)] + [(0, 300, 300)]
    model.viewer.add_shapes([(around + at) * (1, 2, 2) for at in places], shape_type="rectangle")
    model.press(model.widget.clicking.from_shapes)
    made = model.labels.copy()
    for at in range(5):
        assert dice(made[at % 3] == at + 1, at + 1 == TRUTH) > 0.93
    assert [count(plane) for plane in made] == [2, 2, 1]
    model.press(model.widget.undo_button)
    assert not model.labels.any()
    model.press(model.widget.redo_button)
    assert np.array_equal(model.labels, made)


def test_boxes_that_overlap_share_no_pixel(model):
    pair = balls((96, 128), [(48, 40), (48, 68)], 15)
    model.viewer.add_image(picture(pair))
    model.viewer.add_shapes([[(32, 24), (64, 56)], [(32, 52), (64, 84)]], shape_type="rectangle")
    model.press(model.widget.clicking.from_shapes)
    assert min(dice(model.labels == label, pair == label) for label in (1, 2)) > 0.9


def test_a_box_on_one_slice_of_a_volume_gets_its_objects_depth(model):
    truth = balls((40, 64, 64), [(z, 30, 34) for z in range(14, 25)], 9) > 0
    model.viewer.add_image(picture(truth), axis_labels=tuple("zyx"))
    model.viewer.add_shapes([[(20, 24), (40, 44)]], shape_type="rectangle")
    model.press(model.widget.clicking.from_shapes)
    assert dice(model.labels, truth) > 0.9


def test_a_correction_gives_the_engine_the_object_as_it_is_and_only_real_clicks(model, monkeypatch):
    calls, engine = [], edits.frames
    monkeypatch.setattr(edits, "frames", lambda *a, **k: calls.append((a, k)) or engine(*a, **k))
    pair = balls((96, 128), [(48, 40), (48, 66)], 15)
    colours = picture(pair)[..., np.newaxis] * (1, 0.5, 0.2)
    model.viewer.add_image(colours, rgb=True)
    own = (pair > 0).astype(np.uint8)
    own[48:50, 10:30] = 1
    model.target.labels.value = model.viewer.add_labels(own.copy())
    model.click((48, 68), CONTROL)
    (((image, _, point), marks),) = calls
    assert np.array_equal(image, colours)
    assert (point, marks["include"], marks["exclude"]) == (None, [], [[48, 68]])
    assert np.array_equal(marks["previous"].labels, own)
    assert np.array_equal(model.labels[:, :35], own[:, :35])
    assert not model.labels[48, 68]


def test_hovering_previews_without_writing(clicking):
    live = clicking.context.live
    clicking.hover(CENTRES[3])
    wait_until(lambda: live.outlines is not None, 20)
    assert np.allclose(live.outlines.data[0].mean(axis=0), CENTRES[3], atol=2)
    assert clicking.layer is None
    clicking.hover((64, 20))
    wait_until(lambda: live.outlines.nshapes == 0, 20)


def test_the_brush_keeps_the_mouse(clicking):
    clicking.click(CENTRES[0])
    wait_until(lambda: clicking.layer._overlays["polygon"].visible)
    clicking.layer.mode = "paint"
    clicking.click(CENTRES[1])
    assert count(clicking.labels) == 1
    assert 0 < clicking.labels[TRUTH == 2].sum() < 150


def test_the_published_method_plots_its_histogram(clicking):
    clicking.context.click_form.set(preset="paper")
    clicking.click(CENTRES[0])
    plot = clicking.widget.clicking.histogram
    assert len(plot.fields["densities"]) == 2
    plot.resize(200, 130)
    drawn = plot.grab().toImage()
    assert len({drawn.pixel(x, y) for x in range(200) for y in range(0, 100, 2)}) > 10


def test_an_object_on_the_border_can_be_clicked_in_column_zero(ui):
    cut = balls((96, 96), [(48, 2), (48, 94)], 15)
    ui.viewer.add_image(picture(cut))
    ui.key("K")
    ui.click((48, 0))
    assert dice(ui.labels, cut == 1) > 0.93


PLACEMENTS = {
    "scale": {"scale": (0.5, 0.4), "translate": (300, -200)},
    "flip": {"scale": (-1, 1)},
    "rotate": {"rotate": 35, "scale": (2, 2), "translate": (5, 9)},
    "affine": {"affine": [[1.2, 0.3, 40], [-0.2, 1.1, 7], [0, 0, 1]], "shear": [0.1]},
    "units": {"scale": (0.5, 0.5), "translate": (3, 4), "units": ("um", "um")},
}


@pytest.mark.parametrize("name", [*PLACEMENTS, "transposed"])
def test_clicks_land_and_overlays_line_up_under_any_transform(ui, name):
    if name == "units":
        ui.viewer.add_image(np.zeros((9, 9)), scale=(500, 500), units=("nm", "nm"))
    image = ui.viewer.add_image(DISCS, **PLACEMENTS.get(name, {}))
    if name == "transposed":
        ui.viewer.dims.transpose()
    ui.viewer.reset_view()
    ui.key("K")
    ui.click(CENTRES[1])
    assert dice(ui.labels, TRUTH == 2) > 0.93
    for layer in (ui.layer, ui.context.live.outlines):
        offset = ui.on_canvas(layer, (3, 120)) - ui.on_canvas(image, (3, 120))
        assert np.abs(offset).max() < (0.01 if layer is ui.layer else 3)
    image.translate = np.add(image.translate, 10)
    assert np.allclose(ui.on_canvas(ui.layer, (3, 120)), ui.on_canvas(image, (3, 120)))
    assert np.array_equal(ui.context.live.outlines.translate, image.translate)

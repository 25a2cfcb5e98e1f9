"""Segment image: the button, the live view, the settings and what a run must leave alone."""

import threading

import numpy as np
import pytest
from gui.driver import wait, wait_until
from gui.scenes import CENTRES, DISCS, TRUTH, balls, count, dice, picture
from napari.layers import Labels, Shapes

import napari_ldf
from napari_ldf.api import planes
from napari_ldf.gui.layers import drawings, live, segments
from napari_ldf.gui.layers.coordinates import ViewSlice
from napari_ldf.gui.worker import THREAD_NAME


def region_shown(ui):
    return ui.context.live.region is not None and ui.context.live.region.visible


def pause_mid_run(ui):
    ui.press(ui.playback.step, settle=False)
    wait_until(lambda: region_shown(ui))


def job_threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith(THREAD_NAME)]


def test_button_gives_the_labels_of_the_python_call_and_their_outlines(ui):
    ui.viewer.add_image(DISCS, name="discs")
    assert np.array_equal(ui.segment(), napari_ldf.segment(DISCS).labels)
    assert dice(ui.labels, TRUTH) > 0.95
    assert ui.status == "5 objects found."
    _, labels, outlines = ui.viewer.layers
    assert isinstance(labels, Labels)
    assert isinstance(outlines, Shapes)
    assert ui.viewer.layers.selection.active is labels
    centres = [(path.min(axis=0) + path.max(axis=0)) / 2 for path in outlines.data]
    assert np.allclose(sorted(map(tuple, np.round(centres))), sorted(CENTRES), atol=1)


def test_steps_show_the_region_and_change_nothing_in_the_result(ui):
    ui.viewer.add_image(DISCS)
    pause_mid_run(ui)
    wait(0.1)
    assert ui.layer is None
    assert ui.playback.pause.text() == "Resume"
    best, outlined = 0, False
    while ui.context.worker.busy:
        if region_shown(ui):
            best = max(best, dice(ui.context.live.region.data, TRUTH))
            outlined |= ui.context.live.outlines is not None
        ui.press(ui.playback.step, settle=False)
        wait(0.05)
    assert best > 0.8
    assert outlined
    assert np.array_equal(ui.labels, napari_ldf.segment(DISCS).labels)
    assert not region_shown(ui)


@pytest.mark.parametrize("painted", [False, True])
def test_the_outlines_of_hundreds_of_objects_stay(model, painted):
    rows, columns = np.indices((400, 400)) % 25 - 12
    model.viewer.add_image(picture(np.hypot(rows, columns) < 8))
    if painted:
        model.segment()
        model.layer.paint((12, 12), 0)
    assert count(model.segment()) == 256
    layer = model.context.live.segments
    assert layer.visible and layer is model.viewer.layers[-1]
    starts = layer.data[:, 0]
    assert len(np.unique(starts // 25, axis=0)) == 256
    assert np.median(np.linalg.norm(starts % 25 - 12, axis=1)) == pytest.approx(8, abs=0.6)


@pytest.mark.parametrize(("most", "tolerance"), [(10**6, 0.1), (100, 0.3)])
def test_segments_lie_on_the_zero_level_and_close_around_it(monkeypatch, most, tolerance):
    monkeypatch.setattr(segments, "_MOST_SEGMENTS", most)
    level = 30.3 - np.linalg.norm(np.indices((80, 90)).T - (40.2, 47.5), axis=-1).T
    ends = segments.segments(level > 0, level)
    assert len(ends) <= most
    assert np.abs(np.linalg.norm(ends - (40.2, 47.5), axis=-1) - 30.3).max() < tolerance
    assert np.unique(ends.reshape(-1, 2), axis=0, return_counts=True)[1].min() == 2


def test_a_coarse_frame_is_drawn_where_its_level_crosses_zero():
    level = 30 - np.linalg.norm(np.indices((12, 12)).T * 8 + 3.5 - (45, 50), axis=-1).T
    frame = napari_ldf.Frame("", 0, level.astype(np.float32), (8, 8), (0, 0))
    plane = drawings.Plane((0, 1), (0, 0), (93, 96))
    drawn = drawings.of_frame(frame, plane, ViewSlice((0, 1), (0, 0)), whole=True)
    assert dice(drawn.region, balls(plane.shape, [(45, 50)], 30)) > 0.99
    assert np.abs(np.linalg.norm(drawn.paths[0] - (45, 50), axis=1) - 30).max() < 0.5


def test_playback_streams_frames(ui):
    ui.viewer.add_image(DISCS)
    added = []
    ui.viewer.layers.events.inserted.connect(note := lambda event: added.append(event.value.name))
    ui.speed("normal")
    ui.segment()
    ui.viewer.layers.events.inserted.disconnect(note)
    assert added[0] == "live region"
    assert [layer.name for layer in ui.viewer.layers[-2:]] == [ui.layer.name, "outlines"]
    assert count(ui.labels) == 5


@pytest.mark.parametrize("ending", ["stop", "delete image", "delete labels", "close dock"])
def test_a_run_can_be_cut_short(ui, ending):
    image = ui.viewer.add_image(DISCS)
    before, layer = ui.segment().copy(), ui.layer
    ui.form.load(ui.form.settings.replace(polarity="dark"))
    pause_mid_run(ui)
    if ending == "stop":
        ui.press(ui.playback.stop, settle=False)
    elif ending == "close dock":
        ui.viewer.window.remove_dock_widget(ui.dock)
    else:
        ui.viewer.layers.remove(image if ending == "delete image" else layer)
    assert not ui.context.worker.busy
    assert not region_shown(ui)
    ui.settle()
    assert not job_threads()
    assert np.array_equal(layer.data, before)
    assert layer.visible


def test_closing_the_window_ends_a_run(qapp, qtbot):
    import napari
    from gui.driver import Driver

    ui = Driver(napari.Viewer())
    ui.viewer.add_image(DISCS)
    pause_mid_run(ui)
    ui.viewer.window._qt_window.close()
    wait_until(lambda: not job_threads())
    assert not any(layer.name.endswith("labels") for layer in ui.viewer.layers)


def test_deleting_the_drawn_outlines_does_not_crash_the_viewer(ui):
    for _ in range(2):
        ui.viewer.add_image(DISCS)
        ui.segment()
        wait(0.1)
        ui.viewer.layers.clear()
    ui.viewer.add_image(DISCS)
    ui.viewer.add_labels(TRUTH)
    assert ui.viewer.screenshot(flash=False)[..., :3].any()


def test_a_moved_setting_runs_again_with_the_cache_and_is_one_undo_step(ui, monkeypatch):
    caches, steps = [], planes.frames
    monkeypatch.setattr(
        planes, "frames", lambda *a, **k: caches.append(k["cache"]) or steps(*a, **k)
    )
    ui.viewer.add_image(DISCS)
    ui.form.controls["sensitivity"].slider.setValue(0.6)
    ui.settle()
    assert ui.layer is None
    ui.segment()
    for value in (0.2, 0.3, 0.8):
        ui.form.controls["sensitivity"].slider.setValue(value)
    ui.form.controls["min_size"].editor.value = 5000
    ui.settle()
    assert count(ui.labels) == 0
    ui.form.controls["min_size"].editor.value = 0
    ui.settle()
    assert np.array_equal(ui.labels, napari_ldf.segment(DISCS, sensitivity=0.8).labels)
    assert caches[0] is not None
    assert all(cache is caches[0] for cache in caches)
    ui.press(ui.widget.undo_button)
    assert count(ui.labels) == 0


def test_automatic_values_are_shown_and_can_be_overridden(ui):
    ui.viewer.add_image(1 - DISCS)
    ui.segment()
    resolved, width = napari_ldf.segment(1 - DISCS).settings, ui.form.controls["object_width"]
    assert ui.form.controls["polarity"].editor.currentText() == f"auto ({resolved.polarity})"
    assert width.auto.isChecked()
    assert ui.form.controls["downsampling"].editor.value == resolved.downsampling
    ui.type_in(width.editor.native, "55")
    assert not width.auto.isChecked()
    assert ui.widget.segmenter.outcome.result.settings.object_width == 55
    width.auto.click()
    ui.settle()
    assert ui.widget.segmenter.outcome.result.settings == resolved


def test_a_bad_value_is_named_and_put_back(ui):
    ui.type_in(ui.form.controls["intensity_range"].editor, "plenty")
    assert "intensity_range" in ui.status
    assert ui.form.settings.intensity_range is None


def test_painting_erasing_and_clicks_survive_a_rerun(ui):
    ui.viewer.add_image(DISCS)
    ui.segment()
    layer, trimmed = ui.layer, ui.labels[CENTRES[0]]
    layer.paint((64, 125), 40)
    layer.paint((28, 16), 0)
    ui.key("K")
    before = ui.labels.copy()
    ui.form.set(min_size=5000)
    ui.settle()
    assert np.array_equal(ui.labels, np.where(np.isin(before, (40, trimmed)), before, 0))
    ui.click(CENTRES[2])
    clicked = ui.labels == ui.labels[CENTRES[2]]
    ui.form.set(min_size=0)
    ui.settle()
    assert np.array_equal(ui.labels == ui.labels[CENTRES[2]], clicked)
    assert count(ui.labels) == 6
    assert ui.status.startswith("6 objects")
    assert ui.labels[28, 16] == 0


def test_finding_nothing_and_not_converging_are_said(ui):
    ui.viewer.add_image(np.full((64, 64), 3.0))
    assert not ui.segment().any()
    assert ui.status.startswith("No objects")
    ui.viewer.add_image(DISCS)
    assert ui.status.startswith("Ready")
    ui.form.set(max_steps=1, solver="flow")
    ui.segment()
    assert "unfinished" in ui.status


def test_intermediate_images_come_and_go_as_layers(ui):
    image = ui.viewer.add_image(DISCS, scale=(2, 3))
    ui.segment()
    ui.widget.fields.click()
    ui.settle()
    force = ui.viewer.layers["force"]
    assert force.data[TRUTH > 0].mean() > 0 > force.data[TRUTH == 0].mean()
    assert np.array_equal(force.scale, image.scale)
    assert sum(layer.name.startswith(("h1", "h2")) for layer in ui.viewer.layers) == 2
    assert ui.target.image.values == [image]
    ui.widget.fields.click()
    assert "force" not in ui.viewer.layers


def test_rgb_works_whole_and_by_colour(ui):
    other = picture(balls(TRUTH.shape, [(64, 110)], 15))
    ui.viewer.add_image(np.stack([other, DISCS, DISCS], axis=-1).clip(0, 1), rgb=True)
    assert ui.segment().shape == TRUTH.shape
    assert all(ui.labels[centre] for centre in CENTRES)
    ui.target.channel.setCurrentText("red")
    assert count(ui.segment()) == 1


def test_a_mask_limits_the_runs_on_its_own_image_and_says_so(model):
    first = model.viewer.add_image(DISCS)
    mask = np.zeros(TRUTH.shape, np.uint8)
    mask[:46] = 1
    model.target.mask.value = model.viewer.add_labels(mask, name="top")
    assert count(model.segment()) == 2
    assert "Only inside top." in model.status
    model.viewer.add_image(picture(TRUTH, seed=1))
    assert count(model.segment()) == 5
    model.target.image.value = first
    assert model.target.mask.value.name == "top"


def test_objects_keep_their_ids_when_others_are_dropped_and_come_back(model):
    truth = balls((128, 140), [(4, 60), (50, 30), (60, 100), (100, 60), (124, 110)], 15)
    model.viewer.add_image(picture(truth))
    before = model.segment().copy()
    model.form.set(drop_border=True)
    model.settle()
    border = np.union1d(before[0], before[-1])
    assert np.array_equal(model.labels, np.where(np.isin(before, border), 0, before))
    assert count(model.segment()) == 3
    model.form.set(drop_border=False)
    model.settle()
    assert np.array_equal(model.labels, before)


def test_labels_widen_for_very_many_objects(ui, monkeypatch):
    def find(*_):
        yield (slice(0, 300),) * 2, napari_ldf.Frame("Done", 1, result=result)
        return result.labels

    found = np.arange(1, 90_001, dtype=np.int32).reshape(300, 300)
    result = napari_ldf.Result(found.shape, napari_ldf.Settings(), True, 90_000, found, (0, 0))
    monkeypatch.setattr(planes, "find", find)
    ui.viewer.add_image(np.zeros(found.shape))
    assert np.array_equal(ui.segment(), found)


def test_outlines_do_not_wait_for_napari_to_compile_its_shapes(model, monkeypatch):
    monkeypatch.setattr(live, "shapes_compiled", threading.Event())
    model.viewer.add_image(DISCS)
    model.segment()
    starts = model.context.live.segments.data[:, 0]
    assert model.context.live.outlines is None
    assert np.allclose(np.linalg.norm(starts[:, None] - CENTRES, axis=2).min(axis=1), 15, atol=1.5)

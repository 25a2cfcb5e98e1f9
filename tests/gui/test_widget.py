"""The plugin as napari sees it, and the widget as a newcomer does."""

import warnings
from importlib.resources import files

import numpy as np
import pytest
from gui.driver import wait, wait_until
from gui.scenes import DISCS
from napari.components import ViewerModel
from napari.layers import Labels
from npe2 import PluginManifest
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QAbstractButton, QComboBox, QFileDialog

from napari_ldf.click_settings import ClickSettings
from napari_ldf.gui import workarounds
from napari_ldf.gui.widget import SegmentWidget
from napari_ldf.settings import Settings

MANIFEST = PluginManifest.from_file(str(files("napari_ldf") / "napari.yaml"))


def test_the_manifest_is_valid_and_puts_the_widget_in_the_segment_menu():
    MANIFEST.validate_imports()
    (widget,) = MANIFEST.contributions.widgets
    assert widget.display_name == "Segment"
    assert MANIFEST.contributions.menus["napari/layers/segment"][0].command == widget.command


def test_it_works_on_a_viewer_without_a_window(qapp, qtbot):
    viewer = ViewerModel()
    viewer.add_image(DISCS, name="discs")
    qtbot.addWidget(widget := SegmentWidget(viewer))
    widget.segment.click()
    wait_until(lambda: all(worker.idle for worker in widget.workers))
    assert viewer.layers["discs labels"].data.max() == 5


def test_every_sample_opens_and_becomes_the_chosen_image(model):
    ui = model
    for sample in MANIFEST.contributions.sample_data:
        *_, layer = ui.viewer.open_sample("napari-ldf", sample.key)
        assert ui.target.source.layer is layer
        ui.viewer.layers.clear()


def test_every_setting_has_a_control(ui):
    for model, form in ((Settings, ui.form), (ClickSettings, ui.context.click_form)):
        assert set(model.model_fields) - set(form.controls) <= {"spacing", "choice", "model"}
        assert form.settings == model()


def test_controls_explain_themselves_and_disabled_ones_say_why(ui):
    assert "Open an image" in ui.status
    assert "Open an image" in ui.widget.segment.toolTip()
    ui.viewer.add_image(DISCS)
    assert ui.widget.segment.isEnabled()
    assert "no labels yet" in ui.widget.export.toolTip()
    headers = [fold.header for fold in ui.widget.folds]
    controls = ui.widget.findChildren(QAbstractButton) + ui.widget.findChildren(QComboBox)
    assert all(control.toolTip() for control in controls if control not in headers)
    assert sum(control.isVisible() and control.isEnabled() for control in controls) <= 20


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_it_fits_a_small_screen(ui, theme):
    ui.viewer.theme = theme
    ui.viewer.add_image(np.zeros((4, 9, 9)), name="long " * 40)
    wait(0.05)
    widget, content = ui.widget, ui.widget.scroller.widget()
    # 768 pixels, less the title bar, menus, status bar and the dock's own title.
    assert content.sizeHint().height() + widget.playback.sizeHint().height() <= 650
    for fold in widget.folds:
        fold.header.click()
    wait(0.05)
    assert content.width() <= widget.scroller.viewport().width()
    assert widget.minimumSizeHint().width() <= 360
    assert widget.minimumSizeHint().height() <= 300


@pytest.mark.parametrize("key", "KT")
def test_the_table_takes_no_room_from_the_main_controls_or_the_labels(ui, key):
    window = ui.widget.window()
    size = window.size()
    window.resize(1366, 700)  # 768 pixels, less the title bar and a task bar.
    ui.viewer.add_image(np.stack([[DISCS] * 2] * 3), axis_labels=tuple("tcyx"))
    ui.segment()
    ui.key(key)
    if key == "T":
        ui.choose_class(8)
    ui.press(ui.widget.measure)
    wait(0.1)
    save, height = ui.widget.save, window.height()
    visible = save.visibleRegion().boundingRect()
    window.resize(size)
    assert visible == save.rect()
    assert ui.layer in ui.viewer.layers[-3:]
    assert height <= 720


def test_napari_still_has_what_the_workarounds_use_and_a_change_is_named(ui, monkeypatch):
    monkeypatch.setattr(workarounds, "_guarded", [])
    with warnings.catch_warnings():
        warnings.simplefilter("error", workarounds.NapariChangedWarning)
        workarounds.guard_layer_removal(ui.viewer)
        workarounds.add_in_stages(ui.viewer, layer := Labels(np.zeros((9, 9), int)), select=False)
        workarounds.skip_thumbnail(layer)
    assert ui.viewer.layers.selection.active is None
    with pytest.warns(workarounds.NapariChangedWarning, match="cannot find its canvas"):
        workarounds.guard_layer_removal(type("Changed", (), {"window": None})())


def test_layer_names_stay_plain_text(ui, monkeypatch):
    suggested = []
    monkeypatch.setattr(
        QFileDialog, "getSaveFileName", lambda *a, **_: suggested.append(a[2]) or ("", "")
    )
    ui.viewer.add_image(DISCS).name = "../<b>=1+1</b>"
    assert ui.target.image.currentText() == "../<b>=1+1</b>"
    ui.segment()
    ui.press(ui.widget.export)
    assert suggested[0].endswith("b_1_1_b_labels")
    assert ".." not in suggested[0]
    assert ui.playback.status.textFormat() == Qt.TextFormat.PlainText


def test_closing_gives_the_viewer_back_as_it_was(ui):
    def hooks():
        viewer = ui.viewer
        mouse = viewer.mouse_drag_callbacks, viewer.mouse_double_click_callbacks
        return [*map(list, mouse), dict(viewer.keymap), dict(labels.keymap)]

    ui.close()
    ui.viewer.add_image(DISCS)
    labels = ui.viewer.add_labels(np.zeros(DISCS.shape, int))
    before = hooks()
    ui.open()
    ui.key("K")
    assert all(now != then for now, then in zip(hooks(), before, strict=True))
    ui.close()
    assert hooks() == before

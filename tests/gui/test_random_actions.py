"""Seeded random use of the widget never raises, hangs, leaks a thread or loses kept labels."""

import threading

import numpy as np
import pytest
from gui.driver import CONTROL, PLAIN, SHIFT, wait
from gui.scenes import CENTRES, DISCS

from napari_ldf.gui.worker import THREAD_NAME

KEPT = (slice(None), slice(60, 68), slice(2, 12))


@pytest.mark.parametrize("seed", range(2))
def test_random_actions(ui, seed):
    random, viewer = np.random.default_rng(seed), ui.viewer
    own = np.zeros((3, *DISCS.shape), np.uint8)
    own[KEPT] = 250
    kept = viewer.add_labels(own)

    def pick(items):
        return items[random.integers(len(items))]

    def press(button):
        return lambda: button().isEnabled() and ui.press(button(), settle=False)

    def click():
        ui.widget.clicking.mode.setChecked(True)
        point = (viewer.dims.current_step[0], *(pick(CENTRES) + random.integers(-8, 9, 2)))
        ui.click(point, pick([PLAIN, PLAIN, SHIFT, CONTROL, CONTROL | SHIFT]), settle=False)

    def stroke():
        ui.widget.teaching.mode.setChecked(True)
        for number, point in ((1, (64, 120)), (pick([2, 3]), pick(CENTRES))):
            ui.widget.teaching.sheet.layer.paint((1, *point), number)

    def delete():
        if (layer := pick(viewer.layers)) is not kept:
            viewer.layers.remove(layer)

    def reopen():
        ui.close()
        ui.open()

    actions = [
        *[click] * 5,
        *[press(lambda: ui.widget.segment)] * 2,
        press(lambda: ui.playback.stop),
        press(lambda: ui.playback.pause),
        press(lambda: ui.playback.step),
        press(lambda: ui.widget.measure),
        press(lambda: ui.widget.clicking.follow),
        lambda: ui.key(pick(["Ctrl+Z", "Ctrl+Z", "Ctrl+Shift+Z", "N"]), settle=False),
        stroke,
        stroke,
        lambda: ui.widget.teaching.unsure.click(),
        lambda: ui.hover((viewer.dims.current_step[0], *pick(CENTRES))),
        lambda: ui.speed(pick(["normal", "full speed"])),
        lambda: ui.form.set(sensitivity=random.random()),
        lambda: ui.widget.fields.click(),
        lambda: ui.target.scope.setCurrentIndex(pick(range(3))),
        lambda: setattr(ui.target.labels, "value", pick([kept, kept, None])),
        lambda: ui.layer and ui.layer.paint((1, 110, 64), 77),
        lambda: viewer.dims.set_current_step(0, random.integers(3)),
        lambda: setattr(pick(viewer.layers), "name", f"<i>{random.integers(3)}"),
        lambda: viewer.layers.move(pick(range(len(viewer.layers))), 0),
        lambda: setattr(viewer.layers.selection, "active", pick(viewer.layers)),
        lambda: setattr(viewer.dims, "ndisplay", pick([2, 2, 3])),
        lambda: setattr(viewer.dims, "order", pick([(0, 1, 2), (0, 1, 2), (0, 2, 1), (1, 0, 2)])),
        delete,
        lambda: random.random() < 0.3 and reopen(),
    ]
    for _ in range(70):
        if ui.target.source is None:
            viewer.add_image(np.stack([DISCS] * 3))
            ui.target.labels.value = kept
        pick(actions)()
        wait(pick([0, 0.01, 0.08]))
        assert (kept.data[KEPT] == 250).all()
    ui.close()
    assert (kept.data == 250).sum() == kept.data[KEPT].size
    assert not [thread for thread in threading.enumerate() if thread.name.startswith(THREAD_NAME)]

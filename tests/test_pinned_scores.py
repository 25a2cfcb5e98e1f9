"""Scores on generated scenes that guard each refit of the networks.

None of these scenes is drawn by the generators in `training`. A score may rise freely, but may fall
by no more than `MARGIN`. After a better refit, pin the scores that ``pytest -s`` prints.
"""

import numpy as np
import pytest
from scipy import ndimage

from benchmarks.clicks import innermost, tight_box, true_objects
from benchmarks.measures import dice, iou, object_f1
from napari_ldf import samples, segment, segment_at
from napari_ldf.cell_samples import culture

MARGIN = 0.05


def grains():
    return samples.grains(7).truth[:320, :320]


def faint_grains():
    """Contrast of 1.5 times the noise, on a ramp of 5 times the contrast."""
    return samples.light(grains(), 24, 120, 16, blur=1), grains()


def stained_grains():
    """Mottled purple on mottled pink."""
    mottle = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(2, 320, 320)), (0, 2, 2))
    purple = ndimage.gaussian_filter((grains() > 0) * (0.7 + 1.2 * mottle[0]), 1)
    stains = np.dstack([purple, 0.4 + mottle[1]]) @ [(0.65, 0.7, 0.29), (0.07, 0.99, 0.11)]
    return np.random.default_rng(1).normal(240 * np.exp(-stains), 5), grains()


def framed_grains():
    """A round field with black corners."""
    field = np.hypot(*np.indices((320, 320)) - 160) < 170
    return samples.light(grains(), -40, blur=1) * field, grains() * field


def faint_vessels():
    truth = samples.vessels(7).truth
    return samples.light(truth, -20, 100, 10, blur=1), truth


def nuclei():
    scene = culture((256, 256), 30, cover=1, noise=0.12, seed=7)
    return scene.channels["DAPI"], scene.nuclei


def walled_cells():
    scene = culture((256, 256), membranes=True, cover=1, seed=7)
    return scene.channels["membrane"], scene.cells


def touching_cells():
    scene = culture((256, 256), seed=7)
    return scene.channels["tubulin"], scene.cells


def volume():
    truth = samples.nuclei_3d(7).truth[:, :80, :80].repeat(2, axis=0)
    return samples.light(truth, 40, 80, 16, blur=1), truth


def check(scores, pinned):
    print(tuple(round(float(score), 2) for score in scores))
    np.testing.assert_array_less(np.subtract(pinned, MARGIN), scores)


BUTTON = {
    faint_grains: (0.93, 0.92),
    stained_grains: (0.97, 0.99),
    framed_grains: (0.97, 0.98),
    faint_vessels: (0.89,),
    nuclei: (0.96, 1.0),
    volume: (0.95,),
}
"""Dice and, where there are many objects, F1."""

CLICK = {
    faint_grains: (0.88, 0.87),
    stained_grains: (0.96, 0.97),
    nuclei: (0.87, 0.93),
    walled_cells: (0.95, 0.97),
    touching_cells: (0.68, 0.94),
    volume: (0.85, 0.85),
}
"""The mean IoU of a click, and of a box."""


@pytest.mark.parametrize("scene", BUTTON)
def test_button(scene):
    (image, truth), pinned = scene(), BUTTON[scene]
    labels = segment(image, split=True).labels
    check([dice(labels, truth), object_f1(labels, truth)][: len(pinned)], pinned)


@pytest.mark.parametrize("scene", CLICK)
def test_click_and_box(scene):
    image, truth = scene()
    scores = [
        (
            iou(segment_at(image, innermost(each)).labels, each),
            iou(segment_at(image, None, box=tight_box(each)).labels, each),
        )
        for each in true_objects(truth)
    ]
    check(np.mean(scores, axis=0), CLICK[scene])

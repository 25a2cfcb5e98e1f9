"""Record the manual's animation and screenshots from the real window, into docs/images.

xvfb-run -a -s "-screen 0 1366x768x24" python -m scripts.record
"""

import os
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from qtpy.QtCore import QEvent

from tests.gui.tissue import TISSUE_STROKES

FOLDER = Path(__file__).parent.parent / "docs" / "images"
ARROW = np.array([(0, 0), (0, 17), (4, 13), (7, 20), (10, 19), (7, 12), (12, 12)])


class Studio:
    def __init__(self):
        import napari

        from tests.gui import driver

        self.driver, self.viewer = driver, napari.Viewer()
        self.window = self.viewer.window._qt_window
        self.window.move(0, 0)
        self.ui = driver.Driver(self.viewer)
        self.ui.settle()
        self.frames, self.pointer = [], np.array([330.0, 300.0])

    def open(self, sample, size):
        self.viewer.dims.ndisplay = 2
        self.viewer.layers.clear()
        self.window.resize(*size)
        self.ui.widget.reset.click()
        *_, layer = self.viewer.open_sample("napari-ldf", sample)
        self.driver.wait(0.5)
        self.viewer.reset_view()
        return layer

    def grab(self):
        self.driver.wait(0.15)
        return Image.fromqpixmap(self.window.screen().grabWindow(self.window.winId())).convert(
            "RGB"
        )

    def save(self, name):
        self.grab().quantize(192, dither=Image.Dither.NONE).save(FOLDER / name, optimize=True)

    def film(self, milliseconds):
        """Add a frame. The pointer is drawn in, because a screen grab does not hold it."""
        frame = self.grab()
        ImageDraw.Draw(frame).polygon([*map(tuple, ARROW + self.pointer)], "white", "black")
        self.frames.append((frame, milliseconds))

    def glide(self, widget, place=None, frames=6):
        corner = widget.mapTo(self.window, widget.rect().topLeft())
        place = (widget.width() / 2, widget.height() / 2) if place is None else place
        for point in np.linspace(self.pointer, np.add((corner.x(), corner.y()), place), frames):
            self.pointer = point
            self.film(50)

    def paint(self, layer, points):
        """Film a stroke while the button is down, and wait for its result and the shares."""
        end = self.ui.hold(points)
        self.glide(self.ui.canvas.native, end, frames=2)
        self.ui.send(QEvent.Type.MouseButtonRelease, end)
        self.rest()

    def rest(self):
        for _ in range(2):
            self.ui.settle()
            self.driver.wait(0.3)

    def film_job(self, most, milliseconds):
        """Film the running job, whose playback is slowed so that no frame is missed."""
        first = len(self.frames)
        while self.ui.context.worker.busy:
            self.film(milliseconds)
        taken = self.frames[first:]
        self.frames[first:] = taken[:: len(taken) // most + 1]


def animation(studio):
    ui = studio.ui
    docks = [
        studio.viewer.window._qt_viewer.dockLayerControls,
        studio.viewer.window._qt_viewer.dockLayerList,
    ]
    for dock in docks:
        dock.hide()
    studio.open("vessels", (880, 620))
    studio.film(500)
    studio.glide(ui.widget.segment)
    ui.speed("normal")
    ui.context.playback_seconds = 8
    ui.press(ui.widget.segment, settle=False)
    studio.film_job(22, 120)
    studio.film(1500)

    layer = studio.open("shapes", (880, 620))
    studio.glide(ui.widget.clicking.mode)
    ui.press(ui.widget.clicking.mode)
    for point in innermost_points("shapes")[:2]:
        studio.glide(ui.canvas.native, ui.on_canvas(layer, point))
        ui.context.playback_seconds = 20
        ui.click(point, settle=False)
        studio.film_job(18, 70)
        studio.film(900)
    ui.press(ui.widget.clicking.mode)

    layer = begin_teaching(studio, (880, 620))
    for number, points in TISSUE_STROKES[:5]:
        ui.choose_class(number)
        studio.glide(ui.canvas.native, ui.on_canvas(layer, points[0]), frames=3)
        studio.paint(layer, points)
        studio.film(700)
    studio.film(1500)
    stop_teaching(studio)
    for dock in docks:
        dock.show()

    pictures, durations = zip(*studio.frames, strict=True)
    # One palette for all frames lets the file hold only what changes between them.
    sheet = Image.fromarray(np.vstack([np.asarray(picture) for picture in pictures[::6]]))
    palette = sheet.quantize(96, Image.Quantize.MAXCOVERAGE, kmeans=2)
    first, *rest = (p.quantize(palette=palette, dither=Image.Dither.NONE) for p in pictures)
    first.save(FOLDER / "demo.gif", save_all=True, append_images=rest, duration=durations, loop=0)


def begin_teaching(studio, size):
    ui, panel = studio.ui, studio.ui.widget.teaching
    layer = studio.open("tissue", size)
    layer.name = "tissue"
    ui.press(panel.mode)
    ui.press(panel.add)
    for row, name in zip(panel.classes.rows[1:], ("brown", "blue"), strict=True):
        ui.type_in(row.name, name)
    return layer


def stop_teaching(studio):
    studio.ui.widget.teaching.mode.setChecked(False)
    studio.ui.widget.teacher.start_again()


def teaching(studio):
    """The tutorial's stained tissue."""
    ui = studio.ui
    begin_teaching(studio, (1280, 720))
    for number, points in TISSUE_STROKES:
        ui.stroke(number, *points)
    studio.rest()
    studio.save("teach.png")
    ui.press(ui.widget.measure)
    ui.choose(ui.widget.table.sets, "classes")
    studio.viewer.reset_view()
    studio.save("classes.png")
    ui.choose(ui.widget.table.sets, "objects")
    ui.widget.table.parent().hide()
    stop_teaching(studio)


def innermost_points(sample):
    from scipy import ndimage

    from napari_ldf import samples

    objects, count = ndimage.label(getattr(samples, sample)().truth)
    depth = ndimage.distance_transform_edt(objects)
    return ndimage.maximum_position(depth, objects, range(1, count + 1))


def screenshots(studio):
    ui, size = studio.ui, (1280, 720)
    ui.speed("full speed")
    studio.open("nuclei_3d", size)
    ui.form.set(split=True)
    ui.segment()
    ui.press(ui.widget.surface)
    studio.viewer.scene.camera.angles = (-35, 20, 0)
    studio.viewer.scene.camera.zoom *= 0.8
    studio.save("volume.png")

    studio.open("grains", size)
    ui.form.set(split=True)
    ui.segment()
    studio.save("widget.png")
    ui.key("K")
    ui.press(ui.widget.measure)
    studio.viewer.reset_view()
    ui.widget.table.view.selectRow(2)
    studio.save("measure.png")


def experiments(studio):
    """The tutorial's second channel, cells and vessels."""
    ui, size, panel = studio.ui, (1280, 720), studio.ui.widget.experiment
    ui.speed("full speed")
    ui.widget.clicking.mode.setChecked(False)
    studio.open("culture", size)
    ui.segment()
    ui.press(ui.widget.measure)
    table = ui.widget.table
    table.ranges.column.value = "intensity_mean_GFP"
    table.ranges.colour.click()
    table.view.scrollTo(table.model.index(0, [*table.model.columns].index("intensity_mean_GFP")))
    studio.viewer.reset_view()
    studio.save("channels.png")

    table.ranges.colour.click()
    panel.header.setChecked(True)
    ui.choose(panel.cells, "tubulin")
    ui.choose(panel.spots, "GFP")
    ui.choose(table.sets, "cells")
    table.ranges.column.value = "spots_count"
    ui.widget.scroller.ensureWidgetVisible(panel.skeleton)
    studio.save("cells.png")

    studio.open("vessels", size)
    ui.segment()
    panel.skeleton.click()
    ui.settle()
    ui.choose(table.sets, "branches")
    ui.widget.scroller.ensureWidgetVisible(panel.skeleton)
    studio.save("vessels.png")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        # napari's defaults, and none of the user's own settings changed.
        os.environ["NAPARI_CONFIG"] = str(Path(folder) / "settings.yaml")
        studio = Studio()
        animation(studio)
        teaching(studio)
        screenshots(studio)
        experiments(studio)
        studio.viewer.close()

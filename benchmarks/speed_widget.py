"""Time the widget in a real window, beside the Python calls plus napari's own work.

python -m benchmarks.speed_widget [--quick]        (with no display: xvfb-run -a python ...)
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from statistics import median

import numpy as np

import napari_ldf
from benchmarks.tables import HEADER, markdown, publish
from napari_ldf.gui.layers.segments import segments
from napari_ldf.samples import light


def discs(size, across):
    """`across` by `across` discs under uneven light, and their centres."""
    pitch = size / across
    offsets = np.arange(size) % pitch - pitch / 2
    truth = np.hypot(offsets[:, np.newaxis], offsets) < pitch / 4
    return light(truth, 60, 80, 6, 0), [((at + 0.5) * pitch,) * 2 for at in range(across)]


class Bench:
    def __init__(self, repeats):
        import napari

        from tests.gui import driver

        self.repeats, self.driver = repeats, driver
        self.viewer = napari.Viewer()
        self.viewer.window.resize(1366, 768)
        self.ui = driver.Driver(self.viewer)
        self.ui.settle()

    def show(self, image):
        self.viewer.layers.clear()
        self.viewer.add_image(image)
        self.driver.wait(0.5)

    def until_drawn(self, work):
        """Seconds from the start of some work until the canvas shows its result."""
        start = time.perf_counter()
        work()
        self.ui.canvas.native.repaint()
        return time.perf_counter() - start

    def gaps(self, work):
        """The longest time for which the event loop does not turn during some work."""
        from qtpy.QtCore import Qt, QTimer

        ticks, timer = [time.perf_counter()], QTimer()
        timer.setTimerType(Qt.TimerType.PreciseTimer)
        timer.timeout.connect(lambda: ticks.append(time.perf_counter()))
        timer.start(1)
        work()
        self.driver.wait(0.3)
        timer.stop()
        return np.diff(ticks).max()

    def press(self, image):
        def by_hand(outlined):
            result = napari_ldf.segment(image)
            self.viewer.add_labels(result.labels.astype(np.uint16))
            if outlined:
                rings = [ring for outline in result.outlines for ring in outline.rings]
                self.viewer.add_shapes(rings, shape_type="path")
            else:  # too many for a Shapes layer, here as in the widget
                start, stop = segments(result.labels, result.level).swapaxes(0, 1)
                self.viewer.add_vectors(np.stack([start, stop - start], 1), vector_style="line")
            self.driver.wait(0)

        ours, peer = [], []
        for _ in range(self.repeats):
            self.show(image)
            ours.append(self.until_drawn(self.ui.segment))
            outlined = "outlines" in self.viewer.layers
            self.show(image)
            peer.append(self.until_drawn(lambda outlined=outlined: by_hand(outlined)))
        return median(ours), median(peer)

    def run_gaps(self, image, speed, *, first):
        """`first` is an image's first run, for which napari has to add a Labels layer."""
        path = [(len(image) / 2 + 20 * at,) * 2 for at in range(15)]
        ours, peer = [], []
        self.ui.speed(speed)
        for _ in range(self.repeats):
            self.show(image)
            if not first:
                self.ui.segment()
                self.driver.wait(0.5)
            ours.append(self.gaps(self.ui.segment))
            peer.append(self.gaps(lambda: self.ui.drag(path)))
        self.ui.speed("full speed")
        return median(ours), median(peer)

    def click(self, image, centres):
        def by_hand(centre):
            result = napari_ldf.segment_at(image, centre)
            labels.data[result.box] += result.patch
            labels.refresh()
            shapes.data = []
            shapes.add_paths(result.outlines[0].rings)
            self.driver.wait(0)

        self.show(image)
        self.ui.key("K")
        places = [self.ui.on_canvas(self.viewer.layers[0], centre) for centre in centres]
        ours = [self.until_drawn(lambda at=at: self.ui.click_at(at)) for at in places]
        self.ui.key("K")
        self.show(image)
        labels = self.viewer.add_labels(np.zeros(image.shape, np.uint16))
        shapes = self.viewer.add_shapes()
        return median(ours), median(self.until_drawn(lambda at=at: by_hand(at)) for at in centres)

    def strokes(self):
        """The tutorial's strokes at twice the size: seconds to a result, and the longest stalls."""
        from qtpy.QtCore import QEvent, QEventLoop
        from skimage import data, transform

        from tests.gui.tissue import TISSUE_STROKES

        ui, seconds, gaps = self.ui, [], []
        image = transform.rescale(data.immunohistochemistry(), 2, 3, channel_axis=-1)
        self.show((255 * image).round().astype(np.uint8))
        panning = self.gaps(lambda: ui.drag([(512 + 10 * at,) * 2 for at in range(15)]))
        ui.key("T")

        def let_go(place):
            loop, worker, idle = QEventLoop(), ui.context.worker, []

            def note():
                idle.append(worker.idle)
                if idle[-1] and not all(idle):
                    loop.quit()

            ended = worker.changed.connect(note)
            ui.send(QEvent.Type.MouseButtonRelease, place)
            loop.exec()
            worker.changed.disconnect(ended)
            assert worker.idle and (not seconds or "found" in ui.status)

        for number, points in TISSUE_STROKES:
            ui.choose_class(number)
            place = ui.hold(2 * np.array(points))
            self.driver.wait(0.1)
            gaps.append(
                self.gaps(lambda at=place: seconds.append(self.until_drawn(lambda: let_go(at))))
            )
            ui.settle()
        ui.key("T")
        # The first stroke has no result, and the second has the image's features to compute.
        return (seconds[1], median(seconds[2:])), (median(gaps[1:]), panning)


def after_installing():
    """Seconds from a press to a run's labels and then a click's, with nothing compiled."""
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-m", "benchmarks.speed_widget", "--first"]
        return float(subprocess.check_output(command, env={**os.environ, "NUMBA_CACHE_DIR": cache}))


def first_use():
    import napari

    from tests.gui import driver

    viewer, (image, centres) = napari.Viewer(), discs(512, 5)
    viewer.add_image(image)
    ui = driver.Driver(viewer)
    start = time.perf_counter()
    ui.press(ui.widget.segment, settle=False)
    driver.wait_until(lambda: ui.context.worker.idle)
    ui.target.labels.value = None
    ui.key("K", settle=False)
    ui.click(centres[2], settle=False)
    driver.wait_until(lambda: ui.context.worker.idle)
    print(time.perf_counter() - start, flush=True)
    assert ui.labels.any()
    viewer.close()


def main(quick: bool = False) -> None:
    size = 1024 if quick else 2048
    (few, centres), (many, _) = discs(size, 10), discs(size, 71)
    bench = Bench(1 if quick else 7)
    bench.show(few)
    bench.ui.segment()  # The first layer of each kind also compiles napari's shaders.
    shown, panned = "Python call + showing the layers", "panning"
    rows = [
        (f"Press to final layers, {size}², 100 objects", shown, bench.press(few), "1.5"),
        (f"Press to final layers, {size}², 5,041 objects", shown, bench.press(many), "1.5"),
        (f"Click to final layers, {size}²", shown, bench.click(few, centres), "1.3"),
    ]
    for run, speed in (("first", "full speed"), ("first", "normal speed"), ("later", "full speed")):
        gaps = bench.run_gaps(many, speed, first=run == "first")
        rows.append((f"Longest stall, 5,041 objects, {run} run, {speed}", panned, gaps, "2"))
    strokes, gaps = bench.strokes()
    rows.append(("Longest stall after a stroke, 1024² RGB", panned, gaps, "2"))
    bench.viewer.close()
    first = after_installing()
    table = [
        (
            work,
            f"{1e3 * a:.0f} ms",
            f"{1e3 * b:.0f} ms, {peer}",
            f"{a / b:.2f}",
            most and f"<= {most}",
        )
        for work, peer, (a, b), most in rows
    ]
    for which, seconds in zip(("first result", "later results"), strokes, strict=True):
        work = f"End of a stroke to the {which}, 1024² RGB"
        table.append((work, f"{1e3 * seconds:.0f} ms", None, None, "<= 300 ms"))
    work = "First result and first click after installing"
    table.append((work, f"{first:.1f} s", None, None, "<= 5 s"))
    publish("speed-widget", markdown(HEADER, table))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="smaller images and one repeat")
    parser.add_argument("--first", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    first_use() if arguments.first else main(arguments.quick)

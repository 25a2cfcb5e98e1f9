"""Using the widget in a real window as a user would. The benchmark and the recorder use it too."""

import time
from types import SimpleNamespace

import numpy as np
from qtpy.QtCore import QEvent, QEventLoop, QPoint, QPointF, Qt, QTimer
from qtpy.QtGui import QKeySequence, QMouseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication

LEFT, NO_BUTTON = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton
PLAIN = Qt.KeyboardModifier.NoModifier
SHIFT, CONTROL = Qt.KeyboardModifier.ShiftModifier, Qt.KeyboardModifier.ControlModifier


def wait_until(condition, seconds=180):
    """Run the event loop, with the GIL free as it is in real use."""
    loop, timer, end = QEventLoop(), QTimer(), time.monotonic() + seconds
    timer.timeout.connect(lambda: (condition() or time.monotonic() > end) and loop.quit())
    timer.start(2)
    loop.exec()
    timer.stop()
    assert time.monotonic() <= end or condition(), "timed out"


def wait(seconds):
    end = time.monotonic() + seconds
    wait_until(lambda: time.monotonic() > end)


class Driver:
    def __init__(self, viewer):
        self.viewer = viewer
        self.open()

    def open(self):
        self.canvas = self.viewer.window._qt_viewer.canvas
        self.dock, self.widget = self.viewer.window.add_plugin_dock_widget("napari-ldf", "Segment")
        self.attach()

    def attach(self):
        self.context, self.playback = self.widget.context, self.widget.playback
        self.target, self.form = self.context.target, self.context.form
        self.speed("full speed")

    def close(self):
        self.viewer.window.remove_dock_widget(self.dock)
        self.settle()

    @property
    def status(self):
        return self.playback.status.text()

    @property
    def layer(self):
        return self.target.labels.value

    @property
    def labels(self):
        return self.layer.data[0] if self.layer.multiscale else self.layer.data

    def speed(self, name):
        choice = self.playback.speed
        choice.setCurrentIndex(choice.findText(name, Qt.MatchFlag.MatchStartsWith))

    def settle(self):
        def idle():
            QApplication.sendPostedEvents(None, QEvent.Type.MetaCall)  # A stroke's teaching.
            return all(worker.idle for worker in self.widget.workers)

        wait_until(idle)

    def press(self, button, settle=True):
        assert button.isEnabled(), button.toolTip()
        QTest.mouseClick(button, LEFT)
        if settle:
            self.settle()

    def choose(self, drop_down, value):
        drop_down.value = value
        drop_down.activated.emit(drop_down.currentIndex())
        self.settle()

    def drag_range(self, low, high):
        """Drag over the histogram beside the table."""
        plot = self.widget.table.ranges.histogram
        start, stop = (QPoint(round(plot.place_of(end)), 10) for end in (low, high))
        QTest.mousePress(plot, LEFT, pos=start)
        QTest.mouseMove(plot, stop)
        QTest.mouseRelease(plot, LEFT, pos=stop)
        self.settle()

    def segment(self):
        self.press(self.widget.segment)
        return self.labels

    def split_stack(self):
        from napari.layers._layer_actions import _split_stack

        _split_stack(self.viewer.layers)

    def key(self, keys, settle=True):
        QTest.keySequence(self.canvas.native, QKeySequence(keys))
        if settle:
            self.settle()

    def type_in(self, field, text):
        field.selectAll()
        QTest.keyClicks(field, text)
        QTest.keyClick(field, Qt.Key.Key_Return)
        self.settle()

    def on_canvas(self, layer, point):
        """Where vispy draws a pixel of a layer: independent of the widget's own conversions."""
        self.canvas.on_draw(None)
        visual = self.canvas.layer_to_visual[layer]
        shown = np.asarray(point, float)[list(layer._slice_input.displayed)]
        place = visual.node.get_transform("visual", "canvas").map(shown[::-1] + 0.5)
        return place[:2] / place[3]

    def send(self, kind, place, modifiers=PLAIN, button=LEFT, held=NO_BUTTON):
        native, local = self.canvas.native, QPointF(*map(float, np.round(place)))
        event = QMouseEvent(kind, local, native.mapToGlobal(local), button, held, modifiers)
        QApplication.sendEvent(native, event)

    def click(self, point, *arguments, **options):
        self.click_at(self.on_canvas(self.target.source.layer, point), *arguments, **options)

    def click_at(self, place, modifiers=PLAIN, settle=True, double=False):
        kind = QEvent.Type.MouseButtonDblClick if double else QEvent.Type.MouseButtonPress
        self.send(kind, place, modifiers, held=LEFT)
        self.send(QEvent.Type.MouseButtonRelease, place, modifiers)
        if settle:
            self.settle()

    def drag(self, points, modifiers=PLAIN):
        self.send(QEvent.Type.MouseButtonRelease, self.hold(points, modifiers), modifiers)
        self.settle()

    def hold(self, points, modifiers=PLAIN):
        """Drag without letting go. Returns where the pointer is."""
        places = [self.on_canvas(self.target.source.layer, point) for point in points]
        self.send(QEvent.Type.MouseButtonPress, places[0], modifiers, held=LEFT)
        for place in places[1:]:
            wait(0.02)  # napari drops moves that come faster.
            self.send(QEvent.Type.MouseMove, place, modifiers, NO_BUTTON, LEFT)
        return places[-1]

    def stroke(self, number, *points):
        """Paint a class, in teach mode."""
        self.choose_class(number)
        self.drag(points)

    def choose_class(self, number):
        panel = self.widget.teaching
        while len(self.context.classes) < number:
            self.press(panel.add)
        panel.classes.rows[number - 1].brush.click()

    def hover(self, point):
        wait(0.02)
        self.send(
            QEvent.Type.MouseMove, self.on_canvas(self.target.source.layer, point), button=NO_BUTTON
        )


class ModelDriver(Driver):
    """The same on a viewer without a window, which is far quicker where no mouse is needed."""

    def open(self):
        from napari_ldf.gui.widget import SegmentWidget

        self.widget = SegmentWidget(self.viewer)
        self.attach()

    def close(self):
        self.widget.close()
        self.settle()

    def click(self, point, modifiers=PLAIN):
        kinds = {PLAIN: "new", SHIFT: "include", CONTROL: "exclude", CONTROL | SHIFT: "delete"}
        position = self.target.source.layer.data_to_world(point)
        self.widget.clicking.pointer.clicked.emit(
            kinds[modifiers], SimpleNamespace(position=position)
        )
        self.settle()

    def drag(self, points):
        layer = self.viewer.layers.selection.active
        with layer.block_history():
            for point in np.linspace(points[0], points[-1], 20):
                layer.paint(point, 0 if layer.mode == "erase" else layer.selected_label)
        self.settle()

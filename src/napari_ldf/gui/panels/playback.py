"""Pause, Step, Stop, the playback speed, the progress bar and the status line."""

from collections.abc import Callable

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QProgressBar, QWidget

from napari_ldf.gui import warmup
from napari_ldf.gui.context import Context
from napari_ldf.gui.panels.controls import (
    DropDown,
    allow,
    button,
    column,
    delayed,
    plain_label,
    row,
)
from napari_ldf.gui.worker import Job, Worker

_SPEEDS = [("slow motion", 8.0), ("normal speed", 1.5), ("full speed", 0.0)]
_IDLE = "Nothing is running."
_READY = "Ready. Segment the whole image, click single objects, or teach it by strokes."


class Playback(QWidget):
    """Stays in view under the scrolling controls."""

    def __init__(self, context: Context, start_paused: Callable[[], None]) -> None:
        super().__init__()
        self.context, self._start_paused = context, start_paused
        self.pause = button("Pause", "Hold the run where it is, or let it go on.", self._pause)
        self.step = button("Step", "Go on by one frame, or start a run frame by frame.", self._step)
        self.stop = button("Stop", "End the run. The labels stay as they were.", self._stop)
        self.speed = DropDown("Playback speed: how fast the outlines are shown to emerge.", _SPEEDS)
        self.speed.currentIndexChanged.connect(self._speed_chosen)
        self.speed.setCurrentIndex(1)
        self.speed.setSizeAdjustPolicy(DropDown.SizeAdjustPolicy.AdjustToContents)
        self.progress = QProgressBar()
        self.progress.setTextVisible(False)
        self.progress.setFixedHeight(6)
        self.status = plain_label()
        self.status.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.status.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.status.setMinimumHeight(3 * self.fontMetrics().lineSpacing())
        buttons = row(self.pause, self.step, self.stop, self.speed)
        column(buttons, self.progress, self.status, holder=self)

        self._spoken = False
        self._image: object = None
        # Moving the bar repaints the window there and then, so it is emptied a moment later.
        self._rest = delayed(self, 100, self._empty_bar)
        context.said.connect(self._say)
        context.worker.progressed.connect(self._progressed)
        context.worker.changed.connect(self.refresh)
        context.target.changed.connect(self._target_changed)
        self.compiler = Worker(self)
        self.compiler.changed.connect(self.refresh)
        self.compiler.progressed.connect(self._compiled)
        # A failure here would only come again, with its message, in the first real run.
        self.compiler.submit(Job(warmup.warm_up))

    def refresh(self) -> None:
        worker = self.context.worker
        self.pause.setText("Resume" if worker.job and worker.job.paused else "Pause")
        allow(self.pause, None if worker.job else _IDLE)
        allow(self.stop, None if worker.busy else _IDLE)
        allow(self.step, self.context.lacks_image())
        if worker.job and worker.job.paused and worker.waiting:
            self._say("Paused. What you asked for will be done after Resume.")
        # numba compiles one function at a time, and the user's own job comes first.
        if (warming := self.compiler.job) is not None and warming.paused != worker.busy:
            self.compiler.pause(worker.busy)
        self._rest.start()
        if not self._spoken and not worker.busy:
            waiting = warmup.STAGE if self.compiler.busy else None
            self.status.setText(waiting or self.context.lacks_image() or _READY)

    def _target_changed(self) -> None:
        image = self.context.target.image.value
        if image is not None and image is not self._image:
            self._spoken = False  # What was said is about another image.
        self._image = image
        self.refresh()

    def _empty_bar(self) -> None:
        if not self.context.worker.busy:
            self.progress.setValue(0)

    def _compiled(self, stage: str, progress: float) -> None:
        if not self.context.worker.busy:
            self.progress.setValue(round(100 * progress))

    def _say(self, text: str) -> None:
        self._spoken = True
        self.status.setText(text)

    def _progressed(self, stage: str, progress: float) -> None:
        job = self.context.worker.job
        if not stage:
            return
        self.progress.setValue(round(100 * progress))
        compiling = " (compiling, which only the first use needs)" * self.compiler.busy
        self._say(f"Paused: {stage.lower()}." if job and job.paused else f"{stage}{compiling}...")

    def _speed_chosen(self) -> None:
        self.context.playback_seconds = self.speed.value

    def _pause(self) -> None:
        if job := self.context.worker.job:
            self.context.worker.pause(not job.paused)
            self._say("Paused." if job.paused else "Going on...")

    def _step(self) -> None:
        if self.context.worker.busy:
            self.context.worker.step()
        else:
            self._start_paused()

    def _stop(self) -> None:
        self.context.worker.stop()
        self.context.live.clear_outlines()
        self._say("Stopped. The labels are as they were.")

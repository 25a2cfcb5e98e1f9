"""Running generators off the GUI thread, one after another.

A job's generator yields `Update`s and returns a value. Updates reach the GUI through a one-slot
mailbox that a timer reads, because a signal for each one would flood the event queue.
"""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import Any

from qtpy.QtCore import QObject, QTimer, Signal

THREAD_NAME = "napari-ldf-job"
_POLL_MS = 5
_REPORT_SECONDS = 0.2
_QUICK_SECONDS = 0.05


@dataclass(frozen=True)
class Update:
    """How far a job is. `draw` builds its drawing, on the worker, and only if it will be seen."""

    stage: str
    progress: float
    draw: Callable[[], Any] | None = None


Updates = Generator[Update, None, Any]


def at_once(stage: str, function: Callable[[], Any]) -> Updates:
    """A plain function as a job's generator."""
    yield Update(stage, 0.0)
    return function()


@dataclass(eq=False)
class Job:
    """A piece of work. Its callbacks all run on the GUI thread.

    Attributes
    ----------
    begin : makes the generator when the job's turn comes, so it sees what earlier jobs did. It
        returns None if there is nothing left for a thread to do.
    done : takes the generator's return value, unless the job failed or was stopped.
    show : takes each drawing.
    ended : is called last, however the job ended.
    seconds : the time over which playback spreads the drawings; 0 is full speed.
    layers : the layers without which the job makes no sense.
    quick : it is usually over at once. The window waits for that, and so is drawn only once.
    """

    begin: Callable[[], Updates | None]
    done: Callable[[Any], None] = lambda value: None
    show: Callable[[Any], None] = lambda drawing: None
    ended: Callable[[], None] = lambda: None
    seconds: Callable[[], float] = lambda: 0.0
    layers: tuple[Any, ...] = ()
    quick: bool = False
    paused: bool = False
    stopped: bool = False
    hurried: bool = False
    started: float = field(default=0.0, init=False)


class _Thread(threading.Thread):
    """Drains one job's generator, at the pace that playback, Pause and Step set."""

    # At full speed, a job that is over this soon shows no drawings, which would only delay it.
    UNSEEN_SECONDS = 1.0
    # About as many as an ordinary run or click yields.
    DRAWINGS = 25

    def __init__(self, job: Job, steps: Updates) -> None:
        # A daemon, so that a long compilation cannot hold up the exit.
        super().__init__(name=THREAD_NAME, daemon=True)
        self.job, self.steps = job, steps
        self.seconds = job.seconds()
        self.wake = threading.Condition()
        self.allowed = int(job.paused)
        self.update: Update | None = None
        self.mailbox: deque[Any] = deque(maxlen=1)
        self.drawings, self.next_drawing = 0, 0.0
        self.value: Any = None
        self.error: Exception | None = None

    def run(self) -> None:
        shown = None
        try:
            while not self.job.stopped:
                self.update = update = next(self.steps)
                if update.draw is not None:
                    self._play(update.draw, 0.0 if shown is None else update.progress - shown)
                    shown = update.progress
                self._wait(lambda: not self.job.paused or self.allowed > 0)
        except StopIteration as end:
            self.value = end.value
        except Exception as error:
            self.error = error
        finally:
            self.steps.close()

    def _play(self, draw: Callable[[], Any], advance: float) -> None:
        start = time.monotonic()
        if self.job.paused:
            self.mailbox.append(draw())
            with self.wake:
                self.allowed = max(0, self.allowed - 1)
            return
        watched = self.seconds > 0 or start - self.job.started > self.UNSEEN_SECONDS
        if watched and not self.mailbox and start >= self.next_drawing:
            self.mailbox.append(draw())
            if not self.seconds:
                self.next_drawing = start + 10 * (time.monotonic() - start)
        # Most happens in the first drawings, however little progress they make. After those, a
        # run of thousands must still end in good time.
        self.drawings += 1
        share = 1 / self.DRAWINGS if self.drawings <= self.DRAWINGS else min(advance, 0.1)
        self._wait(lambda: not self.seconds, share * self.seconds)

    def _wait(self, until: Callable[[], bool], seconds: float | None = None) -> None:
        with self.wake:
            self.wake.wait_for(lambda: self.job.stopped or until(), seconds)

    def nudge(self) -> None:
        with self.wake:
            self.wake.notify()


class Worker(QObject):
    """A queue of jobs, served in order."""

    changed = Signal()
    progressed = Signal(str, float)
    failed = Signal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.waiting: deque[Job] = deque()
        self._thread: _Thread | None = None
        self._reported: Update | None = None
        self._reported_at = 0.0
        self._timer = QTimer(self)
        self._timer.setInterval(_POLL_MS)
        self._timer.timeout.connect(self._poll)

    @property
    def job(self) -> Job | None:
        """The job that is running and still wanted."""
        return self._thread.job if self._thread and not self._thread.job.stopped else None

    @property
    def jobs(self) -> list[Job]:
        return [*([self.job] if self.job else []), *self.waiting]

    @property
    def busy(self) -> bool:
        return bool(self.jobs)

    @property
    def idle(self) -> bool:
        """Whether even a stopped job's thread has ended."""
        return self._thread is None and not self.waiting

    def submit(self, job: Job) -> None:
        """Queue a job. Playback of the one before it is cut short."""
        self.waiting.append(job)
        if self.job:
            self.job.hurried = True
        self._advance()
        if job.quick and (thread := self._thread) and thread.job is job and not thread.seconds:
            thread.join(_QUICK_SECONDS)
            self._poll()

    def replace(self, job: Job) -> None:
        """Queue a job in place of all that still wait."""
        self.waiting.clear()
        self.submit(job)

    def pause(self, paused: bool) -> None:
        if self._thread:
            self._thread.job.paused, self._thread.allowed = paused, 0
            self._thread.nudge()
            self.changed.emit()

    def step(self) -> None:
        """Go on to the next drawing, and pause there."""
        if self._thread:
            with self._thread.wake:
                self._thread.job.paused = True
                self._thread.allowed += 1
            self._thread.nudge()
            self.changed.emit()

    def cancel(self, job: Job) -> None:
        """Drop one job. A running one counts as over at once; its thread ends at its next yield."""
        if job in self.waiting:
            self.waiting.remove(job)
        elif self._thread and job is self.job:
            job.stopped = True
            self._thread.nudge()
            job.ended()
        self.changed.emit()

    def stop(self) -> None:
        """Drop every job."""
        self.waiting.clear()
        if self.job:
            self.cancel(self.job)

    def abandon(self) -> None:
        """Let the thread end, touching nothing of Qt: for when the window is already gone."""
        self.waiting.clear()
        if self._thread:
            self._thread.job.stopped = True
            self._thread.nudge()

    def _advance(self) -> None:
        while self._thread is None and self.waiting:
            job = self.waiting.popleft()
            job.started, job.hurried = time.monotonic(), bool(self.waiting)
            if (steps := self._guarded(job.begin)) is not None:
                self._thread = _Thread(job, steps)
                self._thread.start()
        if self._thread:
            self._timer.start()
        else:
            self._timer.stop()
        self.changed.emit()

    def _poll(self) -> None:
        thread = self._thread
        if thread is None:
            return
        job = thread.job
        if not thread.is_alive():
            self._thread = None
            try:
                self._finish(thread)
            finally:
                self._advance()
        elif not job.stopped:
            if (seconds := 0.0 if job.hurried else job.seconds()) != thread.seconds:
                thread.seconds = seconds
                thread.nudge()
            # Each report repaints the window, which a quick job should not have to wait for.
            due = (
                job.paused
                or time.monotonic() > max(job.started, self._reported_at) + _REPORT_SECONDS
            )
            if due and (update := thread.update) is not None and update is not self._reported:
                self._reported, self._reported_at = update, time.monotonic()
                self.progressed.emit(update.stage, update.progress)
            if thread.mailbox:
                start = time.monotonic()
                job.show(thread.mailbox.popleft())
                # Drawing may take half of the GUI thread's time while watched, else a tenth.
                rest = (time.monotonic() - start) * (1 if thread.seconds else 9)
                thread.next_drawing = max(thread.next_drawing, time.monotonic() + rest)

    def _finish(self, thread: _Thread) -> None:
        if thread.job.stopped:
            return
        thread.job.ended()
        if thread.error is None:
            self._guarded(lambda: thread.job.done(thread.value))
        else:
            self._report(thread.error)

    def _guarded(self, function: Callable[[], Any]) -> Any:
        try:
            return function()
        except Exception as error:
            self._report(error)
            return None

    def _report(self, error: Exception) -> None:
        if isinstance(error, ValueError | OSError | MemoryError):
            text = str(error) or "there is not enough memory"
        else:
            logging.getLogger("napari_ldf").error("A job failed", exc_info=error)
            text = f"unexpected {type(error).__name__}: {error}"
        self.failed.emit(text[0].upper() + text[1:].rstrip(".") + ".")

"""Compiling on the idle cores, once after installing.

numba compiles one function at a time in a process. So when the first kernel is missing from its
cache, other processes compile the stages that come later, and this one finds them in the cache.
"""

import atexit
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import numba
import numpy as np
from numba.core import event

from napari_ldf.api.click import segment_at
from napari_ldf.api.teaching import teach
from napari_ldf.api.whole import segment
from napari_ldf.click_settings import ClickSettings
from napari_ldf.levelset.global_solver import minimise
from napari_ldf.ndimage.kernels import cache_folder, thread_count
from napari_ldf.ndimage.run_lengths import fill_holes
from napari_ldf.snake.contour import run_snake
from napari_ldf.snake.polygon import circle


def disc() -> np.ndarray:
    """A small noisy image of one object, in the middle."""
    rows, columns = np.ogrid[-48:48, -48:48]
    noise = np.random.default_rng(0).normal(60, 4, (96, 96))
    return (noise + 100 * (np.hypot(rows, columns) < 15)).astype(np.uint8)


def _force() -> np.ndarray:
    return (disc() - np.float32(70)) / 100


# The ends of the two engines come first, because the calling process starts at their beginnings.
STAGES: dict[str, Callable[[], object]] = {
    "levelset": lambda: list(minimise(_force(), 1.0, (1.0, 1.0), 100)),
    "labelling": lambda: fill_holes(_force() > 0),
    "snake": lambda: list(
        run_snake(_force(), np.zeros(2, int), circle(np.full(2, 48), 1.0), ClickSettings())
    ),
    "teaching": lambda: teach(disc(), 1 + (_force() > 0)),
    "click": lambda: segment_at(disc(), (48, 48)),
    "button": lambda: segment(disc(), split=True),
}


def watch() -> None:
    """Start the other processes when one of our kernels is first compiled."""
    event.register("numba:compile", _FirstCompile())


class _FirstCompile(event.Listener):
    seen = False

    def on_start(self, compilation: event.Event) -> None:
        module = compilation.data["dispatcher"].py_func.__module__ or ""
        if not self.seen and module.startswith("napari_ldf."):
            self.seen = True
            # Whatever fails here, this process compiles what it needs by itself.
            with suppress(OSError, ImportError):
                _start(module)

    def on_end(self, compilation: event.Event) -> None:
        pass


def _start(module: str) -> None:
    folder = cache_folder()
    # Inside another program, `sys.executable` may be that program.
    if folder is None or "python" not in Path(sys.executable or "").name.lower():
        return
    versions = version("napari-ldf"), numba.__version__, sys.implementation.cache_tag
    # Only one process can create this file, so a batch's workers do not each start their own.
    (folder / "precompiled-{}-{}-{}".format(*versions)).touch(exist_ok=False)
    names = sorted(STAGES, key=lambda name: name not in module)
    processes = min(thread_count() - 1, len(names))
    code = "import sys, napari_ldf.precompile as p; [p.STAGES[name]() for name in sys.argv[1:]]"
    for index in range(processes):
        # -P keeps the working folder's files from being imported.
        command = [sys.executable, "-P", "-c", code, *names[index::processes]]
        quiet = subprocess.DEVNULL
        atexit.register(_stop, subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet))


def _stop(process: subprocess.Popen) -> None:
    process.terminate()
    process.wait()

"""Compiling on the idle cores, after installing.

numba compiles one function at a time in a process. So helper processes compile kernels into its
cache, where this one then finds them. A process claims a kernel by creating a file. The helpers
work backwards through each use's kernels, until they meet this one.
"""

import atexit
import gc
import importlib
import os
import re
import subprocess
import sys
import tempfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import locket
from numba.core import event, sigutils

from napari_ldf.ndimage.kernels import cache_folder, thread_count

PLAN = Path(__file__).with_name("precompile.txt")
"""A paragraph for each first use: its name, then its kernels. See `scripts.plan_compiling`."""

_MOST_HELPERS = 5


def watch() -> None:
    """Start the helpers at once in a new installation, or else when a planned kernel is missing."""
    event.register("numba:compile", listener := _Compiling())
    if (folder := cache_folder()) and not any(folder.glob("*.nbi")):
        listener.start_helpers()


def name_of(dispatcher: Any) -> str:
    return f"{dispatcher.py_func.__module__}:{dispatcher.py_func.__name__}"


def compile_unclaimed(claims: str) -> None:
    """A helper's work."""
    for use in PLAN.read_text("utf-8").split("\n\n"):
        for line in reversed(use.splitlines()[1:]):
            module, function, signature = re.split("[: ]", line, maxsplit=2)
            arguments = sigutils.normalize_signature(signature)[0]
            if _claim(claims, f"{module}:{function}", arguments):
                getattr(importlib.import_module(module), function).compile(arguments)


def _claim(claims: str, name: str, arguments: tuple) -> bool:
    try:
        Path(claims, f"{zlib.crc32(f'{name}{arguments}'.encode())}").touch(exist_ok=False)
    except OSError:
        return False
    return True


class _Compiling(event.Listener):
    """numba's lock lets only one thread in here at a time."""

    def __init__(self) -> None:
        self.claims: str | None = None
        self.seen = False
        self.paused: Any = None

    def start_helpers(self) -> None:
        if not self.seen:
            self.seen = True
            # Whatever fails here, this process compiles what it needs by itself.
            with suppress(OSError, ValueError, locket.LockError):
                self.claims = _start_helpers()

    def on_start(self, compilation: event.Event) -> None:
        if not (name := name_of(compilation.data["dispatcher"])).startswith("napari_ldf."):
            return
        if f"{name} " in PLAN.read_text("utf-8"):
            self.start_helpers()
        if self.claims is not None:
            _claim(self.claims, name, compilation.data["args"])
        # The compiler makes so many objects that looking for garbage takes a tenth of its time.
        if gc.isenabled():
            self.paused = compilation.data["dispatcher"]
            gc.disable()

    def on_end(self, compilation: event.Event) -> None:
        if compilation.data["dispatcher"] is self.paused:
            self.paused = None
            gc.enable()


def _start_helpers() -> str | None:
    """Returns the folder of the claims, if there are helpers."""
    folder, count = cache_folder(), min(thread_count() - 1, _MOST_HELPERS)
    # Inside another program, `sys.executable` may be that program.
    if not count or folder is None or "python" not in Path(sys.executable or "").name.lower():
        return None
    # Only one process gets the lock, so a batch's workers do not each start their own.
    lock = locket.lock_file(folder / "precompile.lock", timeout=0)
    lock.acquire()
    atexit.register(lock.release)
    claims = tempfile.TemporaryDirectory(prefix="napari-ldf-", ignore_cleanup_errors=True)
    atexit.register(claims.cleanup)
    code = "import sys, napari_ldf.precompile as p; p.compile_unclaimed(sys.argv[1])"
    # -P keeps the working folder's files from being imported.
    command = [sys.executable, "-P", "-c", code, claims.name]
    alone, quiet = {**os.environ, "NAPARI_LDF_THREADS": "1"}, subprocess.DEVNULL
    for _ in range(count):
        helper = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, env=alone)
        atexit.register(_stop, helper)
    return claims.name


def _stop(process: subprocess.Popen) -> None:
    process.terminate()
    process.wait()

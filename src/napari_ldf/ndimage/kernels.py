"""How kernels are compiled, and the one thread pool that runs them."""

import os
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba.extending import register_jitable

T = TypeVar("T")
R = TypeVar("R")

# Leaves out "nnan" and "ninf": NaN marks the pixels to ignore.
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}
_OPTIONS: Any = {"error_model": "numpy", "fastmath": _FAST_MATH, "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any], allocates: bool = False) -> Callable[..., Any]:
    """Compile a function that makes no arrays, releasing the GIL.

    Never ``parallel=True``: napari runs parallel numba code too, and numba's fallback threading
    layer aborts the process when it has two users.
    """
    # Without numba's runtime there are no references to count, which also compiles sooner.
    options = {"nogil": True, "_nrt": allocates, **_OPTIONS}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # no folder for the cache is writable, as in some containers
        return numba.njit(**options)(function)


def allocating_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A `kernel` that makes arrays of its own."""
    return kernel(function, allocates=True)


def subroutine(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function for kernels to call. It compiles sooner than a kernel, as Python cannot enter it.

    Called from Python, it runs as plain Python.
    """
    return register_jitable(**_OPTIONS)(function)


def cache_folder() -> Path | None:
    """Where numba keeps this folder's compiled kernels, or None if it can write nowhere."""
    path = kernel(cache_folder).stats.cache_path  # type: ignore[attr-defined]
    return Path(path) if path else None


def thread_count() -> int:
    """Threads to use: every core that the process may run on, or ``NAPARI_LDF_THREADS``."""
    cores = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    wanted = os.environ.get("NAPARI_LDF_THREADS") or cores
    try:
        return max(1, int(wanted))
    except ValueError:
        raise ValueError(f"NAPARI_LDF_THREADS must be a whole number, not {wanted!r}") from None


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    # Keyed by process, because a forked child inherits the pool without its threads.
    return ThreadPoolExecutor(threads, thread_name_prefix="napari-ldf-kernel")


def parallel_map(task: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Run `task` on every item, on all cores. A task may call this in its turn.

    The caller works too, and waits only for threads that have begun: waking one can take longer
    than a short task.
    """
    results: list[Any] = list(items)

    def run(index: int) -> None:
        results[index] = task(results[index])

    waiting = deque[Callable[[], None]](partial(run, index) for index in range(len(results)))
    others = thread_count() - 1
    wanted = range(min(others, len(results) - 1))
    helpers = [_pool(others, os.getpid()).submit(_work_off, waiting) for _ in wanted]
    try:
        _work_off(waiting)
    finally:
        for helper in [each for each in helpers if not each.cancel()]:
            helper.result()
    return results


def _work_off(waiting: deque[Callable[[], None]]) -> None:
    while True:
        try:
            job = waiting.popleft()
        except IndexError:
            return
        try:
            job()
        except BaseException:
            waiting.clear()
            raise


def in_bands(task: Callable[[int, int], R], count: int, pixels: int) -> list[R]:
    """Run ``task(start, stop)`` over ``range(count)``, cut into one band for each core.

    `pixels` is the size of the whole job: a small one is not worth waking a thread for. The cuts
    depend on the thread count, so the task's result must not depend on them.
    """
    bands = min(count, pixels // 65_536)
    if bands < 2:
        return [task(0, count)]
    bands = min(bands, thread_count())
    cuts = [count * band // bands for band in range(bands + 1)]
    return parallel_map(lambda cut: task(*cut), pairwise(cuts))


def elementwise(function: Callable[..., None], *arguments: Any) -> None:
    """Run a kernel over flat bands of same-sized contiguous arrays. Numbers go in as float32."""
    flat: Any = [a.reshape(-1) if isinstance(a, np.ndarray) else np.float32(a) for a in arguments]

    def band(start: int, stop: int) -> None:
        function(*(a[start:stop] if a.ndim else a for a in flat))

    in_bands(band, flat[0].size, flat[0].size // 2)

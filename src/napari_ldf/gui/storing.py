"""Computing lazy labels into an array, as a job that shows progress and answers Stop."""

import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from typing import Any

import numpy as np

from napari_ldf.gui.worker import THREAD_NAME, Steps, Update
from napari_ldf.image import Array


def store(labels: Array, target: np.ndarray) -> Steps:
    import dask.array
    from dask.callbacks import Callback

    stopped, progress = threading.Event(), [0.0]

    def before_task(key: Any, graph: Any, state: dict[str, Any]) -> None:
        if stopped.is_set():
            raise CancelledError
        left = sum(len(state[name]) for name in ("ready", "waiting", "running"))
        progress[0] = len(state["finished"]) / (len(state["finished"]) + left)

    def compute() -> None:
        # Given to this computation alone: a registered callback would stop napari's reads too.
        callbacks = [Callback(pretask=before_task)._callback]
        dask.array.store(
            labels, _Sink(target), lock=False, scheduler="threads", callbacks=callbacks
        )

    with ThreadPoolExecutor(1, THREAD_NAME) as pool:
        future = pool.submit(compute)
        try:
            while not wait([future], 0.1).done:
                yield Update("Segmenting tile by tile", progress[0])
        finally:
            stopped.set()
        future.result()


class _Sink:
    """Keeps dask from hashing or copying the target."""

    def __init__(self, target: np.ndarray) -> None:
        self.target = target

    def __setitem__(self, box: Any, values: np.ndarray) -> None:
        if values.any():
            self.target[box] = values

    def __dask_tokenize__(self) -> int:
        return id(self)

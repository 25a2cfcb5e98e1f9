"""The weights that ship in the package, their version, and running them."""

import ctypes
import hashlib
import os
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

WEIGHTS = Path(__file__).parent / "weights"


@cache
def model_version() -> str:
    """A short name for today's weights, which changes with any of them."""
    digest = hashlib.sha256()
    for path in sorted(WEIGHTS.glob("*.onnx")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


def infer(network: str, threads: int = 1, **inputs: np.ndarray) -> list[np.ndarray]:
    """Run a network without the GIL. The result does not depend on the number of `threads`.

    With enough batches or tiles, spreading those over the kernels' pool is faster than threads.
    """
    return _session(network, threads, os.getpid()).run(None, inputs)


@cache
def _session(network: str, threads: int, process: int) -> Any:
    # Without this, onnxruntime starts a thread that reports to its makers, and hangs after a fork.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
    # Spinning threads would take the cores from the kernels that run next.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # Planning the memory anew for each shape of tile costs more than it saves.
    options.enable_mem_pattern = False
    model = (WEIGHTS / f"{network}.onnx").read_bytes()
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    if threads > 1 and hasattr(os, "register_at_fork"):
        # A forked child must never free this session: that waits for threads that it lacks.
        keep = partial(ctypes.pythonapi.Py_IncRef, ctypes.py_object(session))
        os.register_at_fork(after_in_child=keep)
    return session

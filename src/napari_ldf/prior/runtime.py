"""The weights that ship in the package, their version, and running them."""

import hashlib
import os
from functools import cache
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


def infer(network: str, **inputs: np.ndarray) -> list[np.ndarray]:
    """Run a network on the calling thread, without the GIL.

    Callers spread batches or tiles over the kernels' pool, so that a result never depends on the
    number of threads.
    """
    return _session(network, os.getpid()).run(None, inputs)


@cache
def _session(network: str, process: int) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    # Planning the memory anew for each shape of tile costs more than it saves.
    options.enable_mem_pattern = False
    model = (WEIGHTS / f"{network}.onnx").read_bytes()
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

"""The first results after installing, in a new process with nothing compiled.

python -m benchmarks.speed_first [--quick]
"""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np

from benchmarks.tables import markdown, publish

PROGRAM = """
import time, napari_ldf, skimage.data
image = skimage.data.coins()
napari_ldf.segment(image)
print(time.time())
napari_ldf.segment_at(image, (54, 100))
print(time.time())
"""


def run(cache: str, **variables: str) -> np.ndarray:
    """Seconds from starting Python to the button's result, and to the click's after it."""
    environment = {**os.environ, "NUMBA_CACHE_DIR": cache, **variables}
    start = time.time()
    printed = subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment)
    return np.array(printed.split(), float) - start


def main(quick: bool = False) -> None:
    times: dict[str, list[np.ndarray]] = {}
    for _ in range(1 if quick else 3):
        with tempfile.TemporaryDirectory() as cache:
            times.setdefault("Nothing compiled", []).append(run(cache))
            times.setdefault("Every later start", []).append(run(cache))
    with tempfile.TemporaryDirectory() as cache:
        times["Nothing compiled, on one core"] = [run(cache, NAPARI_LDF_THREADS="1")]
    rows = [[name, *(f"{t:.1f} s" for t in np.median(each, 0))] for name, each in times.items()]
    publish("speed-first", markdown(["From starting Python", "The button", "And a click"], rows))


if __name__ == "__main__":
    main("--quick" in sys.argv)

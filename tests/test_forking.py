"""Programs that fork once they have segmented, as `multiprocessing` does on Linux."""

import os
import subprocess
import sys

import pytest

PROGRAM = """
import os, signal, sys
import napari_ldf, skimage.data
count = napari_ldf.segment(skimage.data.coins()).count
if (child := os.fork()) == 0:
    signal.alarm(120)
    sys.exit(napari_ldf.segment(skimage.data.coins()).count != count)
sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
def test_a_forked_child_gets_the_same_result_and_ends():
    environment = {**os.environ, "NAPARI_LDF_THREADS": "2"}
    environment.pop("ORT_DISABLE_TELEMETRY", None)
    assert subprocess.run([sys.executable, "-c", PROGRAM], env=environment).returncode == 0

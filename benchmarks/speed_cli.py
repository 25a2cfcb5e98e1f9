"""The command line's start-up and batch times: ``python -m benchmarks.speed_cli [--quick]``."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import tifffile

from benchmarks.tables import HEADER, in_turns, markdown, publish
from napari_ldf import samples

COMMAND = [sys.executable, "-m", "napari_ldf.cli", "segment", "--quiet"]
IMPORTS = [sys.executable, "-c", "import numba, scipy.ndimage, tifffile"]
# A user's own loop, in a new process too. It writes the same labels, and measures nothing.
LOOP = """
import pathlib, sys, tifffile, napari_ldf
output = pathlib.Path(sys.argv[3])
output.mkdir()
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    labels = napari_ldf.segment(tifffile.imread(path)).labels.astype("uint16")
    tifffile.imwrite(output / path.name, labels, compression="zlib", compressionargs={"level": 1})
"""


def job(folder, *command):
    """Running a command, each time with a new output folder inside `folder`."""
    return lambda: subprocess.run(
        [*command, "--output", Path(tempfile.mkdtemp(dir=folder), "out")], check=True
    )


def main(quick: bool = False) -> None:
    image = samples.grains().image
    count, rounds = (20, 2) if quick else (100, 3)
    with tempfile.TemporaryDirectory() as folder:
        small, batch = Path(folder, "small.tif"), Path(folder, "batch")
        tifffile.imwrite(small, image[:256, :256])
        batch.mkdir()
        for number in range(count):
            tifffile.imwrite(batch / f"{number:03}.tif", np.roll(image, 7 * number, axis=0))
        single, loop = job(folder, *COMMAND, small), job(folder, sys.executable, "-c", LOOP, batch)
        single()  # fills the compiled cache
        one = in_turns(single, job(folder, *IMPORTS), rounds=rounds)
        many = in_turns(job(folder, *COMMAND, batch), loop, rounds=rounds)
    size = " x ".join(map(str, image.shape))
    rows = [
        ("Command line, one 256 x 256 file", *one, "importing numba, SciPy and tifffile", 2),
        (f"Command line, {count} files of {size}", *many, "read, segment, write in Python", 1.3),
    ]
    cells = [
        (work, f"{ours:.2f} s", f"{theirs:.2f} s ({peer})", f"{ours / theirs:.2f}", f"≤ {target}")
        for work, ours, theirs, peer, target in rows
    ]
    publish("speed-cli", markdown(HEADER, cells))


if __name__ == "__main__":
    main("--quick" in sys.argv)

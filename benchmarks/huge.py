"""A huge zarr through the command line: ``python -m benchmarks.huge [--size N] [--folder DIR]``.

Prints its peak memory and time, and how well tiles agree with the whole image at 4096 x 4096.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import dask.array
import numpy as np
import psutil
import zarr

from benchmarks.measures import dice, object_f1
from benchmarks.tables import markdown, publish
from napari_ldf import io, measure, samples, segment

CHUNK, WHOLE = 1024, 4096


def scene(top, left, side):
    """Part of an endless field of grains, under light that swells and fades, with noise."""
    grains = samples.grains().truth > 0
    rows, columns = np.arange(top, top + side), np.arange(left, left + side)
    # Shifted, so that grains lie across the tiles' edges.
    truth = grains[np.ix_((rows + 200) % len(grains), (columns + 140) % len(grains[0]))]
    light = 1 + 0.25 * np.sin(rows / 500)[:, None] + 0.25 * np.cos(columns / 700)
    noise = np.random.default_rng([top, left]).standard_normal(truth.shape, np.float32)
    return (light * (800 + 700 * truth) + 60 * noise).astype(np.uint16)


def timed(work):
    """What `work` returns, and its seconds on the clock and on the cores, child processes too."""

    def now():
        return np.array([time.perf_counter(), sum(os.times()[:4])])

    start = now()
    return work(), now() - start


def peak_memory(command):
    """Run a command, and give the most bytes that it held."""
    process, peak = psutil.Popen(command), 0
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.01)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return peak


def copy(source, labels, target):
    """Reading and writing alone: the image in, once, and as many labels like these out."""
    image = dask.array.from_zarr(source)
    image.max().compute()
    labels = dask.array.from_array(labels.astype(np.uint32), chunks=2 * CHUNK)
    repeated = dask.array.tile(labels, (-(-len(image) // WHOLE),) * 2)
    io.export(target, repeated[: len(image), : len(image)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=32_768, help="the image's side in pixels")
    parser.add_argument("--folder", help="where to put the temporary files (2 bytes a pixel)")
    options = parser.parse_args()
    image = scene(0, 0, WHOLE)
    whole = segment(image).labels
    in_memory = np.median([timed(lambda: segment(image))[1] for _ in range(5)], 0) / image.size
    tiled = segment(dask.array.from_array(image, chunks=1000)).labels.compute()
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        source, output = Path(folder, "huge.zarr"), Path(folder, "out")
        size = options.size
        array = zarr.create_array(source, shape=(size, size), chunks=(CHUNK, CHUNK), dtype="uint16")
        for top in range(0, size, CHUNK):
            for left in range(0, size, CHUNK):
                part = scene(top, left, CHUNK)[: size - top, : size - left]
                array[top : top + CHUNK, left : left + CHUNK] = part
        command = [sys.executable, "-m", "napari_ldf.cli", "segment", source, "-o", output]
        measure(whole[:99, :99])  # fills the compiled cache
        peak, total = timed(lambda: peak_memory(command))
        _, files = timed(lambda: copy(source, whole, Path(folder, "copy.zarr")))
    name = f"{size:,} x {size:,} zarr through the command line"
    all_told, files_aside = np.array([total, total - files]) / size**2 / in_memory
    rows = [
        ("Tiled against whole, 4096 x 4096: Dice", f"{dice(tiled, whole):.4f}", ">= 0.995"),
        ("The same: object F1", f"{object_f1(tiled, whole):.4f}", ">= 0.99"),
        (f"{name}: peak memory", f"{peak / 1e9:.2f} GB", "< 2 GB"),
        ("The same: time, with start-up and measurements", f"{total[0]:.1f} s", None),
        ("Reading the image and writing labels alone", f"{files[0]:.1f} s", None),
        ("In memory at 4096 x 4096, per megapixel", f"{in_memory[0] * 1e9:.1f} ms", None),
        ("Time per pixel against in memory, all told", f"{all_told[0]:.2f}", None),
        ("The same, files aside", f"{files_aside[0]:.2f}", "<= 3"),
        ("The same, in processor time", f"{files_aside[1]:.2f}", None),
    ]
    publish("huge", markdown(["Measure", "Value", "Target"], rows))


if __name__ == "__main__":
    main()

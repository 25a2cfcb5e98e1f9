"""Easy scenes, and running the command in the current folder."""

from pathlib import Path

import numpy as np
import pandas
import tifffile

from napari_ldf.cli import main


def discs(count=3, seed=0):
    y, x = np.indices((64, 160))
    truth = sum(np.hypot(y - 30, x - 25 - 50 * n) < 15 for n in range(count))
    return np.random.default_rng(seed).normal(50 + 125 * truth, 7).astype(np.uint8)


def ball():
    inside = np.linalg.norm(np.indices((40, 40, 40)) - 19.5, axis=0) < 10
    return np.random.default_rng(0).normal(50 + 125 * inside, 7).astype(np.uint8)


def field(spots=(3, 1), seed=0):
    """Two cells with a dim seam between them, their nuclei, some spots, and a speck of debris."""
    y, x = np.indices((100, 180))
    nuclei = (np.hypot(y - 50, x - 50) < 14) | (np.hypot(y - 50, x - 125) < 14)
    nuclei |= np.hypot(y - 25, x - 150) < 6
    cells = (abs(y - 50) < 38) * (abs(x - 90) < 80) * np.where(abs(x - 80) < 2, 0.3, 1)
    places = [
        (76, start + 16 * n)
        for start, count in zip((25, 110), spots, strict=True)
        for n in range(count)
    ]
    dots = sum((np.hypot(y - row, x - column) < 4 for row, column in places), 0 * y)
    scene = 40 + 150 * np.stack([nuclei, cells, dots])
    return np.random.default_rng(seed).normal(scene, 4).astype(np.uint8)


def run(*arguments):
    return main(["segment", *map(str, arguments), "--output", "out"])


def table(name="measurements"):
    return pandas.read_csv(f"out/{name}.csv")


def counts():
    return {Path(name).name: len(rows) for name, rows in table().groupby("file")}


def outputs():
    return {path.name: path.stat().st_mtime_ns for path in Path("out").iterdir() if path.is_file()}


def write_calibrated(path, pixels, size=0.5, **metadata):
    metadata["unit"] = "um"
    tifffile.imwrite(path, pixels, imagej=True, resolution=(1 / size,) * 2, metadata=metadata)

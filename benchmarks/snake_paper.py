"""The stochastic snake's comparisons: error and time (Fig. 5), and close fingers (Fig. 4).

python -m benchmarks.snake_paper [FOLDER] [--sets NAME ...] [--objects N] [--picture FILE]

The stochastic snakes get one point. Each baseline gets a circle inside the object and one around
it, each with three settings, and is credited with its best run of the six.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from scipy import ndimage

from benchmarks.baselines import snakes
from benchmarks.clicks import innermost, true_objects
from benchmarks.datasets import load_sets
from benchmarks.recipes import bright, components
from benchmarks.tables import markdown, publish
from napari_ldf import samples, segment_at
from napari_ldf.snake.polygon import circle

PRESETS = {"Published snake": "paper", "Default click": "default"}
BASELINES = {
    "Gradient snake": snakes.gradient_snake,
    "GVF snake": snakes.gvf_snake,
    "Geodesic contour": snakes.geodesic_contour,
}
BLUR_AND_STIFFNESS = (1.5, 1), (3, 1), (1.5, 0.1)
METHODS = [*PRESETS, *BASELINES]


def attempt(job: Callable[[], np.ndarray], truth: np.ndarray) -> tuple[float, float, np.ndarray]:
    """Wrong pixels as a share of the object, processor seconds, and the region."""
    began = time.process_time()
    found = job() > 0
    return (found != truth).sum() / truth.sum(), time.process_time() - began, found


def compare(image: np.ndarray, truth: np.ndarray) -> list[tuple[float, float, np.ndarray]]:
    """Each method's attempt on one bright object."""
    point, pixels = np.array(innermost(truth)), np.argwhere(truth)
    centre = (pixels.min(axis=0) + pixels.max(axis=0)) / 2
    inner = circle(point, max(0.8 * ndimage.distance_transform_edt(truth)[*point], 2))
    outer = circle(centre, np.linalg.norm(pixels - centre, axis=1).max() + 4)
    starts = (inner, True), (outer.clip(1, np.subtract(truth.shape, 2)), False)
    setups = [snakes.Setup(*start, *setting) for start in starts for setting in BLUR_AND_STIFFNESS]
    rows = [
        attempt(lambda preset=preset: segment_at(image, point, preset=preset).labels, truth)
        for preset in PRESETS.values()
    ]
    for method in BASELINES.values():
        jobs = [partial(method, image, setup) for setup in setups]
        rows.append(min((attempt(job, truth) for job in jobs), key=lambda row: row[0]))
    return rows


def scene(truth: np.ndarray) -> np.ndarray:
    return bright(samples.light(truth, 70, 0, 10), "bright")


def close_fingers() -> tuple[np.ndarray, np.ndarray]:
    """The hand with one gap narrowed to 2 pixels at the fingertips, and that gap."""
    hand = np.pad(samples.silhouette("hand"), 20)
    labels = components(ndimage.binary_closing(hand, np.ones((1, 11))) & ~hand)
    gap = labels == np.bincount(labels.ravel())[1:].argmax() + 1
    rows, columns = np.nonzero(gap)
    middle = int(np.median(columns))
    lips = gap.copy()
    lips[rows.min() + 25 :] = lips[:, middle : middle + 2] = False
    return hand | lips, gap & ~lips


def described(rows: list[tuple]) -> list[str]:
    return [f"{error:.2%}, {seconds:.2f} s" for error, seconds, *_ in rows]


def generated(picture: Path | None) -> None:
    truths = {kind: np.pad(samples.silhouette(kind), 20) for kind in samples.SILHOUETTES}
    truths["close fingers"], gap = close_fingers()
    results = {name: compare(scene(truth), truth) for name, truth in truths.items()}
    rows = [[name, *described(found)] for name, found in results.items()]
    publish("snake-shapes", markdown(["Error, time", *METHODS], rows))

    hands = [found for *_, found in results["close fingers"]]
    curves = [components(hand).max() + components(~hand).max() - 1 for hand in hands]
    rows = [
        ["Gap left open", *(f"{1 - hand[gap].mean():.0%}" for hand in hands)],
        ["Curves", *curves],
    ]
    publish("snake-fingers", markdown(["Close fingers", *METHODS], rows))
    if picture:
        from imageio.v3 import imwrite

        colours = np.uint8([(0, 0, 0), (255, 80, 60), (60, 130, 255), (230, 230, 230)])
        grid = [[found + 2 * truths[name] for *_, found in row] for name, row in results.items()]
        imwrite(picture, colours[np.block(grid)])


def real_images(folder: Path, names: list[str] | None, count: int) -> None:
    """The middle object of each image, cropped with a margin, as the paper has one an image."""
    rows = []
    for data in load_sets(folder, names, None if names else "click"):
        results = []
        for case in islice((case for case in data.cases if case.truth.ndim == 2), count):
            objects = list(true_objects(case.truth))
            for truth in objects[len(objects) // 2 :][:1]:
                sides = ndimage.find_objects(truth.view(np.uint8))[0]
                box = tuple(slice(max(side.start - 20, 0), side.stop + 20) for side in sides)
                found = compare(bright(case.image[box], data.polarity), truth[box])
                results.append([row[:2] for row in found])
        if results:
            rows.append([data.name, *described(np.median(results, axis=0))])
    publish("snake-real", markdown(["Median error, time", *METHODS], rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--sets", nargs="+", metavar="NAME", help="use these sets instead")
    parser.add_argument("--objects", type=int, default=5, help="objects of each set")
    parser.add_argument("--picture", type=Path, help="draw the results on the generated shapes")
    options = parser.parse_args()
    star = samples.silhouette("star", 64)
    for preset in PRESETS.values():
        segment_at(scene(star), (32, 32), preset=preset)  # compiles
    generated(options.picture)
    if options.folder:
        real_images(options.folder, options.sets, options.objects)


if __name__ == "__main__":
    main()

"""The LDF paper's comparisons: accuracy, dependence on the start, and the times of its Table 1.

python -m benchmarks.level_set_paper [FOLDER] [--sets NAME ...] [--dark NAME ...] [--figure PNG]

Without a folder the images are generated. A folder is either a data folder (see `datasets`), of
which a crop of the first image of each 2D set is used, or holds pictures without any truth.
"""

import argparse
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import combinations, product
from pathlib import Path

import numpy as np
from scipy import ndimage

from benchmarks.baselines import level_sets
from benchmarks.datasets import load_sets
from benchmarks.measures import dice
from benchmarks.tables import markdown, publish
from napari_ldf import samples
from napari_ldf.image import check_image, read_grey
from napari_ldf.levelset import paper
from napari_ldf.result import drain
from napari_ldf.settings import Settings

SIDE = 128
GREY = 255**2
CONSTANTS = (1.0, 0.5, 0.1, 0.01)


@dataclass
class Scene:
    name: str
    image: np.ndarray
    truth: np.ndarray | None
    dark: bool = False

    def __post_init__(self):
        """Every method gets bright objects on 0 to 255."""
        image = self.image.astype(np.float32) * (-1 if self.dark else 1)
        self.image = 255 * (image - image.min()) / np.ptp(image)


@dataclass
class Method:
    run: Callable
    settings: list[tuple]
    """The first is used where there is no truth to choose by."""
    from_contour: bool = True


@dataclass
class Outcome:
    regions: list[np.ndarray]
    scores: list[float]
    seconds: float
    settings: tuple


def ldf(operator):
    def run(image, start, nu, lambda2):
        settings = Settings(operator=operator, start=start, nu=nu, lambda2=lambda2)
        force = paper.force(image / 255, *paper.levels(image / 255, settings), settings)
        return drain(paper.solve(force, settings))[0] > 0

    return Method(run, list(product((0.03 * GREY, 0.01 * GREY, 0.06 * GREY), (1, 1.3))), False)


METHODS = {
    "LDF, Hueckel": ldf("hueckel"),
    "LDF, GMM": ldf("gmm"),
    "Chan-Vese, constant": Method(
        level_sets.piecewise_constant, [(mu,) for mu in (0.1, 0.01, 0.03, 0.06, 0.25, 0.5)]
    ),
    "Chan-Vese, smooth": Method(
        level_sets.piecewise_smooth,
        list(product((0.003 * GREY, 0.001 * GREY, 0.01 * GREY), (100, 1000))),
    ),
    "LBF": Method(
        level_sets.local_binary_fitting,
        list(product((0.003 * GREY, 0.001 * GREY, 0.01 * GREY), (5, 10))),
    ),
    "Lankton": Method(level_sets.localised_regions, list(product((0.2, 0.05), (15, 9, 25)))),
}


def contours(shape):
    """A grid of small discs, a box near the border, a disc in the middle and one off it."""
    y, x = np.ix_(*(np.linspace(0, 1, size) for size in shape))
    return [
        np.hypot(5 * y % 1 - 0.5, 5 * x % 1 - 0.5) < 0.3,
        np.maximum(abs(y - 0.5), abs(x - 0.5)) < 0.45,
        np.hypot(y - 0.5, x - 0.5) < 0.2,
        np.hypot(y - 0.3, x - 0.7) < 0.15,
    ]


def generated():
    truths = {
        "hand": np.pad(samples.silhouette("hand", SIDE - 16), 8),
        "spiral": np.pad(samples.silhouette("spiral", SIDE - 16), 8),
        "grains": samples.grains().truth[:384:3, :384:3] > 0,
        "vessels": samples.vessels().truth[128:384:2, 128:384:2] > 0,
    }
    return [Scene(name, samples.light(truth, blur=0.7), truth) for name, truth in truths.items()]


def from_data_folder(folder, names):
    for dataset in load_sets(folder, names, "whole"):
        image, truth = dataset.cases[0].image, dataset.cases[0].truth > 0
        if truth.ndim == 2:
            points = np.argwhere(truth)
            middle = points[np.linalg.norm(points - points.mean(0), axis=1).argmin()]
            corner = np.maximum(np.minimum(middle - SIDE // 2, np.array(truth.shape) - SIDE), 0)
            box = tuple(slice(start, start + SIDE) for start in corner)
            yield Scene(dataset.name, read_grey(image, box), truth[box], dataset.polarity == "dark")


def from_pictures(folder, dark):
    import imageio.v3

    for path in sorted(folder.iterdir()):
        if path.suffix.lower() in (".bmp", ".png", ".jpg", ".tif", ".tiff"):
            image, _ = check_image(imageio.v3.imread(path))
            yield Scene(path.stem, read_grey(image, np.s_[:, :]), None, path.stem in dark)


def attempt(method, scene, settings):
    starts = contours(scene.image.shape) if method.from_contour else CONSTANTS
    began = time.process_time()
    regions = [method.run(scene.image, start, *settings) for start in starts]
    seconds = (time.process_time() - began) / len(starts)
    if method.from_contour:
        # These methods do not know which side is the object, so either will do.
        guide = regions[0] if scene.truth is None else scene.truth
        regions = [max(r, ~r, key=lambda side: dice(side, guide)) for r in regions]
    scores = [] if scene.truth is None else [dice(region, scene.truth) for region in regions]
    return Outcome(regions, scores, seconds, settings)


def best_attempt(method, scene):
    """Every method gets the best of six settings for each image, by its mean Dice."""
    choices = method.settings[:1] if scene.truth is None else method.settings
    return max((attempt(method, scene, s) for s in choices), key=lambda tried: sum(tried.scores))


def from_the_truth(method, scene, outcome):
    """Dice from a start two pixels outside the truth: the paper's carefully placed contour."""
    start = ndimage.binary_dilation(scene.truth, iterations=2)
    return dice(method.run(scene.image, start, *outcome.settings), scene.truth)


def agreement(outcome):
    return min(dice(a, b) for a, b in combinations(outcome.regions, 2))


def like_for_like(scene):
    """CPU seconds of the LDF and LBF flows written alike, and of the two operators."""
    times = []

    def timed(work, *arguments):
        began = time.process_time()
        result = work(*arguments)
        times.append(time.process_time() - began)
        return result

    timed(paper.levels, scene.image / 255, Settings(operator="gmm"))
    h1, h2 = timed(paper.levels, scene.image / 255, Settings())
    timed(level_sets.plain_ldf, scene.image, 255 * h1, 255 * h2, 0.003 * GREY)
    return times


def dice_range(outcome):
    return " to ".join(sorted({f"{pick(outcome.scores):.2f}" for pick in (min, max)}))


def report(kind, scenes, outcomes):
    def table(name, title, cell, extra=()):
        rows = [[method, *map(cell, row)] for method, row in outcomes.items()]
        header = [title, *(scene.name for scene in scenes)]
        text = markdown(header, [*rows, *extra])
        if kind == "generated" or name == "dice":
            publish(f"ldf-{kind}-{name}", text)
        else:
            print(text, end="\n\n")

    if scenes[0].truth is not None:
        rows = [
            [
                f"{name}, started at the truth",
                *(
                    f"{d:.2f}"
                    for d in map(partial(from_the_truth, METHODS[name]), scenes, outcomes[name])
                ),
            ]
            for name in ("LBF", "Lankton")
        ]
        table("dice", "Dice", dice_range, rows)
    table("starts", "Lowest Dice between two starts", agreement)
    names = "GMM operator alone", "Hueckel operator alone", "LDF flow in plain NumPy"
    parts = zip(names, np.transpose([like_for_like(scene) for scene in scenes]), strict=True)
    table(
        "times",
        "CPU milliseconds until rest",
        lambda outcome: f"{1e3 * outcome.seconds:.1f}",
        [[name, *(f"{1e3 * seconds:.1f}" for seconds in row)] for name, row in parts],
    )


def draw(scenes, outcomes, path):
    """Each start's outline in its own colour: where they agree, only the last shows."""
    from matplotlib.figure import Figure
    from PIL import Image

    figure = Figure((1.5 * len(outcomes), 1.5 * len(scenes) + 0.2), layout="constrained")
    grid = figure.subplots(len(scenes), len(outcomes), squeeze=False)
    for column, (name, row) in zip(grid.T, outcomes.items(), strict=True):
        column[0].set_title(name, fontsize=9)
        for axes, scene, outcome in zip(column, scenes, row, strict=True):
            axes.imshow(scene.image, "gray")
            axes.set_axis_off()
            colours = "yellow", "cyan", "lime", "red"
            for region, colour in zip(outcome.regions[::-1], colours, strict=True):
                axes.contour(region, [0.5], colors=colour, linewidths=0.7)
    figure.savefig(path, dpi=100)
    Image.open(path).convert("RGB").quantize(64, Image.Quantize.FASTOCTREE).save(
        path, optimize=True
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--sets", nargs="+", metavar="NAME", help="use only these sets")
    parser.add_argument("--dark", nargs="*", default=(), help="the pictures with dark objects")
    parser.add_argument("--figure", type=Path, help="a PNG file to draw the outlines in")
    arguments = parser.parse_args()
    os.environ["NAPARI_LDF_THREADS"] = "1"  # as the baselines have
    if arguments.folder is None:
        kind, scenes = "generated", generated()
    elif (arguments.folder / "sets.json").exists():
        kind, scenes = "real", list(from_data_folder(arguments.folder, arguments.sets))
    else:
        kind, scenes = "pictures", list(from_pictures(arguments.folder, arguments.dark))
    if not scenes:
        parser.error(f"{arguments.folder} holds no 2D images")
    for operator in "hueckel", "gmm":  # compile before timing
        ldf(operator).run(scenes[0].image, 1, GREY, 1)
    outcomes = {
        name: [best_attempt(method, scene) for scene in scenes] for name, method in METHODS.items()
    }
    report(kind, scenes, outcomes)
    if arguments.figure:
        draw(scenes, outcomes, arguments.figure)


if __name__ == "__main__":
    main()

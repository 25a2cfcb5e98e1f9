"""Score clicks on a data folder beside the threshold recipes, and on generated shapes.

python -m benchmarks.clicks [FOLDER] [--sets NAME ...] [--no-recipes]

Of each image, up to ten true objects of 30 pixels or more are taken, evenly spaced by label. The
first click goes to an object's innermost pixel, and each further one to the innermost pixel of the
largest wrong region. Our engine is told only the voxel size; the recipes also the polarity.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import ndimage
from skimage.segmentation import flood

from benchmarks.datasets import Case, DataSet, load_sets
from benchmarks.measures import iou
from benchmarks.recipes import RECIPES, bright, components
from benchmarks.tables import markdown
from napari_ldf import samples, segment_at

WAND_TOLERANCES = (0.05, 0.1, 0.2)


def true_objects(truth: np.ndarray) -> Iterator[np.ndarray]:
    labels, sizes = np.unique(truth, return_counts=True)
    labels = labels[(labels > 0) & (sizes >= 30)]
    for index in np.linspace(0, len(labels) - 1, min(len(labels), 10)).astype(int):
        yield truth == labels[index]


def innermost(region: np.ndarray, spacing: list[float] | None = None) -> tuple[int, ...]:
    """The pixel furthest from a region's outline, of which the image's border is a part."""
    box = ndimage.find_objects(region.view(np.uint8))[0]
    depth = ndimage.distance_transform_edt(np.pad(region[box], 1), spacing)
    peak = np.unravel_index(depth.argmax(), depth.shape)
    return tuple(int(at - 1 + side.start) for at, side in zip(peak, box, strict=True))


def largest_piece(region: np.ndarray) -> np.ndarray:
    labels = components(region)
    return labels == np.bincount(labels[region], minlength=2)[1:].argmax() + 1


def click_and_correct(
    image: np.ndarray, truth: np.ndarray, spacing: list[float] | None, clicks: int = 3
) -> list[float]:
    """The IoU after each click."""
    point, include, exclude, scores = innermost(truth, spacing), [], [], []
    for _ in range(clicks):
        found = segment_at(image, point, spacing, include=include, exclude=exclude).labels > 0
        scores.append(iou(found, truth))
        missed, extra = largest_piece(truth & ~found), largest_piece(found & ~truth)
        wrong, marks = (missed, include) if missed.sum() >= extra.sum() else (extra, exclude)
        if wrong.any():
            marks.append(innermost(wrong, spacing))
    return scores


def score_engine(case: Case, data: DataSet) -> Iterator[tuple[str, float]]:
    image, rng = case.image, np.random.default_rng(0)
    for truth in true_objects(case.truth):
        one, two, three = click_and_correct(image, truth, data.spacing)
        yield from {"One click": one, "Two clicks": two, "Three clicks": three}.items()
        anywhere = segment_at(image, rng.choice(np.argwhere(truth)), data.spacing)
        yield "One click at a random interior point", iou(anywhere.labels, truth)
    # Far enough from the objects that nobody would call the click a near miss.
    bare = np.argwhere(ndimage.distance_transform_edt(case.truth == 0) > 15)
    for point in rng.choice(bare, 5) if len(bare) and "whole" in data.tasks else ():
        nothing = segment_at(image, point, data.spacing).count == 0
        yield "Share of background clicks that find nothing", float(nothing)


def score_recipes(case: Case, data: DataSet) -> Iterator[tuple[str, float]]:
    image = bright(case.image, data.polarity)
    objects = [(truth, innermost(truth, data.spacing)) for truth in true_objects(case.truth)]
    for name, recipe in RECIPES.items():
        labels = components(recipe(image))
        for truth, point in objects:
            yield name, iou((labels == labels[point]) & (labels > 0), truth)
    smoothed = ndimage.gaussian_filter(image, 1)
    for tolerance in WAND_TOLERANCES:
        for truth, point in objects:
            yield f"Magic wand {tolerance}", iou(flood(smoothed, point, tolerance=tolerance), truth)


def real_images(sets: list[DataSet], recipes: bool) -> str:
    scores = defaultdict(lambda: defaultdict(list))
    for data in sets:
        for case in data.cases:
            for score in (score_engine, score_recipes) if recipes else (score_engine,):
                for method, value in score(case, data):
                    scores[method][data.name].append(value)
    flat = [data.name for data in sets if data.cases[0].truth.ndim == 2]
    rows = []
    for method, by_set in scores.items():
        means = {name: float(np.mean(values)) for name, values in by_set.items()}
        mean = (
            float(np.mean([means[n] for n in flat])) if flat and set(flat) <= set(means) else None
        )
        rows.append([method, *(means.get(data.name) for data in sets), mean])
    return markdown(["Mean IoU", *(data.name for data in sets), "Mean of 2D sets"], rows)


def phantoms() -> str:
    """Wrong pixels as a share of the object: the worst of three draws of the noise."""
    lights = [(70, 0, 0), (70, 0, 20), (70, 0, 35), (-40, 120, 6)]
    rows = []
    for kind in samples.SILHOUETTES:
        truth = np.pad(samples.silhouette(kind), 20)
        rows.append([kind])
        for light in lights:
            images = (samples.light(truth, *light, seed) for seed in range(3))
            wrong = max(
                ((segment_at(i, innermost(truth)).labels > 0) != truth).sum() for i in images
            )
            rows[-1].append(f"{wrong / truth.sum():.2%}")
    header = [f"contrast {c}, ramp {r}, noise {n}" for c, r, n in lights]
    return markdown(["Wrong pixels", *header], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--sets", nargs="+", metavar="NAME", help="score these sets instead")
    parser.add_argument("--no-recipes", action="store_true", help="skip the recipes (slow)")
    options = parser.parse_args()
    if options.folder:
        sets = load_sets(options.folder, options.sets, None if options.sets else "click")
        print(real_images(sets, not options.no_recipes), end="\n\n")
    print(phantoms())


if __name__ == "__main__":
    main()

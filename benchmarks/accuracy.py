"""Score the one-button engine on a data folder, beside the usual threshold recipes.

    python -m benchmarks.accuracy FOLDER [--sets NAME...] [--no-recipes] [--overlays FOLDER]

Our engine is given the mask and the voxel size, and nothing else; the recipes are told the
polarity too. `benchmarks.datasets` describes the folder.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path

import imageio.v3 as imageio
import numpy as np
from skimage.segmentation import find_boundaries

import napari_ldf
from benchmarks.datasets import Case, DataSet, load_sets
from benchmarks.measures import dice, object_f1
from benchmarks.recipes import RECIPES, bright, objects
from benchmarks.tables import cells, markdown, publish

OURS = "napari-ldf"
DICE, F1, POLARITY = "Dice", "Object F1, split=True", "Automatic polarity right"
FITTED, OTHERS, ALL = (f"**Mean, {which} sets**" for which in ("fitted", "other", "all"))


def score_engine(case: Case, data: DataSet, settings: dict, overlays: Path | None) -> dict:
    image, truth, mask = case.image, case.truth, case.mask
    given = {"spacing": data.spacing, "mask": mask, **settings}
    # Splitting changes no pixel between object and background, so one run gives both measures.
    result = napari_ldf.segment(image, **{**given, "split": "objects" in data.tasks})
    scores = {
        DICE: dice(result.labels, truth, mask),
        POLARITY: float(result.settings.polarity == data.polarity),
    }
    if "objects" in data.tasks:
        scores[F1] = object_f1(result.labels, truth, mask)
    if overlays:
        overlays.mkdir(parents=True, exist_ok=True)
        picture = error_picture(image, result.labels, truth)
        imageio.imwrite(overlays / f"{data.name}-{case.name}.png", picture)
    return scores


def score_recipe(name: str, case: Case, data: DataSet) -> dict[str, dict]:
    """The recipe's Dice, and the F1 of each way to make objects of its result."""
    truth, mask = case.truth, case.mask
    region = RECIPES[name](bright(case.image, data.polarity), mask)
    scores = {name: {DICE: dice(region, truth, mask)}}
    if "objects" in data.tasks:
        for way, labels in objects(region, data.spacing).items():
            scores[f"{name}, {way}"] = {F1: object_f1(labels, truth, mask)}
    return scores


def error_picture(image: np.ndarray, labels: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Outlines in yellow, extra pixels in red, missed ones in blue; a volume's fullest slice."""
    if labels.ndim == 3:
        plane = np.count_nonzero(truth, axis=(1, 2)).argmax()
        image, labels, truth = image[plane], labels[plane], truth[plane]
    grey = bright(np.clip(image, *np.percentile(image, (0.5, 99.5))), "bright")
    picture = np.repeat(255 * grey[..., None], 3, axis=-1)
    picture[find_boundaries(labels, mode="inner")] = (255, 255, 0)
    for wrong, colour in ((labels > 0) & (truth == 0), 0), ((labels == 0) & (truth > 0), 2):
        picture[wrong] = picture[wrong] / 2 + 127 * np.eye(3)[colour]
    return picture.astype(np.uint8)


def table(methods: dict[str, dict[str, list[float]]], fit: set[str]) -> list[list]:
    """One row a set: our mean and the best recipe's. Then means, with the `fit` sets apart."""
    rows = []
    for name in methods[OURS]:
        means = {method: float(np.mean(by_set[name])) for method, by_set in methods.items()}
        ours, best = means.pop(OURS), max(means, key=means.get, default=None)
        rows.append([name, "yes" if name in fit else "no", ours, means.get(best), best])
    groups = {FITTED: {"yes"}, OTHERS: {"no"}, ALL: {"yes", "no"}}
    for title, wanted in groups.items():
        if values := [row[2:4] for row in rows if row[1] in wanted]:
            means = [np.mean(each) if all(each) else None for each in zip(*values, strict=True)]
            rows.append([title, None, *means, None])
    return rows


def setting(text: str) -> tuple[str, object]:
    name, _, value = text.partition("=")
    return name, value if value.isalpha() and value not in ("true", "false") else json.loads(value)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", nargs="+", metavar="NAME", help="score only these sets")
    parser.add_argument("--no-recipes", action="store_true", help="skip the recipes (slow)")
    parser.add_argument("--overlays", type=Path, metavar="FOLDER", help="write error pictures")
    parser.add_argument("--images", action="store_true", help="list each image's scores too")
    parser.add_argument(
        "--set", type=setting, action="append", default=[], metavar="NAME=VALUE",
        help="give every run this setting, as in operator=gmm",
    )  # fmt: skip
    options = parser.parse_args()

    scores = {measure: defaultdict(lambda: defaultdict(list)) for measure in (DICE, F1, POLARITY)}
    each_image = []
    sets = load_sets(options.folder, options.sets, "whole")
    for data in sets:
        for case in data.cases:
            found = {OURS: score_engine(case, data, dict(options.set), options.overlays)}
            each_image.append([f"{data.name}/{case.name}", *map(found[OURS].get, scores)])
            for name in () if options.no_recipes else RECIPES:
                found |= score_recipe(name, case, data)
            for method, values in found.items():
                for measure, value in values.items():
                    scores[measure][method][data.name].append(value)

    if options.images:
        print(markdown(["Image", *scores], each_image), end="\n\n")
    fit = {data.name for data in sets if data.fit}
    for name, measure in ("dice", DICE), ("f1", F1):
        if scores[measure]:
            rows = table(scores[measure], fit)
            publish(name, markdown([measure, "Fitted on", OURS, "Best recipe", "Which"], rows))
            means = {row[0]: row[2:4] for row in rows}
            if {OTHERS, FITTED} <= set(means):
                publish(f"headline-{name}", cells([*means[OTHERS], *means[FITTED]]))
    right = np.concatenate(list(scores[POLARITY][OURS].values()))
    publish("polarity", f"{right.sum():.0f} of {right.size}")


if __name__ == "__main__":
    main()

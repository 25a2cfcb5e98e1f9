"""Teaching with strokes, beside a random forest.

    python -m benchmarks.teach FOLDER [--sets NAME...] [--parts NAME...]

Both learn from the strokes on a set's first three images, and are scored on those and on the next
eight. A corrective round paints one more stroke on each taught image, in its largest wrong region.
"""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path
from unittest import mock

import numpy as np
from scipy import ndimage
from skimage import data, feature, measure
from sklearn.ensemble import RandomForestClassifier

import napari_ldf
from benchmarks.datasets import DataSet, load_sets
from benchmarks.measures import dice
from benchmarks.tables import cells, markdown, publish, seconds
from napari_ldf.result import drain, finish

TAUGHT, OTHERS, ROUNDS = 3, 8, 3
STROKE_LENGTH, EXAMPLES, STRETCH = 40, 5, 96

Segmenter = Callable[[np.ndarray], np.ndarray]


def ours(images: Sequence[np.ndarray], strokes: Sequence[np.ndarray]) -> Segmenter:
    model = napari_ldf.teach(images, strokes)
    return lambda image: napari_ldf.segment(image, model=model).classes


def forest_features(image: np.ndarray) -> np.ndarray:
    axis = -1 if image.ndim == 3 else None
    return feature.multiscale_basic_features(image, sigma_min=0.5, sigma_max=16, channel_axis=axis)


def forest(images: Sequence[np.ndarray], strokes: Sequence[np.ndarray]) -> Segmenter:
    """100 trees on scikit-image's multiscale features, on all cores."""
    known = {id(image): forest_features(image) for image in images}
    rows = [known[id(image)][own > 0] for image, own in zip(images, strokes, strict=True)]
    trees = RandomForestClassifier(100, n_jobs=-1, random_state=0)
    trees.fit(np.concatenate(rows), np.concatenate([own[own > 0] for own in strokes]))

    def classes(image: np.ndarray) -> np.ndarray:
        features = known[id(image)] if id(image) in known else forest_features(image)
        shares = trees.predict_proba(features.reshape(-1, features.shape[-1]))
        shares = ndimage.gaussian_filter(shares.reshape(*features.shape[:2], -1), (1, 1, 0))
        return trees.classes_[shares.argmax(axis=-1)]

    return classes


def corrected(strokes: np.ndarray, found: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """One more stroke, three pixels wide, along the middle of the largest wrong region."""
    regions = measure.label((found != truth) * (1 + truth))
    if not regions.any():
        return strokes
    region = regions == np.bincount(regions.ravel())[1:].argmax() + 1
    depth = ndimage.distance_transform_edt(np.pad(region, 1))[1:-1, 1:-1]
    line, at = np.zeros(truth.shape, bool), np.unravel_index(depth.argmax(), depth.shape)
    for _ in range(STROKE_LENGTH):
        line[at] = True
        y, x = max(at[0] - 1, 0), max(at[1] - 1, 0)
        near = depth[y : at[0] + 2, x : at[1] + 2]
        # Only the pixels ahead are left, so the stroke does not curl up.
        step = np.unravel_index(
            np.where(line[y : at[0] + 2, x : at[1] + 2], 0, near).argmax(), near.shape
        )
        if near[step] == 0:
            break
        near[...], at = 0, (y + step[0], x + step[1])
    return np.where(ndimage.binary_dilation(line) & region, 1 + truth, strokes).astype(np.uint8)


def score_set(cases: DataSet) -> list[float]:
    """Dice on the other images and on the taught ones: ours, the forest's, and ours corrected."""
    chosen = cases.cases[: TAUGHT + OTHERS]
    images, truths = [case.image for case in chosen], [case.truth > 0 for case in chosen]
    strokes = [case.strokes for case in chosen[:TAUGHT]]

    def scores(segmenter: Segmenter) -> list[float]:
        each = [dice(segmenter(i) > 1, t) for i, t in zip(images, truths, strict=True)]
        return [np.mean(each[TAUGHT:]), np.mean(each[:TAUGHT])]

    segmenter = ours(images[:TAUGHT], strokes)
    table = [scores(segmenter), scores(forest(images[:TAUGHT], strokes))]
    for _ in range(ROUNDS):
        lessons = zip(strokes, images, truths, strict=False)
        strokes = [corrected(own, segmenter(image) > 1, truth) for own, image, truth in lessons]
        segmenter = ours(images[:TAUGHT], strokes)
    return np.transpose([*table, scores(segmenter)]).ravel().tolist()


def with_means(sets: Sequence[DataSet], scores: Sequence[list[float]]) -> list[list]:
    """A row for each set and for their means. Those that the networks were fitted on come apart."""
    rows = []
    for fit, name in (False, "not fitted on"), (True, "fitted on"):
        own = [[s.name, *row] for s, row in zip(sets, scores, strict=True) if s.fit == fit]
        rows += own and [*own, [f"**Mean, {name}**", *np.mean([r[1:] for r in own], axis=0)]]
    return [*rows, ["**Mean**", *np.mean(scores, axis=0)]]


def accuracy(folder: Path, names: Sequence[str] | None) -> None:
    sets = load_sets(folder, names, "teach")
    rows = with_means(sets, [score_set(each) for each in sets])
    ways = "ours", "forest", "ours, corrected"
    header = ["Dice", *(f"{on}: {way}" for on in ("Other images", "Taught") for way in ways)]
    publish("teach-accuracy", markdown(header, rows))
    publish("headline-teach", cells(v for row in rows if "Mean, " in row[0] for v in row[1:3]))


def ablation(folder: Path, names: Sequence[str] | None) -> None:
    """What the level set adds to the log-odds, on the other images."""
    scores = []
    for each in load_sets(folder, names, "teach"):
        taught = each.cases[:TAUGHT]
        model = napari_ldf.teach([c.image for c in taught], [c.strokes for c in taught])
        rows = []
        for case in each.cases[TAUGHT : TAUGHT + OTHERS]:
            result = napari_ldf.segment(case.image, model=model)
            with mock.patch("napari_ldf.teaching.forces._TRUST", 0.0):
                plain = napari_ldf.segment(case.image, model=model)
            fields = result.fields()
            ways = fields["prior"], fields["force"], plain.labels, result.labels
            rows.append([dice(way, case.truth) for way in ways])
        scores.append(np.mean(rows, axis=0))
    header = "", "Log-odds alone", "With the LDF force", "With the length term", "With both"
    publish("teach-ablation", markdown(header, [["Dice on the other images", *np.mean(scores, 0)]]))


def few_objects(truth: np.ndarray, separate: bool) -> np.ndarray:
    """Five evenly spaced objects or, where the truth is one foreground, five short stretches."""
    if not separate:
        rows, columns = (index // STRETCH for index in np.indices(truth.shape)[-2:])
        truth = measure.label((truth > 0) * (1 + rows * truth.shape[-1] + columns))
    names = np.flatnonzero(np.bincount(truth.ravel())[1:] >= 30) + 1
    chosen = names[((np.arange(EXAMPLES) + 0.5) * len(names) / EXAMPLES).astype(int)]
    return np.where(np.isin(truth, chosen), truth, 0)


def examples(folder: Path, names: Sequence[str] | None) -> None:
    """`tune` on five objects of a set's first image, against the button, on the next four."""
    rows = []
    for task in "teach", "whole":
        scores = []
        for each in load_sets(folder, names, task):
            first, *others = each.cases[:5]
            if each.spacing or not others:
                continue
            few = few_objects(first.truth, bool({"objects", "click"} & {*each.tasks}))
            ways = {}, napari_ldf.tune(first.image, few, mask=first.mask)
            found = [
                [
                    dice(napari_ldf.segment(c.image, mask=c.mask, **way).labels, c.truth, c.mask)
                    for way in ways
                ]
                for c in (first, *others)
            ]
            scores.append([*found[0], *np.mean(found[1:], axis=0)])
        rows += scores and [[f"{len(scores)} `{task}` sets", *np.mean(scores, axis=0)]]
    header = "Dice", "That image: button", "That image: `tune`", "Others: button", "Others: `tune`"
    publish("teach-examples", markdown(header, rows))


def speed(folder: Path, _: object) -> None:
    """On a set of stained tissue, and on one image of three classes."""
    (tissue,) = load_sets(folder, ["he-colon-glands"])
    lessons = [[c.image for c in tissue.cases[:TAUGHT]], [c.strokes for c in tissue.cases[:TAUGHT]]]
    large = enlarged(tissue.cases[TAUGHT].image)
    slide = enlarged(data.immunohistochemistry())
    strokes = np.zeros(slide.shape[:2], np.uint8)
    strokes[285:289, 140:200] = strokes[310:380, 10:14] = strokes[120:170, 350:354] = 1
    strokes[130:134, 40:200] = strokes[390:394, 280:360] = 2
    strokes[255:259, 107:115] = strokes[350:362, 404:407] = strokes[364:372, 418:421] = 3
    jobs = {
        "Teach on three images, and segment another of 1024 x 1024, RGB": (*lessons, large),
        "Teach three classes on an image of 1024 x 1024, RGB, and segment it": (
            [slide],
            [strokes],
            slide,
        ),
    }
    rows = []
    for name, (images, painted, image) in jobs.items():
        own, peer = (
            seconds(lambda way=way: way(images, painted)(image), repeats)  # noqa: B023
            for way, repeats in ((ours, 7), (forest, 2))
        )
        rows.append([name, f"{own * 1000:.0f} ms", f"{peer * 1000:.0f} ms", f"{peer / own:.1f}"])
    cache: dict = {}

    def stroke() -> None:
        model = drain(napari_ldf.teach_steps(slide, strokes, cache=cache))
        finish(napari_ldf.segment_steps(slide, model=model, cache=cache))

    rows.append(
        [
            "The same after one more stroke, with a cache",
            f"{seconds(stroke, 7) * 1000:.0f} ms",
            None,
            None,
        ]
    )
    publish("teach-speed", markdown(("Work", "Ours", "Forest", "Times faster"), rows))


def enlarged(image: np.ndarray) -> np.ndarray:
    """An image, mirrored to fill 1024 x 1024 pixels."""
    return np.pad(image, [(0, 1024 - n) for n in image.shape[:2]] + [(0, 0)], "symmetric")


def main() -> None:
    parts = {"accuracy": accuracy, "ablation": ablation, "examples": examples, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", nargs="+", metavar="NAME", help="score only these sets")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    for name in options.parts:
        parts[name](options.folder, options.sets)


if __name__ == "__main__":
    main()

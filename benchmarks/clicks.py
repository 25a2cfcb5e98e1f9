"""Score clicks and boxes on a data folder, and on generated shapes.

python -m benchmarks.clicks [FOLDER] [--sets NAME ...] [--images N]

Of each set's first six images, up to ten true objects of 30 pixels or more are taken, evenly spaced
by label. The first click goes to an object's innermost pixel, and each further one to the innermost
pixel of the largest wrong region. The engine is told only the voxel size.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from scipy import ndimage

from benchmarks.click_peers import COLUMNS, PEERS
from benchmarks.datasets import Case, DataSet, load_sets
from benchmarks.measures import iou
from benchmarks.tables import cells, markdown, publish
from napari_ldf import samples, segment_at

Scorer = Callable[[Case, DataSet], Iterator[tuple[str, float]]]
Scores = dict[str, dict[str, list[float]]]

PROMPTS = {"click": "One click", "clicks": "Three clicks", "box": "Tight box"}
WORSE = "Further clicks that cost over 0.05"


def true_objects(truth: np.ndarray) -> Iterator[np.ndarray]:
    labels, sizes = np.unique(truth, return_counts=True)
    labels = labels[(labels > 0) & (sizes >= 30)]
    for index in np.linspace(0, len(labels) - 1, min(len(labels), 10)).astype(int):
        yield truth == labels[index]


def tight_box(region: np.ndarray) -> np.ndarray:
    box = ndimage.find_objects(region.view(np.uint8))[0]
    return np.array([[side.start for side in box], [side.stop - 1 for side in box]])


def innermost(region: np.ndarray, spacing: list[float] | None = None) -> tuple[int, ...]:
    """The pixel furthest from a region's outline, of which the image's border is a part."""
    box = ndimage.find_objects(region.view(np.uint8))[0]
    depth = ndimage.distance_transform_edt(np.pad(region[box], 1), spacing)
    peak = np.unravel_index(depth.argmax(), depth.shape)
    return tuple(int(at - 1 + side.start) for at, side in zip(peak, box, strict=True))


def largest_piece(region: np.ndarray) -> np.ndarray:
    labels = ndimage.label(region)[0]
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


def score_prompts(case: Case, data: DataSet) -> Iterator[tuple[str, float]]:
    image, rng = case.image, np.random.default_rng(0)
    for truth in true_objects(case.truth):
        scores = click_and_correct(image, truth, data.spacing)
        yield from {"One click": scores[0], "Three clicks": scores[2]}.items()
        boxed = segment_at(image, None, data.spacing, box=tight_box(truth))
        yield "Tight box", iou(boxed.labels, truth)
        anywhere = segment_at(image, rng.choice(np.argwhere(truth)), data.spacing)
        yield "One click anywhere inside", iou(anywhere.labels, truth)
        yield from ((WORSE, float(change < -0.05)) for change in np.diff(scores))
    if "objects" in data.tasks:
        # Far enough from the objects that nobody would call the click a near miss.
        bare = np.argwhere(ndimage.distance_transform_edt(case.truth == 0) > 15)
        for point in rng.choice(bare, 10) if len(bare) else ():
            nothing = segment_at(image, point, data.spacing).count == 0
            yield "Background clicks that find nothing", float(nothing)


def gather(sets: list[DataSet], scorer: Scorer, images: int) -> Scores:
    """Each measure's values in each set."""
    scores: Scores = defaultdict(lambda: defaultdict(list))
    for data in sets:
        for case in data.cases[:images]:
            for measure, value in scorer(case, data):
                scores[measure][data.name].append(value)
    return scores


def groups(sets: list[DataSet]) -> dict[str, list[DataSet]]:
    flat = [data for data in sets if data.spacing is None]
    named = {
        "2D, fitted on": [data for data in flat if data.fit],
        "2D, not fitted on": [data for data in flat if not data.fit],
        "2D, all": flat,
        "Volumes": [data for data in sets if data.spacing is not None],
    }
    return {name: group for name, group in named.items() if group}


def mean(by_set: dict[str, list[float]], sets: list[DataSet]) -> float | None:
    """The mean of the sets' means."""
    means = [np.mean(by_set[data.name]) for data in sets if data.name in by_set]
    return float(np.mean(means)) if means else None


def real_images(sets: list[DataSet], images: int) -> None:
    scores, parts = gather(sets, score_prompts, images), groups(sets)
    for name in PEERS.keys() & {data.name for data in sets}:
        for column, figure in zip(COLUMNS, PEERS[name], strict=True):
            if figure is not None:
                scores[column][name].append(figure)
    order = {name: at for at, name in enumerate(PROMPTS.values())}
    measures = sorted(scores, key=lambda name: order.get(name.split(",")[0], len(order)))
    rows = [[name, *(mean(scores[name], part) for part in parts.values())] for name in measures]
    publish("click-means", markdown(["Mean IoU, or share", *parts], rows))
    columns = [*PROMPTS.values(), *COLUMNS[:2]]
    rows = [
        [data.name + " (fit)" * data.fit, *(mean(scores[name], [data]) for name in columns)]
        for data in sorted(sets, key=lambda data: (bool(data.spacing), not data.fit, data.name))
    ]
    publish("click-sets", markdown(["Set", *columns], rows))
    halves = [parts.get(name, []) for name in ("2D, not fitted on", "2D, fitted on")]
    for key, name in PROMPTS.items():
        pair = scores[name], scores[f"{name}, Segment Anything"]
        publish(f"headline-{key}", cells(mean(each, part) for part in halves for each in pair))


def shapes() -> dict[str, np.ndarray]:
    """The silhouettes, and a spiral whose arms are 25 pixels wide, and one with arms of 8."""
    y, x = np.ogrid[-150:150, -150:150]
    radius, angle = np.hypot(y, x), np.arctan2(y, x)
    found = {kind: samples.silhouette(kind) for kind in samples.SILHOUETTES}
    for width, pitch in (25, 45), (8, 24):
        arm = (radius - pitch * angle / (2 * np.pi)) % pitch < width
        labels = ndimage.label(arm & (radius < 148))[0]
        found[f"spiral, arms of {width} px"] = labels == np.bincount(labels[arm])[1:].argmax() + 1
    return {name: np.pad(truth, 20) for name, truth in found.items()}


def wrong_share(truth: np.ndarray, light: tuple[float, float, float]) -> float:
    """Wrong pixels as a share of the object: the worst of three draws of the noise."""
    images = (samples.light(truth, *light, seed) for seed in range(3))
    found = (segment_at(image, innermost(truth)).labels > 0 for image in images)
    return max((each != truth).sum() for each in found) / truth.sum()


def phantoms() -> str:
    lights = [(70, 0, 0), (70, 0, 20), (70, 0, 35), (-40, 120, 6)]
    rows = [
        [name, *(f"{wrong_share(truth, light):.2%}" for light in lights)]
        for name, truth in shapes().items()
    ]
    header = [f"contrast {c}, ramp {r}, noise {n}" for c, r, n in lights]
    return markdown(["Wrong pixels", *header], rows)


def options_of(description: str) -> tuple[list[DataSet], int]:
    """The sets and the number of images of each that the command line asks for."""
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--sets", nargs="+", metavar="NAME", help="score these sets instead")
    parser.add_argument("--images", type=int, default=6, help="images of each set")
    options = parser.parse_args()
    task = None if options.sets else "click"
    return load_sets(options.folder, options.sets, task) if options.folder else [], options.images


def main() -> None:
    sets, images = options_of(__doc__)
    if sets:
        real_images(sets, images)
    publish("click-shapes", phantoms())


if __name__ == "__main__":
    main()

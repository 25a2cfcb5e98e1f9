"""What each step of the default model earns, and whether its constants carry over to a new set.

python -m benchmarks.ablation FOLDER
"""

import argparse
from unittest.mock import patch

import numpy as np

from benchmarks.datasets import load_sets
from benchmarks.measures import dice, object_f1
from benchmarks.tables import markdown
from napari_ldf import segment
from napari_ldf.levelset import automatic, background, engine, evidence, force, light, threshold


def no_levels(ground, scene, settings):
    return threshold.Levels(*np.zeros((2, *ground.excess.shape), np.float32))


# Each step, with the replacement or the settings that take it out.
STEPS = {
    "the LDF operator (floors alone)": (engine, "edge_levels", no_levels),
    "the light surface": (background, "light_surface", lambda cells, scene: np.zeros_like(cells)),
    "rounding the opening": (background, "ROUNDING", 0),
    "the square root": (threshold, "PEDESTAL", (30, 0)),
    "the floor over clutter": (threshold, "OVER_CLUTTER", (0, 0)),
    "the floor over contrast": (threshold, "OVER_CONTRAST", (0, 0)),
    "half height at sharp edges": (force, "HALF_HEIGHT", 0),
    "the length term": (engine, "LENGTH_WEIGHT", 0),
    "judging regions": (engine, "convincing", lambda runs, *_: runs.total(runs.stop) > 0),
    "closing pinholes": (engine, "close_pinholes", lambda *_: None),
    "roundness (fixed at 0.5)": {"roundness": 0.5},
    "automatic smoothness (fixed at 1)": {"smoothness": 1},
    "automatic width (fixed at 20)": {"object_width": 20},
    "every step (the paper's energy, global solver)": {"preset": "paper", "solver": "global"},
}

CONSTANTS = [
    (automatic, "CLUMP"),
    (automatic, "BLUR_FOR_CLUTTER"),
    (background, "ROUNDING"),
    (background, "OFFSET_REACH"),
    (background, "CLUTTER_REACH"),
    (light, "EDGE_SLOPE"),
    (light, "REACH"),
    (background, "FIRST_LOOK"),
    (background, "SECOND_LOOK"),
    (threshold, "PAPER_WIDTH"),
    (threshold, "OVER_CLUTTER"),
    (threshold, "OVER_CONTRAST"),
    (evidence, "BAR"),
    (evidence, "SIZE_POWER"),
    (engine, "LENGTH_WEIGHT"),
]


def scores(sets, change, measure=dice, **given):
    """The mean of each set, with one module attribute or some settings changed."""
    if isinstance(change, tuple):
        with patch.object(*change):
            return scores(sets, {}, measure, **given)

    def one(data, case):
        options = {"spacing": data.spacing, "mask": case.mask, **given, **change}
        return measure(segment(case.image, data.polarity, **options).labels, case.truth, case.mask)

    return np.array([np.mean([one(data, case) for case in data.cases]) for data in sets])


def scaled(module, name, factor):
    return module, name, (np.array(getattr(module, name)) * factor).tolist()


def left_out(sets, whole):
    """Each set's Dice with the constants that the other sets prefer, of three values for each."""
    factors = 1, 0.75, 1.33
    grid = [
        [whole, *(scores(sets, scaled(*constant, factor)) for factor in factors[1:])]
        for constant in CONSTANTS
    ]
    for index, data in enumerate(sets):
        best = np.delete(grid, index, axis=2).mean(axis=2).argmax(axis=1)
        changes = [scaled(*c, factors[pick]) for c, pick in zip(CONSTANTS, best, strict=True)]
        patches = [patch.object(*change) for change in changes]
        for each in patches:
            each.start()
        yield float(scores([data], {})[0])
        patch.stopall()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder")
    sets = load_sets(parser.parse_args().folder, task="whole")
    counted = [data for data in sets if "objects" in data.tasks]
    rows = []
    for name, change in {"nothing": {}, **STEPS}.items():
        values = scores(sets, change)
        objects = scores(counted, change, object_f1, split=True).mean() if counted else None
        rows.append([name, *values.tolist(), values.mean(), objects])
    if len(sets) > 1:
        values = list(left_out(sets, np.array(rows[0][1:-2])))
        rows.append(["the set, when choosing constants", *values, np.mean(values), None])
    print(markdown(["Leaving out", *(data.name for data in sets), "mean", "object F1"], rows))


if __name__ == "__main__":
    main()

"""What the prior, the LCG, the Gibbs field and the snake each earn in one click.

python -m benchmarks.click_ablation [FOLDER] [--sets NAME ...] [--images N]
"""

from collections.abc import Iterator
from contextlib import ExitStack
from unittest.mock import patch

import numpy as np

from benchmarks import clicks
from benchmarks.datasets import Case, DataSet
from benchmarks.measures import iou
from benchmarks.tables import markdown, publish
from napari_ldf import samples, segment_at


def _no_snake(prompt, field, piece, seed, settings):
    yield from ()
    return piece, True, None


_LCG = {"likelihood._both": lambda _: False}  # as if there were too few pixels to fit it
_FIELD = {"gibbs.potential": lambda *_: 0.0}
_SNAKE = {"outline.enclose": _no_snake}
STEPS = {
    "The prior alone": _LCG | _FIELD | _SNAKE,
    "With the LCG": _FIELD | _SNAKE,
    "And the Gibbs field": _SNAKE,
    "And the snake": {},
}


def click(step: str, image: np.ndarray, truth: np.ndarray) -> np.ndarray:
    with ExitStack() as stack:
        for name, stand_in in STEPS[step].items():
            stack.enter_context(patch(f"napari_ldf.snake.{name}", stand_in))
        return segment_at(image, clicks.innermost(truth)).labels > 0


def score(case: Case, data: DataSet) -> Iterator[tuple[str, float]]:
    image = case.image
    for truth in clicks.true_objects(case.truth):
        yield from ((step, iou(click(step, image, truth), truth)) for step in STEPS)


def wrong_share(step: str, noise: float) -> str:
    shares = [
        (click(step, samples.light(truth, 70, 0, noise), truth) != truth).sum() / truth.sum()
        for truth in clicks.shapes().values()
    ]
    return f"{np.mean(shares):.2%}"


def main() -> None:
    sets, images = clicks.options_of(__doc__)
    sets = [data for data in sets if data.spacing is None]
    groups, scores = clicks.groups(sets), clicks.gather(sets, score, images)
    rows = [
        [step, *(clicks.mean(scores[step], group) for group in groups.values())]
        + [wrong_share(step, noise) for noise in (20, 35)]
        for step in STEPS
    ]
    header = ["One click", *(f"IoU, {name}" for name in groups)]
    wrong = [f"Wrong pixels of the shapes, noise {noise}" for noise in (20, 35)]
    publish("click-ablation", markdown(header + wrong, rows))


if __name__ == "__main__":
    main()

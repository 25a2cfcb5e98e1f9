"""From images with strokes to a model."""

from collections.abc import Generator, Mapping, Sequence
from typing import Any

import numpy as np

from napari_ldf.model import BACKGROUND, MOST_CLASSES, Exposure, Model, TooFewClasses, encoded
from napari_ldf.result import Frame
from napari_ldf.teaching import exposure
from napari_ldf.teaching.channels import balance_of, finite_pixels, grey_of
from napari_ldf.teaching.examples import (
    Lesson,
    Window,
    examples_of,
    joined,
    painted_greys,
    windows_of,
)
from napari_ldf.teaching.fitting import fitted
from napari_ldf.teaching.leaning import leaning


def learn(
    lessons: Sequence[Lesson], names: Mapping[int, str], cache: dict[str, Any] | None
) -> Generator[Frame, None, Model]:
    windows = []
    for number, lesson in enumerate(lessons):
        for window in windows_of(lesson, number):
            yield Frame("Reading the strokes", 0.0)
            windows += [window] if window else []
    masked = " inside the mask" * any(lesson.mask is not None for lesson in lessons)
    _check(np.concatenate([[0], *(window.classes for window in windows)]), masked)
    painted = dict.fromkeys(window.lesson for window in windows)
    samples = {n: lessons[n].stack.sample(lessons[n].image) for n in painted}
    balance = balance_of([*samples.values()])
    greys = [painted_greys(lessons[window.lesson], window, balance) for window in windows]
    ranges, exposures, dark = _exposed(samples, balance, windows, greys)
    parts = []
    for number, window in enumerate(windows):
        lesson, (low, high) = lessons[window.lesson], ranges[window.lesson]
        ends = (high, low) if dark else (low, high)
        parts.append((yield from examples_of(lesson, window, number, balance, ends, cache)))
    examples = joined(parts)
    classes = _check(examples.classes, " on pixels that have a value")
    yield Frame("Learning the classes", 0.5)
    weights, widths = fitted(examples)
    if all(lessons[number].outlines for number in painted):
        weights = leaning(weights, examples)
    plain = {n: "background" if n == BACKGROUND else f"class {n}" for n in classes}
    return Model.checked(
        classes=classes, names=[names.get(n) or plain[n] for n in classes],
        ndim=lessons[0].stack.ndim, balance=balance, exposures=exposures, dark=dark, widths=widths,
        weights=encoded(weights),
    )  # fmt: skip


def anticipate(lesson: Lesson, cache: dict[str, Any]) -> Generator[Frame, None, None]:
    """Put into the cache the features that `learn` will probably need, once a class is painted."""
    if (window := next(filter(None, windows_of(lesson, 0)), None)) is None:
        return
    balance = balance_of([sample := lesson.stack.sample(lesson.image)])
    own, first = exposure.measure(sample, balance), window.classes == window.classes[0]
    painted = painted_greys(lesson, window, balance)[first]
    others = grey_of(finite_pixels(sample), balance)
    if len(painted := painted[np.isfinite(painted)]) and len(others):
        # Features depend on whether objects are dark. The unpainted class is like the rest.
        dark = (painted.mean() > others.mean()) == (window.classes[0] == BACKGROUND)
        ends = (own.high, own.low) if dark else (own.low, own.high)
        yield from lesson.stack.features(np.asarray(lesson.image[window.box]), balance, ends, cache)


def _check(painted: np.ndarray, where: str) -> list[int]:
    classes = (np.flatnonzero(np.bincount(painted, minlength=1)[1:]) + 1).tolist()
    if len(classes) < 2:
        found = f"only one class, {classes[0]}" if classes else "no class"
        raise TooFewClasses(
            f"the strokes{where} mark {found}; paint at least two, such as 1 on the background "
            "and 2 on the objects"
        )
    if len(classes) > MOST_CLASSES:
        raise ValueError(
            f"the strokes mark {len(classes)} classes, and the most is {MOST_CLASSES}; if these "
            "are numbered objects, pass them as objects="
        )
    return classes


def _exposed(
    samples: dict[int, np.ndarray],
    balance: Sequence[float],
    windows: Sequence[Window],
    greys: Sequence[np.ndarray],
) -> tuple[dict[int, tuple[float, float]], list[Exposure], bool]:
    """Each image's grey range, the exposures to keep, and whether the objects are dark."""
    own = {number: exposure.measure(sample, balance) for number, sample in samples.items()}
    ranges: dict[int, tuple[float, float]] = {}
    taught: list[Exposure] = []
    levels, numbers = [], []
    # The richest image comes first, so that a blank one is judged on its range.
    for number in sorted(own, key=lambda n: own[n].noise / (own[n].high - own[n].low)):
        mine = [n for n, window in enumerate(windows) if window.lesson == number]
        values = np.concatenate([greys[n] for n in mine])
        classes = np.concatenate([windows[n].classes for n in mine])[known := np.isfinite(values)]
        ranges[number] = exposure.grey_range(own[number], taught, samples[number], balance)
        low, high = ranges[number]
        if (low, high) == (own[number].low, own[number].high):
            taught.append(exposure.with_classes(own[number], values[known], classes))
        levels.append((values[known] - low) / (high - low))
        numbers.append(classes)
    level, classes = np.concatenate(levels), np.concatenate(numbers)
    first = classes == _check(classes, " on pixels that have a value")[0]
    return ranges, taught, bool(level[~first].mean() < level[first].mean())

"""From images with strokes to a model."""

from collections.abc import Generator, Mapping, Sequence
from typing import Any

import numpy as np

from napari_ldf.model import BACKGROUND, MOST_CLASSES, Model, TooFewClasses, encoded
from napari_ldf.result import Frame
from napari_ldf.teaching import exposure, perceptrons
from napari_ldf.teaching.channels import balance_of
from napari_ldf.teaching.examples import PROBES, Examples, Lesson, gather, windows_of

# How much all features of some kinds may shift together from one image to the next.
_DRIFTS = {("grey",): 0.09, ("grain", "texture"): 0.24, ("grain",): 0.24}
_COLOUR_DRIFT, _WINDOW_DRIFT, _MOST_WINDOW_DRIFTS = 0.05, 0.4, 16
# Strokes say nothing of how common a class is. This share of its estimated log-share is added.
_SHARE_WEIGHT, _RAREST = 0.5, 0.01


def learn(
    lessons: Sequence[Lesson], names: Mapping[int, str], cache: dict[str, Any] | None
) -> Generator[Frame, None, Model]:
    windows = []
    for number, lesson in enumerate(lessons):
        for window in windows_of(lesson, number):
            yield Frame("Reading the strokes", 0.0)
            windows += [window] if window else []
    masked = " inside the mask" * any(lesson.mask is not None for lesson in lessons)
    _check(np.concatenate([[0], *(each.strokes[each.strokes > 0] for each in windows)]), masked)
    painted = dict.fromkeys(window.lesson for window in windows)
    samples = {n: lessons[n].stack.sample(lessons[n].image) for n in painted}
    balance = balance_of([*samples.values()])
    own = {number: exposure.measure(sample, balance) for number, sample in samples.items()}
    examples, exposures = yield from gather(lessons, windows, own, balance, cache)
    classes = _check(examples.classes, " on pixels that have a value")
    yield Frame("Learning the classes", 0.5)
    weights, widths = fitted(examples)
    plain = {n: "background" if n == BACKGROUND else f"class {n}" for n in classes}
    return Model.checked(
        classes=classes, names=[names.get(n) or plain[n] for n in classes],
        ndim=lessons[0].stack.ndim, balance=balance, exposures=exposures, widths=widths,
        weights=encoded(weights),
    )  # fmt: skip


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


def fitted(examples: Examples) -> tuple[np.ndarray, list[float]]:
    """The perceptrons, which take features as they are, and the width of each class."""
    numbers, classes = np.unique(examples.classes, return_inverse=True)
    both = np.concatenate([examples.painted, examples.unmarked])
    mean, spread = both.mean(axis=0), both.std(axis=0) + np.float32(1e-3)
    painted = np.ascontiguousarray((examples.painted - mean) / spread)
    weights = examples.weights / np.bincount(classes, examples.weights)[classes]
    drifts = [
        *(_drifts(examples.kinds) / spread),
        *_differences(painted, classes, examples.windows),
    ]
    found = perceptrons.fit(painted, classes, weights, np.array(drifts, np.float32))
    features = len(mean)
    found[:, :features] /= spread[:, None]
    found[:, features] -= (found[:, :features] * mean[:, None]).sum(axis=1)

    likeliest = perceptrons.likeliest(examples.unmarked, found)
    shares = np.bincount(likeliest, minlength=len(numbers)) / max(len(likeliest), 1)
    found[:, -1, : len(numbers)] += _SHARE_WEIGHT * np.log(np.maximum(shares, _RAREST))
    met = perceptrons.likeliest(examples.probes.reshape(-1, features), found)
    same = numbers[met].reshape(-1, len(PROBES)) == examples.probed[:, None]
    return found, [_width(same[examples.probed == number]) for number in numbers]


def _width(same: np.ndarray) -> float:
    """Twice the typical distance for which a class goes on, from where each probe met it."""
    return round(PROBES[0] * 2 ** float(same.cumprod(axis=1).sum(axis=1).mean()), 1)


def _drifts(kinds: np.ndarray) -> np.ndarray:
    colours = {(kind,): _COLOUR_DRIFT for kind in kinds.tolist() if kind.startswith("channel")}
    return np.array([size * np.isin(kinds, each) for each, size in (_DRIFTS | colours).items()])


def _differences(painted: np.ndarray, classes: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """How a class differs between the taught images, as it will in the next."""
    found = []
    for each in np.unique(classes):
        own, places = painted[classes == each], windows[classes == each]
        found += [own[places == window].mean(0) - own.mean(0) for window in np.unique(places)]
    return _WINDOW_DRIFT * np.array(found)[:: len(found) // _MOST_WINDOW_DRIFTS + 1]

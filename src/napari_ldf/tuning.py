"""Finding the settings that best reproduce a few example objects."""

from collections import deque
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from napari_ldf.api.whole import segment_steps
from napari_ldf.image import as_array, check_image, check_mask
from napari_ldf.objects.examples import Examples, Match, gather_examples
from napari_ldf.settings import Settings

# A change must raise a score by this much. Less is luck, and does not carry to other images.
_REAL_GAIN = 0.01
_OUTLINE_SETTINGS = {
    "default": ("object_width", "sensitivity", "lambda1", "smoothness"),
    "paper": ("lambda1", "nu", "sigma"),
}
_OBJECT_SETTINGS = ("split", "min_size")
_FACTORS = {
    "object_width": (0.5, 0.7, 1.4, 2),
    "lambda1": (0.5, 0.7, 1.4, 2),
    "smoothness": (0.25, 0.5, 2, 4),
    "nu": (0.25, 0.5, 2, 4),
    "sigma": (0.5, 2),
}


@dataclass(frozen=True)
class Trial:
    """The state of a search.

    Attributes
    ----------
    progress : from 0 to 1.
    settings : the best so far.
    score, start_score : the overlap (IoU) with the examples, of these and of the first settings.
    """

    progress: float
    settings: Settings
    score: float
    start_score: float


def tune(
    image: Any,
    examples: Any,
    spacing: Sequence[float] | None = None,
    mask: Any = None,
    *,
    complete: bool = False,
    **settings: Any,
) -> Settings:
    """Find the settings with which `segment` best reproduces some example objects.

    A setting changes only for a clear gain, and those in grey values never do, so the result
    suits other images of the same kind.

    Parameters
    ----------
    image, spacing, mask : as for `segment`.
    examples : a label image with a few whole objects. The ring just around them counts as
        background, and everything else as unknown.
    complete : whether `examples` holds every object, so that all the rest is background.
    **settings : the settings to start from.

    Examples
    --------
    >>> from napari_ldf import samples
    >>> grains = samples.grains()
    >>> tune(grains.image, grains.truth * (grains.truth <= 3)).polarity
    'bright'
    """
    trials = tune_steps(image, examples, spacing, mask, complete=complete, **settings)
    return deque(trials, maxlen=1)[0].settings


def tune_steps(
    image: Any,
    examples: Any,
    spacing: Sequence[float] | None = None,
    mask: Any = None,
    *,
    complete: bool = False,
    **settings: Any,
) -> Iterator[Trial]:
    """`tune`, step by step. The last trial holds the answer."""
    start = Settings.checked(spacing=spacing, **settings)
    image, shape = check_image(image, start.spacing)
    mask = check_mask(mask, shape)
    labels = np.asarray(as_array(examples))
    if labels.shape != shape:
        raise ValueError(f"the examples have shape {labels.shape}, but the image has shape {shape}")
    if labels.dtype.kind not in "biuf" or (labels.dtype.kind == "f" and (labels % 1 != 0).any()):
        raise ValueError("the examples must be a label image of whole numbers")
    labels = np.where(labels > 0 if mask is None else (labels > 0) & np.asarray(mask), labels, 0)
    if not labels.any():
        where = "" if mask is None else " inside the mask"
        raise ValueError(f"the examples hold no object{where}: click or paint a few first")
    return _search(image, mask, gather_examples(labels, start.spacing, complete), start)


def _search(image: Any, mask: Any, examples: Examples, start: Settings) -> Iterator[Trial]:
    """Try a few values of one setting at a time, going twice over those that move outlines."""
    cache: dict[str, Any] = {}
    known: dict[Settings, tuple[Match, Settings]] = {}
    trial = Trial(0.0, start, 0.0, 0.0)

    def run(settings: Settings) -> Generator[Trial, None, tuple[Match, Settings]]:
        if settings not in known:
            for frame in segment_steps(image, mask=mask, cache=cache, **settings):
                if frame.result is not None:
                    labels = np.asarray(frame.result.labels)
                    known[settings] = examples.match(labels), frame.result.settings
                yield trial  # so that a caller can stop in the middle of a long run
        return known[settings]

    match, used = yield from run(start)
    # Whatever else happens, the examples settle the polarity for a whole batch.
    best = start.replace(polarity=used.polarity)
    trial = Trial(0.0, best, match.overlap, match.overlap)
    plan = ("polarity", *2 * _OUTLINE_SETTINGS[start.preset], "fill_holes", *_OBJECT_SETTINGS)
    for done, name in enumerate(plan, 1):
        options = []
        for value in _values(name, used, examples):
            settings = best.replace(**{name: value})
            options.append((settings, *(yield from run(settings))))
        gains = [_gain(name, option[1], match) for option in options]
        if max(gains, default=0) >= _REAL_GAIN:
            best, match, used = options[int(np.argmax(gains))]
        trial = replace(trial, progress=done / len(plan), settings=best, score=match.overlap)
        yield trial


def _values(name: str, used: Settings, examples: Examples) -> list[Any]:
    """The values of one setting that are worth trying next."""
    now = used[name]
    if now is None:
        return []
    if name == "polarity":
        return ["dark" if now == "bright" else "bright"]
    if isinstance(now, bool):
        return [not now]
    if name == "min_size":
        # Only complete examples can show that small objects are false.
        typical = np.median([len(inside) for inside in examples.insides])
        return [int(typical / part) for part in (16, 8, 4)] if examples.complete else []
    if name == "sensitivity":
        values = [now + step for step in (-0.3, -0.15, 0.15, 0.3)]
    else:
        values = [now * factor for factor in _FACTORS[name]]
    if name == "object_width":
        values.append(examples.width)
    return sorted({float(f"{value:.3g}") for value in np.clip(values, *_bounds(name))} - {now})


def _bounds(name: str) -> tuple[float, float]:
    limits = Settings.model_fields[name].metadata
    low = next((limit.ge for limit in limits if hasattr(limit, "ge")), 0.01)
    return low, next(limit.le for limit in limits if hasattr(limit, "le"))


def _gain(name: str, new: Match, old: Match) -> float:
    if name not in _OBJECT_SETTINGS:
        return new.overlap - old.overlap
    return new.objects - old.objects if new.overlap > old.overlap - _REAL_GAIN / 4 else 0.0

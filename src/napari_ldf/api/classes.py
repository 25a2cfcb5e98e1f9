"""The class of each object as it is now, whether it was found, clicked or painted."""

import math
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_ldf.image import Array, is_lazy
from napari_ldf.measuring.classes import class_columns
from napari_ldf.measuring.planes import Columns, Planes
from napari_ldf.memory import engine_bytes, fits_in_memory
from napari_ldf.model import BACKGROUND, Model
from napari_ldf.result import Frame
from napari_ldf.settings import Settings
from napari_ldf.teaching import channels, engine


@dataclass(frozen=True, eq=False)
class Taught:
    """Settings with a model, and the image as the model sees it, with any channels last.

    Attributes
    ----------
    cache : the one that the run was given, if any.
    """

    settings: Settings
    image: Array
    cache: dict[str, Any] | None = None

    @property
    def model(self) -> Model:
        assert self.settings.model is not None
        return self.settings.model


@dataclass(frozen=True, eq=False)
class Classes:
    """A model's classes in one image, which has `totals` pixels to share out in each plane."""

    model: Model
    totals: np.ndarray

    def table(self, objects: Columns, planes: Planes) -> Columns:
        """Each class's size and share, from the objects' table. What is left is background."""
        numbers, shape = self.model.classes, (len(planes), len(self.model.classes))
        places = planes.numbers(objects), np.searchsorted(numbers, objects["class"])
        counts, pixels = np.zeros((2, *shape), np.int64)
        np.add.at(counts, places, 1)
        np.add.at(pixels, places, objects["pixels"])
        if numbers[0] == BACKGROUND:
            pixels[:, 0] = self.totals - pixels.sum(axis=1)
        names = dict(zip(numbers, self.model.names, strict=True))
        return class_columns(planes, numbers, names, pixels, self.totals, counts)


def classify(
    labels: Array, columns: Columns, planes: Planes, taught: Taught, mask: Array | None
) -> Generator[Frame, None, tuple[Columns, Classes]]:
    """The objects' table with their classes, and what the table of classes needs besides."""
    model, rows = taught.model, planes.numbers(columns)
    own = [n for n, number in enumerate(model.classes) if number != BACKGROUND]
    chosen, totals = np.full(len(rows), own[0]), []
    settings = taught.settings.replace(spacing=planes.spacing)
    for plane, index in enumerate(planes):
        image, shape = channels.checked(taught.image[index], model, settings.spacing)
        totals.append(_region(image, labels[index], None if mask is None else mask[index]))
        if len(own) > 1 and (here := rows == plane).any():
            ids = columns["label"][here]
            sums = yield from _summed_odds(image, shape, settings, labels[index], ids, taught.cache)
            chosen[here] = np.take(own, sums[own].argmax(axis=0))
    found = {
        "class": np.take(model.classes, chosen),
        "class_name": np.array(model.names, object)[chosen],
    }
    return {"label": columns["label"]} | found | columns, Classes(model, np.array(totals))


def _region(image: Array, labels: Array, mask: Array | None) -> int:
    """The pixels that have a value inside the mask, and those of objects that lie outside."""
    if image.dtype.kind == "f":
        known = np.isfinite(image).all(axis=-1)
        mask = known if mask is None else known & mask
    return math.prod(labels.shape) if mask is None else int((mask | (labels != 0)).sum())


def _summed_odds(
    image: Array,
    shape: tuple[int, ...],
    settings: Settings,
    labels: Array,
    ids: np.ndarray,
    cache: dict[str, Any] | None,
) -> Generator[Frame, None, np.ndarray]:
    """Each class's log-odds, summed over each object. The level set weighs the same sums."""
    whole = engine.judge(image, shape, settings)
    parts: Any = [((slice(None),) * len(shape),) * 3]
    if is_lazy(image) or not fits_in_memory(engine_bytes(whole.model) * math.prod(shape)):
        from napari_ldf.tiles.grid import make_grid

        parts, cache = make_grid(shape, settings, whole=whole).parts(), None
    sums = np.zeros((len(whole.model.classes), len(ids)))
    for core, box, inner in parts:
        part = np.asarray(labels[core])
        if (inside := part != 0).any():
            pixels, odds = yield from whole.odds(np.asarray(image[box]), cache)
            rows = np.searchsorted(ids, part[inside])
            for total, blocks in zip(sums, odds, strict=True):
                total += np.bincount(
                    rows, whole.enlarged(blocks, pixels.shape)[inner][inside], len(ids)
                )
    return sums

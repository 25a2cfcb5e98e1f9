"""The table of classes: how much of the image each covers."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_ldf.measuring.planes import Columns, Planes, as_frame, check_labels
from napari_ldf.measuring.totals import over_blocks
from napari_ldf.model import HIGHEST_CLASS, Model

if TYPE_CHECKING:
    import pandas


def measure_classes(
    classes: Any,
    spacing: Sequence[float] | None = None,
    unit: str | None = None,
    axes: str | None = None,
    *,
    model: Model | None = None,
) -> "pandas.DataFrame":
    """Each class's area or volume, and its share of the pixels that have a class.

    Parameters
    ----------
    classes : each pixel's class, as in a result's ``classes``; 0 is left out.
    spacing, unit, axes : as for `measure`.
    model : gives the classes their names, and a row to those that do not occur.

    Examples
    --------
    >>> measure_classes(np.array([[0, 1, 1], [1, 2, 0]])).share.tolist()
    [0.75, 0.25]
    """
    if classes is None:
        raise ValueError("there are no classes: only a result of a taught model has them")
    classes, _ = check_labels(classes, None)
    planes = Planes.of(classes.shape, spacing, unit, axes)
    counts = np.array([sum(over_blocks(_counts, classes[index], [], 0)) for index in planes])
    counts[:, 0] = 0
    names = {} if model is None else dict(zip(model.classes, model.names, strict=True))
    numbers = sorted({*names, *np.flatnonzero(counts.any(axis=0)).tolist()})
    columns = class_columns(planes, numbers, names, counts[:, numbers], counts.sum(axis=1))
    return as_frame(columns)


def class_columns(
    planes: Planes,
    numbers: Sequence[int],
    names: Mapping[int, str],
    pixels: np.ndarray,
    totals: np.ndarray,
    objects: np.ndarray | None = None,
) -> Columns:
    """The table, from each class's `pixels` and `objects` in each plane, and the planes' pixels."""
    size, parts = "area" if len(planes.sizes) == 2 else "volume", []
    for plane, (own, total) in enumerate(zip(pixels, totals, strict=True)):
        part: Columns = {"class": np.array(numbers, np.int64)}
        if names:
            part["class_name"] = np.array([names.get(number, "") for number in numbers], object)
        if objects is not None:
            part["count"] = objects[plane]
        part |= {size: own * math.prod(planes.spacing), "share": own / (total or np.nan)}
        parts.append(part | {"pixels": own, "unit": planes.unit})
    return planes.joined(parts)


def _counts(classes: np.ndarray, *_: object) -> np.ndarray:
    if classes.min() < 0 or classes.max() > HIGHEST_CLASS:
        raise ValueError(f"classes run from 0 to {HIGHEST_CLASS}; pass a result's .classes")
    return np.bincount(classes.ravel().astype(np.uint8), minlength=HIGHEST_CLASS + 1)

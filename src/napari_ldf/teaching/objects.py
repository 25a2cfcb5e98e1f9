"""From each pixel's class to numbered objects. An object is all of one class."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from napari_ldf.model import BACKGROUND
from napari_ldf.ndimage.run_lengths import Runs, at_border, connect, paint
from napari_ldf.objects.labelling import find_objects
from napari_ldf.settings import Settings


def find(
    classes: np.ndarray, own: dict[int, Settings], seams: Callable[[int], np.ndarray]
) -> tuple[np.ndarray, int, np.ndarray]:
    """The labels, their count, and the classes once objects are cleaned up.

    `own` holds the settings for each class of objects, and `seams` gives a class's seams.
    """
    settings = next(iter(own.values()))
    if settings.fill_holes:
        classes = _with_holes_filled(classes)
    parts = [
        find_objects(classes == number, each.replace(fill_holes=False), partial(seams, number))
        for number, each in own.items()
    ]
    labels, count = parts[0] if len(parts) == 1 else _merged(parts)
    if settings.min_size > 1 or settings.drop_border:
        classes = np.where(labels > 0, classes, np.minimum(classes, BACKGROUND))
    return labels, count, classes


def shores_of(gaps: np.ndarray, land: np.ndarray) -> np.ndarray:
    """Each pair of a value of `gaps` and one of `land` that share a side. Both are 0 elsewhere."""
    found, base = [], int(land.max()) + 1
    for axis in range(gaps.ndim):
        wet, dry = np.moveaxis(gaps, axis, 0), np.moveaxis(land, axis, 0)
        for a, b in (wet[1:], dry[:-1]), (wet[:-1], dry[1:]):
            meet = (a > 0) & (b > 0)
            found.append(a[meet].astype(np.int64) * base + b[meet])
    return np.stack(np.divmod(np.unique(np.concatenate(found)), base), axis=1)


def _with_holes_filled(classes: np.ndarray) -> np.ndarray:
    """A hole is background that a single class encloses."""
    runs, _ = connect(classes <= BACKGROUND, diagonal=False)
    holes, count = paint(runs.only(~at_border(runs, classes.shape)), classes.shape)
    hole, shore = shores_of(holes, classes * (classes > BACKGROUND)).T
    filling = np.zeros(count + 1, np.uint8)
    filling[hole] = shore * (np.bincount(hole, minlength=count + 1)[hole] == 1)
    return np.maximum(classes, filling[holes])


def _merged(parts: Sequence[tuple[np.ndarray, int]]) -> tuple[np.ndarray, int]:
    """Several classes' objects in one image, numbered in raster order."""
    labels, total = parts[0]
    for part, count in parts[1:]:
        np.add(part, total, out=labels, where=part > 0)
        total += count
    flat = labels.ravel()
    starts = np.flatnonzero(np.append(True, flat[1:] != flat[:-1]))
    stops = np.append(starts[1:], flat.size)
    runs = Runs(starts, stops, flat[starts].astype(np.int64))
    return paint(runs.only(np.arange(total + 1) > 0), labels.shape)

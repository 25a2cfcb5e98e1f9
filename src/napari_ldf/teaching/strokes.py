"""Checking strokes, and making them from example objects."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from napari_ldf.image import Array, as_array, relative_spacing
from napari_ldf.levelset.planes import stack_axis, to_planes
from napari_ldf.model import BACKGROUND, HIGHEST_CLASS
from napari_ldf.objects.outlines import boxes

# The ring around an example is at least this wide, and else as wide as half its radius.
_RING = 3.0
_LINES = 12


def as_labels(given: Any, what: str) -> Array:
    """Check a label image's type, without reading it."""
    labels = as_array(given)
    if labels.dtype.kind not in "biuf" or labels.ndim not in (2, 3):
        raise ValueError(
            f"the {what} must be a 2D or 3D label image of whole numbers, but they have shape "
            f"{labels.shape} and type {labels.dtype}"
        )
    return labels


def read_labels(labels: Array, what: str) -> np.ndarray:
    values = np.asarray(labels)
    if values.dtype.kind == "f" and not (np.isfinite(values).all() and (values % 1 == 0).all()):
        raise ValueError(f"the {what} must be a label image of whole numbers")
    return values.astype(np.int64) if values.dtype.kind in "fb" else values


def read_strokes(strokes: Array) -> np.ndarray:
    values = read_labels(strokes, "strokes")
    if not 0 <= values.min() <= values.max() <= HIGHEST_CLASS:
        raise ValueError(
            f"the strokes must be 0 where unmarked, 1 for background and 2 to {HIGHEST_CLASS} for "
            f"the classes, but they run from {values.min()} to {values.max()}"
        )
    return values.astype(np.uint8, copy=False)


def strokes_from(
    objects: np.ndarray,
    strokes: np.ndarray | None = None,
    spacing: Sequence[float] | None = None,
) -> np.ndarray:
    """Strokes that cover example objects, with a ring of background around each.

    An object takes the class that is painted on it, or else 2. Painted pixels stay as they are.
    """
    from scipy import ndimage
    from skimage import measure

    strokes = np.zeros(objects.shape, np.uint8) if strokes is None else strokes
    made = np.zeros(objects.shape, np.uint8)
    sizes = np.array(relative_spacing(spacing, objects.ndim))
    pieces = measure.label(np.maximum(objects, 0))
    for name, box in boxes(pieces):
        inside = pieces[box] == name
        votes = np.bincount(strokes[box][inside], minlength=BACKGROUND + 2)[BACKGROUND + 1 :]
        made[box][inside] = BACKGROUND + 1 + votes.argmax()
        # An object that was outlined in one slice says nothing about the next.
        deep = np.array(inside.shape) > 1 if objects.ndim == 3 else np.ones(2, bool)
        rim = [(int(each),) * 2 for each in deep]
        reach = max(_RING, ndimage.distance_transform_edt(np.pad(inside, rim), sizes).max() / 2)
        margins = zip(box, np.ceil(reach / sizes * deep).astype(int), strict=True)
        box = tuple(slice(max(side.start - more, 0), side.stop + more) for side, more in margins)
        near = ndimage.distance_transform_edt(pieces[box] != name, sizes) <= reach
        made[box][near & (pieces[box] == 0)] = BACKGROUND
    return np.where(strokes > 0, strokes, made)


def lines_across(examples: np.ndarray, spacing: Sequence[float]) -> np.ndarray:
    """A grid of thin lines over each plane that holds some of the examples."""
    lines, axis = np.zeros(examples.shape, bool), stack_axis(examples.shape, spacing)
    planes, used = to_planes(lines, axis), to_planes(examples, axis).any(axis=(1, 2))
    rows, columns = (n // _LINES + 1 for n in planes.shape[1:])
    planes[used, rows // 2 :: rows] = planes[used, :, columns // 2 :: columns] = True
    return lines

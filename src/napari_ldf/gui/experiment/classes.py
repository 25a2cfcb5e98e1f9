"""The classes of a taught model's objects: their shares, and an image of them."""

from collections.abc import Sequence

import numpy as np

from napari_ldf.api.analysis import ObjectSet
from napari_ldf.gui.labels.store import blank
from napari_ldf.image import Array
from napari_ldf.model import BACKGROUND


def shares_at(objects: ObjectSet, position: Sequence[int]) -> dict[int, float]:
    """Each class's share of the slice or volume at a place on the label axes."""
    if (table := objects.class_table) is None:
        return {}
    here = np.isfinite(table["share"])
    for name, axis in objects.planes.places().items():
        here &= table[name] == position[axis]
    return dict(zip(table["class"][here].tolist(), table["share"][here].tolist(), strict=True))


def class_image(objects: ObjectSet, mask: Array | None) -> np.ndarray:
    """Each pixel's class, as the table of classes counts it: 0 is in none."""
    planes, table = objects.planes, objects.table
    image, rows = blank(planes.shape, np.uint8), planes.numbers(table)
    for plane, index in enumerate(planes):
        labels, here = np.asarray(objects.labels[index]), rows == plane
        # The last entry is for whatever has no row.
        ids, classes = table["label"][here], np.append(table["class"][here], BACKGROUND)
        places = np.where(np.isin(labels, ids), np.searchsorted(ids, labels), -1)
        known = np.isfinite(np.asarray(objects.image[index])).reshape(*labels.shape, -1).all(-1)
        known &= True if mask is None else np.asarray(mask[index]) != 0
        image[index] = classes.astype(np.uint8)[places] * (known | (labels != 0))
    return image

"""Strokes layers, and the names and colours of their classes."""

from collections.abc import Mapping, Sequence

import numpy as np
from napari.layers import Labels, Layer
from napari.utils import CyclicLabelColormap
from napari.utils.color import ColorArray

from napari_ldf.api.strokes import StrokeClass
from napari_ldf.model import MOST_CLASSES
from napari_ldf.settings import Settings

Classes = tuple[StrokeClass, ...]
Classified = tuple[np.ndarray, np.ndarray]
"""Objects' ids, and the class of each."""
NOTE = "napari-ldf strokes"
"""The key in a strokes layer's metadata, by which a widget that is opened later finds it."""
# No yellow and no magenta, which are the outlines and the unsure places.
_COLOURS = (
    "#2ecc71", "#ff8c1a", "#19a7ff", "#f0384a", "#9467ff", "#00d0c0", "#a5682a", "#ffa3c2",
    "#0050c8", "#8a9a00", "#c8c8ff", "#a00030", "#006b4f", "#ffd0a0", "#50307a", "#b0ffb0",
)  # fmt: skip
_NO_CLASS = "#999999"
_SPARE = 64


def is_strokes(layer: Layer) -> bool:
    return isinstance(layer, Labels) and NOTE in layer.metadata


def extended(classes: Classes, count: int) -> Classes:
    """At least `count` classes, as far as that many are allowed."""
    names = {1: "background", 2: "objects"}
    numbers = range(len(classes) + 1, min(count, MOST_CLASSES) + 1)
    new = (StrokeClass(name=names.get(n, f"class {n}"), colour=_COLOURS[n - 1]) for n in numbers)
    return (*classes, *new)


def named(classes: Classes, names: Mapping[int, str]) -> Classes:
    """The classes with these names, by number."""
    numbered = enumerate(extended(classes, max(names)), 1)
    return tuple(each.replace(name=names.get(n, each.name)) for n, each in numbered)


def shows_classes(settings: Settings | None) -> bool:
    """Whether a run's objects get their classes' colours. Split ones of one class keep theirs."""
    if settings is None or settings.model is None:
        return False
    return len(settings.model.object_classes) > 1 or not settings.split


def can_colour(highest: int) -> bool:
    """Whether `by_class` can show labels up to this one: napari's tables hold 16 bits."""
    return highest < 2**16 - 2 * _SPARE


def by_class(classes: Classes, numbers: Sequence[int] | np.ndarray) -> CyclicLabelColormap:
    """A colormap that shows label ``i`` as the class ``numbers[i]``, and later ones in grey.

    For thousands of labels, napari builds a cyclic map in a moment and a direct one in seconds.
    """
    palette = ColorArray([_NO_CLASS, *(each.colour for each in extended(classes, MOST_CLASSES))])
    numbers = np.pad(numbers, (0, max(256 - len(numbers), _SPARE)))
    colours = np.array(palette)[np.where(numbers > MOST_CLASSES, 0, numbers)]
    colours[0] = 0
    return CyclicLabelColormap(colors=colours)

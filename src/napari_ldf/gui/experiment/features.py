"""Putting measurements on a Labels layer: its `features`, and its objects' colours."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from napari.layers import Labels
from napari.utils import DirectLabelColormap
from napari.utils.colormaps import ensure_colormap

from napari_ldf.api.analysis import ObjectSet
from napari_ldf.gui.layers.strokes import Classes, Classified, by_class, can_colour
from napari_ldf.measuring.planes import as_frame

_UNMEASURED = (0.6, 0.6, 0.6, 1.0)


def scale_of(values: np.ndarray) -> tuple[float, float]:
    """The values at the ends of the colour scale. One outlier must not take all of it."""
    finite = values[np.isfinite(values)]
    low, high = np.percentile(finite, (2, 98)) if finite.size else (0, 1)
    return float(low), float(high if high > low else low + 1)


def colours_of(values: np.ndarray, scale: tuple[float, float]) -> np.ndarray:
    shares = np.nan_to_num((values - scale[0]) / (scale[1] - scale[0])).clip(0, 1)
    return np.where(np.isnan(values)[:, None], _UNMEASURED, ensure_colormap("viridis").map(shares))


class Annotator:
    """Remembers what it has done to each layer, so that it undoes only its own."""

    def __init__(self) -> None:
        self._columns: WeakKeyDictionary[Labels, set[str]] = WeakKeyDictionary()
        self._colours: WeakKeyDictionary[Labels, Any] = WeakKeyDictionary()
        # For a layer in its classes' colours: its own colormap, the classes, and each id's class.
        self._classes: WeakKeyDictionary[Labels, tuple[Any, Classes, np.ndarray]]
        self._classes = WeakKeyDictionary()

    def show_classes(self, layer: Labels, classes: Classes, objects: Classified | None) -> None:
        """Give these objects their classes' colours or, for None, all objects their own again."""
        usual = self._colours.get(layer, layer.colormap)
        own, before, known = self._classes.get(layer, (usual, (), np.zeros(1, np.uint8)))
        if objects is None or not can_colour(highest := int(objects[0].max(initial=0))):
            if self._classes.pop(layer, None) is None:
                return
            usual = own
        else:
            by_id = np.pad(known, (0, max(0, highest + 1 - len(known))))
            by_id[objects[0]] = objects[1]
            if classes == before and np.array_equal(by_id, known):
                return
            self._classes[layer], usual = (own, classes, by_id), by_class(classes, by_id)
        if layer in self._colours:
            self._colours[layer] = usual
        else:
            layer.colormap = usual

    def annotate(self, layer: Labels, objects: ObjectSet, column: str | None) -> None:
        """Set the features, colour by a `column`, and hide the objects that are out of range."""
        ids = objects.columns["label"]
        # napari finds an object's row by the column "index".
        table = as_frame({"index": ids, **objects.columns, "kept": objects.kept})
        old, ours = layer.features, {*table}
        if others := [name for name in old if name not in ours | self._columns.get(layer, set())]:
            key = next((old[name] for name in ("index", "label") if name in old), old.index)
            theirs = old[others].set_axis(np.asarray(key))
            table = table.join(theirs[~theirs.index.duplicated()], on="index")
        layer.features, self._columns[layer] = table, ours
        values = objects.columns.get(column or "", "")
        if isinstance(values, str) and objects.kept.all():
            if layer in self._colours:
                layer.colormap = self._colours.pop(layer)
            return
        usual = self._colours.setdefault(layer, layer.colormap)
        if isinstance(values, str):
            colours = usual.map(ids[objects.kept].astype(layer.dtype))
        else:
            colours = colours_of(values[objects.kept].astype(float), scale_of(values[objects.kept]))
        shown = dict.fromkeys([0, *ids.tolist()], np.zeros(4))
        shown |= dict(zip(ids[objects.kept].tolist(), colours, strict=True))
        layer.colormap = DirectLabelColormap(color_dict={**shown, None: np.array(_UNMEASURED)})

"""The labels of one layer, and which of their pixels are the user's to keep."""

import math
import tempfile
from dataclasses import dataclass
from typing import Any

import numpy as np
import psutil
from napari.components import ViewerModel
from napari.layers import Labels
from numpy.lib.stride_tricks import as_strided

from napari_ldf.api.edits import Change
from napari_ldf.api.planes import Box
from napari_ldf.api.steps import Step
from napari_ldf.gui.coordinates import align, placement
from napari_ldf.gui.source import Source, finest

HUGE = 8192 * 8192
"""Pixels beyond which an array is not scanned or read whole unless the user asks for it."""
_WIDEST_TEXTURE = 8192


def blank(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Zeros that take memory only where they are written, or disk if they could not all fit."""
    if math.prod(shape) * np.dtype(dtype).itemsize < psutil.virtual_memory().available // 4:
        return np.zeros(shape, dtype)
    with tempfile.TemporaryFile() as file:
        return np.asarray(np.memmap(file, dtype, "w+", shape=shape))


def can_hold(layer: Labels, source: Source) -> bool:
    """Whether a layer can take the objects of an image."""
    data = finest(layer)
    if not isinstance(data, np.ndarray) or data.shape != source.layer_shape:
        return False
    if layer.multiscale and not np.may_share_memory(data, layer.data[-1]):
        return False  # Its other levels would not follow.
    return all(data.strides[dim] or data.shape[dim] == 1 for dim in source.dims)


@dataclass
class Patch:
    """The other state of some pixels: what undo, or then redo, puts there."""

    box: Box
    where: np.ndarray
    states: list[np.ndarray]

    @property
    def nbytes(self) -> int:
        return self.where.nbytes + sum(state.nbytes for state in self.states)

    def absorb(self, later: "Patch") -> None:
        """Make this patch undo a later one of the same box too."""
        for at, (own, other) in enumerate(zip(self.states, later.states, strict=True)):
            self.states[at] = np.where(self.where, own, other)
        self.where |= later.where


class Ledger:
    """Writes to a Labels layer, which it makes when there is first something to show.

    Attributes
    ----------
    labels : the layer's pixels on the label axes.
    written : the labels as the engines left them. What differs was edited by hand, by any tool.
    clicked : where a click has changed a pixel.
    steps : the runs and clicks so far, as the saved file holds them.
    strokes : counts hand edits, so that a job can tell that it was overtaken by one.
    """

    def __init__(self, source: Source, layer: Labels | None = None, dtype: Any = np.uint16) -> None:
        self.source, self.layer = source, layer
        self.labels = source.on_label_axes(finest(layer)) if layer else blank(source.shape, dtype)
        self.written = blank(source.shape, self.labels.dtype)
        self.clicked = blank(source.shape, bool)
        self.steps: tuple[Step, ...] = ()
        self.strokes = 0
        self._highest: int | None = 0 if layer is None else None

    def serves(self, source: Source) -> bool:
        """Whether these are the layer's pixels for that image and channel."""
        axis = source.channel_axis
        if axis != self.source.channel_axis or source.shape != self.labels.shape:
            return False
        shared = axis is None or self.layer is None or finest(self.layer).strides[axis] == 0
        return shared or source.channel == self.source.channel

    def reload(self) -> None:
        """Take over an array that somebody else gave the layer."""
        assert self.layer is not None
        self.labels = self.source.on_label_axes(finest(self.layer))
        self.written = self.written.astype(np.result_type(self.written, self.labels), copy=False)
        self._highest = None

    def fill(self, labels: np.ndarray, clicked: np.ndarray | None) -> None:
        """Start from labels that steps made earlier."""
        self._highest = int(labels.max())
        self._make_room(self._highest)
        found = labels != 0
        for array in (self.labels, self.written):
            np.copyto(array, labels, where=found, casting="unsafe")
        self.clicked = self.clicked if clicked is None else clicked

    def note_stroke(self) -> None:
        self.strokes += 1
        if self._highest is not None and self.layer is not None:
            self._highest = max(self._highest, self.layer.selected_label)

    def next_id(self) -> int:
        if self._highest is None or self.labels.size <= HUGE:
            self._highest = max(0, int(self.labels.max()))
        return self._highest + 1

    def kept(self, box: Box) -> np.ndarray | None:
        """What a run must leave alone, filled in over `box` only; None if there is nothing."""
        labels, written = self.labels[box], self.written[box]
        edited = labels != written
        inside = edited | self.clicked[box]
        if not inside.any():
            return None
        if len(trimmed := np.setdiff1d(written[edited], [0])):
            inside |= np.isin(labels, trimmed)  # What the eraser left of an object.
        kept = blank(self.labels.shape, bool)
        kept[box] = inside
        return kept

    def painted(self, box: Box) -> np.ndarray:
        return (self.labels[box] != self.written[box]) & (self.labels[box] != 0)

    def write(self, change: Change) -> Patch:
        """Put new labels in a box. Returns the patch that takes them out again."""
        box, values, claimed = change.box, change.values, change.kept
        highest = int(values.max(initial=0))
        if self._highest is not None:
            self._highest = max(self._highest, highest)
        where = values != self.labels[box]
        if claimed is not None:
            where |= claimed & ~self.painted(box) & (values != 0)
        patch = Patch(box, where, [values, values, np.array(claimed is not None)])
        self._make_room(highest)
        self.swap(patch)
        return patch

    def swap(self, patch: Patch) -> None:
        """Exchange some pixels with a patch. Doing it twice changes nothing."""
        for at, array in enumerate((self.labels, self.written, self.clicked)):
            former = array[patch.box].copy()
            np.copyto(array[patch.box], patch.states[at], where=patch.where, casting="unsafe")
            patch.states[at] = former

    def _make_room(self, highest: int) -> None:
        dtype = self.labels.dtype
        if highest <= np.iinfo(dtype).max and self.labels.flags.writeable:
            return
        if highest > np.iinfo(dtype).max:
            dtype = np.promote_types(dtype, np.min_scalar_type(highest))
            dtype = np.dtype(np.uint64) if dtype.kind == "f" else dtype
        self.written = self.written.astype(np.promote_types(dtype, self.written.dtype))
        axis = self.source.channel_axis
        if self.layer is None:
            self.labels = self.labels.astype(dtype)
        elif self.layer.multiscale or (axis is not None and not finest(self.layer).strides[axis]):
            self.labels = self.labels.astype(dtype)
            self.layer.data = self._layer_data()
        else:
            self.layer.data = self.layer.data.astype(dtype)
            self.labels = self.source.on_label_axes(finest(self.layer))

    def _layer_data(self) -> np.ndarray | list[np.ndarray]:
        """The labels in the image layer's shape. Every array is a view, so all change together."""
        data, axis = self.labels, self.source.channel_axis
        if axis is not None:
            strides = (*data.strides[:axis], 0, *data.strides[axis:])
            data = as_strided(data, self.source.layer_shape, strides)
        if max(data.shape[-2:]) <= _WIDEST_TEXTURE and not (self.layer and self.layer.multiscale):
            return data
        levels = [data, data[..., ::2, ::2]]
        while max(levels[-1].shape[-2:]) > 1024:
            levels.append(levels[-1][..., ::2, ::2])
        return levels

    def show(self, viewer: ViewerModel) -> Labels:
        """Bring the viewer up to date."""
        image = self.source.layer
        if self.layer is None:
            data = self._layer_data()
            name, multiscale = f"{image.name} labels", isinstance(data, list)
            self.layer = Labels(
                data, name=name, opacity=0.5, multiscale=multiscale, **placement(image)
            )
            viewer.add_layer(self.layer)
        else:
            if image in viewer.layers:
                align(self.layer, image)
            self.layer.refresh(extent=False)
        return self.layer

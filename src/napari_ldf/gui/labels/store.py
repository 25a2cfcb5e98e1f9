"""The labels of one layer, and which of their pixels are the user's to keep."""

import math
import tempfile
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import psutil
from napari.components import ViewerModel
from napari.layers import Labels
from numpy.lib.stride_tricks import as_strided

from napari_ldf.api.object_view import Change, holding
from napari_ldf.api.steps import Run, Step
from napari_ldf.api.work import users_own
from napari_ldf.gui.labels.blocks import copy_blocks, copy_used
from napari_ldf.gui.layers.coordinates import align, placement
from napari_ldf.gui.layers.source_image import SourceImage, finest
from napari_ldf.gui.workarounds import add_in_stages
from napari_ldf.gui.worker import Updates
from napari_ldf.image import Array, Box

HUGE = 8192 * 8192
"""Pixels beyond which an array is not scanned or read whole unless the user asks for it."""
_WIDEST_TEXTURE = 8192


def blank(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Zeros that take memory only where they are written, or disk if they could not all fit."""
    if math.prod(shape) * np.dtype(dtype).itemsize < psutil.virtual_memory().available // 4:
        return np.zeros(shape, dtype)
    with tempfile.TemporaryFile() as file:
        return np.asarray(np.memmap(file, dtype, "w+", shape=shape))


def can_paint(shape: tuple[int, ...]) -> bool:
    """Whether labels fit one texture. Wider ones are a pyramid, on which napari has no brush."""
    return max(shape[-2:]) <= _WIDEST_TEXTURE


def can_hold(layer: Labels, source: SourceImage) -> bool:
    """Whether a layer can take the objects of an image."""
    data = finest(layer)
    if not isinstance(data, np.ndarray) or data.shape != source.layer_shape:
        return False
    if layer.multiscale and not np.may_share_memory(data, layer.data[-1]):
        return False  # Its other levels would not follow.
    return all(data.strides[dim] or data.shape[dim] == 1 for dim in source.dims)


@dataclass
class Delta:
    """What undo or redo puts in a store's `labels`, `written` and, for clicks, `clicked`."""

    box: Box
    where: np.ndarray
    states: list[np.ndarray]

    @property
    def nbytes(self) -> int:
        return self.where.nbytes + sum(state.nbytes for state in self.states)

    def absorb(self, later: "Delta") -> None:
        """Make this patch undo a later one of the same box too."""
        fresh = later.where & ~self.where
        for at, other in enumerate(later.states):
            self.states[at] = self.states[at].astype(other.dtype, copy=False)
            np.copyto(self.states[at], other, where=fresh)
        self.where |= fresh


@dataclass(frozen=True)
class Edit:
    """A change that is ready to be written, and the patch that takes it back."""

    values: np.ndarray
    highest: int
    undo: Delta


class LabelStore:
    """Writes to a Labels layer, which it makes when there is first something to show.

    Attributes
    ----------
    labels : the layer's pixels on the label axes.
    written : the labels as the engines left them. What differs was edited by hand, by any tool.
    clicked : where a click has changed a pixel.
    steps : the runs and clicks so far, as the saved file holds them.
    former : the last id that each pixel had from an engine, so that objects keep theirs.
    strokes : counts hand edits, so that a job can tell that it was overtaken by one.
    """

    def __init__(self, source: SourceImage, layer: Labels | None = None) -> None:
        self.source, self.layer = source, layer
        # napari shows 16 bits as they are, but converts wider labels on every refresh.
        self.labels = (
            source.on_label_axes(finest(layer)) if layer else blank(source.shape, np.uint16)
        )
        self.written = blank(source.shape, self.labels.dtype)
        self.clicked = blank(source.shape, bool)
        self.steps: tuple[Step, ...] = ()
        self.former = blank(source.shape, self.labels.dtype)
        self._highest_former = 0
        self.strokes = 0
        self._highest: int | None = 0 if layer is None else None

    @property
    def last_run(self) -> Run | None:
        return next((step for step in reversed(self.steps) if isinstance(step, Run)), None)

    def serves(self, source: SourceImage) -> bool:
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

    def fill(
        self, labels: np.ndarray, written: np.ndarray | None, clicked: np.ndarray | None
    ) -> None:
        """Start from earlier work. Without `written`, nothing of it was painted."""
        self._highest = max(0, int(labels.max()))
        self.clicked = self.clicked if clicked is None else clicked
        if written is not None:
            self.labels, self.written = labels, written.astype(labels.dtype, copy=False)
            return
        self._make_room(self._highest)
        copy_used(copy_used(labels, self.labels), self.written)

    def take(self, labels: Array, box: Box, highest: int) -> Updates:
        """Start from lazy labels. They count as the user's own, which saves a second copy."""
        self._highest = highest
        self.labels = blank(self.labels.shape, holding(self.labels.dtype, highest))
        self.written = blank(self.labels.shape, self.labels.dtype)
        yield from copy_blocks(labels, self.labels[box])

    def remember(self, box: Box) -> np.ndarray | None:
        """Bring `former` up to date over a box, before a run replaces its objects."""
        if self.layer is None:
            return None
        written = self.written[box]
        self._highest_former = max(self._highest_former, int(written.max()))
        self.former = self.former.astype(self.written.dtype, copy=False)
        np.copyto(self.former[box], written, where=written > 0)
        return self.former

    def note_stroke(self) -> None:
        self.strokes += 1
        if self._highest is not None and self.layer is not None:
            self._highest = max(self._highest, self.layer.selected_label)

    def next_id(self) -> int:
        if self._highest is None or self.labels.size <= HUGE:
            self._highest = max(0, int(self.labels.max()))
        return max(self._highest, self._highest_former) + 1

    def kept(self, box: Box) -> np.ndarray | None:
        """What a run must leave alone, filled in over `box` only; None if there is nothing."""
        if self.layer is None:
            return None
        if (inside := users_own(self.labels[box], self.written[box], self.clicked[box])) is None:
            return None
        kept = blank(self.labels.shape, bool)
        kept[box] = inside
        return kept

    def users_own(self) -> np.ndarray | None:
        return users_own(self.labels, self.written, self.clicked)

    def renew(self, labels: Array) -> bool:
        """Take computed labels wherever the user has changed nothing. Returns if any were new."""
        labels, own = np.asarray(labels), self.users_own()
        where = (labels != self.labels) & (True if own is None else ~own)
        if changed := bool(where.any()):
            self._highest = None
            self._make_room(int(labels.max()))
            self._put(Delta((), where, [labels, labels]))
        return changed

    def painted(self, box: Box) -> np.ndarray:
        return (self.labels[box] != self.written[box]) & (self.labels[box] != 0)

    def prepare(self, change: Change) -> Edit:
        """All the work of a change but the writing, which is quick. Safe on the worker."""
        box, highest = change.box, change.highest
        values = change.values.astype(holding(self.labels.dtype, highest), copy=False)
        where, arrays = values != self.labels[box], [self.labels, self.written]
        if change.kept is not None:
            where |= change.kept & ~self.painted(box) & (values != 0)
            arrays.append(self.clicked)
        if self.layer is not None:
            return Edit(values, highest, Delta(box, where, [array[box].copy() for array in arrays]))
        # Nobody sees these labels yet, so even the writing can be done here.
        zeros = [np.zeros(where.shape, array.dtype) for array in arrays]
        self._write(edit := Edit(values, highest, Delta(box, where, zeros)))
        return edit

    def write(self, edit: Edit) -> None:
        if self.layer is not None:
            self._write(edit)

    def _write(self, edit: Edit) -> None:
        if self._highest is not None:
            self._highest = max(self._highest, edit.highest)
        self._make_room(edit.highest)
        states = [edit.values, edit.values, np.array(True)][: len(edit.undo.states)]
        self._put(replace(edit.undo, states=states))

    def swap(self, patch: Delta) -> None:
        """Exchange some pixels with a patch. Doing it twice changes nothing."""
        arrays = (self.labels, self.written, self.clicked)[: len(patch.states)]
        former = [array[patch.box].copy() for array in arrays]
        self._put(patch)
        patch.states = former

    def _put(self, patch: Delta) -> None:
        for array, state in zip(
            (self.labels, self.written, self.clicked), patch.states, strict=False
        ):
            np.copyto(array[patch.box], state, where=patch.where, casting="unsafe")

    def _make_room(self, highest: int) -> None:
        dtype = holding(self.labels.dtype, highest)
        if dtype == self.labels.dtype and self.labels.flags.writeable:
            return
        self.written = self.written.astype(dtype)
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
        if can_paint(data.shape) and not (self.layer and self.layer.multiscale):
            return data
        levels = [data, data[..., ::2, ::2]]
        while max(levels[-1].shape[-2:]) > 1024:
            levels.append(levels[-1][..., ::2, ::2])
        return levels

    def show(
        self, viewer: ViewerModel, noun: str = "labels", *, select: bool = True, **style: Any
    ) -> Labels:
        """Bring the viewer up to date. `style` is for a layer that has yet to be made."""
        image = self.source.layer
        if self.layer is None:
            data = self._layer_data()
            style = {"name": f"{self.source.name} {noun}", "opacity": 0.5, **style}
            self.layer = Labels(
                data, multiscale=isinstance(data, list), **style, **placement(image)
            )
            add_in_stages(viewer, self.layer, select=select)
        else:
            if image in viewer.layers:
                align(self.layer, image)
            self.layer.refresh(extent=False)
        return self.layer

"""One undo history for runs, clicks and brush strokes, whichever layer is selected."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from napari.components import ViewerModel
from napari.layers import Labels, Layer
from qtpy.QtCore import QObject, Signal

from napari_ldf.api.steps import Run, Step
from napari_ldf.gui.labels.store import Delta, Edit, LabelStore, can_hold
from napari_ldf.gui.layers.coordinates import align
from napari_ldf.gui.layers.source_image import SourceImage
from napari_ldf.gui.layers.strokes import is_strokes

_MOST_BYTES = 2**30


@dataclass
class Entry:
    """One step of the history. With no store it is a brush stroke, which napari itself undoes.

    A `derived` entry is what a stroke has taught. It is undone with that stroke, and never redone:
    the stroke teaches it again.
    """

    layer: Labels
    store: LabelStore | None = None
    patches: list[Delta] = field(default_factory=list)
    steps: tuple[Step, ...] = ()
    derived: bool = False


class History(QObject):
    """Keeps a store for each Labels layer that was written to, and every edit in order."""

    edited = Signal()
    created = Signal(object)
    stroked = Signal(object)  # A brush stroke on this layer was made, undone or redone.

    def __init__(self, viewer: ViewerModel, parent: QObject) -> None:
        super().__init__(parent)
        self.viewer = viewer
        self.stores: list[LabelStore] = []
        self.past: list[Entry] = []
        self.future: list[Entry] = []
        self.writing = False

    def forget(self, layer: Layer) -> None:
        """Let go of a layer that has left the viewer."""
        self._drop_entries(layer)
        self.stores = [store for store in self.stores if store.layer is not layer]

    def find(self, layer: Labels | None, source: SourceImage) -> LabelStore | None:
        return next((own for own in self.stores if own.layer is layer and own.serves(source)), None)

    def store(self, layer: Labels | None, source: SourceImage) -> LabelStore:
        """The store of a layer or, for None, that of a layer yet to be made."""
        store = self.find(layer, source) or LabelStore(source, layer)
        store.source = source
        if layer is not None and store not in self.stores:
            self.stores.append(store)
        return store

    def commit(
        self,
        store: LabelStore,
        edits: list[Edit],
        steps: Sequence[Step],
        *,
        again: bool = False,
        taught: bool = False,
    ) -> None:
        """Write edits as one undo step. A run done `again` joins the same run just before it.

        A run that was `taught` by a stroke is undone with that stroke.
        """
        step = steps[0]
        last = store.steps[-1] if self.past and self.past[-1].store is store else None
        again = again and _same_part(last, step)
        self.writing = True  # A layer that has to widen gets new data, but not from outside.
        try:
            for edit in edits:
                store.write(edit)
        finally:
            self.writing = False
        patches = [edit.undo for edit in edits]
        before = store.steps
        # Each taught run holds a model, so only the last of a row is kept.
        outdated = again or (taught and bool(before) and _same_part(before[-1], step))
        store.steps = (*(before[:-1] if outdated else before), *steps)
        if store.layer is None:
            self.adopt(store, select=False)
        else:
            store.show(self.viewer)
        assert store.layer is not None
        if again:
            self.past[-1].patches[0].absorb(patches[0])
            self.future.clear()
            self.edited.emit()
        elif not taught:
            self._record(Entry(store.layer, store, patches, before))
        elif patches[0].where.any():
            derived = bool(self.past) and (self.past[-1].derived or is_strokes(self.past[-1].layer))
            self._record(Entry(store.layer, store, patches, before, derived), keep_future=True)
        else:
            self.edited.emit()

    def adopt(self, store: LabelStore, *, select: bool = True) -> None:
        """Give a store its new layer."""
        self.stores.append(store)
        store.show(self.viewer, select=select)
        self.created.emit(store)

    def undo(self) -> bool:
        return self._move(self.past, self.future, undoing=True)

    def redo(self) -> bool:
        return self._move(self.future, self.past, undoing=False)

    def _move(self, origin: list[Entry], goal: list[Entry], *, undoing: bool) -> bool:
        if not origin:
            return False
        while len(origin) > 1 and origin[-1].derived:
            self._swap(origin.pop(), undoing=undoing)
        goal.append(entry := origin.pop())
        self._swap(entry, undoing=undoing)
        self.edited.emit()
        if entry.store is None:
            self.stroked.emit(entry.layer)
        return True

    def _swap(self, entry: Entry, *, undoing: bool) -> None:
        if (store := entry.store) is None:
            (entry.layer.undo if undoing else entry.layer.redo)()
            return
        for patch in reversed(entry.patches) if undoing else entry.patches:
            store.swap(patch)
        store.steps, entry.steps = entry.steps, store.steps
        store.show(self.viewer)

    def _record(self, entry: Entry, *, keep_future: bool = False) -> None:
        self.past.append(entry)
        if not keep_future:
            self.future.clear()
        sizes = [sum(patch.nbytes for patch in each.patches) for each in self.past]
        while len(sizes) > 1 and sum(sizes) > _MOST_BYTES:
            del sizes[0], self.past[0]
        self.edited.emit()

    def _drop_entries(self, layer: Layer) -> None:
        for before, entry in pairwise(self.past):
            if before.layer is layer and before.store is None:
                entry.derived = False  # It has no stroke to go with any more.
        self.past = [entry for entry in self.past if entry.layer is not layer]
        self.future = [entry for entry in self.future if entry.layer is not layer]

    def note_stroke(self, event: Any) -> None:
        for store in self.stores:
            if store.layer is event.source:
                store.note_stroke()
        self._record(Entry(event.source))
        self.stroked.emit(event.source)

    def note_new_data(self, layer: Labels) -> None:
        """Somebody else gave a layer another array, which its undo steps no longer describe."""
        for store in [own for own in self.stores if own.layer is layer]:
            store.strokes += 1
            if can_hold(layer, store.source) and store.source.shape == store.labels.shape:
                store.reload()
            else:
                self.stores.remove(store)
        self._drop_entries(layer)
        self.edited.emit()

    def follow(self, image: Layer) -> None:
        """Move an image's labels with it."""
        for store in self.stores:
            layer = store.layer
            if store.source.layer is image and layer is not None and layer.ndim == image.ndim:
                align(layer, image)


def _same_part(first: Step | None, second: Step) -> bool:
    return isinstance(first, Run) and isinstance(second, Run) and first.box == second.box

"""One undo history for runs, clicks and brush strokes, whichever layer is selected."""

from dataclasses import dataclass, field
from typing import Any

from napari.components import ViewerModel
from napari.layers import Labels, Layer
from qtpy.QtCore import QObject, Signal

from napari_ldf.api.steps import Run, Step
from napari_ldf.gui.coordinates import align
from napari_ldf.gui.ledger import Edit, Ledger, Patch, can_hold
from napari_ldf.gui.source import Source

_MOST_BYTES = 2**30


@dataclass
class Entry:
    """One step of the history. With no ledger it is a brush stroke, which napari itself undoes."""

    layer: Labels
    ledger: Ledger | None = None
    patches: list[Patch] = field(default_factory=list)
    steps: tuple[Step, ...] = ()


class History(QObject):
    """Keeps a ledger for each Labels layer that was written to, and every edit in order."""

    edited = Signal()
    created = Signal(object)

    def __init__(self, viewer: ViewerModel, parent: QObject) -> None:
        super().__init__(parent)
        self.viewer = viewer
        self.ledgers: list[Ledger] = []
        self.past: list[Entry] = []
        self.future: list[Entry] = []
        self.writing = False

    def forget(self, layer: Layer) -> None:
        """Let go of a layer that has left the viewer."""
        self._drop_entries(layer)
        self.ledgers = [ledger for ledger in self.ledgers if ledger.layer is not layer]

    def find(self, layer: Labels | None, source: Source) -> Ledger | None:
        return next(
            (own for own in self.ledgers if own.layer is layer and own.serves(source)), None
        )

    def ledger(self, layer: Labels | None, source: Source) -> Ledger:
        """The ledger of a layer or, for None, that of a layer yet to be made."""
        ledger = self.find(layer, source) or Ledger(source, layer)
        ledger.source = source
        if layer is not None and ledger not in self.ledgers:
            self.ledgers.append(ledger)
        return ledger

    def commit(
        self, ledger: Ledger, source: Source, edits: list[Edit], step: Step, *, again: bool = False
    ) -> None:
        """Write edits as one undo step. A run done `again` joins the same run just before it."""
        last = ledger.steps[-1] if self.past and self.past[-1].ledger is ledger else None
        again = again and isinstance(last, Run) and isinstance(step, Run) and last.box == step.box
        self.writing = True  # A layer that has to widen gets new data, but not from outside.
        try:
            for edit in edits:
                ledger.write(edit)
        finally:
            self.writing = False
        patches = [edit.undo for edit in edits]
        before = ledger.steps
        ledger.note_origin(source)
        ledger.steps = (*(before[:-1] if again else before), step)
        if ledger.layer is None:
            self.adopt(ledger)
        else:
            ledger.show(self.viewer)
        assert ledger.layer is not None
        if again:
            self.past[-1].patches[0].absorb(patches[0])
            self.future.clear()
            self.edited.emit()
        else:
            self._record(Entry(ledger.layer, ledger, patches, before))

    def adopt(self, ledger: Ledger) -> None:
        """Give a ledger its new layer."""
        self.ledgers.append(ledger)
        ledger.show(self.viewer)
        self.created.emit(ledger)

    def undo(self) -> bool:
        return self._move(self.past, self.future, undoing=True)

    def redo(self) -> bool:
        return self._move(self.future, self.past, undoing=False)

    def _move(self, origin: list[Entry], goal: list[Entry], *, undoing: bool) -> bool:
        if not origin:
            return False
        entry = origin.pop()
        goal.append(entry)
        if (ledger := entry.ledger) is None:
            (entry.layer.undo if undoing else entry.layer.redo)()
        else:
            for patch in reversed(entry.patches) if undoing else entry.patches:
                ledger.swap(patch)
            ledger.steps, entry.steps = entry.steps, ledger.steps
            ledger.show(self.viewer)
        self.edited.emit()
        return True

    def _record(self, entry: Entry) -> None:
        self.past.append(entry)
        self.future.clear()
        sizes = [sum(patch.nbytes for patch in each.patches) for each in self.past]
        while len(sizes) > 1 and sum(sizes) > _MOST_BYTES:
            del sizes[0], self.past[0]
        self.edited.emit()

    def _drop_entries(self, layer: Layer) -> None:
        self.past = [entry for entry in self.past if entry.layer is not layer]
        self.future = [entry for entry in self.future if entry.layer is not layer]

    def note_stroke(self, event: Any) -> None:
        for ledger in self.ledgers:
            if ledger.layer is event.source:
                ledger.note_stroke()
        self._record(Entry(event.source))

    def note_new_data(self, layer: Labels) -> None:
        """Somebody else gave a layer another array, which its undo steps no longer describe."""
        for ledger in [own for own in self.ledgers if own.layer is layer]:
            ledger.strokes += 1
            if can_hold(layer, ledger.source) and ledger.source.shape == ledger.labels.shape:
                ledger.reload()
            else:
                self.ledgers.remove(ledger)
        self._drop_entries(layer)
        self.edited.emit()

    def follow(self, image: Layer) -> None:
        """Move an image's labels with it."""
        for ledger in self.ledgers:
            layer = ledger.layer
            if ledger.source.layer is image and layer is not None and layer.ndim == image.ndim:
                align(layer, image)

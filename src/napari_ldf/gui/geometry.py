"""Showing and correcting an image's pixel size and the meaning of its axes."""

import math
from dataclasses import replace

from qtpy.QtCore import QObject, Signal
from qtpy.QtWidgets import QLineEdit

from napari_ldf.gui.controls import Choice, Rows, allow, button, row
from napari_ldf.gui.source import Source, scaled_sizes
from napari_ldf.io.layout import METRES, UNIT_NAMES

_MEANINGS = [("unknown", "Q"), ("depth", "Z"), ("time", "T"), ("channels", "C")]
_MOST_AXES = 4
_TIMES = "\N{MULTIPLICATION SIGN}"


class GeometryEditor(QObject):
    """Emits the corrected layout. `sizes` is the row for the pixel size, and `more` the rest."""

    edited = Signal(object)
    refused = Signal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._source: Source | None = None
        self.numbers = QLineEdit()
        self.numbers.editingFinished.connect(self._sizes_typed)
        self.unit = Choice("The unit of the pixel size, and so of the measurements.")
        self.unit.setMinimumContentsLength(1)
        self.unit.activated.connect(self._take_sizes)
        self.sizes = row(self.numbers, self.unit)
        self.sizes.setToolTip("The pixel size in use. Type another to correct it.")

        self.more = Rows()
        self.meanings = []
        for at in range(_MOST_AXES):
            choice = Choice(f"What slider {at} under the image steps through.", _MEANINGS)
            choice.currentIndexChanged.connect(lambda _, at=at: self._meaning_chosen(at))
            self.more.add(f"Axis {at} is", choice)
            self.meanings.append(choice)
        self.to_scale = button(
            "Display to scale", "Give the image layer this pixel size.", self._scale_layer
        )
        self.more.add_wide(self.to_scale)

    def _spatial(self) -> list[str]:
        return [axis for axis in self._source.axes if axis in "ZYX"] if self._source else []

    def _stacked(self) -> list[int]:
        axes = self._source.layout.axes if self._source else ""
        return [dim for dim, axis in enumerate(axes) if axis not in "YXS"][:_MOST_AXES]

    def show(self, source: Source | None) -> None:
        self._source = source
        stacked = self._stacked()
        for at, choice in enumerate(self.meanings):
            self.more.reveal(choice, at < len(stacked))
            if source is not None and at < len(stacked):
                choice.offer(_MEANINGS, source.layout.axes[stacked[at]])
        if source is None:
            allow(self.to_scale, "Open an image first.")
            return
        layout, spatial = source.layout, self._spatial()
        self.numbers.setText(f" {_TIMES} ".join(f"{self._size(axis):.4g}" for axis in spatial))
        self.numbers.setCursorPosition(0)
        order = f" {_TIMES} ".join(spatial)
        self.numbers.setToolTip(f"The pixel size in use, as {order}. Type another to correct it.")
        units = dict.fromkeys([*METRES, *([layout.unit] if layout.unit else [])])
        self.unit.offer([("px", None), *((unit, unit) for unit in units)], layout.unit)
        same = not layout.sizes or scaled_sizes(source.layer, layout.axes)[0] == layout.sizes
        allow(self.to_scale, "The image is displayed to scale already." if same else None)

    def _size(self, axis: str) -> float:
        assert self._source is not None
        return (self._source.spacing or (1.0,) * len(self._source.axes))[
            self._source.axes.index(axis)
        ]

    def _sizes_typed(self) -> None:
        if self.numbers.isModified():
            self._take_sizes()

    def _take_sizes(self) -> None:
        if self._source is None:
            return
        spatial = self._spatial()
        sizes = [self._size(axis) for axis in spatial]
        if self.numbers.isModified():
            sizes = _parse(self.numbers.text(), len(spatial))
        if sizes:
            named = dict(zip(spatial, sizes, strict=True))
            self.edited.emit(replace(self._source.layout, sizes=named, unit=self.unit.value))
        else:
            order = f" {_TIMES} ".join(spatial)
            self.refused.emit(f"The pixel size needs positive numbers, such as 0.5, for {order}.")
            self.show(self._source)

    def _meaning_chosen(self, at: int) -> None:
        assert self._source is not None
        layout, letter = self._source.layout, self.meanings[at].value
        axes = list(layout.axes.replace(letter, "Q"))
        axes[self._stacked()[at]] = letter
        self.edited.emit(replace(layout, axes="".join(axes)))

    def _scale_layer(self) -> None:
        assert self._source is not None
        layer, layout = self._source.layer, self._source.layout
        scale, units = list(layer.scale), list(layer.units)
        for dim, axis in enumerate(layout.axes):
            if axis in "ZYX":
                scale[dim] = math.copysign(self._size(axis), scale[dim])
                units[dim] = UNIT_NAMES.get(layout.unit or "", "pixel")
        layer.scale, layer.units = scale, units


def _parse(text: str, count: int) -> list[float]:
    """Sizes as people type them: "0.5", "2 x 0.5 x 0.5", "2, 0.5, 0.5". Empty if they are bad."""
    for separator in (_TIMES, "x", "X", "*", ";", ", "):
        text = text.replace(separator, " ")
    words = text.split()
    if len(words) == 1 and ("." in text or text.count(",") > 1):
        words = text.split(",")
    try:
        sizes = [float(word.replace(",", ".")) for word in words]
    except ValueError:
        return []
    sizes = sizes * count if len(sizes) == 1 else sizes
    return sizes if len(sizes) == count and all(0 < size < math.inf for size in sizes) else []

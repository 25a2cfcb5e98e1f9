"""A column's histogram, on which a range is dragged out."""

from typing import Any

import numpy as np
from qtpy.QtCore import QRectF, Qt, Signal
from qtpy.QtGui import QColor, QPainter
from qtpy.QtWidgets import QSizePolicy, QWidget

from napari_ldf.gui.experiment.features import colours_of
from napari_ldf.gui.layers.live import OUTLINE
from napari_ldf.gui.panels.controls import plain_number

_BINS, _MARGIN, _GRIP = 40, 8, 7


class RangeHistogram(QWidget):
    """Drag an end of the range, or drag out a new one. An end that is left at the edge is open."""

    dragged = Signal(object, object)

    def __init__(self) -> None:
        super().__init__()
        self.setToolTip("Drag over the values to keep, or drag an end of the range.")
        self.setMinimumHeight(44)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self.setCursor(Qt.CursorShape.SplitHCursor)
        self.counts, self.edges = np.zeros(1), np.array([0.0, 1.0])
        self.extent = 0.0, 1.0
        self.ends: list[float | None] = [None, None]
        self.drop = False
        self.scale: tuple[float, float] | None = None
        self._anchor: float | None = None
        self._fixed: float | None = None

    def plot(self, values: np.ndarray, ends: list[float | None], drop: bool, scale: Any) -> None:
        """With a colour `scale`, the bars are the legend of the objects' colours."""
        self.drop, self.scale = drop, scale
        if self._anchor is None:
            finite = values[np.isfinite(values)].astype(float)
            low, high = (finite.min(), finite.max()) if finite.size else (0, 1)
            self.extent = low, high
            if values.dtype.kind != "f" and high - low < _BINS:
                self.edges = np.arange(low - 0.5, high + 1)
            else:
                room = (high - low) / _BINS if high - low > 1e-9 * abs(high) else abs(high) / 2 or 1
                self.edges = np.linspace(low - room, high + room, _BINS + 1)
            self.counts, self.ends = np.histogram(finite, self.edges)[0], ends
        self.update()

    def place_of(self, value: float) -> float:
        share = (value - self.edges[0]) / (self.edges[-1] - self.edges[0])
        return _MARGIN + float(np.clip(share, 0, 1)) * (self.width() - 2 * _MARGIN)

    def _value_at(self, x: float) -> float | None:
        share, span = (x - _MARGIN) / (self.width() - 2 * _MARGIN), self.edges[-1] - self.edges[0]
        digits = 2 - int(np.floor(np.log10(span)))
        return round(float(self.edges[0] + share * span), digits) if 0 < share < 1 else None

    def _places(self) -> list[float]:
        pairs = zip(self.ends, self.edges[[0, -1]], strict=True)
        return [self.place_of(edge if end is None else end) for end, edge in pairs]

    def mousePressEvent(self, event: Any) -> None:
        x, places = event.position().x(), self._places()
        nearest = int(abs(x - places[1]) < abs(x - places[0]))
        gripped = abs(x - places[nearest]) <= _GRIP
        self._anchor = places[1 - nearest] if gripped else x
        self._fixed = self.ends[1 - nearest] if gripped else self._value_at(x)

    def mouseMoveEvent(self, event: Any) -> None:
        if self._anchor is not None and abs((x := event.position().x()) - self._anchor) > 2:
            self.ends = [self._fixed, self._value_at(x)][:: 1 if x > self._anchor else -1]
            self.update()
            self.dragged.emit(*self.ends)

    def mouseReleaseEvent(self, event: Any) -> None:
        self._anchor = None

    def paintEvent(self, event: Any) -> None:
        painter, text = QPainter(self), self.palette().windowText().color()
        floor = self.height() - self.fontMetrics().height()
        # By their square root, so that a lone object shows beside hundreds.
        heights = np.sqrt(self.counts / max(self.counts.max(), 1)) * (floor - 2)
        (left, right), middles = self._places(), (self.edges[:-1] + self.edges[1:]) / 2
        colours = colours_of(middles, self.scale) if self.scale else None
        for n, height in enumerate(heights):
            start, stop = self.place_of(self.edges[n]), self.place_of(self.edges[n + 1])
            colour = QColor(text) if colours is None else QColor.fromRgbF(*colours[n])
            colour.setAlphaF(0.9 if (left <= (start + stop) / 2 <= right) != self.drop else 0.25)
            painter.fillRect(QRectF(start, floor - height, stop - start - 1, height), colour)
        for x in (left, right):
            painter.fillRect(QRectF(x - 1.5, 0, 3, floor), QColor(OUTLINE))
        below = QRectF(0, floor, self.width(), self.height() - floor)
        for value, side in zip(self.extent, ("AlignLeft", "AlignRight"), strict=True):
            painter.drawText(below, getattr(Qt.AlignmentFlag, side), plain_number(value, 4))

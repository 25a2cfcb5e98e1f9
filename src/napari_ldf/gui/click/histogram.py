"""The histogram, with the class densities that the published click method fitted to it."""

from typing import Any

import numpy as np
from qtpy.QtCore import QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QPainter, QPen, QPolygonF
from qtpy.QtWidgets import QWidget

from napari_ldf.gui.panels.controls import plain_number

# Okabe and Ito's colours, which show on both themes and to colour-blind eyes.
_COLOURS = ("#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#d55e00")


class HistogramPlot(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setFixedHeight(130)
        self.setToolTip(
            "The image's histogram (grey), the density fitted to each class (colours) and the "
            "thresholds between them (dashed). Heights are square roots, to show small classes."
        )
        self.fields: dict[str, Any] = {}
        self.hide()

    def plot(self, fields: dict[str, Any]) -> None:
        self.fields = fields if "histogram" in fields else {}
        self.setVisible(bool(self.fields))
        self.update()

    def paintEvent(self, event: Any) -> None:
        if not self.fields:
            return
        grey, histogram = self.fields["grey"], self.fields["histogram"]
        line = self.fontMetrics().height()
        width, height = self.width() - 1, self.height() - line - 1
        ink = self.palette().color(self.foregroundRole())

        def across(values: Any) -> np.ndarray:
            return np.interp(values, (grey[0], grey[-1]), (0, width))

        def curve(values: np.ndarray) -> list[QPointF]:
            ys = height * (1 - 0.95 * np.sqrt(np.clip(values / histogram.max(), 0, 1.1)))
            return [QPointF(x, y) for x, y in zip(across(grey), ys, strict=True)]

        painter = QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(128, 128, 128, 130))
        painter.drawPolygon(
            QPolygonF([QPointF(0, height), *curve(histogram), QPointF(width, height)])
        )
        for density, colour in zip(self.fields["densities"], _COLOURS, strict=False):
            painter.setPen(QPen(QColor(colour), 1.5))
            painter.drawPolyline(QPolygonF(curve(density)))
        painter.setPen(QPen(ink, 1, Qt.PenStyle.DashLine))
        for x in across(self.fields["thresholds"]):
            painter.drawLine(QPointF(x, 0), QPointF(x, height))
        below, flags = QRectF(0, height, width, line), Qt.AlignmentFlag
        painter.drawText(below, flags.AlignLeft, plain_number(grey[0], 4))
        painter.drawText(below, flags.AlignHCenter, "grey value")
        painter.drawText(below, flags.AlignRight, plain_number(grey[-1], 4))
        painter.end()

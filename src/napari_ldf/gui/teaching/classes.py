"""The list of classes: which one the brush paints, and each one's colour, name and share."""

from collections.abc import Mapping
from functools import partial

from qtpy.QtCore import Qt, Signal
from qtpy.QtGui import QColor
from qtpy.QtWidgets import (
    QButtonGroup,
    QColorDialog,
    QFrame,
    QLabel,
    QLineEdit,
    QRadioButton,
    QScrollArea,
    QWidget,
)

from napari_ldf.gui.context import Context
from napari_ldf.gui.panels.controls import button, column, row
from napari_ldf.model import MOST_CLASSES

_ROWS_IN_VIEW = 4
_LONGEST_NAME = 60


class _Row(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.brush = QRadioButton()
        self.brush.setToolTip("Paint this class.")
        self.swatch = button("", "Choose this class's colour.")
        self.swatch.setFixedWidth(24)
        self.name = QLineEdit()
        self.name.setMaxLength(_LONGEST_NAME)
        self.name.setToolTip("This class's name, as the tables will have it.")
        self.share = QLabel()
        self.share.setToolTip("This class's share of the displayed image. Measure gives its area.")
        self.share.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.share.setFixedWidth(self.fontMetrics().horizontalAdvance("100.0%") + 16)
        column(row(self.brush, self.swatch, self.name, self.share), holder=self)


class ClassList(QScrollArea):
    """Emits the number of the class that is `chosen`."""

    chosen = Signal(int)

    def __init__(self, context: Context) -> None:
        super().__init__()
        self.context = context
        self.rows: list[_Row] = []
        self._brushes = QButtonGroup(self)
        self._brushes.idClicked.connect(self.chosen)
        self._holder = column()
        self.setWidget(self._holder)
        self.setWidgetResizable(True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        context.classes_changed.connect(self._show)
        self._show()
        self.select(2)

    @property
    def number(self) -> int:
        return min(self._brushes.checkedId(), len(self.context.classes))

    def select(self, number: int) -> None:
        if 0 < number <= min(len(self.context.classes), MOST_CLASSES):
            self.rows[number - 1].brush.setChecked(True)
            self.ensureWidgetVisible(self.rows[number - 1], 0, 0)

    def show_shares(self, shares: Mapping[int, float]) -> None:
        for number, each in enumerate(self.rows, 1):
            each.share.setText(f"{shares[number]:.1%}" if number in shares else "")

    def _show(self) -> None:
        classes, layout = self.context.classes, self._holder.layout()
        assert layout is not None
        for number in range(len(self.rows) + 1, len(classes) + 1):
            self.rows.append(new := _Row())
            self._brushes.addButton(new.brush, number)
            new.swatch.clicked.connect(partial(self._recolour, number))
            new.name.editingFinished.connect(partial(self._rename, number))
            layout.addWidget(new)
        for at, each in enumerate(self.rows):
            each.setVisible(at < len(classes))
        for each, style in zip(self.rows, classes, strict=False):
            each.swatch.setStyleSheet(f"QPushButton {{ background: {style.colour}; }}")
            if not each.name.isModified():
                each.name.setText(style.name)
                each.name.setCursorPosition(0)
        self.select(self.number)
        self._fit()

    def showEvent(self, event: object) -> None:
        self._fit()  # Only now do the rows have the theme's height.

    def _fit(self) -> None:
        count = min(len(self.context.classes), _ROWS_IN_VIEW)
        self.setFixedHeight(
            count * (self.rows[0].sizeHint().height() + 4) - 4 + 2 * self.frameWidth()
        )

    def _change(self, number: int, **changes: str) -> None:
        classes = [*self.context.classes]
        classes[number - 1] = classes[number - 1].replace(**changes)
        self.context.classes = tuple(classes)

    def _rename(self, number: int) -> None:
        field = self.rows[number - 1].name
        if not field.isModified():
            return
        field.setModified(False)
        name, others = field.text().strip(), [each.name for each in self.context.classes]
        del others[number - 1]
        if name and name not in others:
            self._change(number, name=name)
            self.select(number)
            self.chosen.emit(number)
        else:
            self.context.say("Each class needs a name of its own.")
            self._show()

    def _recolour(self, number: int) -> None:
        colour = QColorDialog.getColor(QColor(self.context.classes[number - 1].colour), self)
        if colour.isValid():
            self._change(number, colour=colour.name())

"""Small Qt parts that the panels share."""

from collections.abc import Callable, Sequence
from typing import Any

from qtpy.QtCore import QEvent, QObject, QSignalBlocker, Qt, QTimer
from qtpy.QtWidgets import (
    QComboBox,
    QFormLayout,
    QHBoxLayout,
    QLabel,
    QPushButton,
    QSizePolicy,
    QToolButton,
    QVBoxLayout,
    QWidget,
)


def plain_label(text: str = "") -> QLabel:
    """A wrapping label that never reads its text, which may hold a user's names, as markup."""
    label = QLabel(text)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(True)
    label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    return label


def short_unit(unit: str) -> str:
    """A table's unit, as a heading shows it."""
    return {"pixel": "px", "unknown": "units"}.get(unit, unit)


def plain_number(value: float, digits: int) -> str:
    """With so many significant digits, but a large number in full: 131168, not 1.312e+05."""
    return f"{value:.0f}" if 10**digits - 1 <= abs(value) < 1e12 else f"{value:.{digits}g}"


def button(text: str, tip: str, pressed: Callable[[], Any] | None = None) -> QPushButton:
    made = QPushButton(text)
    made.setToolTip(tip)
    made.setProperty("tip", tip)
    if pressed is not None:
        made.clicked.connect(lambda: pressed())
    return made


def delayed(parent: QObject, milliseconds: int, action: Callable[[], Any]) -> QTimer:
    """A timer that acts once, some time after it was last started."""
    timer = QTimer(parent)
    timer.setSingleShot(True)
    timer.setInterval(milliseconds)
    timer.timeout.connect(action)
    return timer


def allow(control: QWidget, obstacle: str | None) -> None:
    """Enable a control, or disable it with the reason in its tooltip."""
    if control.property("tip") is None:
        control.setProperty("tip", control.toolTip())
    control.setEnabled(not obstacle)
    control.setToolTip(obstacle or control.property("tip"))


def row(*widgets: QWidget) -> QWidget:
    return _laid_out(QWidget(), QHBoxLayout, widgets)


def column(*widgets: QWidget, holder: QWidget | None = None) -> QWidget:
    return _laid_out(QWidget() if holder is None else holder, QVBoxLayout, widgets)


def _laid_out(
    holder: QWidget, kind: type[QHBoxLayout | QVBoxLayout], widgets: tuple[QWidget, ...]
) -> QWidget:
    layout = kind(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for widget in widgets:
        layout.addWidget(widget)
    return holder


class Rows(QWidget):
    """Titled controls. Titles have one width everywhere, so that separate blocks line up."""

    def __init__(self) -> None:
        super().__init__()
        self._title_width = self.fontMetrics().horizontalAdvance("Object width") + 24
        self._layout = QFormLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.setSpacing(4)
        self._layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)

    def add(self, title: str, control: QWidget) -> None:
        label = QLabel(title)
        label.setToolTip(control.toolTip())
        label.setMinimumWidth(self._title_width)
        self._layout.addRow(label, control)

    def add_wide(self, control: QWidget) -> None:
        self._layout.addRow(control)

    def retitle(self, control: QWidget, title: str) -> None:
        label: Any = self._layout.labelForField(control)
        label.setText(title)

    def reveal(self, control: QWidget, visible: bool) -> None:
        self._layout.setRowVisible(control, visible)


class _WheelGuard(QObject):
    def eventFilter(self, control: Any, event: Any) -> bool:
        if event.type() == QEvent.Type.Wheel and not control.hasFocus():
            event.ignore()
            return True
        return False


def ignore_stray_wheel(control: QWidget) -> None:
    """Scrolling the panel must not change the settings that pass under the pointer."""
    control.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
    control.installEventFilter(_WheelGuard(control))


class DropDown(QComboBox):
    """A drop-down list of Python values, which long names do not widen."""

    def __init__(self, tip: str, items: Sequence[tuple[str, Any]] = ()) -> None:
        super().__init__()
        self.setToolTip(tip)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(6)
        ignore_stray_wheel(self)
        self.values: list[Any] = []
        self.offer(items)

    @property
    def value(self) -> Any:
        return self.values[self.currentIndex()] if self.values else None

    @value.setter
    def value(self, value: Any) -> None:
        self.setCurrentIndex(self.values.index(value))

    def offer(self, items: Sequence[tuple[str, Any]], *preferred: Any) -> None:
        """Replace the items, silently choosing the first of `preferred` that is among them."""
        with QSignalBlocker(self):
            self.clear()
            self.values = [value for _, value in items]
            self.addItems([text for text, _ in items])
            for value in preferred:
                if value in self.values:
                    self.value = value
                    break


class Fold(QWidget):
    """A section that starts folded away.

    superqt's collapsible keeps the height that it had when it opened, but these sections' rows
    come and go, and its arrows do not follow napari's theme.
    """

    def __init__(self, title: str, *widgets: QWidget) -> None:
        super().__init__()
        self.title = title
        self.header = QToolButton()
        self.header.setCheckable(True)
        self.header.setStyleSheet("QToolButton { border: none; background: none; }")
        self.header.toggled.connect(self._toggle)
        self.body = column(*widgets)
        self.body.setContentsMargins(8, 0, 0, 6)
        column(self.header, self.body, holder=self)
        self._toggle(False)

    def _toggle(self, opened: bool) -> None:
        self.header.setText(f"{'▾' if opened else '▸'} {self.title}")
        self.body.setVisible(opened)

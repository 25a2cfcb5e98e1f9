"""The controls for a settings model, generated from its fields."""

from collections.abc import Iterable
from typing import Any, Generic, Literal, TypeVar, get_args, get_origin

from magicgui.widgets import CheckBox, FloatSpinBox
from pydantic.fields import FieldInfo
from qtpy.QtCore import QObject, Qt, Signal
from qtpy.QtWidgets import QCheckBox, QLineEdit, QWidget
from superqt import QDoubleSlider

from napari_ldf.gui.panels.controls import DropDown, Rows, ignore_stray_wheel, row
from napari_ldf.settings import SettingsModel

Model = TypeVar("Model", bound=SettingsModel)
_DECIMALS = 3


class Control(QObject):
    """One setting's editor. Where None is allowed, an "auto" box stands for it."""

    edited = Signal(object)

    def __init__(self, field: FieldInfo, parent: QObject) -> None:
        super().__init__(parent)
        self.field = field
        kinds = get_args(field.annotation)
        self.auto = QCheckBox("auto") if type(None) in kinds else None
        self.kind = kinds[0] if self.auto is not None else field.annotation
        self._showing = False
        self.slider: QDoubleSlider | None = None
        self.editor = self._make_editor()
        parts = [self.slider, getattr(self.editor, "native", self.editor), self.auto]
        self.widget = row(*(part for part in parts if part is not None))
        for widget in (self.widget, *self.widget.findChildren(QWidget)):
            widget.setToolTip(field.description or "")
        if self.auto is not None:
            self.auto.setToolTip("Estimate this from the image. Changing the value overrides it.")
            self.auto.toggled.connect(self._toggle_auto)

    def _make_editor(self) -> Any:
        bounds = {
            name: getattr(rule, name)
            for rule in self.field.metadata
            for name in ("ge", "gt", "le")
            if hasattr(rule, name)
        }
        if get_origin(self.kind) is Literal:
            choice = DropDown("", [(name, name) for name in get_args(self.kind)])
            choice.currentIndexChanged.connect(self._edit)
            return choice
        if self.kind is bool:
            box = CheckBox(text=self.field.title)
            box.changed.connect(self._edit)
            return box
        if self.kind is int or (self.kind is float and "le" in bounds):
            return self._make_number(bounds)
        # Grey values have no natural range or precision, so they are typed.
        text = QLineEdit()
        text.editingFinished.connect(lambda: self._edit() if text.isModified() else None)
        return text

    def _make_number(self, bounds: dict[str, float]) -> Any:
        low = bounds["gt"] + 10**-_DECIMALS if "gt" in bounds else bounds.get("ge", 0)
        high = bounds.get("le", 2**31 - 1)
        whole = self.kind is int
        number = FloatSpinBox(min=low, max=high, step=1 if whole else None)
        number.native.setDecimals(
            0 if whole else 1 if low >= 1 else 2 if 1 <= high <= 10 else _DECIMALS
        )
        number.native.setMinimum(low)
        extra: Any = self.field.json_schema_extra
        if extra.get("unit"):
            number.native.setSuffix(f" {extra['unit']}")
        number.native.setStyleSheet("min-width: 40px;")
        number.native.setKeyboardTracking(False)
        ignore_stray_wheel(number.native)
        number.changed.connect(self._edit)
        if self.kind is float and (low, high) == (0, 1):
            self.slider = QDoubleSlider(Qt.Orientation.Horizontal)
            self.slider.setRange(low, high)
            self.slider.setSingleStep(0.01)
            self.slider.setPageStep(0.1)
            self.slider.valueChanged.connect(number.native.setValue)
            ignore_stray_wheel(self.slider)
            number.native.setButtonSymbols(number.native.ButtonSymbols.NoButtons)
            number.native.setStyleSheet("min-width: 36px; max-width: 36px; padding: 1px;")
        return number

    def show(self, value: Any, estimate: Any) -> None:
        """Show a value or, if that is automatic, what the last run made of it."""
        self._showing = True
        if self.auto is not None:
            self.auto.setChecked(value is None)
        if isinstance(self.editor, DropDown):
            self.editor.value = value
            if "auto" in self.editor.values:
                known = value == "auto" and estimate not in (None, "auto")
                text = f"auto ({estimate})" if known else "auto"
                self.editor.setItemText(self.editor.values.index("auto"), text)
        elif isinstance(self.editor, QLineEdit):
            value = estimate if value is None else value
            numbers = () if value is None else value if isinstance(value, tuple) else (value,)
            self.editor.setText(", ".join(f"{number:.5g}" for number in numbers))
        elif self.kind is bool:
            self.editor.value = bool(estimate if value is None else value)
        else:
            self._show_number(estimate if value is None else value)
        self._showing = False

    def _show_number(self, number: float | None) -> None:
        native = self.editor.native
        native.setSpecialValueText("" if number is not None else "\N{EN DASH}")
        native.setValue(native.minimum() if number is None else number)
        if self.slider is not None and not self.slider.isSliderDown():
            self.slider.setValue(native.value())

    def _edit(self, *_: Any) -> None:
        if self._showing:
            return
        if not isinstance(self.editor, QLineEdit):
            self.edited.emit(self.editor.value)
        elif self.kind is float:
            self.edited.emit(self.editor.text().strip() or None)
        else:
            self.edited.emit(self.editor.text().replace(",", " ").split() or None)

    def _toggle_auto(self, automatic: bool) -> None:
        if not automatic:
            self._edit()
        elif not self._showing:
            self.edited.emit(None)


class Form(QObject, Generic[Model]):
    """Holds the chosen settings, and keeps the controls showing them."""

    changed = Signal()
    refused = Signal(str)

    def __init__(self, model: type[Model], parent: QObject) -> None:
        super().__init__(parent)
        self.settings: Model = model()
        self.controls: dict[str, Control] = {}
        self._estimates: Model | None = None
        self._rows: dict[str, Rows] = {}

    def block(self, *groups: str) -> QWidget:
        """Make the controls of some groups of settings."""
        rows = Rows()
        for name, field in type(self.settings).model_fields.items():
            extra: Any = field.json_schema_extra
            if extra["group"] in groups:
                control = self.controls[name] = Control(field, self)
                self._rows[name] = rows
                control.edited.connect(lambda value, name=name: self.set(**{name: value}))
                if control.kind is bool:
                    rows.add_wide(control.widget)
                else:
                    rows.add(field.title or name, control.widget)
        self._show()
        return rows

    def set(self, **changes: Any) -> None:
        """Change settings as the user would. A bad value is reported and put back."""
        before = self.settings
        try:
            self.settings = before.replace(**changes)
        except ValueError as error:
            self.refused.emit(f"Not changed: {error}.")
        self._show()
        if self.settings != before:
            self.changed.emit()

    def load(self, settings: Model) -> None:
        """Take over settings without announcing a change. The pixel size stays the image's."""
        self.settings = settings.replace(spacing=None)
        self._show()

    def conceal(self, names: Iterable[str], concealed: bool) -> None:
        """Take away the controls of settings that have no effect for now, or bring them back."""
        for name in self.controls.keys() & {*names}:
            if (widget := self.controls[name].widget).isHidden() != concealed:
                self._rows[name].reveal(widget, not concealed)

    def show_estimates(self, resolved: Model | None) -> None:
        self._estimates = resolved
        self._show()

    def _show(self) -> None:
        for name, control in self.controls.items():
            estimate = None if self._estimates is None else self._estimates[name]
            control.show(self.settings[name], estimate)

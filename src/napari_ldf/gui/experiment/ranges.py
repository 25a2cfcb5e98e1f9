"""The controls beside the table: keeping a range of a column, and colouring by it."""

from qtpy.QtWidgets import QCheckBox, QLineEdit, QSizePolicy, QWidget

from napari_ldf.analysis_settings import OBJECTS, Range
from napari_ldf.api.analysis import ObjectSet
from napari_ldf.gui.experiment.features import scale_of
from napari_ldf.gui.experiment.histogram import RangeHistogram
from napari_ldf.gui.experiment.lab import Lab
from napari_ldf.gui.panels.controls import DropDown, allow, button, column, row
from napari_ldf.measuring.planes import is_numeric


class RangePanel(QWidget):
    def __init__(self, lab: Lab) -> None:
        super().__init__()
        self.lab, self._name = lab, OBJECTS
        self._objects: ObjectSet | None = None
        self.column = DropDown("The column to keep a range of, or to colour by. • has a range.")
        self.colour = QCheckBox("Colour")
        self.colour.setToolTip("Colour the objects by this column, as the bars are coloured.")
        self.histogram = RangeHistogram()
        self.mode = DropDown(
            "What happens to objects in the range.", [("keep", False), ("drop", True)]
        )
        self.low, self.high = QLineEdit(), QLineEdit()
        self.clear = button("Clear", "Forget this column's range.", lambda: self._set(None, None))
        for field, word in ((self.low, "from"), (self.high, "to")):
            field.setPlaceholderText(word)
            field.setToolTip("An end of the range. Leave it empty for none.")
            field.editingFinished.connect(self._typed)
        self.column.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        ends = row(self.mode, self.low, self.high, self.clear)
        column(row(self.column, self.colour), self.histogram, ends, holder=self)
        self.setFixedWidth(290)
        self.histogram.dragged.connect(self._set)
        self.mode.activated.connect(self._typed)
        self.column.currentIndexChanged.connect(self._chosen)
        self.colour.clicked.connect(self._chosen)

    def show_set(self, name: str, objects: ObjectSet) -> None:
        self._name, self._objects = name, objects
        ranged = {each.column for each in self._ranges() if each.of == name}
        names = [name for name, values in objects.columns.items() if is_numeric(values)]
        items = [("• " * (each in ranged) + each.replace("_", " "), each) for each in names]
        if [self.column.itemText(n) for n in range(self.column.count())] != [i[0] for i in items]:
            self.column.offer(items, self.column.value, *ranged, "area", "volume")
        self._plot()

    def _ranges(self) -> tuple[Range, ...]:
        experiment = self.lab.current()
        return experiment.analysis.keep if experiment else ()

    def _is_shown(self, each: Range) -> bool:
        return (each.of, each.column) == (self._name, self.column.value)

    def _plot(self) -> None:
        if self._objects is None:
            return
        own, values = (
            next(filter(self._is_shown, self._ranges()), None),
            self._objects.columns[self.column.value],
        )
        ends: list[float | None] = [None, None] if own is None else [own.low, own.high]
        if own is not None:
            self.mode.value = own.drop
        self.colour.setChecked(coloured := self.lab.colouring == (self._name, self.column.value))
        scale = scale_of(values[self._objects.kept]) if coloured else None
        self.histogram.plot(values, ends, own is not None and own.drop, scale)
        for field, end in zip((self.low, self.high), ends, strict=True):
            if not field.isModified():
                field.setText("" if end is None else f"{end:.10g}")
        allow(self.clear, "This column has no range." if own is None else None)

    def _chosen(self) -> None:
        self.lab.colour_by((self._name, self.column.value) if self.colour.isChecked() else None)
        self._plot()

    def _typed(self) -> None:
        texts = [field.text().strip() for field in (self.low, self.high)]
        self.low.setModified(False)
        self.high.setModified(False)
        try:
            self._set(*(float(text) if text else None for text in texts))
        except ValueError:
            self.lab.context.say("A range runs from one number to a larger one, such as 2.5 to 40.")
            self._plot()

    def _set(self, low: float | None, high: float | None) -> None:
        ranges = [each for each in self._ranges() if not self._is_shown(each)]
        if (low, high) != (None, None):
            name, drop = self.column.value, self.mode.value
            ranges.append(Range(of=self._name, column=name, low=low, high=high, drop=drop))
        self.lab.set_ranges(ranges)

"""The table of measurements, linked both ways to the labels."""

from typing import Any

import numpy as np
from napari.layers import Labels
from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt
from qtpy.QtWidgets import QAbstractItemView, QTableView, QWidget

from napari_ldf.analysis_settings import OBJECTS, POWERS
from napari_ldf.gui.experiment.lab import Lab
from napari_ldf.gui.experiment.ranges import RangePanel
from napari_ldf.gui.labels.store import HUGE
from napari_ldf.gui.layers.coordinates import look_at, view_slice_of
from napari_ldf.gui.layers.drawings import of_object
from napari_ldf.gui.panels.controls import (
    DropDown,
    column,
    plain_label,
    plain_number,
    row,
    short_unit,
)
from napari_ldf.measuring.planes import Columns

_ROOT = QModelIndex()
_RAISED = {1: "", 2: "²", 3: "³"}


class _Model(QAbstractTableModel):
    """Formats only the cells in view, so that 70,000 objects show at once."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.columns: dict[str, np.ndarray] = {"label": np.empty(0, int)}
        self.unit, self.time_unit = "px", None
        self._sorting: tuple[int, Any] = (0, Qt.SortOrder.AscendingOrder)

    def fill(self, table: Columns) -> None:
        self.beginResetModel()
        self.columns = {name: c for name, c in table.items() if not isinstance(c, str)}
        self.unit = short_unit(table["unit"])
        self.time_unit = table.get("time_unit")
        self.endResetModel()
        self.sort(*self._sorting)

    def rowCount(self, parent: Any = _ROOT) -> int:
        return len(next(iter(self.columns.values())))

    def columnCount(self, parent: Any = _ROOT) -> int:
        return len(self.columns)

    def data(self, index: Any, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        value = list(self.columns.values())[index.column()][index.row()]
        return plain_number(float(value), 6) if isinstance(value, np.floating) else str(value)

    def headerData(self, section: int, orientation: Any, role: int = 0) -> Any:
        if role == Qt.ItemDataRole.DisplayRole and orientation == Qt.Orientation.Horizontal:
            name = list(self.columns)[section]
            power = 1 if name.startswith(("start_", "end_")) else POWERS.get(name)
            unit = self.time_unit if name == "time" else power and self.unit + _RAISED[power]
            return name.replace("_", " ") + (f" ({unit})" if unit else "")
        return None

    def sort(self, column: int, order: Any = Qt.SortOrder.AscendingOrder) -> None:
        self._sorting = column, order
        key = list(self.columns.values())[min(column, len(self.columns) - 1)]
        rows = np.argsort(key, kind="stable")[:: 1 if order == Qt.SortOrder.AscendingOrder else -1]
        self.beginResetModel()
        self.columns = {name: values[rows] for name, values in self.columns.items()}
        self.endResetModel()


class MeasurementTable(QWidget):
    """Choosing a row goes to its object, and choosing an object goes to its row."""

    def __init__(self, lab: Lab) -> None:
        super().__init__()
        self.lab, self.context = lab, lab.context
        self.caption = plain_label()
        self.sets = DropDown("Which objects to show, and to export.")
        self.sets.setMinimumContentsLength(9)
        self.ranges = RangePanel(lab)
        self.model = _Model(self)
        view: Any = QTableView()
        self.view = view
        self.view.setModel(self.model)
        self.view.verticalHeader().hide()
        self.view.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 4)
        self.view.horizontalHeader().setSortIndicator(0, Qt.SortOrder.AscendingOrder)
        self.view.horizontalHeader().setResizeContentsPrecision(20)
        self.view.setSortingEnabled(True)
        self.view.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.view.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.view.selectionModel().currentRowChanged.connect(self._row_chosen)
        heading: Any = row(self.sets, self.caption)
        heading.layout().setStretch(1, 1)
        column(row(column(heading, self.view), self.ranges), holder=self)
        self._layer: Labels | None = None
        self._table: Columns | None = None
        self._following = False
        self.sets.currentIndexChanged.connect(self._set_chosen)
        lab.changed.connect(self.refresh)
        lab.is_watched = self.isVisible

    def measure(self) -> None:
        self.caption.setText("Measuring...")
        self.lab.measure()

    def _set_chosen(self) -> None:
        self.lab.shown = self.sets.value
        self.view.horizontalScrollBar().setValue(0)
        self.refresh()

    def refresh(self) -> None:
        experiment = self.lab.with_objects()
        found = experiment.findings if experiment else None
        for part in (self.view, self.ranges, self.sets):
            part.setVisible(found is not None)
        if experiment is None or found is None:
            self._link(None)
            self.caption.setText(self.context.lacks_labels() or "Press Measure for the figures.")
            return
        tables = found.tables
        names = [*tables]
        if names != self.sets.values or self.lab.shown != self.sets.value:
            self.sets.offer([(name, name) for name in names], self.lab.shown)
        self.sets.setVisible(len(names) > 1)
        table, own = tables[self.sets.value], self.sets.value in found.sets
        name = self.sets.value if own else OBJECTS
        objects, layer = found.sets[name], experiment.layer(name)
        self._link(layer if "label" in table else None)
        if table is not self._table:
            self._table = table
            self.model.fill(table)
            self.view.resizeColumnsToContents()
            self._label_chosen()
        self.ranges.setVisible(own)
        self.ranges.show_set(name, objects)
        kept, every = (len(np.unique(c["label"])) for c in (objects.table, objects.columns))
        title = f"Objects in {layer.name}" if layer and len(names) == 1 else "Objects"
        text = f"{title}: {kept:,}"
        text += f" of {every:,}." if kept < every else "."
        if objects.labels.size > HUGE:
            text += " Press Measure to bring these figures up to date."
        self.caption.setText(text)

    def _link(self, layer: Labels | None) -> None:
        if layer is not self._layer:
            if self._layer is not None:
                self._layer.events.selected_label.disconnect(self._label_chosen)
            if layer is not None:
                layer.events.selected_label.connect(self._label_chosen)
            self._layer = layer

    def _label_chosen(self) -> None:
        if self._following or self._layer is None:
            return
        rows = np.flatnonzero(self.model.columns["label"] == self._layer.selected_label)
        self._following = True
        if len(rows):
            self.view.selectRow(int(rows[0]))
        else:
            self.view.clearSelection()
        self._following = False

    def _row_chosen(self, index: Any) -> None:
        viewer, experiment = self.context.viewer, self.lab.with_objects()
        if self._following or not index.isValid() or self._layer is None:
            return
        if experiment is None or experiment.findings is None:
            return
        source, sets = self.lab.on_display(experiment), experiment.findings.sets
        objects = sets.get(self.sets.value, sets[OBJECTS])
        row = {name: values[index.row()] for name, values in self.model.columns.items()}
        self._following = True
        self._layer.selected_label = int(row["label"])
        self._following = False
        planes, point = objects.planes, np.array(view_slice_of(viewer, source).position, float)
        for axis, size in planes.sizes.items():
            names = (f"{word}_{axis.lower()}" for word in ("centroid", "start", "end"))
            place = np.mean([row[name] for name in names if name in row])
            point[planes.axes.index(axis)] = round(place / size)
        for name, at in planes.places().items():
            point[at] = row[name]
        look_at(viewer, source, point)
        drawing = of_object(objects.labels, int(row["label"]), point, view_slice_of(viewer, source))
        self.context.live.show(source, drawing)

"""Checking what is to be measured, and taking it apart into planes or volumes."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_ldf.image import Array, as_array

Columns = dict[str, Any]
"""A table: an array for each column, or one string for all its rows."""


def check_labels(labels: Any, image: Any) -> tuple[Array, Array]:
    """Check labels, and the image that goes with them, if any, without reading either."""
    labels = as_array(labels)
    if labels.dtype.kind == "O":
        raise ValueError("labels must be an array of whole numbers, such as a result's .labels")
    if labels.dtype.kind not in "biu":
        raise ValueError(f"labels must be whole numbers, but their type is {labels.dtype}")
    if not 2 <= labels.ndim <= 4 or labels.size == 0:
        raise ValueError(f"labels must have 2 to 4 axes and some pixels, not shape {labels.shape}")
    if image is not None:
        image = as_array(image)
        if image.dtype.kind not in "biuf":
            raise ValueError(f"the image must hold real numbers, but its type is {image.dtype}")
        if image.shape not in (labels.shape, (*labels.shape, 3), (*labels.shape, 4)):
            raise ValueError(f"the image has shape {image.shape}, but the labels {labels.shape}")
    return labels, image


@dataclass(frozen=True)
class Planes:
    """How labels are measured: in the plane or volume that `sizes` names, along all other axes.

    Attributes
    ----------
    sizes : the pixel size along each of the plane's axes.
    interval : the seconds from one frame to the next, if known.
    """

    shape: tuple[int, ...]
    axes: str
    sizes: dict[str, float]
    unit: str
    interval: float | None

    @classmethod
    def of(
        cls,
        shape: tuple[int, ...],
        spacing: Sequence[float] | None = None,
        unit: str | None = None,
        axes: str | None = None,
        interval: float | None = None,
    ) -> "Planes":
        axes = axes or "TZYX"[-len(shape) :]
        spatial = [axis for axis in axes if axis in "ZYX"]
        if len(axes) != len(shape) or sorted(spatial) not in ([*"XY"], [*"XYZ"]):
            raise ValueError(f"the axes {axes!r} do not fit labels of shape {shape}")
        if spacing is not None and not (
            np.shape(spacing) == (len(spatial),) and all(0 < size < math.inf for size in spacing)
        ):
            raise ValueError(f"spacing must be {len(spatial)} positive sizes, not {spacing}")
        if interval is not None and not 0 < interval < math.inf:
            raise ValueError(f"interval must be a positive number of seconds, not {interval}")
        given = [1.0] * len(spatial) if spacing is None else map(float, spacing)
        sizes = dict(zip(spatial, given, strict=True))
        if len(sizes) == 3 and shape[axes.index("Z")] == 1:
            del sizes["Z"]  # a single slice has areas, not volumes
        unnamed = "pixel" if {*sizes.values()} == {1} else "unknown"
        return cls(shape, axes, sizes, (spacing is not None and unit) or unnamed, interval)

    @property
    def spacing(self) -> list[float]:
        return [*self.sizes.values()]

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        """The index of each plane."""
        outer = zip(self.axes, self.shape, strict=True)
        for place in np.ndindex(*(1 if axis in self.sizes else n for axis, n in outer)):
            pairs = zip(self.axes, place, strict=True)
            yield tuple(slice(None) if axis in self.sizes else at for axis, at in pairs)

    def __len__(self) -> int:
        pairs = zip(self.axes, self.shape, strict=True)
        return math.prod(length for axis, length in pairs if axis not in self.sizes)

    def places(self) -> dict[str, int]:
        """The axis of each column that says which plane a row is from."""
        names: dict[str, int] = {}
        for n, axis in enumerate(self.axes):
            if axis not in "ZYX":
                names["frame" if axis == "T" else "plane" if "slice" in names else "slice"] = n
        return names

    def numbers(self, table: Any) -> np.ndarray:
        """The plane that each row of a table is from, counted as they are iterated over."""
        numbers = np.zeros(len(table["label"]), np.int64)
        for name, axis in self.places().items():
            numbers = numbers * self.shape[axis] + np.asarray(table[name])
        return numbers

    def times(self, frames: np.ndarray) -> Columns:
        unit = "s" if self.interval else "frame"
        return {"frame": frames, "time": frames * (self.interval or 1.0), "time_unit": unit}

    def joined(self, parts: Sequence[Columns]) -> Columns:
        """One table from one for each plane. The plane's place follows the first column."""
        first, *rest = parts[0]
        columns: Columns = {first: np.concatenate([part[first] for part in parts])}
        rows = [len(part[first]) for part in parts]
        for name, axis in self.places().items():
            columns[name] = np.repeat([index[axis] for index in self], rows)
            if name == "frame":
                columns |= self.times(columns[name])
        for name in rest:
            cells = [part[name] for part in parts]
            columns[name] = cells[0] if isinstance(cells[0], str) else np.concatenate(cells)
        return columns


def as_frame(columns: Columns) -> Any:
    """A pandas table. Importing pandas takes as long as a small run, so a batch does without."""
    import pandas

    return pandas.DataFrame(columns, index=range(row_count(columns)))


def row_count(columns: Mapping[str, Any]) -> int:
    return next(len(column) for column in columns.values() if not isinstance(column, str))


def is_numeric(column: Any) -> bool:
    return not isinstance(column, str) and column.dtype != object

"""A label array as one object sees it, read box by box, and the changes to that object."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_ldf.api.steps import Point
from napari_ldf.click_settings import ClickSettings
from napari_ldf.geometry import pixel_of
from napari_ldf.image import Array, Box, as_array
from napari_ldf.result import Result

# How far from a click its object's pieces are looked for, at least, in 2D and in 3D.
_REACH = {2: 1024, 3: 128}


@dataclass(frozen=True, eq=False)
class Change:
    """New values for a box of the label array. Their type may be wider than the labels'.

    `kept` marks the pixels in the box that a later run must leave alone; None for a run's own.
    """

    box: Box
    values: np.ndarray
    kept: np.ndarray | None = None

    @property
    def highest(self) -> int:
        return int(self.values.max(initial=0))


def holding(dtype: np.dtype, highest: int) -> np.dtype:
    """`dtype`, or the next wider type that holds an id."""
    while highest > np.iinfo(dtype).max:
        dtype = np.dtype(f"{dtype.kind}{2 * dtype.itemsize}")
    return dtype


def around(boxes: Sequence[Any]) -> Box:
    """The least box that holds some others."""
    return tuple(
        slice(min(side.start for side in sides), max(side.stop for side in sides))
        for sides in zip(*boxes, strict=True)
    )


def pixel_at(point: Point, shape: tuple[int, ...]) -> tuple[int, ...]:
    """The pixel that holds a point, checked."""
    pixel = tuple(pixel_of(point).tolist())
    if len(pixel) != len(shape) or not all(0 <= p < n for p, n in zip(pixel, shape, strict=True)):
        raise ValueError(f"the point {point} is outside the image, whose shape is {shape}")
    return pixel


@dataclass(frozen=True, eq=False)
class ObjectView:
    """The part of the labels that an engine sees, as it looks to the object `label`."""

    labels: Array
    axes: tuple[int, ...]
    pixel: tuple[int, ...]
    label: int

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.labels.shape[axis] for axis in self.axes)

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(bool)

    def __getitem__(self, box: Any) -> np.ndarray:
        """Where other objects are."""
        values = self.read(box)
        return (values != 0) & (values != self.label)

    def moved(self, axis: int, place: int) -> "ObjectView":
        pixel = (*self.pixel[:axis], place, *self.pixel[axis + 1 :])
        return ObjectView(self.labels, self.axes, pixel, self.label)

    def at(self, result: Result) -> "ObjectView":
        """The same view, looking for its object around the middle of a result."""
        middle = [(side.start + side.stop) // 2 for side in result.box]
        return ObjectView(self.labels, self.axes, self.index(middle), self.label)

    def as_result(self, settings: ClickSettings) -> Result | None:
        """The object as it is now; None if it has no pixels."""
        if (box := self.own_box()) is None:
            return None
        patch = (self.read(box) == self.label).view(np.uint8)
        return Result(self.shape, settings, True, 1, patch, tuple(side.start for side in box))

    def index(self, box: Sequence[Any]) -> tuple[Any, ...]:
        sides = dict(zip(self.axes, box, strict=True))
        return tuple(sides.get(axis, at) for axis, at in enumerate(self.pixel))

    def of(self, image: Array) -> Array:
        if len(self.axes) == len(self.pixel):
            return image
        return as_array(image)[self.index([slice(None)] * len(self.axes))]

    def read(self, box: Box) -> np.ndarray:
        return np.asarray(self.labels[self.index(box)])

    def project(self, points: Iterable[Point]) -> list[list[float]]:
        if any(len(point) != len(self.pixel) for point in points):
            raise ValueError(f"each point needs {len(self.pixel)} coordinates, but got {points}")
        return [[point[axis] for axis in self.axes] for point in points]

    def change(self, result: Result | None, over: int = 0) -> Change:
        """Free the object's old pixels, and give it those of `result` that no other object has.

        The object `over` gives way.
        """
        box = around([box for box in (self.own_box(), result and result.box) if box])
        values = self.read(box)
        values = values.astype(holding(values.dtype, self.label))
        freed = values == self.label
        values[freed] = 0
        if result is not None:
            inner = zip(result.box, box, strict=True)
            window = values[tuple(slice(a.start - b.start, a.stop - b.start) for a, b in inner)]
            window[(result.patch != 0) & np.isin(window, (0, over))] = self.label
        return self.change_of(box, values, freed | (values == self.label))

    def change_of(self, box: Box, values: np.ndarray, kept: np.ndarray) -> Change:
        """New values for a box of this view, as a change to the whole array."""
        whole = tuple(at if isinstance(at, slice) else slice(at, at + 1) for at in self.index(box))
        shape = [side.stop - side.start for side in whole]
        return Change(whole, values.reshape(shape), kept.reshape(shape))

    def own_box(self) -> Box | None:
        """The box around the object's pixels, found without scanning a huge image."""
        centre, shape = np.take(self.pixel, self.axes), np.array(self.shape)
        reach = _REACH[len(shape)]
        while True:
            low, high = np.maximum(centre - reach, 0), np.minimum(centre + reach, shape)
            mine = self.read(tuple(map(slice, low, high))) == self.label
            if not mine.any():
                return None
            others = [tuple(set(range(mine.ndim)) - {axis}) for axis in range(mine.ndim)]
            spans = np.array([np.flatnonzero(mine.any(axis))[[0, -1]] for axis in others])
            start, stop = low + spans[:, 0], low + spans[:, 1] + 1
            if not (((start == low) & (low > 0)) | ((stop == high) & (high < shape))).any():
                return tuple(map(slice, start.tolist(), stop.tolist()))
            reach *= 2

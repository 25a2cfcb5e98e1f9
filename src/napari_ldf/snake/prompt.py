"""What the user pointed at."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from napari_ldf.image import Array, Box


def box_of(*bounds: Iterable[int]) -> Box:
    """Slices from starts, stops and perhaps steps."""
    return tuple(map(slice, *(map(int, bound) for bound in bounds)))


@dataclass(frozen=True, eq=False)
class Patch:
    """A boolean region, as the box around it."""

    mask: np.ndarray
    origin: np.ndarray

    @property
    def end(self) -> np.ndarray:
        return self.origin + self.mask.shape

    def pixels(self) -> np.ndarray:
        return np.argwhere(self.mask) + self.origin

    def within(self, low: np.ndarray, high: np.ndarray) -> "Patch":
        """The region's part in another box."""
        mask = np.zeros(high - low, bool)
        first, last = np.maximum(low, self.origin), np.minimum(high, self.end)
        if (first < last).all():
            source = box_of(first - self.origin, last - self.origin)
            mask[box_of(first - low, last - low)] = self.mask[source]
        return Patch(mask, low)

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The start and stop of the smallest box around a region that is not empty."""
        axes = set(range(self.mask.ndim))
        spans = [np.flatnonzero(self.mask.any(tuple(axes - {axis})))[[0, -1]] for axis in axes]
        first, last = np.transpose(spans) + self.origin
        return first, last + 1

    def overlap(self, other: "Patch") -> float:
        """Intersection over union."""
        shared = np.count_nonzero(self.mask & other.within(self.origin, self.end).mask)
        either = np.count_nonzero(self.mask) + np.count_nonzero(other.mask) - shared
        return int(shared) / max(int(either), 1)

    def holds(self, pixels: np.ndarray) -> np.ndarray:
        """Whether each row of pixel indices lies in the region."""
        local = pixels - self.origin
        within = ((local >= 0) & (local < self.mask.shape)).all(axis=1)
        within[within] = self.mask[*local[within].T]
        return within


@dataclass(frozen=True, eq=False)
class Prompt:
    """A checked image and the marks on it. Points are rows of pixel indices."""

    image: Array
    shape: tuple[int, ...]
    sizes: tuple[float, ...]
    """Pixel sizes in units of the smallest one."""
    include: np.ndarray
    exclude: np.ndarray
    """Points in the object, the click first, and points outside it."""
    start: Patch | None = None
    """Roughly where the object is."""
    taken: Array | None = None
    """Nonzero on kept objects."""

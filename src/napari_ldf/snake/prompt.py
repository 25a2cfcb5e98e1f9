"""What the user pointed at."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from napari_ldf.image import Array, Box
from napari_ldf.snake.buffer import Plane


def box_of(*bounds: Iterable[int]) -> Box:
    """Slices from starts, stops and perhaps steps."""
    return tuple(map(slice, *(map(int, bound) for bound in bounds)))


def recut(
    array: np.ndarray, origin: np.ndarray, low: np.ndarray, high: np.ndarray, fill: float
) -> np.ndarray:
    """An array that begins at `origin`, cut or padded to the box from `low` to `high`."""
    result = np.full(high - low, fill, array.dtype)
    first, last = np.maximum(low, origin), np.minimum(high, origin + array.shape)
    if (first < last).all():
        result[box_of(first - low, last - low)] = array[box_of(first - origin, last - origin)]
    return result


@dataclass(frozen=True, eq=False)
class Region:
    """A boolean region, as the box around it."""

    mask: np.ndarray
    origin: np.ndarray

    @classmethod
    def filling(cls, first: np.ndarray, last: np.ndarray) -> "Region":
        """The whole box between two pixels."""
        return cls(np.broadcast_to(True, last - first + 1), first)

    @classmethod
    def empty(cls, ndim: int) -> "Region":
        return cls(np.zeros((0,) * ndim, bool), np.zeros(ndim, int))

    @property
    def end(self) -> np.ndarray:
        return self.origin + self.mask.shape

    def pixels(self) -> np.ndarray:
        return np.argwhere(self.mask) + self.origin

    def within(self, low: np.ndarray, high: np.ndarray) -> "Region":
        """The region's part in another box."""
        return Region(recut(self.mask, self.origin, low, high, False), low)

    def slice(self, axis: int, place: int) -> "Region":
        """The part in one plane across an axis."""
        at = place - self.origin[axis]
        mask = self.mask.take(np.clip(at, 0, self.mask.shape[axis] - 1), axis)
        return Region(mask & (0 <= at < self.mask.shape[axis]), np.delete(self.origin, axis))

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The start and stop of the smallest box around a region that is not empty."""
        axes = set(range(self.mask.ndim))
        spans = [np.flatnonzero(self.mask.any(tuple(axes - {axis})))[[0, -1]] for axis in axes]
        first, last = np.transpose(spans) + self.origin
        return first, last + 1

    def corners(self) -> np.ndarray:
        """The first and the last pixel of that box."""
        first, stop = self.bounds()
        return np.array([first, stop - 1])

    def overlap(self, other: "Region") -> float:
        """Intersection over union."""
        shared = np.count_nonzero(self.mask & other.within(self.origin, self.end).mask)
        either = np.count_nonzero(self.mask) + np.count_nonzero(other.mask) - shared
        return int(shared) / max(int(either), 1)

    def distance(self, pixel: np.ndarray) -> float:
        """How far a pixel is from the other side of the outline."""
        around = self.within(self.origin - 1, self.end + 1)
        other = np.argwhere(around.mask != self.holds(pixel[None])[0]) + around.origin
        return float(np.sqrt(np.square(other - pixel).sum(axis=1).min(initial=2**62)))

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
    box: np.ndarray | None = None
    """The first and last pixel of a box around the object."""
    start: Region | None = None
    """Roughly where the object is."""
    previous: Region | None = None
    """The object as it is, to be corrected at the points."""
    taken: Array | None = None
    """Nonzero on kept objects."""
    insists: bool = False
    """The user has seen "nothing here" and says that there is an object."""

    def bare(self) -> "Prompt":
        """The same image without any mark."""
        none = self.include[:0]
        return Prompt(self.image, self.shape, self.sizes, none, none, taken=self.taken)

    def plane(self, axis: int, place: int) -> "Prompt":
        """One plane of a volume, with the marks that lie in it."""

        def points(rows: np.ndarray) -> np.ndarray:
            return np.delete(rows[rows[:, axis] == place], axis, 1)

        def part(region: Region | None) -> Region | None:
            region = region and region.slice(axis, place)
            return region if region and region.mask.any() else None

        sizes = np.delete(self.sizes, axis)
        return replace(
            self,
            image=Plane(self.image, axis, int(place)),
            shape=self.shape[:axis] + self.shape[axis + 1 :],
            sizes=tuple((sizes / sizes.min()).tolist()),
            include=points(self.include),
            exclude=points(self.exclude),
            box=None if self.box is None else np.delete(self.box, axis, 1),
            start=part(self.start),
            previous=part(self.previous),
            taken=None,
        )

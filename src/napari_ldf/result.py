"""What the engines yield and return."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np

from napari_ldf.declared import SettingsModel
from napari_ldf.image import Array

if TYPE_CHECKING:
    from napari_ldf.objects.outlines import Outline

S = TypeVar("S", bound=SettingsModel)


@dataclass(frozen=True, eq=False)
class Result(Generic[S]):
    """The objects that an engine found.

    Attributes
    ----------
    shape : the image's shape, without a colour axis.
    settings : every value used, automatic ones resolved. ``**settings`` repeats the result.
    converged : whether the solver finished, rather than ran into its step limit.
    count : the number of objects.
    patch, origin : the labels of the box that holds the objects, and that box's first pixel.
    level : the level set over the same box, positive inside objects; None for lazy labels.
    alternatives : a click's runners-up, best first, computed when called.
    fields : the engine's intermediate arrays by name, computed when called.
    classes : with a taught model, each pixel's class: 1 is background, and 0 an ignored pixel.
    """

    shape: tuple[int, ...]
    settings: S
    converged: bool
    count: int
    patch: Array = field(repr=False)
    origin: tuple[int, ...]
    level: np.ndarray | None = field(default=None, repr=False)
    alternatives: Callable[[], Iterator["Result[S]"]] = field(default=lambda: iter(()), repr=False)
    fields: Callable[[], dict[str, Any]] = field(default=dict, repr=False)
    classes: Array | None = field(default=None, repr=False)

    @property
    def box(self) -> tuple[slice, ...]:
        """Where `patch` lies in the image."""
        return tuple(slice(o, o + n) for o, n in zip(self.origin, self.patch.shape, strict=True))

    @cached_property
    def labels(self) -> Array:
        """The label image: 0 is background, objects are 1 to `count`."""
        if self.patch.shape == self.shape:
            return self.patch
        labels = np.zeros(self.shape, self.patch.dtype)
        labels[self.box] = self.patch
        return labels

    @cached_property
    def outlines(self) -> "list[Outline]":
        """Subpixel outlines in array coordinates: closed rings in 2D, meshes in 3D."""
        from napari_ldf.objects.outlines import trace

        return trace(np.asarray(self.patch), self.level, self.origin)

    @property
    def message(self) -> str:
        """How many objects were found, and why the run ended."""
        found = {0: "No objects found", 1: "1 object"}.get(self.count, f"{self.count:,} objects")
        ending = "converged" if self.converged else "did not converge within the step limit"
        return f"{found}; {ending}."


@dataclass(frozen=True, eq=False)
class Frame:
    """One moment of a run. Its arrays are never changed afterwards.

    Attributes
    ----------
    stage : what the engine is doing, in plain words.
    progress : from 0 to 1.
    level : the level set, positive inside objects; None while the engine prepares. Its element
        ``i`` covers the pixels from ``origin + i * step`` up to ``origin + (i + 1) * step``.
    contour : the snake's control points, in array coordinates.
    result : set on the last frame only.
    """

    stage: str
    progress: float
    level: np.ndarray | None = field(default=None, repr=False)
    step: tuple[int, ...] = ()
    origin: tuple[int, ...] = ()
    contour: np.ndarray | None = field(default=None, repr=False)
    result: Result | None = None


def finish(frames: Iterator[Frame]) -> Result:
    """Run an engine to its end."""
    return next(frame.result for frame in frames if frame.result is not None)


def relay(
    work: Generator[Any, None, Any], convert: Callable[[Any], Any]
) -> Generator[Any, None, Any]:
    """``yield from work``, with each item converted."""
    while True:
        try:
            item = next(work)
        except StopIteration as end:
            return end.value
        yield convert(item)


def drain(work: Generator[Any, None, Any], watch: Callable[[Any], Any] = id) -> Any:
    """Run a generator to its end, showing each item to `watch`, and give what it returns."""
    while True:
        try:
            watch(next(work))
        except StopIteration as end:
            return end.value

"""An image as a model sees it, and keeping that between strokes."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from napari_ldf.image import Array, checksum
from napari_ldf.levelset.planes import sample_planes, stack_axis, stack_spacing, to_planes
from napari_ldf.memory import fits_in_memory
from napari_ldf.model import Model
from napari_ldf.result import Frame, relay
from napari_ldf.teaching.features import GRID, REACH, Features, depth_reach, describe

_FEATURES = "features"
# About 20 bytes a pixel. The newest are kept whatever their size.
_CACHED_PIXELS, _BYTES = 2**25, 60
_REMEMBERED_PIXELS = 2**22
_LAST: "WeakKeyDictionary[Model, dict]" = WeakKeyDictionary()


def remember(model: Model, cache: dict[str, Any]) -> None:
    """Keep the newest model's features while it lives: its own images are mostly segmented next."""
    _LAST.clear()
    if sum(each.pixels.size for each in cache[_FEATURES].values()) <= _REMEMBERED_PIXELS:
        _LAST[model] = cache[_FEATURES]


def remembered(model: Model) -> dict[str, Any] | None:
    """A cache for one run."""
    return {_FEATURES: dict(kept)} if (kept := _LAST.get(model)) else None


@dataclass(frozen=True)
class Stack:
    """How an image of spatial `shape` is taken apart into planes, for a model of `ndim`."""

    shape: tuple[int, ...]
    spacing: tuple[float, ...] | None
    ndim: int

    @cached_property
    def axis(self) -> int | None:
        return stack_axis(self.shape, self.spacing)

    @property
    def thickness(self) -> float | None:
        return stack_spacing(self.spacing, self.axis)[0] if self.ndim == 3 else None

    @property
    def alignment(self) -> tuple[int, ...]:
        return self.lengths(1, GRID)

    @property
    def halo(self) -> tuple[int, ...]:
        return self.lengths(depth_reach(self.thickness) if self.thickness else 0, REACH)

    def lengths(self, across: int, within: int) -> tuple[int, ...]:
        return tuple(across if n == self.axis else within for n in range(len(self.shape)))

    def sample(self, image: Array) -> np.ndarray:
        return sample_planes(image, self.shape, self.axis)

    def features(
        self,
        part: np.ndarray,
        balance: Sequence[float],
        ends: tuple[float, float],
        cache: dict[str, Any] | None = None,
    ) -> Generator[Frame, None, Features]:
        """The features of the image or of an aligned part, with channels last."""
        work = describe(to_planes(part, self.axis), balance, ends, self.thickness)
        frames = relay(work, lambda share: Frame("Describing the pixels", 0.4 * share))
        if cache is None:
            return (yield from frames)
        kept = cache.setdefault(_FEATURES, {})
        key = checksum(part), part.shape, part.dtype, self.axis, self.thickness, balance, ends
        if (found := kept.pop(key, None)) is None:
            pixels = part[..., 0].size
            while kept and (
                pixels + sum(each.pixels.size for each in kept.values()) > _CACHED_PIXELS
                or not fits_in_memory(_BYTES * pixels)
            ):
                del kept[next(iter(kept))]
            found = yield from frames
        kept[key] = found
        return found

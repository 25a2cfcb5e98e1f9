"""Segmenting the planes of an array that has more axes than the engine sees."""

import math
from collections.abc import Generator, Sequence
from itertools import product
from typing import Any

import numpy as np

from napari_ldf.api.steps import Run
from napari_ldf.api.whole import frames
from napari_ldf.image import Array, Box, as_array, check_mask, checksum, is_colour, is_lazy
from napari_ldf.memory import fits_in_memory
from napari_ldf.result import Frame
from napari_ldf.settings import Settings

# A lazy region of up to this many pixels is simply read.
_SMALL = 2**24


def plane_axes(axes: Sequence[int] | None, ndim: int) -> tuple[int, ...]:
    """The axes that an engine sees, checked."""
    axes = tuple(range(ndim)) if axes is None else tuple(axes)
    if len(axes) not in (2, 3) or list(axes) != sorted(set(axes)) or axes[-1] >= ndim:
        raise ValueError(f"axes must be two or three of the image's {ndim}, ascending, not {axes}")
    return axes


def run_box(run: Run, shape: tuple[int, ...]) -> Box:
    """The box that a run covers, checked."""
    box = run.box or [(0, length) for length in shape]
    if len(box) != len(shape) or not all(a < b <= n for (a, b), n in zip(box, shape, strict=True)):
        raise ValueError(f"the box {box} does not lie in the image, whose shape is {shape}")
    return tuple(slice(*side) for side in box)


def engine_spacing(
    own: Sequence[float] | None,
    spacing: Sequence[float] | None,
    axes: tuple[int, ...],
    plane_shape: tuple[int, ...],
) -> Sequence[float] | None:
    """The settings' `own` spacing, or else the image's along the plane's axes."""
    if own is not None and (len(own) == len(axes) or spacing is None):
        return own[-len(axes) :]
    if spacing is not None:
        if len(spacing) <= axes[-1]:
            raise ValueError(f"spacing needs one size for each axis of the image, not {spacing}")
        return tuple(spacing[axis] for axis in axes)
    # A spacing's length tells the engine whether the last axis is colour.
    return None if is_colour(plane_shape) == (len(plane_shape) > len(axes)) else (1.0,) * len(axes)


def find(
    run: Run,
    image: Array,
    shape: tuple[int, ...],
    spacing: Sequence[float] | None = None,
    mask: Any = None,
    cache: dict[str, Any] | None = None,
) -> Generator[tuple[tuple[Any, ...], Frame], None, Array]:
    """Segment each plane in a run's box, yielding its index and its frames.

    Returns the labels of the box, in which no two planes share an id. They are lazy if the box is
    large and the image lazy, or if they would not fit in memory. A `cache` that is given to several
    runs on one plane saves them work, for as long as its pixels and its mask stay the same.
    """
    axes, box = plane_axes(run.axes, len(shape)), run_box(run, shape)
    image, mask = as_array(image), check_mask(mask, shape)
    size = [side.stop - side.start for side in box]
    choices: list[Any] = [[s] if n in axes else range(s.start, s.stop) for n, s in enumerate(box)]
    indices = list(product(*choices))
    small = math.prod(size) <= _SMALL
    if not (is_lazy(image) or fits_in_memory(8 * math.prod(size))):
        from napari_ldf.tiles import as_lazy

        image = as_lazy(image)
    settings = run.settings or Settings()
    planes, count = [], 0
    for index in indices:
        plane = np.asarray(image[index]) if small else image[index]
        chosen = settings.replace(
            spacing=engine_spacing(settings.spacing, spacing, axes, plane.shape)
        )
        region = None if mask is None else np.asarray(mask[index]) if small else mask[index]
        shared = cache  # A model's features are kept by their pixels' checksum.
        if settings.model is None:
            shared = _stages_of(cache, plane, region) if len(indices) == 1 else None
        for frame in frames(plane, region, chosen, cache=shared):
            yield index, frame
        assert frame.result is not None
        labels = frame.result.labels
        planes.append(np.where(labels > 0, labels + count, 0) if count else labels)
        count += frame.result.count
    if len(planes) == 1:
        return planes[0][tuple(slice(None) if n in axes else None for n in range(len(shape)))]
    outer = [axis for axis in range(len(shape)) if axis not in axes]
    stack = np.stack(planes).reshape([size[axis] for axis in (*outer, *axes)])
    return stack.transpose(np.argsort([*outer, *axes]).tolist())


def _stages_of(cache: dict[str, Any] | None, plane: Array, mask: Array) -> dict[str, Any] | None:
    """The engine's own cache. An array can be written to between two runs without any sign."""
    if cache is None or is_lazy(plane) or is_lazy(mask):
        return None
    pixels = checksum(plane), None if mask is None else checksum(mask)
    if cache.get("pixels") != pixels:
        cache.update(pixels=pixels, stages={})
    return cache["stages"]

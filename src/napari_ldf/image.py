"""Checking and normalising input: the only place that does."""

import os
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

Array = Any
"""A NumPy array, or a lazy one (dask, zarr) that is read by slicing."""

Box = tuple[slice, ...]

COLOURS = ("red", "green", "blue")
_LUMINANCE = (0.2125, 0.7154, 0.0721)


def is_lazy(image: Array) -> bool:
    """Whether pixels are read or computed chunk by chunk, as in dask and zarr."""
    return hasattr(image, "chunks") and not isinstance(image, np.ndarray)


def as_array(image: Any) -> Array:
    """A NumPy array or, for lazy input, a dask array. Nothing is read or copied."""
    if is_lazy(image):
        import dask.array

        return dask.array.asarray(image)
    if isinstance(image, np.ma.MaskedArray):
        return np.ma.filled(image.astype(np.float64), np.nan)
    return np.asarray(image)


def is_colour(shape: Sequence[int], spacing: Sequence[float] | None = None) -> bool:
    """Whether the last axis holds RGB or RGBA. A `spacing` settles it by its length."""
    if len(shape) < 3 or shape[-1] not in (3, 4):
        return False
    return len(spacing) == len(shape) - 1 if spacing is not None else min(shape[-3:-1]) > 4


def spatial_shape(image: Array, spacing: Sequence[float] | None = None) -> tuple[int, ...]:
    """The image's shape without any colour axis."""
    return image.shape[:-1] if is_colour(image.shape, spacing) else image.shape


def to_grey(colour: Array) -> Array:
    """Luminance of an array whose last axis is RGB or RGBA; lazy input stays lazy."""
    return sum(colour[..., band] * np.float32(weight) for band, weight in enumerate(_LUMINANCE))


def check_image(
    image: Any, spacing: Sequence[float] | None = None
) -> tuple[Array, tuple[int, ...]]:
    """Check an image without reading it. Returns the array and its spatial shape."""
    if isinstance(image, str | os.PathLike):
        raise ValueError("the image must be an array: image, layout = napari_ldf.io.read(path)")
    image = as_array(image)
    if image.dtype.kind == "c":
        raise ValueError("the image is complex; pass its magnitude or its real part")
    if image.dtype.kind not in "biuf":
        raise ValueError(f"the image is not numeric: its values have type {image.dtype}")
    if image.size == 0:
        raise ValueError(f"the image is empty: its shape is {image.shape}")
    shape = spatial_shape(image, spacing)
    if len(shape) not in (2, 3):
        raise ValueError(
            f"the image must be 2D or 3D, but its shape is {image.shape}; "
            "pick one channel and one time point"
        )
    if spacing is not None and len(spacing) != len(shape):
        raise ValueError(f"spacing has {len(spacing)} values, but the image has {len(shape)} axes")
    return image, shape


def check_mask(mask: Any, shape: tuple[int, ...]) -> Array | None:
    """The mask as booleans, lazy if it came lazy."""
    if mask is None:
        return None
    mask = as_array(mask)
    if mask.dtype.kind not in "biuf":
        raise ValueError(f"the mask is not numeric: its values have type {mask.dtype}")
    if mask.shape != shape:
        raise ValueError(f"the mask has shape {mask.shape}, but the image has shape {shape}")
    return mask if mask.dtype == bool else mask != 0


def read_grey(image: Array, box: Box) -> np.ndarray:
    """Read one box (a slice for each spatial axis) of a checked image, as grey values."""
    pixels = np.asarray(image[box])
    return to_grey(pixels) if pixels.ndim > len(box) else pixels


def relative_spacing(spacing: Sequence[float] | None, ndim: int) -> tuple[float, ...]:
    """Pixel sizes in units of the smallest one."""
    return (1.0,) * ndim if spacing is None else tuple(size / min(spacing) for size in spacing)


def channel_names(given: Sequence[str], count: int) -> tuple[str, ...]:
    """A name of its own for each channel: the given one, or else its number from 0."""
    names = [name.strip() or str(n) for n, name in enumerate((*given, *[""] * count)[:count])]
    while len({*names}) < count:
        names = [f"{name}_{n}" if names.count(name) > 1 else name for n, name in enumerate(names)]
    return tuple(names)


def checksum(array: np.ndarray) -> int:
    """A number that changes when an array's bytes do."""
    total = 0
    for part in [array] if array.flags.c_contiguous or array.ndim < 3 else array:
        total = zlib.crc32(np.ascontiguousarray(part).view(np.uint8).data, total)
    return total

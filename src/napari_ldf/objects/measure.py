"""Measuring labelled objects, block by block, so that labels of any size can be measured."""

import math
from collections.abc import Sequence
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_ldf.image import Array, as_array, is_lazy, read_grey
from napari_ldf.kernels import kernel, parallel_map

if TYPE_CHECKING:
    import pandas

# The columns of an object's running totals; the three from _POSITION are for z, y and x.
_PIXELS, _BOUNDARY, _POSITION, _VALID, _SUM, _SQUARES, _LOW, _HIGH = 0, 1, 2, 5, 6, 7, 8, 9
_MARGIN = 2
# Smoothing and derivative weights of one width: across a pixel face, and along it.
_ACROSS = np.array([[1, 3, 3, 1], [-2, -2, 2, 2]]) / 8
_ALONG = np.array([[1, 4, 6, 4, 1], [-2, -4, 0, 4, 2]]) / 16


def check_labels(labels: Any, image: Any) -> tuple[Array, Array]:
    """Check labels, and the image that goes with them, if any, without reading either."""
    labels = as_array(labels)
    if labels.dtype.kind not in "biu":
        raise ValueError(f"labels must be whole numbers, but their type is {labels.dtype}")
    if not 2 <= labels.ndim <= 4 or labels.size == 0:
        raise ValueError(f"labels must have 2 to 4 axes and some pixels, not shape {labels.shape}")
    if image is not None:
        image = as_array(image)
        if image.shape not in (labels.shape, (*labels.shape, 3), (*labels.shape, 4)):
            raise ValueError(f"the image has shape {image.shape}, but the labels {labels.shape}")
    return labels, image


def measure(
    labels: Any,
    image: Any = None,
    spacing: Sequence[float] | None = None,
    unit: str | None = None,
    axes: str | None = None,
) -> "pandas.DataFrame":
    """Measure every object: size, subpixel perimeter or surface, centroid and intensities.

    Parameters
    ----------
    labels : whole numbers, 0 for background; a NumPy, dask or zarr array.
    image : one channel of the labels' shape, or RGB (its luminance is measured).
    spacing : the pixel size along each of the Z, Y and X axes, in array order.
    unit : the unit of `spacing`, for the table's ``unit`` column.
    axes : a letter for each axis; by default the last of T, Z, Y and X. Objects are measured in
        each frame of T, and in each plane of Q, on their own.

    Examples
    --------
    >>> labels = np.zeros((20, 20), int)
    >>> labels[5:15, 5:15] = 1
    >>> measure(labels, spacing=(0.5, 0.5)).area.tolist()
    [25.0]
    """
    import pandas

    columns = measure_columns(labels, image, spacing, unit, axes)
    return pandas.DataFrame(columns, index=range(len(columns["label"])))


def measure_columns(
    labels: Any, image: Any, spacing: Sequence[float] | None, unit: str | None, axes: str | None
) -> dict[str, Any]:
    """`measure`, as plain columns. The unit is one string."""
    labels, image = check_labels(labels, image)
    axes = axes or "TZYX"[-labels.ndim :]
    spatial = [axis for axis in axes if axis in "ZYX"]
    if len(axes) != labels.ndim or len(spatial) not in (2, 3):
        raise ValueError(f"the axes {axes!r} do not fit labels of shape {labels.shape}")
    if spacing is not None and (len(spacing) != len(spatial) or not min(spacing) > 0):
        raise ValueError(f"spacing must be {len(spatial)} positive sizes, not {tuple(spacing)}")
    sizes = dict(zip(spatial, [1.0] * len(spatial) if spacing is None else spacing, strict=True))
    if len(sizes) == 3 and labels.shape[axes.index("Z")] == 1:
        del sizes["Z"]  # a single slice has areas, not volumes
    outer = [n for n, axis in enumerate(axes) if axis not in sizes]
    order = [*outer, *(n for n, axis in enumerate(axes) if axis in sizes)]
    labels = labels.transpose(order)
    if image is not None:
        image = image.transpose([*order, *range(labels.ndim, image.ndim)])
    planes = list(np.ndindex(labels.shape[: len(outer)]))
    parts = [
        _totals(labels[p], None if image is None else image[p], [*sizes.values()]) for p in planes
    ]
    ids, totals = (np.concatenate(column) for column in zip(*parts, strict=True))
    columns: dict[str, Any] = {"label": ids}
    where = np.repeat(np.array(planes, int), [len(part[0]) for part in parts], axis=0)
    for place, n in enumerate(outer):
        if axes[n] != "Z":
            name = "frame" if axes[n] == "T" else "slice" if "slice" not in columns else "plane"
            columns[name] = where[:, place]
    columns |= _derived(totals, sizes, image is not None)
    return columns | {"unit": "pixel" if spacing is None else unit or "unknown"}


def _derived(totals: np.ndarray, sizes: dict[str, float], intensities: bool) -> dict[str, Any]:
    pixels = totals[:, _PIXELS]
    size, boundary = ("area", "perimeter") if len(sizes) == 2 else ("volume", "surface_area")
    columns = {size: pixels * math.prod(sizes.values()), boundary: totals[:, _BOUNDARY]}
    for column, (axis, step) in enumerate(sizes.items(), _POSITION + 3 - len(sizes)):
        columns[f"centroid_{axis.lower()}"] = totals[:, column] / pixels * step
    if intensities:
        valid = np.where(totals[:, _VALID] > 0, totals[:, _VALID], np.nan)
        mean = totals[:, _SUM] / valid
        columns["intensity_mean"] = mean
        columns["intensity_std"] = np.sqrt(np.maximum(totals[:, _SQUARES] / valid - mean**2, 0))
        columns["intensity_min"] = totals[:, _LOW] + 0 * valid
        columns["intensity_max"] = totals[:, _HIGH] + 0 * valid
        columns["intensity_sum"] = totals[:, _SUM]
    return columns | {"pixels": pixels.astype(np.int64)}


def _totals(labels: Array, image: Array, sizes: list[float]) -> tuple[np.ndarray, np.ndarray]:
    """The labels in one plane or volume, and each one's totals."""
    lazy = is_lazy(labels) or is_lazy(image)
    side = (1024 if labels.ndim == 2 else 128) * (2 if lazy else 1)
    jobs = []
    for corner in product(*(range(0, length, side) for length in labels.shape)):
        box = tuple(slice(start, start + side) for start in corner)
        wide = tuple(slice(max(start - _MARGIN, 0), start + side + _MARGIN) for start in corner)
        jobs.append((labels[wide], None if image is None else image[box], corner, side, sizes))
    if lazy:
        import dask

        # A few blocks at a time: dask would otherwise hold many chunks for their margins.
        tasks = [dask.delayed(_block_totals)(*job) for job in jobs]
        parts = [part for n in range(0, len(tasks), 4) for part in dask.compute(*tasks[n : n + 4])]
    else:
        parts = parallel_map(lambda job: _block_totals(*job), jobs)
    if len(parts) == 1:
        return parts[0]
    ids, totals = (np.concatenate(column) for column in zip(*parts, strict=True))
    order = np.argsort(ids, kind="stable")
    ids, firsts = np.unique(ids[order], return_index=True)
    totals = totals[order]
    merged = np.add.reduceat(totals, firsts)
    merged[:, _LOW] = np.minimum.reduceat(totals[:, _LOW], firsts)
    merged[:, _HIGH] = np.maximum.reduceat(totals[:, _HIGH], firsts)
    return ids, merged


def _block_totals(
    labels: np.ndarray, image: np.ndarray | None, corner: tuple, side: int, sizes: list[float]
) -> tuple[np.ndarray, np.ndarray]:
    """Totals of one block, whose labels come with a margin wherever the image goes on."""
    before = [min(start, _MARGIN) for start in corner]
    shape = [min(side, length - extra) for length, extra in zip(labels.shape, before, strict=True)]
    names = None
    if labels.dtype.itemsize > 4:  # the kernel is compiled for 32 bits only
        names = np.union1d(_present(labels), np.zeros(1, labels.dtype))
        zero = np.searchsorted(names, 0)
        labels = np.searchsorted(names, labels) - zero
    padded = np.zeros([length + 2 * _MARGIN for length in shape], np.int32)
    starts = [_MARGIN - extra for extra in before]
    padded[tuple(slice(s, s + n) for s, n in zip(starts, labels.shape, strict=True))] = labels
    ids = _present(padded)
    totals = np.zeros((len(ids), _HIGH + 1))
    totals[:, _LOW], totals[:, _HIGH] = np.finfo(float).max, np.finfo(float).min
    grey = np.empty(0) if image is None else read_grey(image, (slice(None),) * labels.ndim)
    flat = 3 - labels.ndim
    steps = np.array(padded.strides) // padded.itemsize
    _add_runs(
        padded.ravel(), np.array(grey, np.float64, order="C").ravel(), np.array([1] * flat + shape),
        np.array([0] * flat + [*corner]), steps, *_faces(steps, sizes), ids, totals,
    )  # fmt: skip
    inside = totals[:, _PIXELS] > 0
    ids = ids.astype(labels.dtype) if names is None else names[ids + zero]
    return ids[inside].astype(np.int64), totals[inside]


def _present(labels: np.ndarray) -> np.ndarray:
    flat = labels.ravel()
    ids = np.unique(np.append(flat[1:][flat[1:] != flat[:-1]], flat[0]))
    return ids[ids != 0]


def _faces(steps: np.ndarray, sizes: list[float]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For the face between a pixel and the next along each axis: the offsets of the pixels around
    it, their weights in the gradient along each axis, and the face's area."""
    ndim = len(sizes)
    offsets = np.zeros((ndim, 4 * 5 ** (ndim - 1)), np.int64)
    weights = np.zeros((*offsets.shape, 3))
    for face in range(ndim):
        taps = [_ACROSS if axis == face else _ALONG for axis in range(ndim)]
        grid = np.indices([len(tap[0]) for tap in taps]).reshape(ndim, -1)
        offsets[face] = steps @ (grid - 2) + steps[face]
        for axis in range(ndim):
            factors = [tap[int(n == axis), grid[n]] for n, tap in enumerate(taps)]
            weights[face, :, axis] = np.prod(factors, axis=0) / sizes[axis]
    return offsets, weights, math.prod(sizes) / np.array(sizes, float)


@kernel
def _add_runs(labels, grey, shape, corner, steps, offsets, weights, areas, ids, totals):  # type: ignore[no-untyped-def]
    """Add each pixel to its object's totals.

    Each exposed pixel face counts by the cosine between it and the smoothed outline, which turns
    the staircase into the outline's true length (or area) at any angle and pixel shape.
    """
    ndim = len(steps)
    width = shape[2]
    for z in range(shape[0]):
        for y in range(shape[1]):
            start = (y + _MARGIN) * steps[ndim - 2] + _MARGIN
            if ndim == 3:
                start += (z + _MARGIN) * steps[0]
            line = labels[start : start + width]
            current, slot = 0, 0
            for x in range(width):
                label = line[x]
                if label == 0:
                    continue
                if label != current:
                    current, slot, end = label, 0, len(ids)
                    while end - slot > 1:
                        middle = (slot + end) // 2
                        slot, end = (middle, end) if ids[middle] <= label else (slot, middle)
                totals[slot, _PIXELS] += 1
                totals[slot, _POSITION] += z + corner[0]
                totals[slot, _POSITION + 1] += y + corner[1]
                totals[slot, _POSITION + 2] += x + corner[2]
                value = grey[(z * shape[1] + y) * width + x] if len(grey) else np.nan
                if abs(value) < np.inf:
                    totals[slot, _VALID] += 1
                    totals[slot, _SUM] += value
                    totals[slot, _SQUARES] += value * value
                    totals[slot, _LOW] = min(totals[slot, _LOW], value)
                    totals[slot, _HIGH] = max(totals[slot, _HIGH], value)
                for face in range(ndim):
                    for side in range(2):
                        first = start + x - side * steps[face]
                        if labels[first] == labels[first + steps[face]]:
                            continue
                        a = b = c = 0.0
                        for tap in range(offsets.shape[1]):
                            if labels[first + offsets[face, tap]] == label:
                                a += weights[face, tap, 0]
                                b += weights[face, tap, 1]
                                c += weights[face, tap, 2]
                        length = math.sqrt(a * a + b * b + c * c)
                        normal = abs(a if face == 0 else b if face == 1 else c)
                        cosine = normal / length if length > 0 else 1.0
                        totals[slot, _BOUNDARY] += areas[face] * cosine

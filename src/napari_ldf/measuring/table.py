"""The table of measurements, with a row for each object."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_ldf.image import Array, as_array, channel_names
from napari_ldf.measuring.hulls import hull_sizes
from napari_ldf.measuring.parents import parents_of, sum_by_parent
from napari_ldf.measuring.planes import Columns, Planes, as_frame, check_labels
from napari_ldf.measuring.totals import Totals, totals_of

if TYPE_CHECKING:
    import pandas


def measure(
    labels: Any,
    image: Any = None,
    spacing: Sequence[float] | None = None,
    unit: str | None = None,
    axes: str | None = None,
    *,
    channels: Mapping[str, Any] | None = None,
    shape: bool = True,
    skeleton: bool = False,
    parents: Any = None,
    children: Any = None,
    interval: float | None = None,
    classes: Any = None,
) -> "pandas.DataFrame":
    """Measure every object: size, subpixel perimeter or surface, centroid, shape and intensities.

    Parameters
    ----------
    labels : whole numbers, 0 for background; a NumPy, dask or zarr array.
    image : one channel of the labels' shape, or RGB (its luminance is measured). It may also be
        `channels`, or have an axis of channels that `axes` calls C.
    spacing : the pixel size along each of the Z, Y and X axes, in array order.
    unit : the unit of `spacing`, for the table's ``unit`` column.
    axes : a letter for each axis; by default the last of T, Z, Y and X. Objects are measured in
        each frame of T, and in each plane of Q, on their own.
    channels : further images by name, for the columns ``intensity_mean_NAME`` and so on.
    shape : whether to measure circularity, solidity, the axes and the Feret diameter.
    skeleton : whether to measure the length, the mean width and the number of branches.
    parents : labels that the objects lie in, for the column ``parent``.
    children : labels that lie in the objects, or several by name, for their count and intensity.
    interval : the seconds from one frame to the next, for the column ``time``.
    classes : each pixel's class, as in a result's ``classes``, for the column ``class``.

    Examples
    --------
    >>> labels = np.zeros((20, 20), int)
    >>> labels[5:15, 5:15] = 1
    >>> measure(labels, spacing=(0.5, 0.5)).area.tolist()
    [25.0]
    >>> measure(labels, {"GFP": 7 * labels}).intensity_mean_GFP.tolist()
    [7.0]
    """
    labels, _ = check_labels(labels, None)
    if not isinstance(channels, Mapping | None):
        raise ValueError("channels must give each image a name, as in {'GFP': image}")
    if axes and "C" in axes and image is not None and np.ndim(image) == len(axes):
        stack = np.moveaxis(as_array(image), axes.index("C"), 0)
        image = dict(zip(channel_names((), len(stack)), stack, strict=True))
    if isinstance(image, Mapping):
        image, channels = None, {**image, **(channels or {})}
    if axes and len(axes) > labels.ndim:
        axes = axes.replace("C", "")
    if not isinstance(children, Mapping | None):
        children = {"children": children}
    planes = Planes.of(labels.shape, spacing, unit, axes, interval)
    options = {"shape": shape, "skeleton": skeleton, "parents": parents, "children": children}
    return as_frame(measure_columns(labels, planes, image, channels, classes=classes, **options))


def measure_columns(
    labels: Any,
    planes: Planes,
    image: Any = None,
    channels: Mapping[str, Any] | None = None,
    *,
    shape: bool = True,
    skeleton: bool = False,
    parents: Any = None,
    children: Mapping[str, Any] | None = None,
    classes: Any = None,
) -> Columns:
    """`measure`, as plain columns."""
    labels, _ = check_labels(labels, None)
    named = {"": image} | {f"_{name}": pixels for name, pixels in (channels or {}).items()}
    images = {end: check_labels(labels, a)[1] for end, a in named.items() if a is not None}
    given = {"class": (classes, "classes"), "parent": (parents, "parents")}
    around = {name: _related(labels, *each) for name, each in given.items() if each[0] is not None}
    children = {name: _related(labels, each, name) for name, each in (children or {}).items()}
    parts = []
    for index in planes:
        plane, pixels = labels[index], [each[index] for each in images.values()]
        totals = totals_of(plane, pixels, planes.spacing, shape)
        part: Columns = {"label": totals.ids}
        part |= {name: parents_of(totals.ids, plane, each[index]) for name, each in around.items()}
        part |= _sizes(totals, planes.sizes)
        if "" in images:
            part |= _intensities(totals, 0, "")
        part |= {"pixels": totals.position.count.astype(np.int64), "unit": planes.unit}
        if shape:
            part |= _shapes(totals, planes.spacing)
        if skeleton:
            from napari_ldf.measuring.skeletons import skeleton_columns

            part |= skeleton_columns(totals.ids, plane, planes.spacing)
        for number, end in enumerate(images):
            part |= _intensities(totals, number, end) if end else {}
        for name, each in children.items():
            inside = totals_of(each[index], pixels, planes.spacing, False)
            parent = parents_of(inside.ids, each[index], plane)
            count = sum_by_parent(totals.ids, parent, np.ones(len(parent)))
            part[f"{name}_count"] = count.astype(np.int64)
            for end, values in zip(images, inside.values, strict=True):
                sums = sum_by_parent(totals.ids, parent, values.sum[:, 0])
                part[f"{name}_intensity_sum{end}"] = sums
        parts.append(part)
    return planes.joined(parts)


def _related(labels: Array, other: Any, name: str) -> Array:
    other, _ = check_labels(other, None)
    if other.shape != labels.shape:
        raise ValueError(f"the {name} have shape {other.shape}, but the labels {labels.shape}")
    return other


def _sizes(totals: Totals, sizes: dict[str, float]) -> Columns:
    size, boundary = ("area", "perimeter") if len(sizes) == 2 else ("volume", "surface_area")
    columns = {size: totals.position.count * math.prod(sizes.values()), boundary: totals.boundary}
    middles = totals.position.mean.T[-len(sizes) :]
    for middle, (axis, step) in zip(middles, sizes.items(), strict=True):
        columns[f"centroid_{axis.lower()}"] = middle * step
    return columns


def _intensities(totals: Totals, number: int, end: str) -> Columns:
    values = totals.values[number]
    valid = np.where(values.count > 0, values.count, np.nan)
    return {
        f"intensity_mean{end}": values.sum[:, 0] / valid,
        f"intensity_std{end}": np.sqrt(np.maximum(values.scatter[:, 0, 0] / valid, 0)),
        f"intensity_min{end}": totals.low[:, number] + 0 * valid,
        f"intensity_max{end}": totals.high[:, number] + 0 * valid,
        f"intensity_sum{end}": values.sum[:, 0],
    }


def _shapes(totals: Totals, sizes: list[float]) -> Columns:
    ndim, pixels = len(sizes), totals.position.count
    size = pixels * math.prod(sizes)
    # The outline of a few pixels comes out short, and nothing is rounder than a ball.
    if ndim == 2:
        columns = {"circularity": np.minimum(4 * np.pi * size / totals.boundary**2, 1)}
    else:
        columns = {"sphericity": np.minimum(np.cbrt(36 * np.pi * size**2) / totals.boundary, 1)}
    filled, diameter = hull_sizes(totals.corners, sizes).T
    covariance = totals.position.scatter[:, -ndim:, -ndim:] / pixels[:, None, None]
    variances = np.maximum(np.linalg.eigvalsh(covariance * np.outer(sizes, sizes)), 0)
    # The axes of the ellipse or ellipsoid that has the same second moments.
    minor, *middle, major = 2 * np.sqrt((ndim + 2) * variances.T)
    columns |= {"solidity": pixels / filled, "major_axis": major}
    if middle:
        columns["intermediate_axis"] = middle[0]
    return columns | {"minor_axis": minor, "feret_max": diameter}

"""Segmenting one object, by pointing at it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from napari_ldf.click_settings import ClickSettings
from napari_ldf.geometry import pixel_of
from napari_ldf.image import Array, check_image, relative_spacing
from napari_ldf.result import Frame, Result, finish
from napari_ldf.snake import engine
from napari_ldf.snake.polygon import region_of
from napari_ldf.snake.prompt import Prompt, Region

Point = Sequence[float]

# An object that overlaps its former self by less than this (IoU) is another one.
_LOST = 0.2


def segment_at(
    image: Any,
    point: Point | None,
    spacing: Sequence[float] | None = None,
    *,
    box: Sequence[Point] | None = None,
    include: Sequence[Point] = (),
    exclude: Sequence[Point] = (),
    previous: Any = None,
    start: Any = None,
    taken: Any = None,
    **settings: Any,
) -> Result[ClickSettings]:
    """Outline the object at a point or in a box, or correct one.

    Parameters
    ----------
    image : a 2D or 3D array of any real type, grey or with RGB(A) as its last axis. Of a dask or
        zarr array, only the chunks near the object are read.
    point : a point inside the object, in array order. May be None with `box`, `start` or
        `previous`, or with ``preset="paper"``, which then finds its own seed.
    spacing : the pixel size along each axis.
    box : two opposite corners of a box around the object, both inside the box.
    include, exclude : further points that do, and do not, belong to the object.
    previous : the object as it is now, as a `Result` or as an array that is nonzero on it. It is
        changed only around the points that it gets wrong.
    start : a rough outline of the object, as an (N, 2) array of vertices.
    taken : an array of the image's shape that is nonzero where the object must not go.
    **settings : any other field of `ClickSettings`.

    References
    ----------
    A. El-Baz, A. Farag, G. Gimel'farb. MGRF controlled stochastic deformable model. 2005.

    Examples
    --------
    >>> image = np.tile(np.linspace(0, 100, 64), (64, 1))
    >>> image[10:25, 10:25] += 40
    >>> segment_at(image, (15, 15)).count
    1
    """
    chosen = ClickSettings.checked(spacing=spacing, **settings)
    return finish(frames(image, chosen, point, include, exclude, box, start, previous, taken))


def segment_at_steps(
    image: Any,
    point: Point | None,
    spacing: Sequence[float] | None = None,
    *,
    box: Sequence[Point] | None = None,
    include: Sequence[Point] = (),
    exclude: Sequence[Point] = (),
    previous: Any = None,
    start: Any = None,
    taken: Any = None,
    **settings: Any,
) -> Iterator[Frame]:
    """`segment_at`, frame by frame. The last frame holds the result."""
    chosen = ClickSettings.checked(spacing=spacing, **settings)
    return frames(image, chosen, point, include, exclude, box, start, previous, taken)


def follow(
    images: Iterable[Any], first: Result[ClickSettings], *, taken: Iterable[Any] | None = None
) -> Iterator[Result[ClickSettings]]:
    """Carry a clicked object through the frames or slices that come after its own.

    Yields one result for each of `images`, seeded from the one before, and stops when the object
    is lost. `taken` gives one array for each image, as in `segment_at`.
    """
    if not first.count:
        return
    settings = first.settings.replace(choice=0)
    previous = Region(first.patch > 0, np.array(first.origin))
    nowhere = np.empty((0, len(first.shape)), np.int64)
    for image, kept in zip(images, repeat(None) if taken is None else taken, strict=False):
        image, shape = check_image(image, settings.spacing)
        if shape != first.shape:
            raise ValueError(f"a frame has shape {shape}, but the first has shape {first.shape}")
        sizes = relative_spacing(settings.spacing, len(shape))
        kept = _check_taken(kept, shape)
        prompt = Prompt(image, shape, sizes, nowhere, nowhere, start=previous, taken=kept)
        result = finish(engine.run(prompt, settings))
        found = Region(result.patch > 0, np.array(result.origin))
        if found.overlap(previous) < _LOST:
            return
        yield result
        previous = found


def frames(
    image: Any,
    chosen: ClickSettings,
    point: Point | None,
    include: Sequence[Point],
    exclude: Sequence[Point],
    box: Sequence[Point] | None = None,
    start: Any = None,
    previous: Any = None,
    taken: Any = None,
) -> Iterator[Frame]:
    """`segment_at_steps`, for callers that hold the settings as one object."""
    image, shape = check_image(image, chosen.spacing)
    inside = _check_points([*([] if point is None else [point]), *include], shape)
    given = [each for each in (box, start, previous) if each is not None]
    if len(given) > 1:
        raise ValueError("give only one of box, start and previous")
    if not len(inside) and not given and chosen.preset != "paper":
        raise ValueError(
            'give a point, a box or a start outline; only preset="paper" finds its own seed'
        )
    outside = _check_points(exclude, shape)
    if both := set(map(tuple, inside.tolist())) & set(map(tuple, outside.tolist())):
        raise ValueError(f"the pixel {min(both)} is both included and excluded")
    sizes = relative_spacing(chosen.spacing, len(shape))
    regions = _check_box(box, shape), _check_start(start, shape), _check_previous(previous, shape)
    prompt = Prompt(image, shape, sizes, inside, outside, *regions, _check_taken(taken, shape))
    return engine.run(prompt, chosen)


def _numbers(values: Any, name: str) -> np.ndarray:
    try:
        numbers = np.asarray(values, np.float64)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be made of numbers, but is {values!r}") from None
    if not np.isfinite(numbers).all():
        raise ValueError(f"{name} must be finite, but is {values!r}")
    return numbers


def _check_points(points: Iterable[Point], shape: tuple[int, ...]) -> np.ndarray:
    """The pixel that holds each point."""
    pixels = []
    for point in points:
        numbers = _numbers(point, "a point")
        if numbers.shape != (len(shape),):
            raise ValueError(f"a point needs {len(shape)} coordinates, but got {point!r}")
        pixel = pixel_of(numbers)
        if (pixel < 0).any() or (pixel >= shape).any():
            raise ValueError(
                f"the point {tuple(numbers.tolist())} is outside the image, whose shape is {shape}"
            )
        pixels.append(pixel)
    return np.array(pixels, np.int64).reshape(-1, len(shape))


def _check_box(box: Any, shape: tuple[int, ...]) -> np.ndarray | None:
    """The first and last pixel of a box's part in the image."""
    if box is None:
        return None
    corners = _numbers(box, "the box")
    if corners.shape != (2, len(shape)):
        raise ValueError(f"a box needs two corners of {len(shape)} coordinates, but got {box!r}")
    first, last = np.sort(pixel_of(corners), axis=0)
    if (last < 0).any() or (first >= shape).any():
        raise ValueError(f"the box {box!r} lies outside the image, whose shape is {shape}")
    return np.clip([first, last], 0, np.subtract(shape, 1)).astype(np.int64)


def _check_previous(previous: Any, shape: tuple[int, ...]) -> Region | None:
    if previous is None:
        return None
    if isinstance(previous, Result):
        own, region = (
            previous.shape,
            Region(np.asarray(previous.patch) != 0, np.array(previous.origin)),
        )
    else:
        mask = np.asarray(previous)
        if mask.dtype.kind not in "biuf":
            raise ValueError(f"previous is not numeric: its values have type {mask.dtype}")
        own, region = mask.shape, Region(mask != 0, np.zeros(mask.ndim, int))
    if tuple(own) != shape:
        raise ValueError(f"previous has shape {own}, but the image has shape {shape}")
    return region.within(*region.bounds()) if region.mask.any() else Region.empty(len(shape))


def _check_start(start: Any, shape: tuple[int, ...]) -> Region | None:
    if start is None:
        return None
    if len(shape) != 2:
        raise ValueError("a start outline needs a 2D image; in a volume, give points")
    vertices = _numbers(start, "the start outline")
    if vertices.ndim != 2 or vertices.shape[1] != 2 or len(vertices) < 3:
        raise ValueError(
            f"the start outline needs three or more (row, column) vertices, but has shape "
            f"{vertices.shape}"
        )
    region = region_of(vertices, shape)
    if not region.mask.any():
        raise ValueError(f"the start outline lies outside the image, whose shape is {shape}")
    return region


def _check_taken(taken: Any, shape: tuple[int, ...]) -> Array | None:
    # Not `check_mask`, which would compare every pixel of a huge label image on every click.
    if taken is None:
        return None
    if not hasattr(taken, "dtype"):
        taken = np.asarray(taken)
    if taken.dtype.kind not in "biuf":
        raise ValueError(f"taken is not numeric: its values have type {taken.dtype}")
    if tuple(taken.shape) != shape:
        raise ValueError(f"taken has shape {taken.shape}, but the image has shape {shape}")
    return taken

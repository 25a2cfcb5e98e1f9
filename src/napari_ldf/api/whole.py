"""Segmenting a whole image."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from napari_ldf.image import Array, check_image, check_mask, is_lazy
from napari_ldf.levelset import engine
from napari_ldf.memory import engine_bytes, fits_in_memory
from napari_ldf.result import Frame, Result, finish
from napari_ldf.settings import Settings
from napari_ldf.teaching import channels
from napari_ldf.teaching import engine as taught


def segment(
    image: Any,
    polarity: str = "auto",
    operator: str = "hueckel",
    spacing: Sequence[float] | None = None,
    mask: Any = None,
    **settings: Any,
) -> Result[Settings]:
    """Outline every object in an image.

    Parameters
    ----------
    image : a 2D or 3D array of any real type, grey or with RGB(A) as its last axis. A dask or
        zarr array, or one too large for memory, is segmented in tiles and gets dask labels.
    polarity : "bright" or "dark" objects, or "auto".
    operator : "hueckel" or "gmm".
    spacing : the pixel size along each axis.
    mask : true where to look for objects.
    **settings : any other field of `Settings`. With a `model` from `teach`, the image has the
        model's channels along its last axis.

    References
    ----------
    L. He, S. Zheng, L. Wang. Integrating local distribution information with level set for
    boundary extraction. 2010.

    Examples
    --------
    >>> import numpy as np
    >>> image = np.tile(np.linspace(0, 100, 64), (64, 1))
    >>> image[10:25, 10:25] += 40
    >>> segment(image).count
    1
    """
    chosen = Settings.checked(polarity=polarity, operator=operator, spacing=spacing, **settings)
    image, mask, shape = _checked(image, mask, chosen)
    if is_lazy(image) or not fits_in_memory(8 * math.prod(shape)):
        from napari_ldf import tiles

        return tiles.lazy_result(image, mask, shape, chosen)
    return finish(_run(image, mask, shape, chosen, None, live=False))


def segment_steps(
    image: Any,
    polarity: str = "auto",
    operator: str = "hueckel",
    spacing: Sequence[float] | None = None,
    mask: Any = None,
    *,
    cache: dict[str, Any] | None = None,
    **settings: Any,
) -> Iterator[Frame]:
    """`segment`, frame by frame. The last frame holds the result.

    Give the same `cache`, an empty dict at first, to several runs on one unchanged image and mask,
    and each run reuses the stages that its changed settings do not affect.
    """
    chosen = Settings.checked(polarity=polarity, operator=operator, spacing=spacing, **settings)
    return frames(image, mask, chosen, cache=cache)


def frames(
    image: Any, mask: Any, settings: Settings, *, cache: dict[str, Any] | None
) -> Iterator[Frame]:
    """`segment_steps`, for callers that hold the settings as one object."""
    return _run(*_checked(image, mask, settings), settings, cache, live=True)


def _checked(
    image: Any, mask: Any, chosen: Settings
) -> tuple[Array, Array | None, tuple[int, ...]]:
    if chosen.model is None:
        image, shape = check_image(image, chosen.spacing)
    else:
        image, shape = channels.checked(image, chosen.model, chosen.spacing)
    return image, check_mask(mask, shape), shape


def _run(
    image: Array,
    mask: Array | None,
    shape: tuple[int, ...],
    chosen: Settings,
    cache: Any,
    live: bool,
) -> Iterator[Frame]:
    if is_lazy(image) or not fits_in_memory(engine_bytes(chosen.model) * math.prod(shape)):
        from napari_ldf import tiles

        return tiles.run(image, mask, shape, chosen)
    mask = None if mask is None else np.asarray(mask)
    if chosen.model is not None:
        return taught.run(image, mask, shape, chosen, cache, live)
    return engine.run(image, mask, shape, chosen, cache, live)

"""Segmenting a whole image."""

from collections.abc import Iterator, Sequence
from typing import Any

from napari_ldf.image import check_image, check_mask, read_grey
from napari_ldf.levelset import engine
from napari_ldf.result import Frame, Result, finish
from napari_ldf.settings import Settings


def segment(
    image: Any,
    polarity: str = "auto",
    operator: str = "hueckel",
    spacing: Sequence[float] | None = None,
    mask: Any = None,
    **settings: Any,
) -> Result:
    """Outline every object in an image.

    Parameters
    ----------
    image : a 2D or 3D array of any real type, grey or with RGB(A) as its last axis.
    polarity : "bright" or "dark" objects, or "auto".
    operator : "hueckel" or "gmm".
    spacing : the pixel size along each axis.
    mask : true where to look for objects.
    **settings : any other field of `Settings`.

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
    return finish(segment_steps(image, polarity, operator, spacing, mask, **settings))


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
    image, shape = check_image(image, chosen.spacing)
    mask = check_mask(mask, shape)
    return engine.run(read_grey(image, (slice(None),) * len(shape)), mask, chosen, cache)

"""Haematoxylin, eosin and DAB as channels of a colour image."""

from typing import Any

import numpy as np

from napari_ldf.image import Array, as_array, is_lazy

STAINS = ("haematoxylin", "eosin", "dab")
# Pixels at a time: rgb2hed makes several copies in float64.
_IN_CACHE = 2**14


def stain_name(name: Any) -> str | None:
    """Our spelling of a stain's name; None if it is not one."""
    name = str(name).casefold().replace("hema", "haema")
    return name if name in STAINS else None


def separate_stains(image: Any) -> dict[str, Array]:
    """The amount of each stain in an RGB image, by scikit-image's ``rgb2hed``.

    More stain is brighter. Lazy input stays lazy.

    References
    ----------
    A. C. Ruifrok, D. A. Johnston. Quantification of histochemical staining by color
    deconvolution. 2001.
    """
    image = as_array(image)
    if image.ndim < 3 or image.shape[-1] not in (3, 4) or image.dtype.kind not in "iuf":
        raise ValueError(f"stains need an RGB image, but this one has shape {image.shape}")
    image = image[..., :3]
    white = _white(image)
    if is_lazy(image):
        amounts = image.rechunk({-1: 3}).map_blocks(_deconvolved, white, dtype=np.float32)
    else:
        amounts = _deconvolved(image, white)
    return {name: amounts[..., n] for n, name in enumerate(STAINS)}


def _white(image: Array) -> int:
    """Full scale, for values of 0 to 1, or of 8 to 16 bits in a type that may be wider."""
    if image.dtype == np.uint8:
        return 255
    top = float(np.nanmax(image))
    return 1 if top <= 1.5 else next((2**n - 1 for n in (8, 10, 12, 14) if top < 2**n), 65535)


def _deconvolved(image: np.ndarray, white: int) -> np.ndarray:
    from skimage.color import rgb2hed

    amounts = np.empty(image.shape, np.float32)
    source, target = image.reshape(-1, 3), amounts.reshape(-1, 3)
    for first in range(0, len(source), _IN_CACHE):
        some = slice(first, first + _IN_CACHE)
        target[some] = rgb2hed(np.divide(source[some], white, dtype=np.float32))
    return amounts

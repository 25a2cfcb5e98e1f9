"""Which channels an image has for a model, and their mix to grey."""

from collections.abc import Sequence

import numpy as np

from napari_ldf.image import Array, as_array, check_image
from napari_ldf.model import MOST_CHANNELS, Model

_FEWEST_SLICES = 9


def with_channels(image: Array, ndim: int) -> Array:
    """An image of `ndim` spatial axes, with a last axis of channels even if it is grey."""
    return image if image.ndim > ndim else image[..., None]


def counts(image: Array) -> set[int]:
    """How many channels an image can pass for. Grey may be saved as RGB, and RGB with alpha."""
    found = {image.shape[-1]}
    if found <= {3, 4}:
        # Of a lazy image, a window in the middle is read.
        sample = image[*(slice(None, None, size // 256 + 1) for size in image.shape[:-1])]
        if not isinstance(image, np.ndarray):
            sample = image[*(slice(max(n // 2 - 256, 0), n // 2 + 256) for n in image.shape[:-1])]
            sample = np.asarray(sample[len(sample) // 2] if image.ndim == 4 else sample)
        if 4 in found and sample[..., 3].min() == sample[..., 3].max() > 0:
            found.add(3)
        bands = np.moveaxis(sample, -1, 0)
        if 3 in found and all(np.array_equal(bands[0], b, equal_nan=True) for b in bands[1:3]):
            found.add(1)
    return found


def shared(images: Sequence[Array]) -> int:
    """The number of channels to teach on."""
    if not (common := set.intersection(*map(counts, images))):
        own = " and ".join(map(str, sorted({image.shape[-1] for image in images})))
        raise ValueError(f"the images must have the same channels, but some have {own}")
    if min(common) > MOST_CHANNELS:
        raise ValueError(f"the image has {min(common)} channels; the most is {MOST_CHANNELS}")
    return min(common)


def checked(
    image: Array, model: Model, spacing: Sequence[float] | None
) -> tuple[Array, tuple[int, ...]]:
    """An image with the model's channels last, and its spatial shape."""
    # Without a spacing, a few slices along the last axis are far more likely to be channels.
    short = np.ndim(image) == 3 and np.shape(image)[2] < min(_FEWEST_SLICES, *np.shape(image)[:2])
    if np.ndim(image) < 3 or (
        model.channels == 1 and not (short and spacing is None and model.ndim == 2)
    ):
        image, shape = check_image(image, spacing)
    else:
        image = as_array(image)
        shape = check_spatial(image[..., 0], spacing)
    image = with_channels(image, len(shape))
    if image.shape[-1] != model.channels and model.channels not in counts(image):
        raise ValueError(
            f"the model was taught on {_channels(model.channels)}, but the image has "
            f"{_channels(image.shape[-1])}"
            + f" along the last axis of its shape {image.shape}"
            * (image.shape[-1] > 1)
        )
    return image[..., : model.channels], shape


def check_spatial(channel: Array, spacing: Sequence[float] | None) -> tuple[int, ...]:
    """Check one channel, whose last axis is no colour however short it is."""
    if spacing is not None and len(spacing) != channel.ndim:
        raise ValueError(
            f"spacing has {len(spacing)} values, but the image has {channel.ndim} axes"
        )
    return check_image(channel, (1.0,) * channel.ndim)[1]


def balance_of(samples: Sequence[np.ndarray]) -> tuple[float, ...]:
    """Each channel's range against the widest. In powers of four, so that colour stays as it is."""
    shares = []
    for sample in samples:
        values = finite_pixels(sample)
        if len(values) and (spans := np.ptp(np.quantile(values, (0.001, 0.999), 0), 0)).any():
            shares.append(spans / spans.max())
    mean = np.mean(shares, axis=0) if shares else np.ones(samples[0].shape[-1])
    return tuple((4.0 ** np.ceil(np.log2(np.where(mean > 1e-9, mean, 1)) / 2)).tolist())


def finite_pixels(planes: np.ndarray) -> np.ndarray:
    """Some thousand pixels from all over a stack, with a column for each channel."""
    lattice = planes[*(slice(None, None, size // 64 | 1) for size in planes.shape[:3])]
    values = lattice.reshape(-1, planes.shape[-1]).astype(float)
    return values[np.isfinite(values).all(axis=1)]


def grey_of(planes: np.ndarray, balance: Sequence[float]) -> np.ndarray:
    """The mean of the balanced channels."""
    if len(balance) == 1:
        return planes[..., 0]
    shares = 1 / (len(balance) * np.array(balance, np.float32))
    with np.errstate(invalid="ignore", over="ignore"):
        grey = planes[..., 0] * shares[0]
        for channel in range(1, len(shares)):
            grey += planes[..., channel] * shares[channel]
    return grey


def _channels(count: int) -> str:
    return "1 channel" if count == 1 else f"{count} channels"

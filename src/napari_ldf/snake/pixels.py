"""Reading the pixels near a click, and moving between them and a window's samples."""

import numpy as np

from napari_ldf.image import Box
from napari_ldf.ndimage.kernels import kernel
from napari_ldf.ndimage.normalising import grey_range, mend
from napari_ldf.prior.click_inputs import SIZE, Window
from napari_ldf.snake.prompt import Prompt, Region, box_of

# A large window is read with a stride, at about this many pixels a sample, so its cost is bounded.
_PIXELS_A_SAMPLE = 3
_BOX_SLACK = 2
# Glare is this many times the clicked object's contrast.
_GLARE = 10


def read_values(prompt: Prompt, box: Box) -> np.ndarray:
    """A box as float32, about from 0 to 1, channels first, NaN where nothing is known."""
    pixels = np.asarray(prompt.image[box])
    pixels = np.moveaxis(pixels[..., :3], -1, 0) if pixels.ndim > len(box) else pixels[None]
    # A volume of one plane has its neighbours in that plane, whichever way it stands.
    planes = np.atleast_2d(pixels.squeeze())
    return mend(planes, *grey_range(planes, None)).reshape(pixels.shape)


def read_taken(prompt: Prompt, box: Box) -> np.ndarray | np.bool_:
    """Where kept objects lie in a box."""
    return np.False_ if prompt.taken is None else np.asarray(prompt.taken[box]) != 0


def read_blocked(prompt: Prompt, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Where the object may not go: onto kept objects, or more than a little out of its box."""
    blocked = np.broadcast_to(read_taken(prompt, box_of(low, high)), high - low)
    if prompt.box is None:
        return blocked
    allowed = Region.filling(prompt.box[0] - _BOX_SLACK, prompt.box[1] + _BOX_SLACK)
    return blocked | ~allowed.within(low, high).mask


def is_taken(prompt: Prompt, pixel: np.ndarray) -> bool:
    return bool(read_taken(prompt, box_of(pixel, pixel + 1)).any())


def inside(window: Window, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The start and stop of the pixels whose centres lie in a window."""
    low = np.clip(np.ceil(window.centre - window.sides / 2), 0, np.subtract(shape, 1)).astype(int)
    return low, np.clip(window.centre + window.sides / 2 + 1, low + 1, shape).astype(int)


def sample_image(prompt: Prompt, window: Window) -> np.ndarray:
    """A window's samples of a plane, channels first, NaN outside the image."""
    low, high = inside(Window(window.centre, window.sides + window.step + 2), prompt.shape)
    stride = np.maximum(window.step / _PIXELS_A_SAMPLE + 0.5, 1).astype(int)
    first = (window.to_pixels(np.zeros(2)) - low) / stride
    values = read_values(prompt, box_of(low, high, stride))
    return np.stack([resample(plane, first, window.step / stride, (SIZE,) * 2) for plane in values])


def without_glare(values: np.ndarray, click: np.ndarray) -> np.ndarray:
    """A window's samples, with what stands out far more than the clicked object clipped."""
    known = np.sort(values[~np.isnan(values)])
    clicked = values[:, *np.rint(click).clip(0, SIZE - 1).astype(int)]
    if not len(known) or np.isnan(clicked).any():
        return values
    low = min(known[len(known) // 4], clicked.min())
    high = max(known[3 * len(known) // 4], clicked.max())
    room = _GLARE * (high - low)
    return values.clip(low - room, high + room) if room else values


def sample_region(region: Region, window: Window) -> np.ndarray:
    """The share of each of a window's samples that lies in a region."""
    first = window.to_pixels(np.zeros(2)) - region.origin + 1
    mask = np.zeros(np.add(region.mask.shape, 2), np.float32)
    mask[1:-1, 1:-1] = region.mask
    return np.fmax(resample(mask, first, window.step, (SIZE, SIZE)), 0)


def resample_window(samples: np.ndarray, old: Window, new: Window) -> np.ndarray:
    """One window's samples in another window; NaN outside the old one."""
    first = old.to_samples(new.to_pixels(np.zeros(2)))
    return resample(samples, first, new.step / old.step, samples.shape)


def on_pixels(samples: np.ndarray, window: Window, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """A window's samples on the pixels from `low` to `high`; NaN outside the window."""
    return resample(samples, window.to_samples(low), 1 / window.step, tuple(high - low))


def resample(
    array: np.ndarray, first: np.ndarray, step: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
    """``array[first + step * index]``, interpolated or averaged. NaN marks what is unknown."""
    for length, start, stride in zip(shape, map(float, first), map(float, step), strict=True):
        result = np.zeros((length, array.shape[1]), np.float32)
        _resample_rows(np.ascontiguousarray(array), start, stride, result, result[0].copy())
        array = result.T
    return np.ascontiguousarray(array)


@kernel
def _resample_rows(
    rows: np.ndarray, first: float, step: float, result: np.ndarray, weights: np.ndarray
) -> None:
    """`result` and the scratch row `weights` begin as zeros."""
    radius, zero = max(0.8 * step, 1.0), np.float32(0)
    for index in range(len(result)):
        place, total = first + step * index, result[index]
        if -0.5 <= place <= len(rows) - 0.5:
            low, high = int(place - radius + 1), int(place + radius) + 1
            for y in range(max(low, 0), min(high, len(rows))):
                weight, row = np.float32(max(1 - abs(y - place) / radius, 0.0)), rows[y]
                for x in range(total.size):
                    value = row[x]
                    total[x] += weight * (value if value == value else zero)
                    weights[x] += weight * np.float32(value == value)
        for x in range(total.size):
            total[x], weights[x] = total[x] / weights[x], zero

"""The planes of an image from which its automatic settings are read."""

from itertools import product

import numpy as np

from napari_ldf.image import Array, is_lazy, read_grey, relative_spacing, spatial_shape

# A lazy plane with more pixels than this is sampled by nine windows.
_SAMPLE = 2**25
_WINDOW = 1536
# A volume gives about this many pixels, in at least eight planes.
_PLANES = 2**21


def sample_planes(
    image: Array, mask: Array | None, pixel_size: tuple[float, ...] | None
) -> tuple[np.ndarray, np.ndarray | None, tuple[float, ...]]:
    """Planes across the coarsest axis, as a stack; their mask; and their pixel size."""
    shape = spatial_shape(image, pixel_size)
    spacing = relative_spacing(pixel_size, len(shape))
    cuts = [[slice(None)] for _ in shape]
    across = list(range(len(shape)))
    if len(shape) == 3:
        axis = max(across, key=lambda axis: (shape[axis] == 1, spacing[axis], -shape[axis]))
        across.remove(axis)
    area = shape[across[0]] * shape[across[1]]
    if is_lazy(image) and area > _SAMPLE:
        area = _SAMPLE
        for side in across:
            size = min(_WINDOW, shape[side])
            starts = {(shape[side] - size) * place // 6 for place in (1, 3, 5)}
            cuts[side] = [slice(start, start + size) for start in sorted(starts)]
    if len(shape) == 3:
        count = min(shape[axis], max(_PLANES // area, min(8, _SAMPLE // area), 1))
        places = (2 * np.arange(count) + 1) * shape[axis] // (2 * count)
        cuts[axis] = [slice(place, place + 1) for place in places.tolist()]

    def stack(array: Array) -> np.ndarray:
        boxes = [read_grey(array, box) for box in product(*cuts)]
        boxes = [box.reshape(1, box.shape[across[0]], box.shape[across[1]]) for box in boxes]
        return np.concatenate(boxes) if len(boxes) > 1 else boxes[0]

    return stack(image), None if mask is None else stack(mask), tuple(spacing[a] for a in across)


def neighbourhoods(planes: np.ndarray, count: int) -> np.ndarray:
    """About `count` blocks of 3 x 3 from all over a stack, as an array of shape (3, 3, n).

    They follow the golden ratio, because a lattice could fall in step with a regular pattern.
    """
    side = round((count / len(planes)) ** 0.5) + 1
    rows, columns = (
        np.arange(size - 2)
        if size - 2 <= side
        else (np.arange(side) * 0.618034 % 1 * (size - 2)).astype(int)
        for size in planes.shape[1:]
    )
    bands = [planes[:, rows + down] for down in range(3)]
    return np.array(
        [[band[..., columns + across].ravel() for across in range(3)] for band in bands]
    )

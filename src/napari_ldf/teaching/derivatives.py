"""The first and second derivatives of planes, in forms that do not depend on direction."""

import numpy as np

from napari_ldf.ndimage.kernels import kernel


def derivatives(planes: np.ndarray, shapes: bool) -> tuple[np.ndarray, np.ndarray]:
    """Three stacks on the pixels, if `shapes` are wanted, and five on blocks of 2 x 2.

    The three are the slope and the Hessian's two eigenvalues. The five are the slope times the
    cosine and the sine of its doubled angle, the slope, and the curvatures of valleys and ridges.
    """
    count, rows, columns = planes.shape
    padded = np.pad(planes, ((0, 0), (1, 1 + rows % 2), (1, 1 + columns % 2)), "edge")
    height, width = padded.shape[1] - 2, padded.shape[2] - 2
    found = np.empty((3, count, height, width) if shapes else (3, 1, 1, width), np.float32)
    sizes = np.zeros((5, count, height // 2, width // 2), np.float32)
    _derive(padded, found, sizes, np.empty((2, width), np.float32))
    return found[..., :rows, :columns], sizes


@kernel
def _derive(padded: np.ndarray, found: np.ndarray, sizes: np.ndarray, line: np.ndarray) -> None:
    zero, half, quarter = np.float32(0), np.float32(0.5), np.float32(0.25)
    cosines, sines = line[0], line[1]
    for row in range(len(padded) * (padded.shape[1] - 2)):
        z, y = divmod(row, padded.shape[1] - 2)
        above, here, below = padded[z, y], padded[z, y + 1], padded[z, y + 2]
        i, j = z % found.shape[1], y % found.shape[2]
        slopes, most, least = found[0, i, j], found[1, i, j], found[2, i, j]
        for x in range(slopes.size):
            dx, dy = (here[x + 2] - here[x]) * half, (below[x + 1] - above[x + 1]) * half
            slope = np.sqrt(dx * dx + dy * dy)
            scale = np.float32(1) / (slope + np.float32(2.5e-4))
            slopes[x], cosines[x] = slope, (dx * dx - dy * dy) * scale
            sines[x] = (dx + dx) * dy * scale
        for x in range(slopes.size):
            across, down = (here[x] + here[x + 2]) * half, (above[x + 1] + below[x + 1]) * half
            twist = (below[x + 2] + above[x] - below[x] - above[x + 2]) * quarter
            mean = across + down - here[x + 1] - here[x + 1]
            spread = np.sqrt((across - down) * (across - down) + twist * twist)
            most[x], least[x] = mean + spread, mean - spread
        for n, values in enumerate((cosines, sines, slopes, most, least)):
            target, floor = sizes[n, z, y // 2], zero if n > 1 else np.float32(-np.inf)
            weight = -quarter if n == 4 else quarter
            for x in range(target.size):
                target[x] += max(weight * values[2 * x], floor) + max(
                    weight * values[2 * x + 1], floor
                )

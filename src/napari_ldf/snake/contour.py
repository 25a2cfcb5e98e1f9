"""The default snake, which follows a force outwards or inwards, and its counterpart in 3D."""

from collections.abc import Generator

import numpy as np

from napari_ldf.click_settings import ClickSettings
from napari_ldf.ndimage.kernels import allocating_kernel, kernel
from napari_ldf.result import Frame
from napari_ldf.snake.polygon import LONGEST_SIDE, area, untangle
from napari_ldf.snake.regions import strides_of

Motion = Generator[Frame, None, tuple[np.ndarray, bool]]
STAGE = "Running the snake"

# Pixels that a point moves in one step under full force: less than one, so it skips no gap.
_SPEED = 0.7
# A point whose gain has fallen below this rests.
_ASLEEP = 0.1
_NEVER = 2**31 - 1


def run_snake(
    force: np.ndarray, origin: np.ndarray, start: np.ndarray, settings: ClickSettings
) -> Generator[Frame, None, tuple[np.ndarray, bool]]:
    """Push the polygon `start` outwards where the force is positive, and inwards elsewhere.

    Returns the polygon, and whether it settled.
    """
    padded = np.full(np.add(force.shape, 4), -1, np.float32)
    padded[2:-2, 2:-2] = force
    corner, goal = origin - 2, max(int(np.count_nonzero(force > 0)), 1)
    # Each point's y, x, gain, and last speed along its normal.
    points = np.column_stack([start - corner, np.ones(len(start)), np.zeros(len(start))])
    steps, settled, progress = 0, False, 0.0
    while True:
        held = max(area(points), 1)
        progress = max(progress, min(held / goal, goal / held))
        yield Frame(STAGE, progress, contour=points[:, :2] + corner)
        if settled or steps == settings.max_steps:
            return points[:, :2] + corner, settled
        burst = min(2 + steps // 8, 64, settings.max_steps - steps)
        points, settled = _advance(padded, points, burst, settings)
        steps += burst


def run_front(
    region: np.ndarray,
    origin: np.ndarray,
    seed: np.ndarray,
    sizes: tuple[float, ...],
    settings: ClickSettings,
) -> Motion:
    """Grow a surface from the voxel `seed` through a region, by one voxel's width a step.

    Returns the voxels that it came to hold, and whether it settled.
    """
    free = np.pad(region, 1)
    arrival = np.full(free.shape, _NEVER, np.int32)
    strides, delays = strides_of(free.shape), np.rint(sizes).astype(np.int32)
    needed = _spread(free.ravel(), (seed - origin + 1) @ strides, strides, delays, arrival.ravel())
    arrival = arrival[1:-1, 1:-1, 1:-1]
    last = min(needed, settings.max_steps)
    for step in range(1, last, 1 + last // 16):
        front = np.where(arrival <= step, np.float32(1), np.float32(-1))
        yield Frame(STAGE, step / last, front, (1, 1, 1), tuple(origin.tolist()))
    return arrival <= last, last == needed


@allocating_kernel
def _spread(
    free: np.ndarray, seed: int, strides: np.ndarray, delays: np.ndarray, arrival: np.ndarray
) -> int:
    """Note the step at which the front reaches each voxel, and return the last."""
    queue, count, taken, last = np.empty(free.sum(), np.intp), 1, 0, 0
    queue[0], arrival[seed] = seed, 0
    while taken < count:
        here, taken = queue[taken], taken + 1
        last = max(last, arrival[here])
        for axis in range(3):
            for other in (here - strides[axis], here + strides[axis]):
                if free[other] and arrival[other] == _NEVER:
                    arrival[other], queue[count] = arrival[here] + delays[axis], other
                    count += 1
    return last


def _advance(
    force: np.ndarray, points: np.ndarray, steps: int, settings: ClickSettings
) -> tuple[np.ndarray, bool]:
    for step in range(steps):
        moved, spaced = points.copy(), np.empty((2 * len(points), 4))
        _move(force, points, settings.tension, settings.rigidity, moved)
        count, settled = _respace(moved, spaced)
        points = spaced[:count]
        if settled or step % 2 or step == steps - 1:
            points = untangle(points, points[:, 2] >= (0 if settled else _ASLEEP / 4))
        if settled:
            break
    return points, settled


@kernel
def _move(
    force: np.ndarray, old: np.ndarray, tension: float, rigidity: float, new: np.ndarray
) -> None:
    """One step of every waking point. A point's gain falls as it swings or stalls."""
    count = len(old)
    for here in range(count):
        ahead = here + 1 - count
        gain = old[here, 2]
        if gain < _ASLEEP and old[here - 1, 2] < 0.5 and old[ahead, 2] < 0.5:
            new[here, 2] = gain * 0.5 if gain > _ASLEEP / 8 else gain
            continue
        y, x = old[here, 0], old[here, 1]
        ny, nx = old[ahead, 1] - old[here - 1, 1], old[here - 1, 0] - old[ahead, 0]
        length = np.sqrt(ny * ny + nx * nx) + 1e-9
        ny, nx = ny / length, nx / length
        y, x = min(max(y, 0.0), force.shape[0] - 1.001), min(max(x, 0.0), force.shape[1] - 1.001)
        row, column = np.intp(y), np.intp(x)
        down, right = y - row, x - column
        top = force[row, column] * (1 - right) + force[row, column + 1] * right
        bottom = force[row + 1, column] * (1 - right) + force[row + 1, column + 1] * right
        push, speed = _SPEED * (top + down * (bottom - top)), 0.0
        for axis in range(2):
            normal = nx if axis else ny
            near = old[here - 1, axis] + old[ahead, axis] - 2 * old[here, axis]
            far = old[here - 2, axis] + old[ahead + 1, axis] - 2 * old[here, axis]
            velocity = push * normal + tension * near - rigidity * (far - 4 * near)
            new[here, axis] += max(gain, _ASLEEP) * velocity
            speed += velocity * normal
        if speed * old[here, 3] < 0:
            gain *= 0.5
        elif abs(speed) < _SPEED / 20:
            gain *= 0.7
        elif abs(speed) > _SPEED / 2:
            gain = min(max(gain, _ASLEEP) * 1.2, 1.0)
        new[here, 2], new[here, 3] = max(gain, _ASLEEP / 2), speed


@kernel
def _respace(old: np.ndarray, new: np.ndarray) -> tuple[int, bool]:
    """Drop crowded points and halve long sides. Returns their count, and whether all rest."""
    count, last, settled = 0, len(old) - 1, True
    spare = len(old) - 4
    for index in range(len(old)):
        y, x, gain = old[index, 0], old[index, 1], old[index, 2]
        dy, dx = y - old[last, 0], x - old[last, 1]
        gap = np.sqrt(dy * dy + dx * dx)
        if gap < LONGEST_SIDE / 3 and spare > 0 and index < len(old) - 1:
            spare -= 1
            continue
        if gap > LONGEST_SIDE:
            new[count, 0], new[count, 1] = y - dy / 2, x - dx / 2
            new[count, 2], new[count, 3] = max(gain, old[last, 2]), 0.0
            count += 1
        new[count, 0], new[count, 1], new[count, 2], new[count, 3] = y, x, gain, old[index, 3]
        count, last, settled = count + 1, index, settled & (gain < _ASLEEP)
    return count, settled

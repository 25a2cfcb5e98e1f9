"""The paper's contour: each control point steps to its best neighbouring pixel (steps 4 to 7)."""

import numpy as np

from napari_ldf.click_settings import ClickSettings
from napari_ldf.result import Frame
from napari_ldf.snake.contour import STAGE, Motion
from napari_ldf.snake.polygon import LONGEST_SIDE, area, cover, untangle
from napari_ldf.snake.regions import neighbours

# The points never all rest, as smoothing undoes some moves. So the run ends when, for this many
# steps, they have come to no pixel that they had not been to before.
_PATIENCE = 10


def run_greedy(energy: np.ndarray, start: np.ndarray, settings: ClickSettings) -> Motion:
    """Move the polygon `start` over the external energy, negative on the object's class."""
    energy = np.pad(energy, 3, constant_values=1)
    visited, goal = np.zeros(energy.shape, bool), np.count_nonzero(energy < 0)
    limit = np.subtract(energy.shape, 2)
    points, idle = _respace(start + 3), 0
    for _ in range(settings.max_steps):
        yield Frame(STAGE, min(max(area(points), 0) / goal, 1), contour=points - 3)
        pixels = np.rint(points).astype(int).clip(1, limit)
        idle = idle + 1 if visited[*pixels.T].all() else 0
        if idle == _PATIENCE:
            break
        visited[*pixels.T] = True
        points = _respace(_step(points, pixels, energy, settings))
    return cover(points, energy.shape, 1.5)[3:-3, 3:-3], idle == _PATIENCE


def _step(
    points: np.ndarray, pixels: np.ndarray, energy: np.ndarray, settings: ClickSettings
) -> np.ndarray:
    before, after = np.roll(points, 1, axis=0), np.roll(points, -1, axis=0)
    normal = (after - before)[:, ::-1] * (1, -1)
    normal /= np.linalg.norm(normal, axis=1, keepdims=True) + 1e-9
    steps = neighbours(2)
    sites = pixels[:, None] + steps
    external = energy[sites[..., 0], sites[..., 1]]
    # A site that lies along the contour is on neither side of it.
    side = normal @ steps.T / np.linalg.norm(steps, axis=1)
    inside = (energy[*pixels.T] < 0)[:, None]
    allowed = np.where(inside, (side > 0.5) & (external < 0), side < -0.5)
    stretch = ((sites - before[:, None]) ** 2 + (sites - after[:, None]) ** 2).sum(axis=2) / 2
    bend = (((before + after)[:, None] - 2 * sites) ** 2).sum(axis=2)
    total = np.where(
        allowed, external + settings.tension * stretch + settings.rigidity * bend, np.inf
    )
    best = sites[np.arange(len(points)), total.argmin(axis=1)]
    return np.where(allowed.any(axis=1, keepdims=True), best, points)


def _respace(points: np.ndarray) -> np.ndarray:
    """Where points have drawn apart, resample a cubic spline and smooth; then cut any loops."""
    from scipy.interpolate import CubicSpline

    sides = np.linalg.norm(points - np.roll(points, 1, axis=0), axis=1)
    if np.count_nonzero(sides > 0.1) < 4:
        return points
    points, sides = points[sides > 0.1], sides[sides > 0.1]
    if sides.max() > LONGEST_SIDE:
        along = np.r_[0, np.cumsum(sides)]
        spline = CubicSpline(along, np.vstack([points[-1], points]), bc_type="periodic")
        points = spline(np.linspace(0, along[-1], max(int(along[-1]), 6), endpoint=False))
        points = (np.roll(points, 1, axis=0) + 2 * points + np.roll(points, -1, axis=0)) / 4
    return untangle(np.ascontiguousarray(points), np.ones(len(points), bool))

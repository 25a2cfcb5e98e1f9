"""Which of the solver's regions are objects, and which are clutter."""

import math
from typing import Any

import numpy as np

from napari_ldf.kernels import in_bands, kernel
from napari_ldf.levelset.grids import as_volume
from napari_ldf.levelset.scene import Scene
from napari_ldf.levelset.threshold import CLEAR, for_shape, strictness
from napari_ldf.objects.runs import Runs

# A region's score is its height over the clutter, times these powers of its height over the
# typical contrast and of its size in object widths.
CONTRAST_POWER = 0.8
SIZE_POWER = 0.38
# The score to reach among strokes, where a lone speck is suspect, and among round objects.
BAR = 11.0, 0.9
_FEWEST_PIXELS = 4


def convincing(
    runs: Runs,
    level: np.ndarray,
    excess: np.ndarray,
    clutter: np.ndarray,
    scene: Scene,
    settings: Any,
) -> np.ndarray:
    """Whether each region is an object, judged by itself: no other object can outshine it."""
    table = np.empty((5, len(runs.start)), np.float32)
    volumes = as_volume(level), as_volume(excess), as_volume(clutter)
    cell = (1, *scene.cell)[-3:]
    per_length = np.float32([1 / step for step in (1, *scene.spacing)[-3:]])

    def band(first: int, last: int) -> None:
        _tally(runs.start, runs.stop, *volumes, cell, per_length, table, first, last)

    in_bands(band, table.shape[1], level.size)
    evidence, height, texture, drop, faces = (runs.total(row) + 1e-12 for row in table)
    area = runs.total(runs.stop - runs.start) + 1e-12
    height, texture = np.maximum(height / area, 0), texture / area
    size = (
        evidence * math.prod(scene.spacing) / scene.width ** min(level.ndim, level.squeeze().ndim)
    )
    score = height / texture * (height / scene.contrast) ** CONTRAST_POWER * size**SIZE_POWER
    strict = strictness(settings)
    bar = math.exp(for_shape((math.log(BAR[0]), math.log(BAR[1])), settings))
    sharp = (drop / faces > strict * CLEAR * texture) & (evidence > _FEWEST_PIXELS)
    return (score > strict * bar) | sharp


@kernel
def _tally(
    starts: np.ndarray,
    stops: np.ndarray,
    level: np.ndarray,
    excess: np.ndarray,
    clutter: np.ndarray,
    cell: tuple[int, int, int],
    per_length: np.ndarray,
    table: np.ndarray,
    first: int,
    last: int,
) -> None:
    """Sum the level, excess and clutter along each run, and the drops across its open faces."""
    depth, height, width = level.shape
    for run in range(first, last):
        row, left = divmod(starts[run], width)
        right = left + stops[run] - starts[run]
        z, y = divmod(row, height)
        evidence = total = drop = faces = np.float32(0)
        for x in range(np.uint64(left), np.uint64(right)):
            evidence += level[z, y, x]
            total += excess[z, y, x]
        for inner, outer in (left, left - 1), (right - 1, right):
            if 0 <= outer < width:
                drop += (excess[z, y, inner] - excess[z, y, outer]) * per_length[2]
                faces += np.float32(1)
        for side in range(4):
            axis, step = side // 2, 2 * (side % 2) - 1
            plane, line = z + step * (1 - axis), y + step * axis
            if 0 <= plane < depth and 0 <= line < height:
                for x in range(np.uint64(left), np.uint64(right)):
                    outside = np.float32(level[plane, line, x] <= 0)
                    drop += outside * (excess[z, y, x] - excess[plane, line, x]) * per_length[axis]
                    faces += outside
        texture = clutter[z // cell[0], y // cell[1], (left + right - 1) // 2 // cell[2]]
        table[0, run], table[1, run], table[2, run] = evidence, total, texture * (right - left)
        table[3, run], table[4, run] = drop, faces

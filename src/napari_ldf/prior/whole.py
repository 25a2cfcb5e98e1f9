"""The button's prior on whole planes, run in overlapping tiles."""

import math
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from napari_ldf.ndimage.kernels import parallel_map, thread_count
from napari_ldf.prior.features import CONTEXT_BLOCK, features
from napari_ldf.prior.runtime import infer

GRID = 32
"""The width of the network's coarsest pixel. Shifting an image by this only shifts the prior."""
REACH = 128
"""Pixels further away than this hardly bear on the prior."""

# The rows and columns of a tile. A few large ones waste the least on their overlap.
_TILE = 1024, 2048
_BATCH_PIXELS = 2**18


class Prior(NamedTuple):
    """Stacks of planes, at half the resolution that the network saw."""

    odds: np.ndarray
    """The log-odds of an object."""
    trust: np.ndarray
    """Its size is the weight of the LDF force."""
    seams: np.ndarray
    """The log-odds that two objects meet."""


def predict(
    planes: np.ndarray,
    chroma: np.ndarray | None,
    width: float = math.nan,
    network: str = "button",
    alone: bool = True,
) -> Prior:
    """The prior of each plane. The first three arguments are those of `features`.

    `alone` says that the other cores have nothing else to do meanwhile.
    """
    detail, context = features(planes, chroma, width)
    count, rows, columns = planes.shape
    maps = np.empty((3, count, -(-rows // 2), -(-columns // 2)), np.float32)
    batch = max(1, _BATCH_PIXELS // (max(rows, GRID) * max(columns, GRID)))
    jobs = [
        *product(
            (slice(first, first + batch) for first in range(0, count, batch)),
            _spans(rows, -(-rows // _TILE[0])),
            _spans(columns, -(-columns // _TILE[1])),
        )
    ]
    threads = thread_count() if alone and len(jobs) < thread_count() else 1

    def tile(job: tuple[slice, range, range]) -> None:
        some, *core = job
        sides = zip(core, (rows, columns), strict=True)
        box = [range(max(c.start - REACH, 0), min(c.stop + REACH, _whole(n))) for c, n in sides]
        (found,) = infer(
            network,
            threads,
            detail=_cut(detail[some], box, 1),
            context=_cut(context[some], box, CONTEXT_BLOCK),
        )
        target = maps[:, some, *(slice(c.start // 2, c.stop // 2) for c in core)]
        top, left = ((c.start - b.start) // 2 for c, b in zip(core, box, strict=True))
        height, length = target.shape[2:]
        target[...] = found.swapaxes(0, 1)[..., top : top + height, left : left + length]

    parallel_map(tile, jobs)
    return Prior(*maps)


def _whole(length: float) -> int:
    return math.ceil(length / GRID) * GRID


def _spans(length: int, count: int) -> list[range]:
    return [range(*ends) for ends in pairwise(_whole(length * n / count) for n in range(count + 1))]


def _cut(array: np.ndarray, box: list[range], block: int) -> np.ndarray:
    """A box of the planes' pixels, filled with 0 where it runs past their end."""
    rows, columns = (slice(side.start // block, side.stop // block) for side in box)
    part = array[..., rows, columns]
    missing = [(0, len(side) // block - n) for side, n in zip(box, part.shape[2:], strict=True)]
    if any(after for _, after in missing):
        return np.pad(part, [(0, 0), (0, 0), *missing])
    return np.ascontiguousarray(part)

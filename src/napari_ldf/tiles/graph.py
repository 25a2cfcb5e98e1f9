"""The dask graph: every tile is segmented once, and labels are then painted from packed pieces."""

import math
import uuid
import weakref
from collections.abc import Iterator
from functools import partial
from typing import Any

import dask
import dask.array
import numpy as np
from dask.highlevelgraph import HighLevelGraph

from napari_ldf.image import Array, Box, is_lazy
from napari_ldf.levelset import engine
from napari_ldf.memory import fits_in_memory
from napari_ldf.result import Frame, Result
from napari_ldf.settings import Settings
from napari_ldf.teaching.engine import Whole, judge
from napari_ldf.tiles.grid import Grid, make_grid
from napari_ldf.tiles.pieces import Pieces, segment_tile
from napari_ldf.tiles.seams import classes_by_id, join

# Between two frames, a square of neighbouring tiles is segmented, which share their halos' chunks.
_BATCH_PIXELS = 2**27
# The results of this process that have not been computed yet, by their labels' name.
_WAITING: "weakref.WeakValueDictionary[str, TiledResult]" = weakref.WeakValueDictionary()


class TiledResult(Result):
    """A result whose labels are a dask array. `count`, `converged` and `classes` segment it all."""

    _grid: Grid
    _tasks: list[Any]
    _outcome: list[tuple[int, bool, Array | None]]

    def __init__(
        self, image: Array, mask: Array | None, settings: Settings, grid: Grid, whole: Whole | None
    ) -> None:
        name = f"napari-ldf-labels-{uuid.uuid4().hex}"
        tiles = list(np.ndindex(grid.counts))
        tasks: list[Any] = []
        for tile in tiles:
            box = grid.box(tile, grid.halo)
            work = partial(segment_tile, settings=settings, grid=grid, tile=tile, whole=whole)
            task = dask.delayed(work, name=f"segment-{name}-{len(tasks)}")
            tasks.append(task(_block(image, box), None if mask is None else _block(mask, box)))
        ids = dask.delayed(partial(_joined, name, grid, settings), name=f"join-{name}")(*tasks)
        layer: dict = {
            (name, *tile): (partial(_painted, number), task.key, ids.key)
            for number, (tile, task) in enumerate(zip(tiles, tasks, strict=True))
        }
        graph = HighLevelGraph.from_collections(name, layer, [*tasks, ids])
        chunks = dask.array.core.normalize_chunks(grid.side, grid.shape)
        labels = dask.array.Array(graph, name, chunks, meta=np.empty((0,) * len(chunks), np.int32))
        vars(self).update(
            shape=grid.shape, settings=settings, patch=labels, origin=(0,) * len(chunks),
            alternatives=lambda: iter(()), fields=dict, _grid=grid, _tasks=tasks, _outcome=[],
        )  # fmt: skip
        # The labels keep their result alive, so that they gain from the first computation too.
        vars(labels)["_result"] = _WAITING[name] = self

    def __repr__(self) -> str:
        return f"Result(shape={self.shape}, settings={self.settings!r}, lazy)"

    @property
    def count(self) -> int:
        return self._computed()[0]

    @property
    def converged(self) -> bool:
        return self._computed()[1]

    @property
    def classes(self) -> Array | None:
        return None if self.settings.model is None else self._computed()[2]

    def _computed(self) -> tuple[int, bool, Array | None]:
        for _ in self._compute():
            pass
        return self._outcome[0]

    def _compute(self) -> Iterator[float]:
        """Segment the tiles, unless that is done, and yield the progress."""
        if self._outcome:
            return
        tasks = self._tasks
        tiles: dict[int, Pieces] = {}
        if hasattr(getattr(dask.base.get_scheduler(), "__self__", None), "scheduler"):
            tasks = dask.persist(*tasks)  # a cluster gets all of them at once
        for batch in self._grid.batches(_BATCH_PIXELS):
            yield len(tiles) / len(tasks)
            tiles.update(zip(batch, dask.compute(*(tasks[n] for n in batch)), strict=True))
        ordered = [tiles[number] for number in range(len(tasks))]
        self._keep(ordered, *join(ordered, self._grid, self.settings))

    def _keep(self, tiles: Any, ids: list[np.ndarray], count: int) -> None:
        """Swap the labels' graph for one that only unpacks, so that no tile is segmented again."""
        name = self.patch.name
        layer: dict = {
            (name, *place): (partial(tile.core.unpack, own),)
            for place, tile, own in zip(np.ndindex(self._grid.counts), tiles, ids, strict=True)
        }
        self.patch.dask = HighLevelGraph.from_collections(name, layer)
        classes = None
        if self.settings.model is not None:
            by_id, others = classes_by_id(tiles, ids, count), f"{name}-classes"
            layer = {
                (others, *place): (partial(_classes, tile, by_id[own], own > 0),)
                for (_, *place), tile, own in zip(layer, tiles, ids, strict=True)
            }
            classes = dask.array.Array(layer, others, self.patch.chunks, np.uint8)
        self._outcome.append((count, all(tile.converged for tile in tiles), classes))
        _WAITING.pop(name, None)


def _block(array: Array, box: Box) -> Any:
    """A box as one task. Optimised on its own, it would read its neighbours' chunks again."""
    return array[box].rechunk(-1).to_delayed(optimize_graph=False).item()


def _joined(name: str, grid: Grid, settings: Settings, *tiles: Pieces) -> list[np.ndarray]:
    ids, count = join(tiles, grid, settings)
    if (result := _WAITING.get(name)) is not None:
        result._keep(tiles, ids, count)
    return ids


def _painted(number: int, tile: Pieces, ids: list[np.ndarray]) -> np.ndarray:
    return tile.core.unpack(ids[number])


def _classes(tile: Pieces, classes: np.ndarray, kept: np.ndarray) -> np.ndarray:
    assert tile.known is not None
    return np.maximum(tile.core.unpack(classes * kept), tile.known.unpack().astype(np.uint8))


class _Uncopied:
    """Hides an array's ``copy`` method from dask, which would call it."""

    def __init__(self, array: np.ndarray) -> None:
        self.array, self.shape, self.dtype, self.ndim = array, array.shape, array.dtype, array.ndim

    def __getitem__(self, box: Any) -> np.ndarray:
        return self.array[box]


def as_lazy(array: Array) -> Array:
    """A dask array of the same pixels, which are not copied."""
    if array is None or is_lazy(array):
        return array
    return dask.array.from_array(_Uncopied(array), array.shape, name=False)


def lazy_result(
    image: Array,
    mask: Array | None,
    shape: tuple[int, ...],
    settings: Settings,
    side: int | None = None,
) -> TiledResult:
    """Estimate the settings from samples of a checked image, and leave the rest for later."""
    image, mask = as_lazy(image), as_lazy(mask)
    whole = judge(image, shape, settings) if settings.model else None
    settings = settings if whole else engine.resolve(image, mask, shape, settings)
    return TiledResult(image, mask, settings, make_grid(shape, settings, side, whole), whole)


def run(
    image: Array, mask: Array | None, shape: tuple[int, ...], settings: Settings
) -> Iterator[Frame]:
    """Segment every tile now, with progress. A NumPy image gets NumPy labels if they fit."""
    yield Frame("Measuring the image", 0.0)
    tiled = lazy_result(image, mask, shape, settings)
    for progress in tiled._compute():
        yield Frame("Segmenting tiles", progress)
    result: Result = tiled
    if not is_lazy(image) and fits_in_memory(8 * math.prod(shape)):
        labels = np.empty(shape, np.int32)
        dask.array.store(tiled.labels, labels, lock=False, scheduler="threads")
        classes = None if tiled.classes is None else tiled.classes.compute(scheduler="threads")
        outcome = tiled.settings, tiled.converged, tiled.count
        result = Result(shape, *outcome, labels, tiled.origin, classes=classes)
    yield Frame("Done", 1.0, result=result)

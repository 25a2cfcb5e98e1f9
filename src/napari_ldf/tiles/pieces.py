"""Segmenting one tile, and keeping what the joining needs in little space."""

import threading
from dataclasses import dataclass

import numpy as np
from imagecodecs import zstd_decode, zstd_encode

from napari_ldf.levelset import engine
from napari_ldf.model import BACKGROUND
from napari_ldf.ndimage.run_lengths import connect, paint
from napari_ldf.result import finish
from napari_ldf.settings import Settings
from napari_ldf.teaching import engine as taught
from napari_ldf.teaching.objects import shores_of
from napari_ldf.tiles.grid import Grid, within

# One run of the engine already uses every core, and a second fills its gaps. More only cost memory.
_ENGINES, _LARGE_ENGINE = threading.Semaphore(2), threading.Semaphore(1)
_LARGE_TILE = 2**24


@dataclass(frozen=True)
class PackedLabels:
    """A label array, as compressed runs."""

    shape: tuple[int, ...]
    data: bytes

    def unpack(self, ids: np.ndarray | None = None) -> np.ndarray:
        """The array, with each value replaced by its entry in `ids`."""
        values, lengths = np.frombuffer(zstd_decode(self.data), np.int32).reshape(2, -1)
        return np.repeat(values if ids is None else ids[values], lengths).reshape(self.shape)


@dataclass(frozen=True)
class Pieces:
    """What one tile holds: parts of objects, and, if holes are to be filled, of the background.

    Attributes
    ----------
    core : the pieces' numbers, from 1.
    seams : the same for the two layers of pixels at each face, by axis and by end (0 or 1).
    objects : the highest number that is an object's.
    sizes, firsts, at_border : for each number, the pixels in the core, the first one's place in
        the flattened image, and whether the piece touches the image's border.
    shores : pairs of a background piece and an object that it touches.
    classes : for each number, its class: 1 for background, and 2 for objects without a model.
    known : with a model, 1 for the core's pixels that have a class.
    """

    core: PackedLabels
    seams: dict[tuple[int, int], PackedLabels]
    objects: int
    sizes: np.ndarray
    firsts: np.ndarray
    at_border: np.ndarray
    shores: np.ndarray
    converged: bool
    classes: np.ndarray
    known: PackedLabels | None


def segment_tile(
    image: np.ndarray,
    mask: np.ndarray | None,
    settings: Settings,
    grid: Grid,
    tile: tuple[int, ...],
    whole: taught.Whole | None = None,
) -> Pieces:
    """Segment a tile that comes with its halo."""
    core, ring = grid.box(tile), grid.box(tile, 1)
    with _LARGE_ENGINE if grid.pixels > _LARGE_TILE else _ENGINES:
        # An object's size and its contact with the border are known only once it is joined.
        local = settings.replace(min_size=0, drop_border=False)
        given, box = (np.asarray(image), mask, grid.shape, local), grid.box(tile, grid.halo)
        result = finish(taught.run(*given, whole=whole) if whole else engine.run(*given))
        labels, known = result.labels[within(ring, box)], None
        classes = np.full(result.count + 1, BACKGROUND + 1, np.uint8)
        if result.classes is not None:
            classes[labels] = result.classes[within(ring, box)]
            known = _pack(result.classes[within(core, box)] > 0)[0]
        classes[0] = BACKGROUND
        objects, converged, shores = result.count, result.converged, np.empty((0, 2), np.int32)
        del result
        count = objects
        if settings.fill_holes:
            gaps, more = paint(connect(labels == 0, diagonal=False)[0], labels.shape)
            shores = shores_of(gaps, labels) + np.array((objects, 0))
            labels, count = np.where(gaps, gaps + objects, labels), count + more
            classes = np.append(classes, np.full(more, BACKGROUND, np.uint8))
        packed, values, starts, lengths = _pack(labels[within(core, ring)])
    firsts = np.full(count + 1, np.iinfo(np.int64).max)
    present, first_run = np.unique(values, return_index=True)
    place = np.unravel_index(starts[first_run], packed.shape)
    place = tuple(at + side.start for at, side in zip(place, core, strict=True))
    firsts[present] = np.ravel_multi_index(place, grid.shape)
    at_border, seams = np.zeros(count + 1, bool), {}
    for axis, length in enumerate(grid.shape):
        for end, outermost in enumerate((core[axis].start == 0, core[axis].stop == length)):
            if not outermost:
                seam = labels[(slice(None),) * axis + (slice(-2, None) if end else slice(2),)]
                seams[axis, end] = _pack(seam)[0]
            elif length > 1:
                at_border[labels[(slice(None),) * axis + (-end,)]] = True
    sizes = np.bincount(values, lengths, count + 1).astype(np.int64)
    return Pieces(
        packed, seams, objects, sizes, firsts, at_border, shores, converged, classes, known
    )


def _pack(labels: np.ndarray) -> tuple[PackedLabels, np.ndarray, np.ndarray, np.ndarray]:
    """The packed array, and each run's value, start and length."""
    flat = labels.ravel()
    starts = np.concatenate([[0], np.flatnonzero(flat[1:] != flat[:-1]) + 1])
    values, lengths = flat[starts], np.diff(starts, append=flat.size)
    data = bytes(zstd_encode(np.array([values, lengths], np.int32).tobytes(), level=1))
    return PackedLabels(labels.shape, data), values, starts, lengths

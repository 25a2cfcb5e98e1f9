"""Cutting an image into tiles."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from napari_ldf.image import Box
from napari_ldf.levelset import engine
from napari_ldf.memory import engine_bytes, fits_in_memory
from napari_ldf.settings import Settings
from napari_ldf.teaching.engine import Whole

# Limits on a tile's pixels, halo included, and how many halos wide its core must stay to get
# under each: a wide halo is worth a larger tile, since the work on it is thrown away.
_LIMITS = ((2**23, 4), (2**24, 1))
# Past this, the halo gives way, down to a fifth: its outer part moves very few pixels.
_FULL_HALO_LIMIT = 2**26


@dataclass(frozen=True)
class Grid:
    """Tiles with cores of size `side`, each segmented together with a `halo` around it."""

    shape: tuple[int, ...]
    side: tuple[int, ...]
    halo: tuple[int, ...]

    @property
    def counts(self) -> tuple[int, ...]:
        return tuple(math.ceil(n / side) for n, side in zip(self.shape, self.side, strict=True))

    @property
    def pixels(self) -> int:
        """The size of the largest tile, with its halo."""
        sides = zip(self.shape, self.side, self.halo, strict=True)
        return math.prod(min(length, side + 2 * halo) for length, side, halo in sides)

    def batches(self, pixels: int) -> list[list[int]]:
        """The tiles' numbers, in squares or cubes of up to about `pixels`; at least two a side."""
        across = min(max(int((pixels / self.pixels) ** (1 / len(self.shape))), 2), 4)
        groups = defaultdict(list)
        for number, tile in enumerate(product(*map(range, self.counts))):
            groups[tuple(at // across for at in tile)].append(number)
        return list(groups.values())

    def box(self, tile: tuple[int, ...], margin: tuple[int, ...] | int = 0) -> Box:
        """A tile's core and a margin around it, as far as the image goes."""
        margins = (margin,) * len(tile) if isinstance(margin, int) else margin
        return tuple(
            slice(max(at * side - extra, 0), min((at + 1) * side + extra, length))
            for at, side, extra, length in zip(tile, self.side, margins, self.shape, strict=True)
        )

    def parts(self) -> Iterator[tuple[Box, Box, Box]]:
        """Each tile's core, its box with the halo, and where the core lies in that."""
        for tile in product(*map(range, self.counts)):
            core, box = self.box(tile), self.box(tile, self.halo)
            yield core, box, within(core, box)


def within(inner: Box, outer: Box) -> Box:
    """Where one box lies in an array that covers another."""
    pairs = zip(inner, outer, strict=True)
    return tuple(slice(a.start - b.start, a.stop - b.start) for a, b in pairs)


def make_grid(
    shape: tuple[int, ...], settings: Settings, side: int | None = None, whole: Whole | None = None
) -> Grid:
    """The tiles for resolved settings. Neither the machine nor the input's chunks matter."""
    if whole is None:
        steps, reach = engine.alignment(settings, shape), engine.halo(settings, shape)
    else:
        steps, reach = whole.tiling(settings)
    for divisor in (1, 2, 3, 5):
        halo = _rounded_up([n / divisor for n in reach], steps)
        sides = (side,) * len(shape) if side else _sides(shape, halo)
        grid = Grid(shape, _rounded_up(sides, steps), halo)
        if grid.pixels <= _FULL_HALO_LIMIT:
            break
    if not fits_in_memory(grid.pixels * engine_bytes(settings.model)):
        if whole:
            raise ValueError(f"tiles of {grid.pixels:,} pixels do not fit this machine's memory")
        raise ValueError(
            f"downsampling {settings.downsampling} needs tiles of {grid.pixels:,} pixels, too many "
            "for this machine's memory; lower downsampling, or use a reduced image"
        )
    return grid


def _sides(shape: tuple[int, ...], halo: tuple[int, ...]) -> tuple[int, ...]:
    sides = [2 ** (length - 1).bit_length() for length in shape]
    for limit, least in _LIMITS:
        while Grid(shape, tuple(sides), halo).pixels > limit:
            axis = max(range(len(shape)), key=lambda n: sides[n] / halo[n])
            if sides[axis] < 2 * least * halo[axis]:
                break
            sides[axis] //= 2
    return tuple(sides)


def _rounded_up(lengths: Sequence[float], steps: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(max(1, math.ceil(n / step)) * step for n, step in zip(lengths, steps, strict=True))

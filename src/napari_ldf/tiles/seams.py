"""Joining the tiles' pieces into objects, each with one id."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from napari_ldf.model import BACKGROUND
from napari_ldf.settings import Settings
from napari_ldf.tiles.grid import Grid
from napari_ldf.tiles.pieces import Pieces


def join(tiles: Sequence[Pieces], grid: Grid, settings: Settings) -> tuple[list[np.ndarray], int]:
    """For each tile, the id of each of its pieces; and the count. Ids are in raster order."""
    offsets = np.cumsum([0, *(len(tile.sizes) for tile in tiles)])
    numbers = np.arange(len(tiles)).reshape(grid.counts)
    links = [np.empty((0, 2), np.int64)]
    for axis in range(numbers.ndim):
        along = np.moveaxis(numbers, axis, 0)
        for a, b in zip(along[:-1].ravel().tolist(), along[1:].ravel().tolist(), strict=True):
            links.append(_links(tiles[a], tiles[b], axis, settings.split) + offsets[[a, b]])
    sizes = np.concatenate([tile.sizes for tile in tiles])
    at_border = np.concatenate([tile.at_border for tile in tiles])
    filled = np.concatenate([np.arange(len(tile.sizes)) <= tile.objects for tile in tiles])
    filled[offsets[:-1]] = False
    group = _groups(links, len(sizes))
    if settings.fill_holes:
        shores = np.concatenate([t.shores + o for t, o in zip(tiles, offsets, strict=False)])
        # Background that lies only in a tile's rim is its neighbour's to judge.
        enclosed = (np.bincount(group, at_border) == 0) & (np.bincount(group, sizes) > 0)
        # Background between two classes is no hole.
        classes = np.concatenate([tile.classes for tile in tiles])
        around = np.unique([group[shores[:, 0]], classes[shores[:, 1]]], axis=1)[0]
        hole = ~filled & (enclosed & (np.bincount(around, minlength=len(enclosed)) == 1))[group]
        group = _groups([*links, shores[hole[shores[:, 0]]]], len(sizes))
        filled |= hole & (np.bincount(group, filled) > 0)[group]
    wanted = np.bincount(group, sizes * filled) >= max(settings.min_size, 1)
    if settings.drop_border:
        wanted &= np.bincount(group, at_border) == 0
    firsts = np.full(len(wanted), np.iinfo(np.int64).max)
    np.minimum.at(firsts, group, np.concatenate([tile.firsts for tile in tiles]))
    order = np.flatnonzero(wanted)[np.argsort(firsts[wanted])]
    ids = np.zeros(len(wanted), np.int32)
    ids[order] = np.arange(1, len(order) + 1)
    return np.split(ids[group], offsets[1:-1]), len(order)


def _links(before: Pieces, after: Pieces, axis: int, split: bool) -> np.ndarray:
    """The pairs of pieces that are one, judged on the pixels that both tiles have labelled."""
    a, b = before.seams[axis, 1].unpack().ravel(), after.seams[axis, 0].unpack().ravel()
    alike = (a > 0) & (b > 0) & (before.classes[a] == after.classes[b])
    a, b = a[alike].astype(np.int64), b[alike]
    pairs, shared = np.unique(a * len(after.sizes) + b, return_counts=True)
    pairs = np.stack(np.divmod(pairs, len(after.sizes)), axis=1)
    if not split:
        return pairs
    # The two tiles may place a cut a pixel apart, which must not join the objects on its sides.
    smaller = np.minimum(np.bincount(a)[pairs[:, 0]], np.bincount(b)[pairs[:, 1]])
    return pairs[(2 * shared > smaller) | (pairs[:, 0] > before.objects)]


def _groups(links: list[np.ndarray], count: int) -> np.ndarray:
    pairs = np.concatenate(links)
    graph = sparse.coo_array((np.ones(len(pairs), bool), pairs.T), shape=(count, count))
    return connected_components(graph, directed=False)[1]


def classes_by_id(tiles: Sequence[Pieces], ids: Sequence[np.ndarray], count: int) -> np.ndarray:
    """The class of each joined object, and the background's for id 0."""
    classes = np.zeros(count + 1, np.uint8)
    for tile, own in zip(tiles, ids, strict=True):
        np.maximum.at(classes, own[tile.sizes > 0], tile.classes[tile.sizes > 0])
    classes[0] = BACKGROUND
    return classes

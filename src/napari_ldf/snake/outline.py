"""Placing the outline: grey values and prior into the Gibbs field, and the snake on its force."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace

import numpy as np

from napari_ldf.click_settings import ClickSettings
from napari_ldf.ndimage.run_lengths import fill_holes
from napari_ldf.result import Frame
from napari_ldf.snake import gibbs
from napari_ldf.snake.belief import SURE
from napari_ldf.snake.contour import run_front, run_snake
from napari_ldf.snake.ending import Placement
from napari_ldf.snake.likelihood import Evidence
from napari_ldf.snake.pixels import read_blocked
from napari_ldf.snake.polygon import circle, enclosed, near_vertices, outline_of
from napari_ldf.snake.prompt import Prompt, Region
from napari_ldf.snake.regions import nearest, pieces_of

# The prior has seen the grey values too, so their own log-odds count for less.
_GREY_WEIGHT = 0.7
# Beyond these log-odds the prior is firm, as on a neighbour of the same grey, and soon prevails.
_FIRM = 3.0
# The log-odds at which the snake is at full speed, and the share of that speed that ends doubt.
_FULL_FORCE, _BEYOND_DOUBT = 8.0, 0.6
# A piece with less than this share of the largest one's pixels is no part of the object.
_CRUMB = 0.05


@dataclass(frozen=True, eq=False)
class Field:
    """Each pixel's log-odds in a box, and its pull from -1 to 1 once its neighbours have a say."""

    odds: np.ndarray
    force: np.ndarray
    origin: np.ndarray


def weigh(prompt: Prompt, evidence: Evidence) -> Field:
    """Add the grey values' log-odds to the prior's, and relax the sum in the Gibbs field."""
    low = evidence.belief.origin
    prior, ratios = evidence.belief.odds, evidence.log_ratios(evidence.believed)
    odds = prior * (1 + np.square(prior / _FIRM))
    if prompt.previous is None or _agrees(prompt, Region(ratios > 0, low)):
        odds += _GREY_WEIGHT * ratios
    odds[read_blocked(prompt, low, evidence.belief.end)] = -4 * SURE
    return Field(
        odds, gibbs.relax(odds, gibbs.potential(odds > 0, 2), prompt.sizes, _FULL_FORCE), low
    )


def _agrees(prompt: Prompt, like: Region) -> bool:
    """Whether the pixels that are like the object hold the included points, and no others."""
    return bool(like.holds(prompt.include).all() and not like.holds(prompt.exclude).any())


def place(
    prompt: Prompt, evidence: Evidence, anchor: Region, settings: ClickSettings
) -> Generator[Frame, None, Placement | None]:
    """Outline the pieces of a believed object that `anchor` touches, or else the nearest."""
    field = weigh(prompt, evidence)
    region, origin = field.force > 0, field.origin
    if not region.any():
        return None
    solid, end = fill_holes(region), origin + region.shape
    aim = prompt.include[0] if len(prompt.include) else anchor.corners().mean(axis=0)
    held, converged, contours = np.zeros(region.shape, bool), True, list[np.ndarray | None]()
    for piece in _pieces(solid, anchor.within(origin, end).mask, aim - origin):
        seed = nearest(piece, aim - origin) + origin
        reached, settled, contour = yield from enclose(prompt, field, piece, seed, settings)
        held, converged, contours = held | reached, converged and settled, [*contours, contour]
        prompt = replace(prompt, start=None)
    if not settings.fill_holes:
        held &= region | ~solid
    held &= ~read_blocked(prompt, origin, end)
    return Placement(Region(held, origin), field.force / 2, converged, contours[0])


def _pieces(solid: np.ndarray, anchor: np.ndarray, aim: np.ndarray) -> Iterator[np.ndarray]:
    """The pieces that the anchor touches, most touched first, or else the one nearest the aim."""
    labels = pieces_of(solid)
    touched = np.bincount(labels[anchor & solid], minlength=1)
    wanted = np.argsort(-touched, kind="stable")[: np.sum(touched > _CRUMB * touched.max())]
    for label in wanted if len(wanted) else [labels[*nearest(solid, aim)]]:
        yield labels == label


def enclose(
    prompt: Prompt, field: Field, piece: np.ndarray, seed: np.ndarray, settings: ClickSettings
) -> Generator[Frame, None, tuple[np.ndarray, bool, np.ndarray | None]]:
    """Run the snake through a piece. Returns its pixels, whether it settled, and its contour."""
    origin, region = field.origin, field.force > 0
    if piece.ndim == 3:
        reached, settled = yield from run_front(piece, origin, seed, prompt.sizes, settings)
        return reached, settled, None
    # One contour cannot go around a hole, so it passes over them, and it keeps off other pieces.
    force = np.where(piece & ~region, 1, np.where(region & ~piece, -1, field.force))
    ring = _first_ring(prompt, Region(piece, origin), seed)
    ring, settled = yield from run_snake(force, origin, ring, settings)
    inside = enclosed(ring - origin, piece.shape)
    near = inside | near_vertices(ring - origin, piece.shape, 1.5)
    # The contour decides, but it may not round off a corner that is beyond doubt.
    return np.where(np.abs(force) < _BEYOND_DOUBT, inside, near & piece), settled, ring


def _first_ring(prompt: Prompt, piece: Region, seed: np.ndarray) -> np.ndarray:
    """A snake starts as what the user drew or had, or else as a dot."""
    if prompt.previous is not None:
        kept = prompt.previous.within(piece.origin, piece.end).mask & piece.mask
        if kept.sum() > 4:
            return outline_of(Region(kept, piece.origin))
    return outline_of(prompt.start) if prompt.start else circle(seed, 1.0)

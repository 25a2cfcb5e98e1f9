"""Further points: each changes the object where it is wrong at that point, and nowhere else."""

from collections.abc import Generator
from dataclasses import replace

import numpy as np

from napari_ldf.click_settings import ClickSettings
from napari_ldf.ndimage.gaussian import gaussian
from napari_ldf.result import Frame
from napari_ldf.snake import meaning
from napari_ldf.snake.belief import SURE, Belief, check_size
from napari_ldf.snake.ending import Placement
from napari_ldf.snake.likelihood import gather
from napari_ldf.snake.outline import place
from napari_ldf.snake.pixels import is_taken
from napari_ldf.snake.prompt import Prompt, Region
from napari_ldf.snake.regions import piece_at, pieces_of

# By how much the log-odds must favour a change.
_MARGIN = 0.3


def correct(
    prompt: Prompt, outline: Placement, settings: ClickSettings
) -> Generator[Frame, None, Placement]:
    """Deal with each point that the outline gets wrong, the worst first."""
    points = np.vstack([prompt.include, prompt.exclude])
    adds = np.arange(len(points)) < len(prompt.include)
    free = np.array([not is_taken(prompt, at) for at in points], bool)
    points, adds = points[free], adds[free]
    waiting = np.ones(len(points), bool)
    while (wrong := waiting & (outline.region.holds(points) != adds)).any():
        # Each list is in the order of its clicks, so only the first of each can be next.
        heads = [np.flatnonzero(wrong & (adds == side))[:1] for side in (True, False)]
        index = max(np.concatenate(heads), key=lambda at: outline.region.distance(points[at]))
        waiting[index] = wrong[index] = False
        known = replace(
            prompt.bare(),
            include=points[adds & ~wrong],
            exclude=points[~adds & ~wrong],
            previous=outline.region,
        )
        outline = yield from _correct_at(known, outline, points[index], bool(adds[index]), settings)
    return outline


def _correct_at(
    prompt: Prompt, old: Placement, point: np.ndarray, adds: bool, settings: ClickSettings
) -> Generator[Frame, None, Placement]:
    if not old.region.mask.any():
        old = Placement.of(Region.filling(point, point))
        prompt = replace(prompt, previous=old.region)
    span = np.vstack([old.region.corners(), point])
    check_size(span.min(axis=0), span.max(axis=0))
    belief = yield from meaning.amended(prompt, point, adds)
    seen = Region.filling(belief.origin, belief.end - 1)
    low, high = (
        np.minimum(seen.origin, span.min(axis=0)),
        np.maximum(seen.end, span.max(axis=0) + 1),
    )
    old = old.within(low, high)
    before, side = old.region.mask, 1 if adds else -1
    kept = np.where(before, np.float32(SURE), np.float32(-SURE))
    # A change must be clearly right, and go the way that the point asks for.
    odds = belief.within(low, high).odds - side * _MARGIN
    odds = np.where(seen.within(low, high).mask & (before != adds), odds, kept)
    belief = Belief(odds, low, belief.grain).obeying(prompt.include, 1).obeying(prompt.exclude, -1)
    changed = piece_at((belief.odds > 0) != before, point - low)
    zone = gaussian(changed, np.maximum(belief.grain, 1).tolist()) > 0.03
    zone = (zone | changed) & (before != adds)
    odds = np.where(zone, belief.odds, kept)
    evidence = gather(prompt, replace(belief, odds=odds))
    new = evidence and (yield from place(prompt, evidence, Region(zone, low), settings))
    new = (new or Placement.of(Region.empty(len(low)))).within(low, high)
    mask = np.where(zone, new.region.mask, before)
    for points, value in (prompt.include, True), (prompt.exclude, False):
        mask[*(points[Region.filling(low, high - 1).holds(points)] - low).T] = value
    if not adds and len(prompt.include):
        mask &= ~_cut_off(Region(mask, low), before, prompt.include)
    level = np.where(zone, new.level, old.level)
    return Placement(Region(mask, low), level, old.converged and new.converged, new.contour)


def _cut_off(now: Region, before: np.ndarray, include: np.ndarray) -> np.ndarray:
    """The pixels that were connected to an included point, and no longer are."""
    seeds = (include[now.holds(include)] - now.origin).T
    old, new = pieces_of(before, diagonal=True), pieces_of(now.mask, diagonal=True)
    return before & np.isin(old, old[*seeds]) & ~np.isin(new, new[*seeds])

"""Making an object agree with further points inside and outside it."""

from collections.abc import Callable, Generator, Iterable

import numpy as np

from napari_ldf.result import Frame
from napari_ldf.snake.candidates import NECKS, STAIRS
from napari_ldf.snake.choose import Choice
from napari_ldf.snake.evidence import Evidence, gather
from napari_ldf.snake.prompt import Patch, Prompt, box_of
from napari_ldf.snake.regions import depth_in, hill, padded, pieces_of, strides_of
from napari_ldf.snake.window import neighbours, read_taken

Find = Callable[[np.ndarray], Generator[Frame, None, Evidence | None]]
K = dict(
    t0=1,
    t1=0.25,
    ti=0.35,
    g=0.1,
    gs=0.4,
    rho=0.7,
    amp=2,
    off=0.5,
    alts=3,
    alt=1,
    far=0.8,
    big=6,
    ge=1.0,
)


def correct(
    prompt: Prompt, first: Evidence | None, others: Callable[[], Iterable[Choice]], find: Find
) -> Generator[Frame, None, Evidence | None]:
    """Mend the worst miss first. `others` are the runners-up, and `find` the object at a point.

    A point near the outline moves the outline. One far outside adds its own object, and one deep
    inside calls for a runner-up without it or else cuts its part off.
    """
    points = np.vstack([prompt.include, prompt.exclude])
    wanted = np.arange(len(points)) < len(prompt.include)
    for point in prompt.include[1:]:
        first = first or (yield from find(point))
    if first is None:
        return None
    region, softness = first.region, first.softness
    # The click itself may lie just outside its object.
    handled = (np.arange(len(points)) == 0) & (len(prompt.include) > 0)
    while (wrong := (region.holds(points) != wanted) & ~handled).any() and region.mask.any():
        region = _with_room(region, prompt, points[wrong & wanted])
        inside = depth_in(region.mask, prompt.sizes, max(region.mask.shape))
        radius = float(inside.max())
        misses = [
            _miss(region, inside, p, prompt) if w else 0 for p, w in zip(points, wrong, strict=True)
        ]
        worst = int(np.argmax(misses))
        point, miss, handled[worst] = points[worst], misses[worst], True
        changed = None
        if wanted[worst] and miss > K["t0"] + K["ti"] * radius:
            part = yield from find(point)
            changed = part and _joined(region, part.region, prompt)
            if changed and not changed.holds(point[None])[0]:
                changed = None
        elif not wanted[worst] and miss > K["t0"] + K["t1"] * radius:
            if K["alt"]:
                changed = yield from _runner_up(prompt, others(), region, point)
            changed = changed or _without(region, inside, point, prompt)
        region = changed or _shifted(region, point, miss, radius, softness, prompt)
    if region is first.region:
        return first
    region = _obeying(_with_room(region, prompt, prompt.include), prompt)
    level = region.mask - np.float32(0.5)
    return Evidence(region, level, softness) if region.mask.any() else None


def _with_room(region: Patch, prompt: Prompt, points: np.ndarray, room: int = 4) -> Patch:
    """The region in a box that holds the points too."""
    corners = (
        np.vstack([*region.bounds(), points])
        if region.mask.any()
        else np.vstack([region.origin, points])
    )
    low, high = corners.min(axis=0) - room, corners.max(axis=0) + room + 1
    return region.within(np.maximum(low, 0), np.minimum(high, prompt.shape))


def _squares(region: Patch, point: np.ndarray, prompt: Prompt) -> np.ndarray:
    """The squared distance from a point to each pixel of the region's box."""
    axes = np.ix_(*map(np.arange, region.origin - point, region.end - point))
    return sum((axis * size) ** 2 for axis, size in zip(axes, prompt.sizes, strict=True))


def _miss(region: Patch, inside: np.ndarray, point: np.ndarray, prompt: Prompt) -> float:
    """How far a point lies from the other side of the outline."""
    if region.holds(point[None])[0]:
        return float(inside[*(point - region.origin)])
    return float(np.sqrt(_squares(region, point, prompt)[region.mask].min()))


def _shifted(
    region: Patch, point: np.ndarray, miss: float, radius: float, softness: float, prompt: Prompt
) -> Patch:
    """Move the outline past a point, which is taken to lie in the middle of what is wrong.

    The move fades with distance. Of a soft edge, whose place is a matter of taste, part of it
    applies all round.
    """
    from scipy import ndimage

    grow = not region.holds(point[None])[0]
    if grow and miss > K["far"] * radius + 2:
        return Patch(
            region.mask | (_squares(region, point, prompt) <= (radius / 2) ** 2), region.origin
        )
    shift = K["amp"] * miss - K["off"]
    region = _with_room(region, prompt, point[None], int(shift) + 2)
    moving = ~region.mask if grow else region.mask
    distance = ndimage.gaussian_filter(
        depth_in(moving, prompt.sizes, shift + 3)
        - depth_in(~moving, prompt.sizes, 4)
        - (moving - 0.5),
        0.8 / np.array(prompt.sizes),
    )
    everywhere = (K["g"] + K["gs"] * softness) * (1 if grow else K["ge"])
    width = max(K["rho"] * radius, shift)
    nearby = np.exp(_squares(region, point, prompt) / (-2 * width**2))
    flipped = moving & (distance < (shift - 0.5) * (everywhere + (1 - everywhere) * nearby))
    return Patch(region.mask ^ flipped, region.origin)


def _joined(region: Patch, part: Patch, prompt: Prompt) -> Patch:
    """Both regions, and the seam between them if they nearly touch."""
    region = _with_room(region, prompt, np.array(part.bounds()))
    other, ones = part.within(region.origin, region.end).mask, (1.0,) * len(prompt.shape)
    apart = depth_in(~region.mask, ones, 5) + depth_in(~other, ones, 5)
    return Patch(region.mask | other | (apart <= 4), region.origin)


def _runner_up(
    prompt: Prompt, others: Iterable[Choice], region: Patch, point: np.ndarray
) -> Generator[Frame, None, Patch | None]:
    """The best of the first few runners-up that leaves out a point, but keeps the others."""
    kept = prompt.include[region.holds(prompt.include)]
    for _, choice in zip(range(int(K["alts"])), others, strict=False):
        if choice.candidate.size < np.count_nonzero(region.mask) * np.prod(prompt.sizes):
            found = yield from gather(prompt, choice._replace(compact=not choice.candidate.rim))
            if found and not found.region.holds(point[None])[0] and found.region.holds(kept).all():
                return found.region
    return None


def _without(region: Patch, inside: np.ndarray, point: np.ndarray, prompt: Prompt) -> Patch:
    """Cut off the part that holds a point: at its neck, or else midway to the included points."""
    state, cells = padded(region.mask)
    strides = strides_of(state.shape)
    around, seed = neighbours(len(point)) @ strides, (point - region.origin + 1) @ strides
    part = np.zeros(state.shape, bool)
    height = np.pad(inside, 1).ravel()
    part.flat[hill(cells, height, around, seed, NECKS["slight neck"], STAIRS)] = True
    part = part[(slice(1, -1),) * len(point)]
    kept = prompt.include[Patch(part, region.origin).holds(prompt.include)]
    if len(kept):
        # The line on which two overlapping discs cross.
        powers = [
            _squares(region, p, prompt) - inside[*(p - region.origin)] ** 2 for p in (point, *kept)
        ]
        part &= powers[0] < np.min(powers[1:], axis=0)
        if not part[*(point - region.origin)] or Patch(part, region.origin).holds(kept).any():
            return None
    return Patch(region.mask & ~part, region.origin)


def _obeying(region: Patch, prompt: Prompt) -> Patch:
    """The region with every point on its right side, less the pieces that no point asks for."""
    mask = region.mask.copy()
    for points, value in (prompt.include[1:], True), (prompt.exclude, False):
        for point in points[region.holds(points) != value]:
            mask[_squares(region, point, prompt) <= 2] = value
    mask &= ~read_taken(prompt, box_of(region.origin, region.end))
    labels = pieces_of(mask)
    if not mask.any():
        return Patch(mask, region.origin)
    asked = [labels[mask][_squares(region, p, prompt)[mask].argmin()] for p in prompt.include]
    return Patch(np.isin(labels, asked), region.origin)

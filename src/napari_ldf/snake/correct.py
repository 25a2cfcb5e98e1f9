"""Making an object agree with further points inside and outside it."""

from collections.abc import Callable, Generator

import numpy as np

from napari_ldf.result import Frame
from napari_ldf.snake import reshape
from napari_ldf.snake.choose import Choice
from napari_ldf.snake.evidence import Evidence, gather
from napari_ldf.snake.prompt import Patch, Prompt
from napari_ldf.snake.regions import depth_in

K = dict(t0=2, t1=0.25, ti=0.5, alts=2, rg=0.06, rad=0.4)
Find = Callable[[np.ndarray], Generator[Frame, None, Evidence | None]]
Others = Callable[[np.ndarray], list[Choice]]


def correct(
    prompt: Prompt, first: Evidence, others: Others, find: Find
) -> Generator[Frame, None, Evidence | None]:
    """Mend the worst miss first.

    A point near the outline moves the outline. One far outside adds the object that `find` gives
    there. One deep inside calls for one of the `others` without it, or else cuts its part off.
    """
    points = np.vstack([prompt.include, prompt.exclude])
    wanted = np.arange(len(points)) < len(prompt.include)
    # The click itself may lie just outside its object.
    pending = np.arange(len(points)) > 0
    region = first.region
    while (wrong := (region.holds(points) != wanted) & pending).any() and region.mask.any():
        region = reshape.with_room(region, prompt, points[wrong])
        inside = depth_in(region.mask, prompt.sizes, max(region.mask.shape))
        misses = [_miss(region, inside, point, prompt) for point in points[wrong]]
        worst = np.flatnonzero(wrong)[np.argmax(misses)]
        point, miss, radius, pending[worst] = points[worst], max(misses), inside.max(), False
        changed = None
        if wanted[worst] and miss > K["t0"] + K["ti"] * radius:
            part = yield from find(point)
            if part and part.region.holds(point[None])[0]:
                changed = reshape.joined(region, part.region, prompt)
        elif not wanted[worst] and miss > K["t0"] + K["t1"] * radius:
            changed = reshape.opened(region, first, point, prompt)
            changed = changed or (
                yield from _runner_up(prompt, others(point), region, inside, point)
            )
            changed = changed or reshape.without(region, inside, point, prompt)
        region = changed or reshape.shifted(region, point, miss, radius, first.softness, prompt)
    if region is first.region:
        return first
    if not region.mask.any():
        return None
    region = reshape.obeying(region, prompt)
    return Evidence(region, region.mask - np.float32(0.5), first.softness)


def _miss(region: Patch, inside: np.ndarray, point: np.ndarray, prompt: Prompt) -> float:
    """How far a point lies from the other side of the outline."""
    if region.holds(point[None])[0]:
        return float(inside[*(point - region.origin)])
    return float(np.sqrt(reshape.squares(region, point, prompt)[region.mask].min()))


def _runner_up(
    prompt: Prompt, others: list[Choice], region: Patch, inside: np.ndarray, point: np.ndarray
) -> Generator[Frame, None, Patch | None]:
    """A rounded runner-up, no mere speck, that leaves out a point but keeps the included ones."""
    kept = prompt.include[region.holds(prompt.include)]
    least = K["rad"] * inside[*(kept - region.origin).T].max(initial=0)
    rounded = [
        c
        for c, _ in others
        if not c.rim and c.roughness < K["rg"] and c.radius * c.window.scale > least
    ]
    for candidate in rounded[: K["alts"]]:
        found = yield from gather(prompt, Choice(candidate, True))
        if found and not found.region.holds(point[None])[0] and found.region.holds(kept).all():
            return found.region
    return None

"""Making an object agree with further points inside and outside it."""

from collections.abc import Callable, Generator

import numpy as np

from napari_ldf.result import Frame
from napari_ldf.snake import reshape
from napari_ldf.snake.choose import Choice
from napari_ldf.snake.evidence import Evidence, gather
from napari_ldf.snake.merit import POOR
from napari_ldf.snake.prompt import Patch, Prompt
from napari_ldf.snake.regions import depth_in

Find = Callable[[np.ndarray], Generator[Frame, None, Evidence | None]]
Others = Callable[[np.ndarray], list[Choice]]


def correct(
    prompt: Prompt, first: Evidence, others: Others, find: Find
) -> Generator[Frame, None, Evidence]:
    """Mend the worst miss first.

    A point near the outline moves the outline. One far outside adds the object that `find` gives
    there. One deep inside calls for one of the `others` without it, or else cuts its part off.
    """
    points = np.vstack([prompt.include, prompt.exclude])
    wanted = np.arange(len(points)) < len(prompt.include)
    # The click itself may lie just outside its object.
    pending = np.arange(len(points)) > 0
    region = first.region
    while (wrong := (region.holds(points) != wanted) & pending).any():
        region = reshape.with_room(region, prompt, points[wrong])
        inside = depth_in(region.mask, prompt.sizes, max(region.mask.shape))
        misses = [_miss(region, inside, point, prompt) for point in points[wrong]]
        worst = np.flatnonzero(wrong)[np.argmax(misses)]
        point, miss, radius, pending[worst] = points[worst], max(misses), inside.max(), False
        changed = None
        if wanted[worst] and miss > 2 + radius / 2:
            part = yield from find(point)
            if part and part.region.holds(point[None])[0]:
                changed = reshape.joined(region, part.region, prompt)
        elif not wanted[worst] and miss > 2 + radius / 4:
            changed = reshape.opened(region, first, point, prompt)
            changed = changed or (
                yield from _runner_up(prompt, others(point), region, inside, point)
            )
            changed = changed or reshape.without(region, inside, point, prompt)
        changed = changed or reshape.shifted(region, point, miss, radius, first.softness, prompt)
        region = changed if changed.mask.any() else region
    if region is first.region:
        return first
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
    least = 0.4 * inside[*(kept - region.origin).T].max(initial=0)
    rounded = [c for c, _ in others if not c.rim and c.roughness < POOR and c.thickness > least]
    for candidate in rounded[:2]:
        found = yield from gather(prompt, Choice(candidate, True))
        if found and not found.region.holds(point[None])[0] and found.region.holds(kept).all():
            return found.region
    return None

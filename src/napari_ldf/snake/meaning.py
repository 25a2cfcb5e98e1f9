"""What a prompt may mean, and how a point amends an object, in a plane or in a volume."""

from collections.abc import Generator, Iterator
from itertools import zip_longest

import numpy as np

from napari_ldf.click_settings import ClickSettings
from napari_ldf.ndimage.gaussian import gaussian
from napari_ldf.result import Frame
from napari_ldf.snake import proposals, volume
from napari_ldf.snake.belief import SURE, Belief
from napari_ldf.snake.likelihood import Evidence, gather
from napari_ldf.snake.limbs import follow_limbs
from napari_ldf.snake.prompt import Prompt, Region
from napari_ldf.snake.regions import innermost, piece_at


def objects(prompt: Prompt, settings: ClickSettings) -> Iterator[Frame | tuple[Evidence, bool]]:
    """The objects that a prompt may mean, best first, and whether each is a bright one."""
    return _in_plane(prompt, settings) if len(prompt.shape) == 2 else _in_volume(prompt, settings)


def _in_plane(prompt: Prompt, settings: ClickSettings) -> Iterator[Frame | tuple[Evidence, bool]]:
    for proposal, whole in proposals.meanings(prompt, settings):
        belief = Belief.of(proposal, prompt.shape).at(prompt.include)
        if evidence := gather(prompt, belief.obeying(prompt.include, 1)):
            yield (yield from follow_limbs(prompt, evidence, whole)), proposal.bright


def _in_volume(prompt: Prompt, settings: ClickSettings) -> Iterator[Frame | tuple[Evidence, bool]]:
    if len(prompt.include):
        point = prompt.include[0]
    elif prompt.start is not None:
        point = innermost(prompt.start.mask, prompt.sizes) + prompt.start.origin
    else:
        assert prompt.box is not None
        point = prompt.box.sum(axis=0) // 2
    planes = {axis: prompt.plane(axis, point[axis]) for axis in volume.plane_axes(prompt)}
    for found in zip_longest(*(proposals.meanings(plane, settings) for plane in planes.values())):
        seen = {axis: each[0] for axis, each in zip(planes, found, strict=True) if each}
        if 2 * len(seen) < len(planes):
            return
        sections = {
            axis: Belief.of(each, planes[axis].shape).at(planes[axis].include)
            for axis, each in seen.items()
        }
        belief = yield from volume.complete(prompt, point, sections)
        if evidence := gather(prompt, belief.obeying(prompt.include, 1)):
            yield evidence, max(seen.values(), key=lambda each: each.quality).bright


def amended(prompt: Prompt, point: np.ndarray, adds: bool) -> Generator[Frame, None, Belief]:
    """The prior's view of the previous object, given that it is wrong at a point."""
    if len(prompt.shape) == 2:
        return _neighbour(prompt, point, adds) or Belief.of(
            proposals.amended(prompt, point, adds), prompt.shape
        )
    changes = {}
    for axis in volume.plane_axes(prompt):
        plane, pixel = prompt.plane(axis, point[axis]), np.delete(point, axis)
        if plane.previous is None:
            found = proposals.best_at(plane, pixel)[0]
        else:
            found = proposals.amended(plane, pixel, adds)
        now = Belief.of(found, plane.shape).region
        before = (plane.previous or Region.empty(2)).within(now.origin, now.end).mask
        changed = now.mask & ~before if adds else before & ~now.mask
        changes[axis] = Region(piece_at(changed, pixel - now.origin), now.origin)
    return (yield from volume.amended(prompt, point, changes, adds))


def _neighbour(prompt: Prompt, point: np.ndarray, adds: bool) -> Belief | None:
    """The previous object with, or without, the object that a click at the point would give.

    This serves where the prior cannot tell what belongs together: for a point far from the
    object, and for a point in a clump of which no part has been clicked.
    """
    previous = prompt.previous
    assert previous is not None
    first, last = previous.corners()
    far = (np.maximum(first - point, point - last) > (last - first) / 2).any()
    if not far if adds else len(prompt.include):
        return None
    proposal, quality = proposals.best_at(prompt, point)
    other = Belief.of(proposal, prompt.shape).at(point[None])
    region = other.region
    shared = np.count_nonzero(region.mask & previous.within(region.origin, region.end).mask)
    share = shared / max(int(np.count_nonzero(region.mask)), 1)
    most = shared >= 0.75 * np.count_nonzero(previous.mask)
    # What is added lies apart from the object or holds it; what is removed is a part of it.
    if quality < 0.5 or not ((share == 0 or most) if adds else (share > 0.8 and not most)):
        return None
    low, high = np.minimum(first, region.origin), np.maximum(last + 1, region.end)
    before, odds = previous.within(low, high).mask, other.within(low, high).odds
    if adds:
        return Belief(
            np.maximum(odds, np.float32(SURE) * (2 * before - np.float32(1))), low, other.grain
        )
    # What is taken away goes with its rim, or a shell of it would stay.
    sigmas = (2 * np.maximum(other.grain, 1)).tolist()
    rest = before & (odds <= 0)
    rest &= (gaussian(rest, sigmas) > 0.4) | (gaussian(odds > 0, sigmas) < 0.05)
    return Belief(np.where(rest, np.float32(SURE), np.float32(-SURE)), low, other.grain)

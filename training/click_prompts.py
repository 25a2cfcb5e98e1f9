"""Simulated users: clicks, boxes, rough outlines, and corrections of the network's own masks."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import cv2
import numpy as np
import torch

from napari_ldf.prior.click_inputs import SIDES, SIZE, Marks, Window, encode
from training.click_scenes import Prepared, Target
from training.scenes.fields import Rng, blur, log_uniform, pick, rotation, sign, warp

_LINEAR = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
_NEAREST = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
_NO_POINTS = np.empty((0, 2))

Sizes = dict[tuple[float, float], float]
"""How often a window is how many times as wide as its object needs."""
NEAR_SIZES: Sizes = {(0.9, 3.5): 6.2, (3.5, 14): 1.3, (0.35, 0.9): 1.6, (0.06, 0.35): 0.9}
ALL_SIZES: Sizes = {(0.9, 3.5): 5.6, (3.5, 30): 2.1, (0.35, 0.9): 1.3, (0.06, 0.35): 1.0}
Aim = dict[float, float]
"""How often a click lies at least how deep in its region, as a share of the greatest depth."""
CAREFUL: Aim = {0.97: 5.5, 0.6: 2.7, 0.01: 1.8}
CARELESS: Aim = {0.3: 1, 0.01: 1}


@dataclass(frozen=True, eq=False)
class Drawn:
    """A mask of `SIZE` by `SIZE` samples, and the window that it covers."""

    mask: np.ndarray
    window: Window

    def within(self, window: Window) -> np.ndarray:
        first = self.window.to_samples(window.to_pixels(np.zeros(2)))
        return _resample(self.mask, np.diag(window.step / self.window.step), first, SIZE)

    def span(self) -> np.ndarray:
        samples = np.argwhere(self.mask > 0.5)
        return self.window.to_pixels(np.array([samples.min(0) - 0.5, samples.max(0) + 0.5]))


@dataclass(frozen=True, eq=False)
class Example:
    """A prompt in a view of a scene. `view` turns the view's coordinates into the scene's."""

    scene: Prepared
    target: Target | None
    view: np.ndarray
    window: Window
    include: np.ndarray = field(default_factory=lambda: _NO_POINTS)
    exclude: np.ndarray = field(default_factory=lambda: _NO_POINTS)
    box: np.ndarray | None = None
    guide: Drawn | None = None
    previous: Drawn | None = None
    rarity: float = 1.0

    def marks(self) -> Marks:
        window = self.window
        return Marks(
            window.to_samples(self.include),
            window.to_samples(self.exclude),
            None if self.box is None else window.to_samples(self.box),
            self.guide and self.guide.within(window),
            self.previous and self.previous.within(window),
        )

    def values(self, rng: Rng) -> np.ndarray:
        """The window's samples, channels first, NaN outside the scene."""
        # Large windows are read with a stride in use, so some aliasing is right.
        level = int(np.clip(np.log2(self.window.step.min()) - 2 * rng.random(), 0, 2))
        values = np.atleast_3d(
            self._averaged(self.scene.pyramid[level], np.zeros(2), 2**level, True)
        )
        values[_resample(self.scene.inside, *self._frame, SIZE, _NEAREST) == 0] = np.nan
        return values.transpose(2, 0, 1)

    def truth(self) -> np.ndarray:
        """The share of each sample that the object covers."""
        if self.target is None:
            return np.zeros((SIZE, SIZE), np.float32)
        share = self._averaged(self.target.mask.astype(np.float32), self.target.origin)
        # Where pixels are larger than samples, interpolation has blurred the outline.
        return ((share - 0.5) / min(float(self.window.step.mean()), 1) + 0.5).clip(0, 1)

    def clump(self) -> np.ndarray:
        if self.target is None:
            return np.zeros((SIZE, SIZE), bool)
        return _resample(self.target.clumps, *self._frame, SIZE, _NEAREST) == self.target.clump

    def area(self) -> float:
        """The whole object's area, in samples."""
        pixels = 0 if self.target is None else np.count_nonzero(self.target.mask)
        return pixels / abs(np.linalg.det(self._frame[0]))

    def span(self) -> np.ndarray:
        """The object's tight box in the view."""
        assert self.target is not None
        rim = self.target.rim @ np.linalg.inv(self.view).T
        return np.array([rim.min(0) - 0.5, rim.max(0) + 0.5])

    @cached_property
    def _frame(self) -> tuple[np.ndarray, np.ndarray]:
        return self.view * self.window.step, self.view @ self.window.to_pixels(np.zeros(2))

    def _averaged(
        self, array: np.ndarray, origin: np.ndarray, coarser: int = 1, extend: bool = False
    ) -> np.ndarray:
        matrix, first = self._frame
        matrix, first = matrix / coarser, (first - origin) / coarser
        border = cv2.BORDER_REPLICATE if extend else cv2.BORDER_CONSTANT
        if np.abs(matrix).max() < 0.9:
            return _resample(array, matrix, first, SIZE, border=border)
        fine = _resample(array, matrix / 2, first - matrix.sum(1) / 4, 2 * SIZE, border=border)
        return cv2.resize(fine, (SIZE, SIZE), interpolation=cv2.INTER_AREA)


class Batch:
    """Examples as tensors. The `plain` ones lack the map of what is connected to the click."""

    def __init__(self, examples: list[Example], rng: Rng, plain: bool = False) -> None:
        inputs = np.concatenate([encode(e.values(rng)[None], [e.marks()]) for e in examples])
        if plain:
            inputs[:, 7] = inputs[:, 7].clip(0)
        self.windows = torch.from_numpy(inputs).contiguous(memory_format=torch.channels_last)
        self.seen = 1 - self.windows[:, 4]
        self.truth = torch.tensor(np.stack([example.truth() for example in examples]))
        self.area = torch.tensor([example.area() for example in examples], dtype=torch.float32)

    def judge(self, masks: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The masks that the network found, and their IoU with the whole objects."""
        found, within = (masks[:, 0] > 0) * self.seen, self.truth.sum((1, 2))
        shared = (found * self.truth).sum((1, 2))
        return found, shared / (
            found.sum((1, 2)) + torch.maximum(self.area, within) - shared + 1e-6
        )


def _resample(
    array: np.ndarray,
    matrix: np.ndarray,
    first: np.ndarray,
    size: int,
    flags: int = _LINEAR,
    border: int = cv2.BORDER_CONSTANT,
) -> np.ndarray:
    """``array[first + matrix @ index]`` for each index of a square."""
    affine = np.column_stack([matrix[::-1, ::-1], first[::-1]])
    return cv2.warpAffine(array, affine, (size, size), flags=flags, borderMode=border)


def _view(rng: Rng) -> np.ndarray:
    flip = np.diag([sign(rng), sign(rng)])
    if rng.random() < 0.4:
        return flip[:: int(sign(rng))]
    return flip @ rotation(rng.uniform(0, 7)) * np.exp(rng.normal(0, 0.13) * np.array([1, -1]))


def _inner_point(rng: Rng, depth: np.ndarray, aim: Aim = CAREFUL) -> np.ndarray:
    least = pick(rng, aim) * depth.max()
    return np.array(np.unravel_index(rng.choice(np.flatnonzero(depth >= least)), depth.shape))


def _start(rng: Rng, scene: Prepared, target: Target | None) -> Example:
    return Example(scene, target, _view(rng), Window(np.zeros(2), np.ones(2)))


def click(
    rng: Rng, scene: Prepared, target: Target, sizes: Sizes = NEAR_SIZES, aim: Aim = CAREFUL
) -> Example:
    """A first click, in a window that suits the object, or is too small or too large for it."""
    example = _start(rng, scene, target)
    point = np.linalg.solve(example.view, _inner_point(rng, target.depth, aim) + target.origin)
    ratios = pick(rng, sizes)
    side = 2 * np.abs(example.span() - point).max() * log_uniform(rng, *ratios)
    side = np.clip(side, log_uniform(rng, 16, 28), 3 * len(scene.pyramid[0]))
    # In use every size is tried alike, so the scores must weigh the rare ones more.
    rarity = np.log(ratios[1] / ratios[0]) / sizes[ratios] * 2.5
    window = Window(point, np.full(2, side))
    return replace(example, window=window, include=point[None], rarity=float(min(rarity, 2.5)))


def any_click(rng: Rng, scene: Prepared, target: Target) -> Example:
    return click(rng, scene, target, ALL_SIZES)


def careless_click(rng: Rng, scene: Prepared, target: Target) -> Example:
    return click(rng, scene, target, ALL_SIZES, CARELESS)


def ladder(rng: Rng, scene: Prepared, target: Target | None) -> list[Example]:
    """One click, on an object or on bare background, in every window that is tried in use."""
    example = _start(rng, scene, target)
    pixel = _inner_point(rng, target.depth) + target.origin if target else rng.choice(scene.bare)
    point, zoom = np.linalg.solve(example.view, pixel), log_uniform(rng, 0.6, 1.4)
    reach = max(6 * np.maximum(pixel, scene.inside.shape - pixel).max(), 50)
    windows = [Window(point, np.full(2, side * zoom)) for side in SIDES if side * zoom < reach]
    return [replace(example, window=window, include=point[None]) for window in windows]


def flooded(rng: Rng, scene: Prepared, target: Target) -> Example:
    """A click with all that a threshold connects to it, which may be the object or may leak."""
    example = _start(rng, scene, target)
    pixel = _inner_point(rng, target.depth) + target.origin
    reach = rng.uniform(0.3, 2, (2, 2)) * max(target.mask.shape)
    low, high = (pixel + reach * [[-1], [1]]).clip(0, scene.inside.shape).astype(int)
    grey = blur(scene.pyramid[0][low[0] : high[0], low[1] : high[1]].mean(axis=2), 0.8)
    own = _resample(target.mask, np.eye(2), low - target.origin, max(grey.shape), _NEAREST)
    own = own[: grey.shape[0], : grey.shape[1]]
    inner, outer = grey[own > 0], grey[cv2.dilate(own, np.ones((9, 9), np.uint8)) > own]
    if min(len(inner), len(outer)) > 10:
        step = np.median(inner) - np.median(outer)
        like = (grey - np.median(outer)) * step > step**2 / 2
        spread = np.median(np.abs(outer - np.median(outer)))
        if abs(step) > 4 * spread and like[*np.minimum(pixel - low, np.subtract(like.shape, 1))]:
            pieces = cv2.connectedComponents(like.view(np.uint8), None, 4)[1]
            flood = (pieces == pieces[*np.minimum(pixel - low, high - low - 1)]).view(np.uint8)
            point = np.linalg.solve(example.view, pixel)
            example = replace(example, include=point[None])
            found = replace(example, target=replace(target, mask=flood, origin=low))
            window = Window.around(*found.span()).scaled(rng.uniform(1, 1.2))
            guide = Drawn(replace(found, window=window).truth(), window)
            return replace(example, window=window, guide=guide)
    return any_click(rng, scene, target)


def miss(rng: Rng, scene: Prepared) -> Example:
    """A click on bare background, or the outline of an object that is no longer there."""
    example = _start(rng, scene, None)
    point = np.linalg.solve(example.view, rng.choice(scene.bare))
    if rng.random() < 0.75:
        window = Window(point, np.full(2, log_uniform(rng, 20, 2.5 * len(scene.pyramid[0]))))
        return replace(example, window=window, include=point[None])
    disc = cv2.circle(np.zeros((SIZE, SIZE), np.float32), (32, 32), 20, 1, -1)
    window = Window(point, np.full(2, log_uniform(rng, 12, 50)))
    return _guided(rng, example, Drawn(warp(rng, disc, 3, 30), window))


def any_miss(rng: Rng, scene: Prepared) -> Example:
    """A miss, a click on bare background in the widest of windows, or a box around nothing."""
    example, pixel, chance = _start(rng, scene, None), rng.choice(scene.bare), rng.random()
    point, size = np.linalg.solve(example.view, pixel), len(scene.pyramid[0])
    if chance < 0.12:
        window = Window(point, np.full(2, size * rng.uniform(2, 3)))
        return replace(example, window=window, include=point[None])
    if chance < 0.3:
        # The bare places lie four pixels apart.
        reach = log_uniform(rng, 6, size / 3)
        near = np.count_nonzero(np.hypot(*(scene.bare - pixel).T) < reach)
        if 16 * near > 0.9 * np.pi * reach**2:
            corners = point + reach * rng.uniform(0.4, 0.8, 2) * np.array([[-1], [1]])
            return replace(example, window=Window.around(*corners), box=corners)
    return miss(rng, scene)


def box(rng: Rng, scene: Prepared, target: Target) -> Example:
    """A tight box, or one drawn by hand, perhaps with a click in it."""
    example = _start(rng, scene, target)
    corners = example.span()
    if rng.random() < 0.4:
        slack = rng.normal(0.5, 0.7, (2, 2)).clip(-1) * rng.uniform(0.02, 0.2)
        corners = corners + slack * [[-1], [1]] * (corners[1] - corners[0])
    if rng.random() < 0.08:
        point = np.linalg.solve(example.view, _inner_point(rng, target.depth) + target.origin)
        example = replace(example, include=point[None])
    return replace(example, window=Window.around(*corners), box=corners)


def rough(rng: Rng, scene: Prepared, target: Target) -> Example:
    """A drawn outline, or the object as it was one slice or one frame before."""
    example = _start(rng, scene, target)
    window = Window.around(*example.span())
    mask = replace(example, window=window).truth()
    points = cv2.findNonZero((mask > 0.3).view(np.uint8))
    if points is not None and rng.random() < 0.25:
        cv2.fillConvexPoly(mask, cv2.convexHull(points), 1)
    change = log_uniform(rng, 0.2, 1.6)
    moved = Window(
        window.centre + rng.normal(0, 0.07 * change, 2) * window.sides,
        window.sides * np.exp(change * (rng.normal(0, 0.2) + rng.normal(0, 0.08, 2))),
    )
    guide = Drawn((warp(rng, mask, 2 * change, 20) > 0.5).astype(np.float32), moved)
    return _guided(rng, example, guide) if guide.mask.any() else click(rng, scene, target)


def _guided(rng: Rng, example: Example, guide: Drawn) -> Example:
    span = np.vstack([guide.span(), example.include])
    window = Window.around(span.min(0), span.max(0)).scaled(rng.uniform(1, 1.4))
    return replace(example, window=window, guide=guide, rarity=1.0)


def closer_look(rng: Rng, example: Example, found: np.ndarray) -> Example:
    """The same click again, in a window that is fitted to what was found."""
    return _guided(rng, example, Drawn(found.astype(np.float32), example.window))


def overruled(rng: Rng, scene: Prepared, target: Target) -> Example:
    """A correction of a flawless outline, by someone who means more of it or less.

    The two masks are an object, and either a part of it or the object joined to its neighbours.
    """
    smaller, larger = target, scene.with_neighbour(rng, target)
    if larger is None:
        y, x = np.indices(target.mask.shape) - _inner_point(rng, target.depth)[:, None, None]
        dy, dx = rotation(rng.uniform(0, 7))[0]
        part = target.mask * (dy * y + dx * x < rng.uniform(0.1, 0.3) * max(target.mask.shape))
        smaller, larger = replace(target, mask=part), target
    meant, had = (smaller, larger) if rng.random() < 0.6 else (larger, smaller)
    example = _start(rng, scene, had)
    point = np.linalg.solve(example.view, _inner_point(rng, smaller.depth) + smaller.origin)
    example = replace(example, window=Window.around(*example.span()), include=point[None])
    found = example.truth() > 0.5
    corrected = correction(rng, replace(example, target=meant), found) if found.any() else None
    return corrected or any_click(rng, scene, target)


def correction(rng: Rng, example: Example, found: np.ndarray, wide: bool = False) -> Example | None:
    """A further click on what is wrong with the mask that was found.

    If it adds, `wide` shows it in any of the windows that are tried in use.
    """
    previous = Drawn(found.astype(np.float32), example.window)
    span = np.vstack([previous.span(), example.span()])
    both = Window.around(span.min(0), span.max(0)).scaled(0.75)
    truth, mask = replace(example, window=both).truth() > 0.5, previous.within(both) > 0.5
    parts = []
    for adds, wrong in (True, truth & ~mask), (False, mask & ~truth):
        count, pieces, stats, _ = cv2.connectedComponentsWithStats(wrong.view(np.uint8))
        parts += [(stats[n, -1] * rng.lognormal(0, 0.3), adds, pieces, n) for n in range(1, count)]
    if not parts:
        return None
    _, adds, pieces, number = max(parts, key=lambda part: part[0])
    depth = cv2.distanceTransform((pieces == number).view(np.uint8), cv2.DIST_L2, 3)
    point = both.to_pixels(_inner_point(rng, depth))
    # Someone who corrects an old object has no earlier clicks.
    include, exclude = (
        (example.include, example.exclude) if rng.random() < 0.8 else [_NO_POINTS] * 2
    )
    include = np.vstack([include, point]) if adds else include
    exclude = exclude if adds else np.vstack([exclude, point])
    span = np.vstack([previous.span(), include, point])
    window = Window.around(span.min(0), span.max(0))
    zooms, rarity = {1: 6, 2: 2.5, 0.5: 1} if adds else {1: 9, 0.5: 1}, 1.0
    if wide and adds:
        needed = (2 * np.abs(example.span() - window.centre) / window.sides).max()
        zooms = {0.5: 0.7, 1: 2, 2: 1.5, 4: 1, 8: 0.6}
        zooms[next((zoom for zoom in (1, 2, 4) if zoom > 0.95 * needed), 8)] += 4.2
    zoom = pick(rng, zooms)
    if wide and adds:
        rarity = min(2.2 / zooms[zoom], 2.5)
    zoom *= rng.uniform(0.95, 1.2)
    window = Window(point if zoom < 0.7 else window.centre, window.sides * zoom)
    marks = {"include": include, "exclude": exclude, "previous": previous, "rarity": rarity}
    return Example(example.scene, example.target, example.view, window, **marks)

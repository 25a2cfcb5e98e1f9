"""Which object is meant in a plane: the windows that the prior sees, and the choice among them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from napari_ldf.click_settings import ClickSettings
from napari_ldf.ndimage.gaussian import gaussian
from napari_ldf.prior.click import Proposal, View, compare, propose
from napari_ldf.prior.click_inputs import SIDES, SIZE, Marks, Window
from napari_ldf.snake.pixels import resample_window, sample_image, sample_region, without_glare
from napari_ldf.snake.prompt import Prompt, Region
from napari_ldf.snake.regions import innermost, is_cut, nearest, piece_at

# The smallest few windows around a click are always tried.
_ALWAYS = 4
_MORE_LOOKS = 2
# Qualities: one that ends a search, one that bears out a rough outline, and the least of an
# enclosing object and of any other runner-up.
_GOOD, _LIKELY, _FAIR, _POOR = 0.7, 0.55, 0.35, 0.08
# How probable an object must be at all, and if its outline is good or the user drew one.
_PRESENT, _PRESENT_IF_GOOD = 0.88, 0.4
# So many windows get a closer look if none is good.
_RIVALS = 3
# An object that lacks a part is shown in windows this many times as wide as what is known of it.
_ZOOMS = 1, 2, 4, 8


class Search(NamedTuple):
    """The windows' proposals, their qualities, and the probability that there is an object."""

    found: list[Proposal]
    qualities: np.ndarray
    presence: float

    def ranked(self) -> list[int]:
        return np.argsort(-self.qualities, kind="stable").tolist()


def look(prompt: Prompt, window: Window) -> Proposal:
    """Show the prior one window with the prompt's marks."""
    return propose([_view(prompt, window)])[0]


def _view(prompt: Prompt, window: Window, guide: np.ndarray | None = None) -> View:
    if guide is None and prompt.start is not None:
        guide = sample_region(prompt.start, window)
    marks = Marks(
        window.to_samples(prompt.include),
        window.to_samples(prompt.exclude),
        None if prompt.box is None else window.to_samples(_edges(prompt.box)),
        guide,
        None if prompt.previous is None else sample_region(prompt.previous, window),
    )
    values = sample_image(prompt, window)
    if len(prompt.include) and prompt.previous is None:
        values = without_glare(values, marks.include[0])
    return View(window, values, marks)


def look_at_each(prompt: Prompt, windows: Sequence[Window]) -> list[Proposal]:
    # The last is the largest, and reading it first serves the others of a lazy image too.
    return propose([_view(prompt, window) for window in windows[::-1]])[::-1]


def window_around(prompt: Prompt, *pixels: np.ndarray) -> Window:
    """The window that suits an object with these rows of pixels."""
    low, high = _edges(np.vstack(pixels))
    return Window.around(low, high, np.array(prompt.sizes))


def _edges(pixels: np.ndarray) -> np.ndarray:
    return np.array([pixels.min(axis=0) - 0.5, pixels.max(axis=0) + 0.5])


def meanings(prompt: Prompt, settings: ClickSettings) -> Iterator[tuple[Proposal, bool]]:
    """What a click, a box or a rough outline may mean, best first; nothing on bare background.

    With each comes whether it is meant to take in all that it touches.
    """
    first = _first_looks(prompt, settings)
    (found, qualities, presence), ranked = first, first.ranked()
    if settings.polarity != "auto":
        ranked = [at for at in ranked if found[at].bright == (settings.polarity == "bright")]
    least = _PRESENT_IF_GOOD if qualities.max() > _GOOD else _PRESENT
    if not ranked or (presence <= least and not prompt.insists):
        return
    winner, best = (0, found[0]) if prompt.box is not None else _winner(prompt, first, ranked)
    if settings.split:
        yield best, False
    yield _clump(prompt, [best, *found[winner:]]), True
    if prompt.box is None:
        yield from ((each, False) for each in _enclosing(prompt, best))
    for at in ranked:
        if at != winner and qualities[at] > _POOR:
            yield closer(prompt, found[at]), False


def _first_looks(prompt: Prompt, settings: ClickSettings) -> Search:
    if prompt.box is None and prompt.start is None:
        first = search(prompt, everywhere=not settings.split)
        return (
            first if first.qualities.max() > _LIKELY else _further_in(prompt, first.found) or first
        )
    only = traced(prompt) if prompt.box is None else look(prompt, window_around(prompt, prompt.box))
    if prompt.start and only.quality < _LIKELY:
        # An outline that shows no object may lie well within one.
        middle = innermost(prompt.start.mask, prompt.sizes) + prompt.start.origin
        return search(replace(prompt, start=None, include=np.vstack([prompt.include, middle])[:1]))
    return Search([only], np.ones(1), only.presence)


def _further_in(prompt: Prompt, ladder: list[Proposal]) -> Search | None:
    """A search from deeper in the clicked region, if it finds a good object that holds the click.

    A click near the rim of a large object is on the rim in every window that shows the object.
    """
    near, middle = ladder[:_ALWAYS][-1], np.full(2, SIZE // 2)
    grey, known = near.values.mean(axis=0), ~np.isnan(near.values[0])
    unlike = np.abs(gaussian(np.where(known, grey - grey[*middle], 0), (0.7, 0.7)))
    like = piece_at(known & (unlike < unlike.max() / 2), middle)
    if not like.any():
        return None
    point = np.rint(near.window.to_pixels(innermost(like, (1, 1)))).astype(int)
    deeper = search(replace(prompt, include=point.clip(0, np.subtract(prompt.shape, 1))[None]))
    best = deeper.found[deeper.qualities.argmax()]
    if deeper.qualities.max() < _GOOD or not (best.odds > 0).any():
        return None
    click = best.window.to_samples(prompt.include[0])
    return deeper if np.abs(nearest(best.odds > 0, click) - click).max() < 1.5 else None


def _enclosing(prompt: Prompt, inner: Proposal) -> Iterator[Proposal]:
    """What the object lies in, if anything: the answer to a click once it is painted over."""
    mask, found = _main_piece(prompt, inner.odds, inner.window).astype(np.float32), []
    for window in map(inner.window.scaled, (1.5, 3, 6)):
        values = sample_image(prompt, window)
        near = gaussian(np.fmax(resample_window(mask, inner.window, window), 0), (1.5, 1.5))
        ring = (near > 0.005) & (near < 0.1) & ~np.isnan(values[0])
        if ring.any():
            values[:, near > 0.1] = np.median(values[:, ring], axis=1)[:, None]
            click = window.to_samples(window.centre[None])
            found += propose([View(window, values, Marks(click, click[:0]))])
    found = [each for each in found if each.quality > _FAIR]
    yield from sorted(found, key=lambda each: -each.quality)[:1]


def amended(prompt: Prompt, point: np.ndarray, adds: bool) -> Proposal:
    """The previous object, put right at a point. What is missing there may reach far."""
    assert prompt.previous is not None
    window = window_around(prompt, prompt.previous.corners(), prompt.include, point)
    gap = prompt.previous.distance(point)
    if gap < 1.5 * window.step.min() and window.sides.min() > 2 * SIZE:
        # The point is too near the outline for a window of the whole object to show why.
        sides = np.clip(SIZE * gap / 3, SIZE, window.sides.max() / 2) / np.array(prompt.sizes)
        return look(prompt, Window(point.astype(float), sides))
    if not adds:
        return look(prompt, window)
    found = look_at_each(prompt, [window.scaled(zoom) for zoom in _ZOOMS])
    whole = [
        each for each in found if not is_cut(piece_at(each.odds > 0, each.window.to_samples(point)))
    ]
    return max(whole or found[-1:], key=lambda each: each.quality)


def traced(prompt: Prompt) -> Proposal:
    """The object that the prompt's rough outline is about."""
    assert prompt.start is not None
    return look(prompt, window_around(prompt, prompt.start.corners(), prompt.include).scaled(1.2))


def search(prompt: Prompt, everywhere: bool = False) -> Search:
    """Look through ever larger windows around the click, until two have outgrown a good object."""
    point, sizes = prompt.include[0].astype(float), np.array(prompt.sizes)
    reach = (np.maximum(point + 1, prompt.shape - point) * sizes).max()
    windows = [Window(point, side / sizes) for side in SIDES if side < max(6 * reach, 50)]
    found = look_at_each(prompt, windows[:_ALWAYS])
    while True:
        qualities, presence = compare(found)
        good = qualities.max() > _GOOD and not everywhere
        wanted = min(int(qualities.argmax()) + 3 if good else len(found) + 2, len(windows))
        if wanted <= len(found):
            return Search(found, qualities, presence)
        found += look_at_each(prompt, windows[len(found) : wanted])


def best_at(prompt: Prompt, point: np.ndarray) -> tuple[Proposal, float]:
    """What a first click at a point would mean, and its quality."""
    alone = replace(prompt.bare(), include=point[None])
    first = search(alone)
    return _winner(alone, first, first.ranked())[1], float(first.qualities.max())


def _winner(prompt: Prompt, first: Search, ranked: list[int]) -> tuple[int, Proposal]:
    """Which of the best windows holds up best on a closer look, and that look."""
    found, qualities, _ = first
    rivals = ranked[: 1 if qualities[ranked[0]] > _GOOD else _RIVALS]
    views = {at: view for at in rivals if (view := _fitted_view(prompt, found[at]))}
    if not views:
        return ranked[0], found[ranked[0]]
    looks = dict(zip(views, propose(list(views.values())), strict=True))
    winner = max(looks, key=lambda at: qualities[at] + looks[at].quality)
    return winner, _uncut(prompt, looks[winner])


def closer(prompt: Prompt, proposal: Proposal) -> Proposal:
    """Look again through a window that is fitted to the mask."""
    view = _fitted_view(prompt, proposal)
    return _uncut(prompt, propose([view])[0]) if view else proposal


def _uncut(prompt: Prompt, proposal: Proposal) -> Proposal:
    """Look again while the mask outgrows its window."""
    for _ in range(_MORE_LOOKS):
        cut = is_cut(_main_piece(prompt, proposal.odds, proposal.window))
        if not (view := cut and _fitted_view(prompt, proposal)):
            break
        proposal = propose([view])[0]
    return proposal


def _fitted_view(prompt: Prompt, proposal: Proposal) -> View | None:
    """A window that suits a proposal's mask, with that mask as the guide."""
    mask, old = _main_piece(prompt, proposal.odds, proposal.window), proposal.window
    if not mask.any():
        return None
    span = old.to_pixels(_edges(Region(mask, np.zeros(2, int)).corners()))
    window = window_around(prompt, span + np.array([[0.5], [-0.5]]), prompt.include).scaled(1.1)
    return _view(prompt, window, np.fmax(resample_window(mask.astype(np.float32), old, window), 0))


def _clump(prompt: Prompt, widening: list[Proposal]) -> Proposal:
    """The object with all that it touches, from the first window that holds that."""
    for proposal in widening:
        if not is_cut(_main_piece(prompt, proposal.clump, proposal.window)):
            break
    return replace(proposal, odds=proposal.clump)


def _main_piece(prompt: Prompt, odds: np.ndarray, window: Window) -> np.ndarray:
    """A window's mask, cut down to the piece at the click if there is one."""
    if not len(prompt.include):
        return odds > 0
    return piece_at(odds > 0, window.to_samples(prompt.include[0]))

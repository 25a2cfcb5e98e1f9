"""Which of the candidates a click means.

First the region with the most convincing outline wins. Then, if that region is a clump, the
rounded part of it under the click takes its place.
"""

import math
from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from napari_ldf.result import Frame
from napari_ldf.snake.candidates import Candidate, components, pieces
from napari_ldf.snake.merit import (
    GOOD,
    POOR,
    continues,
    is_own_object,
    is_possible,
    is_sharp,
    match,
    merit,
    stands_out,
)
from napari_ldf.snake.prompt import Patch, Prompt
from napari_ldf.snake.window import REACH, look

# Windows grow at least to the first scale, as a speck may lie in something larger, and at most to
# the second, in 2D and in 3D.
_SCALES = {2: (4, 64), 3: (4, 16)}


class Choice(NamedTuple):
    candidate: Candidate
    compact: bool
    """Whether the object ends near the candidate's outline, rather than going on in thin parts."""


def search(
    prompt: Prompt, point: np.ndarray, sign: int | None
) -> Generator[Frame, None, list[Candidate]]:
    """The components of both polarities, in windows that grow until they outgrow the object."""
    found: list[Candidate] = []
    window, (least, most) = None, _SCALES[len(point)]
    farthest = (np.maximum(point, prompt.shape - point - 1) * prompt.sizes).max()
    for scale in (1 << power for power in range(most.bit_length())):
        yield Frame("Looking around the click", 0.0)
        if window := look(prompt, point, scale, window):
            scene = (window.prevailing - window.click) * window.span
            found += components(window, 1) + components(window, -1)
            found = [c._replace(scene=scene) for c in found]
        if scale * REACH[len(point)] >= farthest:
            break
        # Both polarities count, so that naming the one that was found changes nothing.
        groups = [found] if sign is None else [found, [c for c in found if c.sign == sign]]
        if scale >= least and all(_is_outgrown(group, scale, prompt.start) for group in groups):
            break
    return found


def best(found: list[Candidate], start: Patch | None, split: bool) -> Choice | None:
    """The object that the click means, or None on bare background."""
    winner = _winner(found, start)
    if start is not None and not (winner and not winner.rim and match(winner, start) > 0.5):
        # A region that fits the drawn shape needs little else in its favour.
        cuts = [piece for c in found if split for piece in pieces(c)]
        clear = [c for c in found + cuts if not c.rim and c.edge > 5 * c.window.grain]
        least = merit(winner, start) if winner else -math.inf
        if fitting := [c for c in clear if match(c, start) > 0.5 and merit(c, start) > least]:
            return Choice(max(fitting, key=lambda c: merit(c, start)), True)
    if not split or (winner and not winner.rim and winner.misfit < GOOD):
        return winner and _choice(winner)
    if winner:
        scale, faintest = winner.window.scale, 0.1 * winner.strength
        found = [
            c
            for c in found
            if c.sign == winner.sign and c.window.scale <= scale and c.strength > faintest
        ]
    found = found + _pieces(found)
    winner = winner or _winner(found, start)
    if winner is None:
        return None
    sharp = is_sharp(winner, found)
    choice = _choice(winner)
    # The part of a large clump may be a smaller clump.
    for _ in range(2):
        whole = choice.candidate
        parts = [c for c in found if is_own_object(c, whole, sharp)]
        if start is not None:
            parts = [c for c in parts if match(c, start) > match(whole, start)]
        if not parts:
            break
        choice = Choice(max(parts, key=lambda c: merit(c, start) - 0.3 * c.roughness / POOR), True)
    return choice


def ranked(
    found: list[Candidate], start: Patch | None, split: bool, without: np.ndarray | None
) -> list[Choice]:
    """Every region that might be meant, best first, but for those of nearly the same size."""
    found = [c for c in found + (_pieces(found) if split else []) if is_possible(c)]
    if without is not None:
        found = [c for c in found if c.window.cell_at(without) not in c.cells]
    kept: list[Candidate] = []
    for c in sorted(found, key=lambda c: -merit(c, start)):
        if all(abs(math.log(c.size / other.size)) > 0.25 for other in kept):
            kept.append(c)
    return [_choice(c) for c in kept]


def _is_outgrown(found: list[Candidate], scale: int, start: Patch | None) -> bool:
    """Whether the widest window holds neither the winner, nor more of it, nor a better start."""
    winner = _winner(found, start)
    if winner is None or winner.window.scale == scale:
        return False
    widest = [c for c in found if c.window.scale == scale and c.sign == winner.sign and c.rim]
    if winner.rim:
        return not any(continues(c, winner) for c in widest)
    return not any(merit(c, start) > merit(winner, start) for c in widest)


def _choice(c: Candidate) -> Choice:
    return Choice(c, bool(c.cut) or (c.roughness < POOR and not c.rim))


def _pieces(found: list[Candidate]) -> list[Candidate]:
    clumps = (c for c in found if (c.rim or c.misfit > GOOD) and c.edge > c.window.noise)
    return [piece for clump in clumps for piece in pieces(clump) if not piece.rim]


def _winner(found: list[Candidate], start: Patch | None) -> Candidate | None:
    """The region of most merit or, if that runs out of its window, the whole of it."""
    order = sorted(filter(stands_out, found), key=lambda c: -merit(c, start))
    if order and order[0].rim and is_sharp(order[0], found):
        return next((c for c in order if not c.rim and continues(c, order[0])), order[0])
    return order[0] if order else None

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
from napari_ldf.snake.prompt import Patch, Prompt
from napari_ldf.snake.window import REACH, look

# Windows grow at least to the first scale, as a speck may lie in something larger, and at most to
# the second, in 2D and in 3D.
_SCALES = {2: (4, 64), 3: (4, 16)}
# The misfit of a good ellipse, and of a poor one.
_GOOD, _POOR = 0.02, 0.05
K = {
    "ms": 0.03,
    "cl": 0.5,
    "ch": 1.25,
    "sharp": 0.28,
    "m0": 0.05,
    "mc": 0.02,
    "cm": 0.3,
    "mw": 0.012,
    "pk": 1.0,
    "e25": 0.5,
    "nb": 0.5,
    "f": -0.35,
    "isd": -0.35,
    "cseed": 1.0,
    "depth": 0.25,
    "ell": 0.4,
    "opn": 0.2,
    "prev": 0.5,
    "s0": 2.2,
    "s1": 14,
    "gr": 4,
    "nl": 0.3,
    "od": 14,
    "oa": 2,
    "ofr": 0.42,
    "pv": 0.88,
    "pm": 0.01,
    "m3": 5,
    "lift": 0.25,
    "c": 0.25,
    "c2": 0.2,
    "a": 0.8,
    "rmin": 2.8,
    "q": 0.1,
    "pe": 0.3,
    "an": 1.45,
    "far": 2.7,
    "ext": 0.33,
    "dw": 1.3,
    "pa": 4,
    "skip": 0.012,
    "m1": 0.035,
    "m2": 0.035,
    "ml": 0.012,
    "ce": 0.1,
}


class Choice(NamedTuple):
    candidate: Candidate
    compact: bool
    """Whether the object ends near the candidate's outline, rather than going on in thin parts."""


def search(
    prompt: Prompt, point: np.ndarray, sign: int | None
) -> Generator[Frame, None, list[Candidate]]:
    """The components of both polarities, in windows that grow until they outgrow the object."""
    found: list[Candidate] = []
    merits: list[tuple[float, int, int]] = []
    window = None
    least, most = _SCALES[len(point)]
    farthest = (np.maximum(point, prompt.shape - point - 1) * prompt.sizes).max()
    for scale in (1 << power for power in range(most.bit_length())):
        yield Frame("Looking around the click", 0.0)
        if window := look(prompt, point, scale, window):
            new = components(window, 1) + components(window, -1)
            found += new
            merits += [(_merit(c, prompt.start), scale, c.sign) for c in new if _stands_out(c)]
        # Both polarities count, so that naming the one that was found changes nothing.
        rivals = merits, [merit for merit in merits if sign in (None, merit[2])]
        outgrown = all(among and max(among)[1] < scale for among in rivals)
        if scale * REACH[len(point)] >= farthest or (scale >= least and outgrown):
            break
    return found


def best(found: list[Candidate], start: Patch | None, split: bool) -> Choice | None:
    """The object that the click means, or None on bare background."""
    winner = _winner(found, start)
    if not split or (winner and not winner.rim and winner.misfit < K["skip"]):
        return winner and _choice(winner)
    if winner:
        found = [
            c
            for c in found
            if c.sign == winner.sign
            and c.window.scale <= winner.window.scale
            and _edge(c) > K["ce"] * _edge(winner)
        ]
    found = found + _pieces(found)
    winner = winner or _winner(found, start)
    if winner is None:
        return None
    parts = [c for c in found if _is_own_object(c, winner)]
    if start is not None:
        parts = [c for c in parts if _match(c, start) > _match(winner, start)]
    if not parts:
        return _choice(winner)
    return Choice(
        max(parts, key=lambda c: K["pk"] * _merit(c, start) - K["pe"] * c.roughness / _POOR), True
    )


def ranked(
    found: list[Candidate], start: Patch | None, split: bool, without: np.ndarray | None
) -> list[Choice]:
    """Every region that might be meant, best first, leaving out those of nearly the same size."""
    found = [c for c in found + (_pieces(found) if split else []) if _is_possible(c)]
    if without is not None:
        found = [c for c in found if c.window.cell_at(without) not in c.cells]
    kept: list[Candidate] = []
    for c in sorted(found, key=lambda c: -_merit(c, start)):
        if all(abs(math.log(c.size / other.size)) > 0.25 for other in kept):
            kept.append(c)
    return [_choice(c) for c in kept]


def _choice(c: Candidate) -> Choice:
    return Choice(c, bool(c.cut) or (c.roughness < _POOR and not c.rim))


def _pieces(found: list[Candidate]) -> list[Candidate]:
    clumps = (c for c in found if (c.rim or c.misfit > _GOOD) and c.edge > c.window.noise)
    return [piece for clump in clumps for piece in pieces(clump) if not piece.rim]


def _winner(found: list[Candidate], start: Patch | None) -> Candidate | None:
    return max(filter(_stands_out, found), key=lambda c: _merit(c, start), default=None)


def _edge(c: Candidate) -> float:
    """The edge strength in grey values, which compares across windows."""
    return c.edge * c.window.span


def _length(c: Candidate) -> float:
    return c.outline ** (1 / (c.window.ndim - 1))


def _prominence(c: Candidate) -> float:
    """How far it lies from the window's prevailing grey, as a share of its contrast."""
    return (c.mean - c.sign * c.window.quartiles[1]) / c.contrast


def _is_possible(c: Candidate) -> bool:
    """Whether it has an edge, and is whole or else thin, so that it can be followed further."""
    if not c.outline or c.edge <= max(3 * c.window.grain, 1e-4) or c.weak_edge <= 0 and not c.cut:
        return False
    return not c.rim or (
        c.radius < K["od"] and c.slenderness > K["oa"] and c.cells.size < K["ofr"] * c.window.free
    )


def _stands_out(c: Candidate) -> bool:
    """Whether it is more than noise, and more than a stretch of background between objects."""
    if not _is_possible(c):
        return False
    # In a crowd the typical gradient is that of the objects' edges, and overstates the noise.
    noise = min(max(K["gr"] * c.window.grain, K["nl"] * c.window.noise), c.window.noise)
    if c.edge < noise * (K["s0"] + K["s1"] / math.sqrt(_length(c))):
        return False
    if c.cut and (c.roughness > _POOR or c.weak_edge < K["q"] * c.edge):
        return False
    enclosed = not (c.rim or c.cut or c.border)
    return enclosed or _prominence(c) > K["pv"] or (c.roughness < K["pm"] and not c.rim)


def _merit(c: Candidate, start: Patch | None) -> float:
    """The log of the outline's significance, edge times root length, and what else speaks for it."""
    weak = max(c.weak_edge / c.edge, 0.03)
    merit = math.log(_edge(c)) + K["e25"] * math.log(weak) + K["nb"] * math.log(_length(c))
    # Coarse windows blur neighbours together, and gather more of a soft edge in one cell.
    merit += K["f"] * math.log(c.window.scale)
    merit += K["isd"] * math.log(c.spread / c.contrast + 0.1)
    merit += (
        K["cseed"] * min(max(c.click_height, K["cl"]), K["ch"])
        + K["depth"] * c.click_depth / c.radius
    )
    merit += K["prev"] * min(max(_prominence(c), 0), 1)
    merit += K["opn"] if c.rim else K["ell"] * math.exp(-c.roughness / _POOR)
    return merit if start is None else merit + 3 * math.log(_match(c, start) + 0.01)


def _match(c: Candidate, start: Patch) -> float:
    """Intersection over union with the starting region."""
    pixels = c.window.factors.prod()
    shared = pixels * np.count_nonzero(start.holds(c.window.pixels(c.cells)))
    return shared / max(np.count_nonzero(start.mask) + pixels * c.cells.size - shared, shared, 1)


def _is_own_object(part: Candidate, whole: Candidate) -> bool:
    """Whether `part` is an object that touches others in `whole`, and no mere lobe or core."""
    window = part.window
    if part.rim or not _is_possible(part) or part.size > K["a"] * whole.size:
        return False
    # Lobes that lie in a common body, as a nucleus's do in their cell, seldom are objects.
    lift = (whole.outer - (whole.sign * whole.window.quartiles).min()) / whole.contrast
    nested = lift > K["lift"] and whole.edge > K["sharp"] * whole.contrast
    allowed = (
        K["ml"]
        if nested
        else {"": K["m0"], "neck": K["m2"], "seam": K["ms"], "chord": K["mc"]}.get(
            part.cut, K["m1"]
        )
    )
    lumpiness = (
        whole.misfit + K["dw"] * (whole.roughness - whole.misfit) + 0.1 * bool(whole.rim) - K["mw"]
    )
    if not (
        part.roughness < min(allowed * (K["m3"] if window.ndim == 3 else 1), lumpiness)
        and part.slenderness < K["pa"]
        and part.radius > max(K["rmin"], K["c"] * whole.radius * whole.window.scale / window.scale)
        and _edge(part) > K["c2"] * _edge(whole) * min(max(whole.click_height, K["cm"]), 1)
        and part.weak_edge > K["q"] * part.edge
    ):
        return False
    # At a coarser scale than it needs, any lobe looks like an ellipse.
    own, all_ = (
        c.window.pixels(c.cells) * c.window.sizes / c.window.factors * c.window.scale
        for c in (part, whole)
    )
    click = window.point * window.sizes / window.factors * window.scale
    if window.scale > 1 and abs(own - click).max() < K["ext"] * window.scale * REACH[window.ndim]:
        return False
    # Around a core the whole extends evenly; with a neighbour it extends to one side.
    centre = own.mean(axis=0)
    inner, outer = (
        (p - centre).T @ (p - centre) / len(p) + np.eye(window.ndim) * c.window.scale**2 / 12
        for p, c in ((own, part), (all_, whole))
    )
    stretch = np.sqrt(np.linalg.eigvals(np.linalg.solve(inner, outer)).real)
    return stretch.max() > min(K["an"] * stretch.min(), K["far"])

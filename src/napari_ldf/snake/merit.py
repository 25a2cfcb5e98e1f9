"""The rules by which candidates are judged. Each is a ratio, so gain and offset drop out.

The figures were fitted to clicks on nuclei, blood cells, handwriting, coins and generated shapes,
all at once, and then rounded.
"""

import math

import numpy as np

from napari_ldf.snake.candidates import Candidate
from napari_ldf.snake.prompt import Patch

# The misfit of a good ellipse, a fair one and a poor one. A rectangle has 0.045, two discs 0.1.
GOOD, FAIR, POOR = 0.012, 0.035, 0.05
# From this slenderness on, a region is a tube or a network of them.
TUBE = 4.5


def is_possible(c: Candidate) -> bool:
    """Whether it has an edge all round, and is whole or else thin enough to be followed."""
    if c.edge <= 3 * c.window.grain or c.weak_edge < 0.1 * c.edge:
        return False
    return not c.rim or (c.radius < 14 and c.slenderness > 2 and c.share < 0.5)


def stands_out(c: Candidate) -> bool:
    """Whether it is more than noise, and more than a stretch of background between objects."""
    rounded = not c.rim and c.roughness < POOR
    if not is_possible(c) or (c.cut and not rounded):
        return False
    # In a crowd the typical gradient is that of the objects' edges, and overstates the noise.
    typical = c.window.noise
    noise = min(max(4 * c.window.grain, 0.3 * typical), typical)
    # The shorter an outline, the more easily noise alone makes it steep.
    if c.edge < noise * (2.2 + 14 / math.sqrt(c.length)) or (c.edge < 2 * typical and not rounded):
        return False
    if c.slenderness > TUBE and c.wide_prominence > 0.7:
        return True
    if c.rim or c.cut or c.border:
        return c.prominence > 0.85
    # What fills much of the window sets the prevailing grey itself.
    return c.prominence > 0.6 or c.misfit < GOOD or c.share > 0.35


def merit(c: Candidate, start: Patch | None) -> float:
    """The log of the outline's significance, edge times root length, with what else counts."""
    total = math.log(c.strength) + 0.5 * math.log(c.length * max(c.weak_edge / c.edge, 0.03))
    # Coarse windows blur neighbours together, and gather more of a soft edge in one cell.
    total -= 0.35 * math.log(c.window.scale)
    # An object is even within, and unlike most of what is around it.
    total += 0.5 * min(max(c.prominence, 0), 1) - 0.35 * math.log(c.spread / c.contrast + 0.1)
    # People click well inside an object, on a part that looks like the rest.
    total += min(max(c.click_height, 0.5), 1.25) + 0.25 * c.click_depth / c.radius
    total += 0.2 if c.rim else 0.4 * math.exp(-c.roughness / POOR)
    return total if start is None else total + 3 * math.log(match(c, start) + 0.01)


def match(c: Candidate, start: Patch) -> float:
    """Intersection over union with the starting region."""
    pixels = c.window.factors.prod()
    shared = pixels * np.count_nonzero(start.holds(c.window.pixels(c.cells)))
    return shared / max(np.count_nonzero(start.mask) + pixels * c.cells.size - shared, shared, 1)


def is_sharp(c: Candidate, found: list[Candidate]) -> bool:
    """Whether its edge is a step, in the finest window that shows it. From afar, every edge is."""
    views = [view for view in found if view.sign == c.sign and view.strength > 0.6 * c.strength]
    finest = min(views, key=lambda view: (view.window.scale, -view.strength))
    # The window's own blur leaves a perfect step about 0.31.
    return finest.edge > 0.235 * finest.contrast


def continues(c: Candidate, limb: Candidate) -> bool:
    """Whether it is a wider view, still clear, of the region that leaves its window as `limb`."""
    return (
        c.sign == limb.sign
        and c.window.scale > limb.window.scale
        and c.strength > 0.7 * limb.strength
        and c.radius >= 5
        and c.thickness < 8 * limb.thickness
        and c.click_height < 1.5
    )


def is_own_object(part: Candidate, whole: Candidate, sharp: bool) -> bool:
    """Whether `part` is an object that touches others in `whole`, and no mere lobe or core."""
    if part.sign != whole.sign or part.rim or part.size > 0.8 * whole.size:
        return False
    lumpiness = whole.roughness - 0.3 * (whole.misfit - whole.roughness) + 0.1 * bool(whole.rim)
    # Soft-edged neighbours come apart only high on their slopes, where the edge is weak; and a
    # dim object's edge is weak beside a bright one's.
    least_edge = (0.45 if sharp else 0.2) * whole.strength * min(max(whole.click_height, 0.3), 1)
    return (
        is_possible(part)
        and part.roughness < min(_allowed_roughness(part, whole, sharp), lumpiness - 0.01)
        and part.radius > 2.8
        and part.slenderness < 4
        and 0.25 < part.thickness / whole.thickness < 1.3
        and part.strength > least_edge
        and _lies_to_one_side(part, whole)
    )


def _allowed_roughness(part: Candidate, whole: Candidate, sharp: bool) -> float:
    """How poor an ellipse may be, and still count as an object."""
    if part.window.ndim == 3:
        return 2 * POOR
    # Sharp lobes in a common body, as a nucleus's are in their cell, belong together.
    lift = whole.outer - (whole.sign * whole.window.quartiles).min()
    if sharp and lift > 0.28 * whole.contrast:
        return GOOD * 2 / 3
    # Any short length of a tube is nearly an ellipse, and so is a finger or a petal.
    limb = part.slenderness > 2 or (whole.rim and part.cut == "slight neck")
    if whole.slenderness > TUBE or (sharp and limb):
        return GOOD
    return FAIR if part.cut else POOR


def _lies_to_one_side(part: Candidate, whole: Candidate) -> bool:
    """Around a core the whole extends evenly; with a neighbour it extends to one side, or far."""
    own, both = part.window.places(part.cells), whole.window.places(whole.cells)
    centre, blur = own.mean(axis=0), np.eye(part.window.ndim) * part.window.scale**2 / 12
    inner, outer = ((p - centre).T @ (p - centre) / len(p) + blur for p in (own, both))
    stretch = np.sqrt(np.linalg.eigvals(np.linalg.solve(inner, outer)).real)
    return bool(stretch.max() > min(1.45 * stretch.min(), 2.7))

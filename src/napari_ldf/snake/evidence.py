"""From a chosen candidate to the object's pixels, at full resolution and in the local light."""

import math
from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from napari_ldf.objects.runs import fill_holes
from napari_ldf.result import Frame
from napari_ldf.snake.choose import Choice
from napari_ldf.snake.gibbs import potential, relax
from napari_ldf.snake.light import Lengths, Light, measure_light
from napari_ldf.snake.prompt import Patch, Prompt, box_of
from napari_ldf.snake.regions import RIM, depth_in, pieces_of
from napari_ldf.snake.window import read_taken, read_values, smooth

# A thin object is followed no further than a box of this many pixels.
_LARGEST_BOX = 4096**2
K = dict(
    w0=1.25,
    p=0.85,
    p3=7.0,
    fmin=0.15,
    gap=1.2,
    reach=1.5,
    r0=1.5,
    ss=0.3,
    hole=40,
    gr=1.35,
    fz=2,
    near=3,
)


class Evidence(NamedTuple):
    """The pixels that the image gives to the object."""

    region: Patch
    level: np.ndarray
    """Over the same box, the grey value less that of the outline, in units of the contrast."""
    softness: float
    """0 for a sharp edge, 1 for one that fades out slowly."""


def gather(prompt: Prompt, choice: Choice) -> Generator[Frame, None, Evidence | None]:
    """Find a candidate's object. None if there is none, or if the click lies clear of it."""
    chosen, compact = choice
    window, scale = chosen.window, chosen.window.scale
    margin = np.ceil((8 if window.ndim == 2 else 6) * scale / np.array(prompt.sizes)).astype(int)
    pixels = window.pixels(chosen.cells)
    low = np.maximum(pixels.min(axis=0) - margin, 0)
    high = np.minimum(pixels.max(axis=0) + margin + 1, prompt.shape)
    mine = np.zeros(window.state.size, bool)
    mine[chosen.cells] = True
    above = (window.signed[chosen.sign] >= chosen.threshold) & (window.state.ravel() <= RIM)
    rough = Patch(window.enlarged(mine & above, box_of(low, high)), low)
    # The edge's own blur in cells, without the window's.
    blurred = min(math.sqrt(max(_width(chosen.edge / chosen.contrast) ** 2 - 1, 0)), 2.5)
    gap = 1.5 + scale * (0.5 + K["gap"] * blurred)
    lengths = Lengths(prompt.sizes, scale, chosen.radius * scale, gap)

    found = None
    if not compact:
        most = math.inf if chosen.rim else K["gr"] * chosen.cells.size * window.factors.prod()
        found = yield from _follow(prompt, chosen.sign, rough, lengths, most)
    if found is None:
        # The object stays near the candidate, and nearer to it than to any other bright thing.
        reach, ones = scale * (K["r0"] + K["reach"] * blurred), (1.0,) * window.ndim
        away = depth_in(~window.enlarged(mine, box_of(low, high)), ones, reach)
        zone = away < 0.99 * reach
        if (rivals := window.enlarged(above & ~mine, box_of(low, high))).any():
            zone &= away <= depth_in(~rivals, ones, reach)
        found = _weigh(prompt, chosen.sign, rough, lengths, zone, rivals)
    if found is None:
        return None
    # The halo of an object passes for a candidate, but a click on it is a click on background.
    slack = np.full(window.ndim, int(K["near"]))
    around = found.region.within(window.point - slack, window.point + slack + 1)
    return found if around.mask.any() else None


def _width(slope: float) -> float:
    """The sigma of the Gaussian that gives a unit step this steepest slope."""
    return 1 / (math.sqrt(2 * math.pi) * slope)


def _follow(
    prompt: Prompt, sign: int, rough: Patch, lengths: Lengths, most: float
) -> Generator[Frame, None, Evidence | None]:
    """Take in all that is joined to a rough region, widening the box as long as there is more.

    None if that leaks out to more than `most` pixels.
    """
    for again in range(16):
        yield Frame("Following the object", 0.0)
        found = _weigh(prompt, sign, rough, lengths, None)
        if found is None or np.count_nonzero(found.region.mask) > most:
            return None
        first, last = found.region.bounds()
        before = (first - rough.origin < lengths.gap) & (rough.origin > 0)
        after = (rough.end - last < lengths.gap) & (rough.end < prompt.shape)
        if not (before | after).any() and (again or found.region.overlap(rough) > 0.9):
            break
        more = (max(rough.mask.shape) / 2 / np.array(prompt.sizes)).astype(int) + 1
        low = np.maximum(rough.origin - before * more, 0)
        high = np.minimum(rough.end + after * more, prompt.shape)
        if (high - low).prod() > _LARGEST_BOX:
            break
        rough = found.region.within(low, high)
    return found


def _weigh(
    prompt: Prompt, sign: int, rough: Patch, lengths: Lengths, zone: np.ndarray | None, rivals=None
) -> Evidence | None:
    """Label the pixels in the rough region's box. With a `zone`, the object stays within it."""
    box = box_of(rough.origin, rough.end)
    values = sign * read_values(prompt, box)[0]
    # An axis is sampled about as finely as it is resolved, so blur is reckoned in pixels.
    ones = (1.0,) * values.ndim
    smoothed = smooth(values, 1.0, ones)
    light = measure_light(smoothed, rough.mask, lengths, rivals)
    if light is None:
        return None
    allowed = ~np.isnan(smoothed) & ~read_taken(prompt, box) & (True if zone is None else zone)
    values = np.where(np.isnan(values), smoothed, values)

    def share_of(grey: np.ndarray) -> np.ndarray:
        """0 on background and 1 on the object. Where nothing is known, 0."""
        share = (grey - light.background) / light.contrast
        share[np.isnan(share)] = 0
        return share

    share, fine = share_of(smoothed), share_of(values)
    width = _edge_width(share, light.near & allowed, zone is not None)
    noise = float((fine - share)[light.outer].std())
    sigma = max(K["ss"] * math.sqrt(max(width**2 - K["w0"] ** 2, 0)), 1.2 * noise * (noise > 0.35))
    if sigma > 0.3:
        fine = share_of(smooth(values, sigma, ones))
    # A sharp edge lies at half height. A soft one is the rim of a rounded body, which ends where
    # it fades into the background; more so in a volume, with its out-of-focus light.
    height = 0.5 * (K["w0"] / width) ** (K["p"] if values.ndim == 2 else K["p3"])
    outer, inner = float(fine[light.outer].var()), float(fine[light.inner].var())
    height = min(max(height, K["fmin"], K["fz"] * math.sqrt(outer)), 0.5)
    cut = height if zone is not None else np.where(light.near, np.float32(height), np.float32(0.5))
    odds = (fine - cut) / max(outer + height * (inner - outer), 1e-4)
    odds[~allowed] = -np.inf
    labels = pieces_of(relax(odds, potential(odds > 0, 2), prompt.sizes) > 0)
    votes = np.bincount(labels[light.inner])[1:]
    if not votes.size:
        return None
    region = labels == votes.argmax() + 1
    _fill_texture(region, fine, light, lengths)
    region &= ~read_taken(prompt, box)
    return Evidence(Patch(region, rough.origin), share - cut, (0.5 - height) / (0.5 - K["fmin"]))


def _edge_width(share: np.ndarray, near: np.ndarray, solid: bool) -> float:
    """The blur of the object's edge, from the median gradient at half height."""
    high = share > 0.5
    core = fill_holes(high & near) if solid else high & near
    squares, edge = np.zeros_like(share), np.zeros(share.shape, bool)
    for axis in range(share.ndim):
        rows, tops, cores, sums, edges = (
            a.swapaxes(0, axis) for a in (share, high, core, squares, edge)
        )
        sums[1:-1] += np.square(rows[2:] - rows[:-2])
        crossed = (cores[1:] != cores[:-1]) & (tops[1:] != tops[:-1])
        edges[1:] |= crossed
        edges[:-1] |= crossed
    slopes = np.sort(squares[edge & (squares > 0)])
    return _width(math.sqrt(slopes[slopes.size // 2]) / 2) if slopes.size else 1.0


def _fill_texture(region: np.ndarray, share: np.ndarray, light: Light, lengths: Lengths) -> None:
    """Fill each hole, unless it shows the background and is too large to be texture."""
    holes = fill_holes(region) & ~region
    if holes.any():
        labels = pieces_of(holes)[holes]
        size, bare = np.bincount(labels), np.bincount(labels, share[holes] < 0.25)
        texture = float(smooth(share, 1.0, (1.0,) * share.ndim)[light.inner].std())
        least = min(K["hole"] * texture, lengths.radius) ** share.ndim / math.prod(lengths.sizes)
        region[holes] = ((bare < 0.4 * size) | (size < max(least, 2)))[labels]

"""Automatic settings, read off the image's edges."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from napari_ldf.image import Array
from napari_ldf.levelset.blur import gaussian
from napari_ldf.levelset.grids import cell_factors, reduce
from napari_ldf.levelset.pixels import grey_range, normalise
from napari_ldf.levelset.rays import Edges, level_out, survey
from napari_ldf.levelset.sampling import neighbourhoods, sample_planes
from napari_ldf.levelset.scene import BLUR
from napari_ldf.settings import Settings

# An edge's vote grows as this power of its slope, up to this many times the background's.
VOTE_POWER = 1.5
VOTE_LIMIT = 20
# The share of the objects' chords that are no longer than the object width: for strokes, whose
# long chords run along them, and for round objects, whose short ones cross their texture.
WIDTH_SHARE = 0.68, 0.82
# Pixels of blur where the background is as steep as the edges, and where noise equals contrast.
BLUR_FOR_CLUTTER = 2.4
BLUR_FOR_NOISE = 2.0
# A frame is seldom deeper than this share of the image.
FRAME = 0.1
# The opening's box in object widths: at least enough for a clump of objects.
CLUMP = 2.7
# Faint texture can outnumber the objects' edges, so the contrast is at least this share of what
# the strongest sixth of them show.
STRONG = 0.33
# A coarser grid is taken if its edges are this much clearer.
GAIN = 1.1
# Varied edges are mere texture if the background's slope is this share of theirs.
MERE_TEXTURE = 0.6
_FEWEST_EDGES = 6
_COARSEST_CELL = 16


class _Survey(NamedTuple):
    """An image's edges, with lengths in pixels and levels in shares of the grey range."""

    grey_range: tuple[float, float]
    noise: float
    edges: Edges
    votes: np.ndarray
    extent: np.ndarray  # the image's length along each edge's rays
    clutter: float  # the background's slope, as a share of a typical edge's
    clarity: float  # the edges' total length, each weighted by how far it stands out


class _Objects(NamedTuple):
    width: float
    widest_part: float
    contrast: float
    roundness: float


def resolve(
    image: Array,
    mask: Array | None,
    settings: Settings,
    remember: Callable[[str, Any, Callable[[], Any]], Any] = lambda name, key, make: make(),
) -> Settings:
    """Estimate every automatic setting. A large lazy image is sampled, not read whole."""
    missing = [name for name, value in settings if value is None and name != "spacing"]
    if settings.polarity != "auto" and not missing:
        return settings
    key = settings.spacing, settings.noise, settings.intensity_range
    seen = remember("survey", key, lambda: _survey(image, mask, settings))
    polarity = _polarity(seen) if settings.polarity == "auto" else settings.polarity
    width, widest_part, contrast, roundness = _objects(seen, int(polarity == "dark"))
    blurs = BLUR, BLUR_FOR_CLUTTER * seen.clutter, BLUR_FOR_NOISE * min(seen.noise / contrast, 2)
    # A blur must not wash the objects out, however dense they are.
    smoothness = min(float(np.linalg.norm(blurs)), max(BLUR, width / 9)) / BLUR
    low, high = seen.grey_range
    found = {
        "object_width": width,
        "widest_part": widest_part,
        "contrast": contrast * (high - low),
        "roundness": roundness,
        "smoothness": 1 if settings.preset == "paper" else round(min(smoothness, 8), 2),
        "noise": seen.noise * (high - low),
        "intensity_range": (low, high),
    }
    return settings.replace(polarity=polarity, **{name: found[name] for name in missing})


def _survey(image: Array, mask: Array | None, settings: Settings) -> _Survey:
    """Survey ever coarser grids, for as long as the edges get clearer."""
    planes, inside, spacing = sample_planes(image, mask, settings.spacing)
    low, high = settings.intensity_range or grey_range(planes, inside)
    planes = normalise(planes, inside, low, high)
    noise = _noise(planes) if settings.noise is None else settings.noise / (high - low)
    factors = np.array(cell_factors(2, spacing) if min(planes.shape[1:]) >= 32 else (1, 1))
    cells = reduce(planes, (1, *factors.tolist()))
    seen = _Survey((low, high), noise, *_look(cells, factors, spacing, noise))
    while min(cells.shape[1:]) >= 48 and factors.max() < _COARSEST_CELL:
        cells, factors = reduce(cells, (1, 2, 2)), 2 * factors
        coarser = _Survey((low, high), noise, *_look(cells, factors, spacing, noise))
        if seen.votes.any():
            if coarser.clarity <= GAIN * seen.clarity:
                break
            # Any speck looks three cells wide, and so seems to gain on every coarser grid.
            chords = coarser.edges.length.min(axis=0) / (factors * spacing).min()
            if _quantile(chords, coarser.votes, 0.75) < 4:
                break
        seen = coarser
    return seen


def _look(
    cells: np.ndarray, factors: np.ndarray, spacing: tuple[float, ...], noise: float
) -> tuple[Edges, np.ndarray, np.ndarray, float, float]:
    """The last five fields of a survey of one grid."""
    smooth = gaussian(cells, (0, 0.7, 0.7))
    # What white noise leaves in one component of the smoothed cells' gradient.
    jitter = 0.25 * max(noise, 1e-6) / np.sqrt(factors.prod())
    usual = max(level_out(smooth), jitter)
    edges, share = survey(smooth, 5 * jitter)
    slope = edges.slope
    # Edges must stand clear of the noise, and be no gentler than the image's slopes at large.
    if slope.size < _FEWEST_EDGES or _quantile(slope, slope**2, 0.5) < max(6 * jitter, usual):
        return edges, 0 * slope, slope, 0.0, 0.0
    # A few glaring edges must not outvote the rest.
    votes = np.minimum(slope, min(_quantile(slope, slope**2, 0.75), VOTE_LIMIT * usual))
    votes **= VOTE_POWER
    stride = np.hypot(*(edges.stride * (factors * spacing)[:, None]))
    extent = stride / np.abs(edges.stride / np.array(cells.shape[1:])[:, None]).max(axis=0)
    edges = edges._replace(length=edges.length * stride, bend=edges.bend / stride)
    clarity = share * (np.clip(slope / usual - 2, 0, 12) * stride).sum()
    return edges, votes, extent, usual / _quantile(slope, votes, 0.5), clarity


def _noise(planes: np.ndarray) -> float:
    """The deviation of white noise, from the usual size of a mixed second difference."""
    sizes = np.abs(np.diff(np.diff(neighbourhoods(planes, 20_000), 2, 0), 2, 1)).ravel()
    sizes = np.sort(sizes[np.isfinite(sizes)])
    if not sizes.size:
        return 1e-4
    # The lower half leaves out edges, and unlike a median does not snap to whole numbers.
    # Its mean is 1.46 deviations once lone extremes have been mended.
    noise = sizes[: 1 + sizes.size // 2].mean() / 1.46
    # Rounding is noise too, unless the few grey values are those of a drawing.
    rounding = min(sizes[sizes > 1e-5].min(initial=1), 0.01)
    return float(max(noise, 0.3 * rounding, 1e-4))


def _polarity(seen: _Survey) -> str:
    """Objects are narrower than the gaps between them, have matching sides, and are convex."""
    edges = seen.edges
    if not seen.votes.any():
        return "bright"
    # Background reaches the border; but so does a frame, which says nothing.
    sure = np.where(edges.length[0] < edges.length[1], *edges.closed)
    depth = edges.length.min(axis=0) / (FRAME * seen.extent)
    depth[(depth < 1.5) & (np.abs(edges.stride).max(axis=0) > 0.98)] = 0  # along the border
    trust = np.where(sure, 1, np.clip(depth**2, 0.1, 1))
    votes = seen.votes * trust
    # Chords of the usual length cross the objects; much longer ones may cross anything.
    shorter = edges.length.min(axis=0)
    votes *= 0.4 + np.exp(-2 * np.log(shorter / _quantile(shorter, votes, 0.5)) ** 2)
    bright, dark = np.where(edges.closed, edges.length, 1e6) ** 2
    # Two matching sides with open ground beyond them are the plainest sign of an object.
    trust += 2.5 * (~edges.closed.all(axis=0) & (depth > 1)) * edges.echo.max(axis=0) ** 8
    match = 0.25 + 0.75 * edges.echo**2
    narrow = (dark * match[0] - bright * match[1]) / (dark + bright)
    convex = np.clip(edges.bend * np.sqrt(np.minimum(bright, dark)), -1, 1)
    narrow, convex = np.average([narrow, convex], 1, votes)
    # Cubed, because the slight convexity of a network of vessels means nothing.
    return "dark" if narrow + 8 * convex**3 < 0 else "bright"


def _objects(seen: _Survey, side: int) -> _Objects:
    """The width of the wider objects, and the contrast and roundness of a typical one."""
    edges = seen.edges
    length, gap = edges.length[side], np.where(edges.closed, edges.length, np.inf)[1 - side]
    votes = seen.votes * edges.closed[side]
    if not votes.any():
        # Whatever the survey missed must then be plain to see.
        return _Objects(30.0, CLUMP, 20 * max(seen.noise, 1e-6), 0.0)
    any_chord = votes * (length < 0.7 * seen.extent)
    # Chords across a frame or a field of view, and across gaps, count only if there is little else.
    for wanted in length < 0.6 * seen.extent, length < 2 * gap:
        if np.sum(votes * wanted) > 0.15 * votes.sum():
            votes = votes * wanted
    # Curvature times half the chord is 0 on strokes; 0.4 on oval, noisy cells; and 1 on discs.
    bend = np.average(np.clip((0.5 - side) * edges.bend * length, -1, 1), weights=votes)
    roundness = float(round(np.clip((bend - 0.1) / 0.3, 0, 1), 2))
    width = _quantile(length, votes, np.interp(roundness, (0, 1), WIDTH_SHARE))
    height = 2 * edges.height[side]  # rays start half-way up
    contrast = max(_quantile(height, votes, 0.5), STRONG * _quantile(height, votes, 5 / 6))
    # Where nearly all edges are alike, a few long chords mean a wide body with thin limbs.
    # Elsewhere they more often cross a stain or a shadow.
    alike = np.abs(edges.slope / _quantile(edges.slope, votes, 0.5) - 1) < 0.35
    widest = 1.3 * _quantile(length, any_chord * alike + 1e-9 * votes, 0.98) / width
    uniform = np.average(alike, weights=votes)
    widest *= np.clip((uniform - 0.7) / 0.15, 0, 1)
    if seen.clutter > MERE_TEXTURE and uniform < 0.8:
        contrast *= 10  # so that none of it passes for an object
    return _Objects(
        float(np.clip(round(width, 1), 2, 4096)),
        float(np.clip(round(widest, 1), CLUMP, 20)),
        contrast,
        roundness,
    )


def _quantile(values: np.ndarray, weights: np.ndarray, share: float) -> float:
    order = np.argsort(values)
    total = np.cumsum(weights[order])
    return float(values[order[np.searchsorted(total, share * total[-1])]])

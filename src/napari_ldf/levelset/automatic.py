"""Automatic settings, read off the image's edges."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from napari_ldf.image import Array
from napari_ldf.levelset.scene import BLUR
from napari_ldf.levelset.survey import Survey, quantile, survey
from napari_ldf.settings import Settings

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
STRONG = 0.45
# Varied edges are mere texture if the background's slope is this share of theirs.
MERE_TEXTURE = 0.6


class _Objects(NamedTuple):
    width: float
    widest_part: float
    edge_width: float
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
    seen = remember("survey", key, lambda: survey(image, mask, settings))
    polarity = _polarity(seen) if settings.polarity == "auto" else settings.polarity
    width, widest_part, edge_width, contrast, roundness = _objects(seen, int(polarity == "dark"))
    blurs = BLUR, BLUR_FOR_CLUTTER * seen.clutter, BLUR_FOR_NOISE * min(seen.noise / contrast, 2)
    # A blur must not wash the objects out, however dense they are.
    smoothness = min(float(np.linalg.norm(blurs)), max(BLUR, width / 9)) / BLUR
    low, high = seen.grey_range
    found = {
        "object_width": width,
        "widest_part": widest_part,
        "edge_width": edge_width,
        "contrast": contrast * (high - low),
        "roundness": roundness,
        "smoothness": 1 if settings.preset == "paper" else round(min(smoothness, 8), 2),
        "noise": seen.noise * (high - low),
        "intensity_range": (low, high),
    }
    return settings.replace(polarity=polarity, **{name: found[name] for name in missing})


def _polarity(seen: Survey) -> str:
    """Objects are narrower than the gaps between them, have matching sides, and are convex."""
    edges = seen.edges
    if not seen.votes.any():
        return "bright"
    # Background reaches the border; but so does a frame, which says nothing.
    sure = np.where(edges.length[0] < edges.length[1], *edges.closed)
    depth = edges.length.min(axis=0) / (FRAME * seen.extent)
    depth[(depth < 1.5) & (np.abs(edges.stride).max(axis=0) > 0.98)] = 0  # along the border
    trust = np.where(sure, 1, np.clip(depth**2, 0.1, 1))
    # Two matching sides with open ground beyond them are the plainest sign of an object.
    trust += 2.5 * (~edges.closed.all(axis=0) & (depth > 1)) * edges.echo.max(axis=0) ** 8
    votes = seen.votes * trust
    # Chords of the usual length cross the objects; much longer ones may cross anything.
    shorter = edges.length.min(axis=0)
    votes *= 0.4 + np.exp(-2 * np.log(shorter / quantile(shorter, votes, 0.5)) ** 2)
    bright, dark = np.where(edges.closed, edges.length, 1e6) ** 2
    match = 0.25 + 0.75 * edges.echo**2
    narrow = (dark * match[0] - bright * match[1]) / (dark + bright)
    convex = np.clip(edges.bend * np.sqrt(np.minimum(bright, dark)), -1, 1)
    narrow, convex = np.average([narrow, convex], 1, votes)
    # Cubed, because the slight convexity of a network of vessels means nothing.
    return "dark" if narrow + 8 * convex**3 < 0 else "bright"


def _objects(seen: Survey, side: int) -> _Objects:
    """The width of the wider objects, and the contrast and roundness of a typical one."""
    edges = seen.edges
    length, gap = edges.length[side], np.where(edges.closed, edges.length, np.inf)[1 - side]
    votes = seen.votes * (edges.closed[side] & (edges.height[side] > 0))
    if not votes.any():
        # Whatever the survey missed must then be plain to see.
        return _Objects(30.0, CLUMP, 30.0, max(20 * seen.noise, 1.0), 0.0)
    any_chord = votes * (length < 0.7 * seen.extent)
    # Chords across a frame or a field of view, and across gaps, count only if there is little else.
    for wanted in length < 0.6 * seen.extent, length < 2 * gap:
        if np.sum(votes * wanted) > 0.15 * votes.sum():
            votes = votes * wanted
    # Curvature times half the chord is 0 on strokes; 0.4 on oval, noisy cells; and 1 on discs.
    bend = np.average(np.clip((0.5 - side) * edges.bend * length, -1, 1), weights=votes)
    roundness = float(round(np.clip((bend - 0.1) / 0.3, 0, 1), 2))
    width = quantile(length, votes, np.interp(roundness, (0, 1), WIDTH_SHARE))
    height = 2 * edges.height[side]  # rays start half-way up
    contrast = max(quantile(height, votes, 0.5), STRONG * quantile(height, votes, 5 / 6))
    # Where nearly all edges are alike, a few long chords mean a wide body with thin limbs.
    # Elsewhere they more often cross a stain or a shadow.
    alike = np.abs(edges.slope / quantile(edges.slope, votes, 0.5) - 1) < 0.35
    widest = 1.3 * quantile(length, any_chord * alike + 1e-9 * votes, 0.98) / width
    uniform = np.average(alike, weights=votes)
    widest *= np.clip((uniform - 0.7) / 0.15, 0, 1)
    if seen.clutter > MERE_TEXTURE and uniform < 0.8:
        contrast *= 10  # so that none of it passes for an object
    return _Objects(
        float(np.clip(round(width, 1), 2, 4096)),
        float(np.clip(round(widest, 1), CLUMP, 20)),
        float(np.clip(round(quantile(edges.height.sum(0) / edges.slope, votes, 0.5), 1), 1, 4096)),
        contrast,
        roundness,
    )

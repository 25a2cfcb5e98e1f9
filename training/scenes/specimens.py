"""Scenes in which a user would point at one object: cultures, tissue, anatomy and materials."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from training.scenes import shapes
from training.scenes.camera import photograph, ramp
from training.scenes.fields import (
    Rng,
    blur,
    fractal,
    log_uniform,
    pick,
    sign,
    smooth_field,
    specks,
    texture,
    warp,
)
from training.scenes.materials import LOOKS, Photos, add, backdrop, paint


@dataclass(frozen=True, eq=False)
class Scene:
    """An image of shape (height, width, channels), and the objects in it.

    `layers` holds label images, since objects may lie inside others. `bare` is true where there
    is nothing to outline; other things may be in the image without a label.
    """

    image: np.ndarray
    layers: list[np.ndarray]
    bare: np.ndarray | None = None


Kind = Callable[[Rng, int, int, Photos], Scene]
"""Draws a scene of a size and a number of channels."""
# How often a kind is in colour, where that is not one time in four.
_COLOURED = {
    "tissue": 0.7,
    "anatomy": 0.1,
    "lesion": 0.4,
    "stroma": 0.85,
    "glands": 0.85,
    "collage": 0.6,
    "sore": 0.85,
    "projection": 0,
    "folds": 0,
}


def scattered(rng: Rng, size: int, channels: int, photos: Photos) -> Scene:
    """Objects of one shape and material on a background."""
    layouts = {
        shapes.blobs: 9,
        shapes.islands: 3,
        shapes.figures: 4,
        shapes.rods: 2,
        shapes.trees: 1,
    }
    layout = pick(rng, layouts)
    least = {shapes.blobs: 3, shapes.islands: 7}.get(layout, 10)
    radius = log_uniform(rng, least, size * (0.5 if layout is shapes.figures else 0.3))
    labels, clutter = layout(rng, size, radius), log_uniform(rng, 0.02, 0.45)
    canvas = backdrop(rng, size, channels, radius, photos, clutter)
    bare = labels == 0
    if rng.random() < 0.2:
        others = shapes.blobs(rng, size, radius * log_uniform(rng, 0.5, 3))
        paint(rng, canvas, others, radius, photos)
        canvas *= rng.uniform(0.4, 1)
        bare &= others == 0
    width = radius if layout in (shapes.blobs, shapes.islands) else max(radius / 3, 2)
    look = "filled" if layout is shapes.trees else None
    paint(rng, canvas, labels, width, photos, look)
    open_ground = clutter < 0.25 and bare.mean() > 0.4
    return Scene(photograph(rng, canvas, width), [labels], _outside(bare) if open_ground else None)


def flat(rng: Rng, size: int, channels: int, photos: Photos) -> Scene:
    """Even shapes with sharp edges on an even ground: phantoms, masks, print and shadows."""
    layout = pick(rng, {shapes.blobs: 3, shapes.figures: 5, shapes.islands: 1, shapes.trees: 1})
    radius = log_uniform(rng, 2.5 if layout is shapes.blobs else 20, size * 0.5)
    labels = layout(rng, size, radius) * (rng.random() > 0.08)
    if layout is shapes.figures:
        labels = cv2.connectedComponents((labels > 0).view(np.uint8))[1]
    canvas = np.zeros((size, size, channels), np.float32)
    add(rng, canvas, (labels > 0).astype(np.float32) * sign(rng))
    canvas += ramp(rng, size)[..., None] * rng.choice([0, 0, 1, 3])
    canvas += rng.standard_normal(canvas.shape, np.float32) * rng.choice([0, 0.02, 0.06, 0.15, 0.4])
    return Scene(canvas, [labels], _outside(labels == 0))


def tiling(rng: Rng, size: int, channels: int, photos: Photos) -> Scene:
    """Epithelia, grains, fibres in cross-section and neuropil, perhaps with bodies inside."""
    radius = log_uniform(rng, 6, size * 0.17)
    labels = shapes.mosaic(rng, size, radius)
    canvas = backdrop(rng, size, channels, radius, photos, log_uniform(rng, 0.03, 0.4))
    looks = {"walled": 7, "parts": 2, "filled": 6 * ((labels == 0).mean() > 0.08)}
    paint(rng, canvas, labels, radius, photos, pick(rng, looks), 0)
    layers = [labels]
    if radius > 12 and rng.random() < 0.45:
        inner = radius * rng.uniform(0.3, 0.8)
        bodies = shapes.blobs(rng, size, inner, rng.uniform(0.03, 0.15))
        paint(rng, canvas, bodies, inner, photos, pick(rng, {"filled": 3, "textured": 1}), 0)
        layers.append(bodies)
    return Scene(photograph(rng, canvas, radius * 0.5), layers)


def cells(rng: Rng, size: int, channels: int, photos: Photos) -> Scene:
    """Cells with nuclei, either of which may be meant."""
    radius = log_uniform(rng, 12, size * 0.25)
    bodies = pick(rng, {shapes.blobs: 5, shapes.mosaic: 1})(rng, size, radius)
    depth, share = shapes.distance_to_outline(bodies), rng.uniform(0.3, 0.85)
    nuclei = np.zeros((size, size), np.int32)
    wobble = log_uniform(rng, 0.03, 0.3)
    for label in np.unique(bodies[bodies > 0])[:60].tolist():
        own = depth * (bodies == label)
        centre = np.array(np.unravel_index(own.argmax(), own.shape))[::-1]
        reach = float(own.max()) * share * rng.uniform(0.9, 1.25)
        centre = centre + rng.normal(0, 0.15 * own.max(), 2)
        shapes.fill(nuclei, centre + shapes.outline(rng, reach, wobble, rng.uniform(1, 1.6)), label)
    nuclei *= nuclei == bodies
    canvas, polarity = backdrop(rng, size, channels, radius, photos, 0.05), sign(rng)
    paint(rng, canvas, bodies, radius, photos, polarity=polarity)
    canvas *= log_uniform(rng, 0.25, 1.5)
    hollow = rng.random() < 0.25
    inner = -polarity if hollow else polarity
    paint(rng, canvas, nuclei, radius * share, photos, "filled", polarity=inner)
    layers = [bodies] if hollow else [bodies, nuclei, nuclei]
    return Scene(photograph(rng, canvas, radius / 3), layers, _outside(bodies == 0))


def tissue(rng: Rng, size: int, channels: int, photos: Photos) -> Scene:
    """Stained sections: crowded nuclei in stroma and, at low power, glands and follicles."""
    canvas = backdrop(rng, size, channels, 15, photos, rng.uniform(0.1, 0.35))
    add(rng, canvas, 0.15 * texture(rng, size, rng.uniform(3, 10), photos))
    if rng.random() < 0.4:
        radius = log_uniform(rng, 4, 16)
        add(rng, canvas, blur(fractal(rng, size, 4 * radius) > 0.9, 1) * rng.uniform(0, 1))
        nuclei = shapes.blobs(rng, size, radius, rng.uniform(0.1, 0.7))
        paint(rng, canvas, nuclei, radius, photos, "filled", polarity=-1)
        return Scene(photograph(rng, canvas, radius * 0.5), [nuclei])
    radius = log_uniform(rng, size * 0.08, size * 0.28)
    layout = pick(rng, {shapes.blobs: 3, shapes.islands: 1})
    glands = layout(rng, size, radius)
    distance = shapes.distance_to_outline(glands)
    glands *= distance > rng.uniform(0.5, 3)
    inside, distance = (glands > 0).astype(np.float32), shapes.distance_to_outline(glands)
    grain, wall = max(1.2, radius * rng.uniform(0.03, 0.07)), radius * rng.uniform(0.3, 0.65)
    nuclei = specks(rng, size, grain, log_uniform(rng, 0.04, 0.4)) * (1 - inside)
    canvas *= 1 - 0.7 * inside[..., None]
    add(
        rng, canvas, inside * (rng.uniform(-0.5, 0.4) + 0.2 * texture(rng, size, 3 * grain, photos))
    )
    lining = np.exp(-np.square((distance - 1.5 * grain) / (wall * rng.uniform(0.2, 0.7)))) * inside
    nuclei += lining * (0.3 + specks(rng, size, 1.2 * grain, 1.2)) * rng.uniform(0.4, 1)
    add(rng, canvas, -1.2 * nuclei)
    lumen = blur(inside * (distance + 0.2 * wall * fractal(rng, size, wall) > wall), 0.8)
    canvas *= 1 - lumen[..., None]
    canvas += lumen[..., None] * rng.uniform(0.2, 1.1)
    return Scene(photograph(rng, canvas, 4), [glands])


def anatomy(rng: Rng, size: int, channels: int, photos: Photos) -> Scene:
    """A slice through a body: organs side by side, some in a wall, some in mirrored pairs."""
    trunk = np.zeros((size, size), np.int32)
    points = shapes.outline(rng, size * rng.uniform(0.38, 0.7), 0.04, rng.uniform(1, 1.4))
    for label, share in enumerate(1 - np.cumsum([0, *rng.uniform(0.02, 0.1, 2)]), 1):
        shapes.fill(trunk, size / 2 + points * share, label)
    radius = size * log_uniform(rng, 0.05, 0.16)
    folded = np.digitize(fractal(rng, size, radius * rng.uniform(0.7, 2), 2), [-0.9, -0.1]) + 1
    parts = folded if rng.random() < 0.3 else shapes.mosaic(rng, size, radius * 1.3)
    parts = warp(rng, parts, radius * rng.uniform(0.1, 0.35), 2 * radius)
    parts = np.where(trunk == 3, parts + 3, trunk).astype(np.int32)
    canvas = np.zeros((size, size, channels), np.float32)
    paint(rng, canvas, parts, radius, photos, "parts", rng.uniform(0, 2))
    canvas *= log_uniform(rng, 0.15, 0.8)

    radius = size * log_uniform(rng, 0.035, 0.2)
    layout = pick(rng, {shapes.blobs: 4, shapes.islands: 3, shapes.figures: 1.5})
    organs = layout(rng, size, radius) * (trunk == 3)
    organs *= (rng.random(organs.max() + 1) < 0.3 + 7 * radius / size)[organs]
    if rng.random() < 0.3:
        half = (size + 1) // 2 - rng.integers(1, 5)
        mirrored = np.where(organs > 0, organs + organs.max(), 0)[:, ::-1]
        organs[:, half:] = 0
        organs[:, -half:] = mirrored[:, -half:]
        organs = warp(rng, organs, radius * 0.12, 2 * radius)
    layers, polarity = [organs] * 3, sign(rng)
    if rng.random() < 0.3 and organs.any():
        thickness = 1.5 + radius * rng.uniform(0.15, 0.5) * (
            1 + 0.2 * smooth_field(rng, size, 2 * radius)
        )
        ring = (organs == 0) & (shapes.distance_to_outline(organs) < thickness)
        walls = cv2.connectedComponents(ring.astype(np.uint8))[1]
        paint(rng, canvas, walls, radius * 0.4, photos, "filled", 0, -polarity)
        canvas *= 0.7
        layers = [organs, organs, walls]
    look = pick(rng, {"filled": 8, "parts": 2, "walled": 1})
    paint(rng, canvas, organs, radius, photos, look, polarity=polarity)
    if rng.random() < 0.25:
        veins = specks(rng, size, rng.uniform(0.7, 2), rng.uniform(0.02, 0.1))
        add(rng, canvas, -polarity * veins * (organs > 0))
    canvas += (rng.uniform(1, 2.5) - float(canvas.min()) * 0.4) * blur(trunk > 0, 0.7)[..., None]
    if rng.random() < 0.3:
        canvas *= (trunk > 0)[..., None]
    noise = "speckle" if rng.random() < 0.15 else None
    if look != "walled" and parts.max() > 8:
        # An organ is what is left of it beside those that were painted over it.
        layers.append(parts * (parts > 3) * (layers[-1] == 0) * (organs == 0))
    return Scene(photograph(rng, canvas, 3, noise), layers)


def lesion(rng: Rng, size: int, channels: int, photos: Photos) -> Scene:
    """One or two large regions with soft outlines, on skin, in an echo or under ribs."""
    radius = size * log_uniform(rng, 0.06, 0.28)
    labels = np.zeros((size, size), np.int32)
    for label in range(1, rng.integers(2, 4)):
        points = shapes.outline(rng, radius, log_uniform(rng, 0.04, 0.25), log_uniform(rng, 1, 3))
        shapes.fill(labels, rng.uniform(0.25, 0.75, 2) * size + points, label)
    labels = warp(rng, labels, radius * log_uniform(rng, 0.005, 0.06), radius * 0.3)
    canvas = backdrop(rng, size, channels, radius, photos, log_uniform(rng, 0.08, 0.45))
    if rng.random() < 0.3 and photos:
        canvas += 0.3 * texture(rng, size, 30, photos)[..., None]
    if rng.random() < 0.4:
        edge = ramp(rng, size) + 0.12 * smooth_field(rng, size, size / 2) > rng.uniform(0.15, 0.4)
        add(rng, canvas, blur(edge, log_uniform(rng, 0.7, 10)) * rng.normal(0, 1.5))
    if rng.random() < 0.4:
        add(rng, canvas, blur(labels > 0, radius * 0.4) * rng.normal(0, 0.6))
    look, softness = pick(rng, {**LOOKS, "relief": 0.2}), radius * log_uniform(rng, 0.01, 0.18)
    paint(rng, canvas, labels, radius, photos, look, softness)
    veil = pick(rng, {"none": 4, "ribs": 2.5, "hairs": 1, "patches": 2.5})
    if veil == "ribs":
        for _ in range(2):
            phase = ramp(rng, size) * rng.uniform(25, 70) + 3 * smooth_field(rng, size, size / 2)
            canvas += np.tanh(3 * np.sin(phase))[..., None] * log_uniform(rng, 0.04, 0.22)
    elif veil == "hairs":
        add(rng, canvas, blur(shapes.trees(rng, size, 4) > 0, 0.7) * rng.normal(0, 0.8))
    elif veil == "patches":
        patches = np.tanh(2 * fractal(rng, size, radius * rng.uniform(0.3, 1)))
        add(rng, canvas, patches * blur(labels > 0, softness) * rng.uniform(0.15, 0.5))
    noise = "speckle" if channels == 1 and rng.random() < 0.3 else None
    return Scene(photograph(rng, canvas, 8, noise), [labels])


def _outside(free: np.ndarray) -> np.ndarray:
    """The largest connected part of a region: what is enclosed may pass for an object."""
    pieces = cv2.connectedComponents(free.astype(np.uint8), connectivity=4)[1]
    return (pieces == np.bincount(pieces[free], minlength=1).argmax()) & free


def draw(rng: Rng, kinds: dict[Kind, float], photos: Photos) -> Scene:
    """A scene of one of the kinds, each as often as its weight says."""
    kind = pick(rng, kinds)
    coloured = rng.random() < _COLOURED.get(kind.__name__, 0.25)
    return kind(rng, int(rng.choice([160, 192, 256, 320])), 3 if coloured else 1, photos)

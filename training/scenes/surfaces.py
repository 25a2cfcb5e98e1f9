"""Scenes as a camera or an X-ray sees them: things that hide each other, sores, and projections."""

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
    stretched,
    texture,
    warp,
)
from training.scenes.materials import Photos, add, backdrop
from training.scenes.specimens import Scene


def _material(rng: Rng, size: int, channels: int, photos: Photos) -> np.ndarray:
    """A colour with a texture, or with a piece of a photo."""
    canvas = np.zeros((size, size, channels), np.float32)
    canvas += (rng.normal(0, 0.7) + rng.normal(0, 0.3, channels)).astype(np.float32)
    if photos and rng.random() < 0.4:
        zoom = log_uniform(rng, 0.25, 1.2)
        photo = stretched(rng, photos[rng.integers(len(photos))], size, (zoom, zoom))
        add(rng, canvas, (photo - photo.mean()) * rng.uniform(0.4, 1.6) * sign(rng))
    else:
        grain = texture(rng, size, log_uniform(rng, 2, 14), photos)
        add(rng, canvas, grain * log_uniform(rng, 0.02, 0.4))
    return canvas


def collage(rng: Rng, size: int, channels: int, photos: Photos) -> Scene:
    """Things of several materials that lie over each other, shaded, and casting shadows."""
    canvas, labels = _material(rng, size, channels, photos), np.zeros((size, size), np.int32)
    shadow, shift = rng.choice([0, 0.3, 0.7]), rng.integers(-5, 6, 2)
    for _ in range(rng.integers(1, 4)):
        radius = size * log_uniform(rng, 0.06, 0.3)
        layout = pick(rng, {shapes.blobs: 3, shapes.figures: 1.5, shapes.islands: 1})
        new = layout(rng, size, radius)
        new *= (rng.random(new.max() + 1) < 0.3 + 2 * radius / size)[new]
        inside, depth = (new > 0).astype(np.float32), shapes.distance_to_outline(new)
        canvas -= shadow * np.roll(blur(inside, rng.uniform(1.5, 8)), shift, (0, 1))[..., None]
        skin = _material(rng, size, channels, photos)
        skin -= np.exp(-depth / (radius * log_uniform(rng, 0.02, 0.3)))[..., None] * rng.normal(
            0.4, 0.3
        )
        skin += rng.normal(0, 0.2, (new.max() + 1, 1)).astype(np.float32)[new]
        canvas += blur(inside, log_uniform(rng, 0.4, 2))[..., None] * (skin - canvas)
        labels = np.where(new > 0, new + labels.max(), labels)
    return Scene(photograph(rng, canvas, 2), [labels])


def sore(rng: Rng, size: int, channels: int, photos: Photos) -> Scene:
    """A mottled wound, mole or swelling on a curved, wet surface, often within a halo."""
    radius, centre = size * log_uniform(rng, 0.04, 0.3), size * rng.uniform(0.35, 0.65, 2)
    limb, labels = np.zeros((2, size, size), np.int32)
    points = shapes.outline(rng, radius, log_uniform(rng, 0.04, 0.2), log_uniform(rng, 1, 2.2))
    shapes.fill(labels, centre + points, 1)
    shapes.fill(limb, centre + shapes.outline(rng, radius * rng.uniform(3, 9), 0.1, 2), 1)
    labels = warp(rng, labels, radius * log_uniform(rng, 0.01, 0.07), radius * 0.35)
    inside = blur(labels, radius * log_uniform(rng, 0.01, 0.1))
    canvas = backdrop(rng, size, channels, radius, photos, log_uniform(rng, 0.08, 0.35))
    zone = blur(labels, radius * rng.uniform(0.1, 0.5)) * np.exp(0.5 * fractal(rng, size, radius))
    add(rng, canvas, np.tanh(4 * zone) * (1 - inside) * rng.normal(0, 0.4))
    if rng.random() < 0.35:
        dome = blur(np.sqrt(shapes.distance_to_outline(labels) * labels * radius), 1.5)
        add(rng, canvas, np.tanh(np.gradient(dome, axis=0)) * rng.uniform(0.3, 1))
        add(rng, canvas, inside * rng.uniform(0, 0.6) - 1.5 * inside * (1 - inside))
    else:
        add(rng, canvas, -inside * rng.uniform(0.6, 1.3))
    for _ in range(rng.integers(1, 3)):
        mottle = np.tanh(2 * fractal(rng, size, radius * rng.uniform(0.3, 1.2)))
        add(rng, canvas, inside * mottle * log_uniform(rng, 0.08, 0.45))
    glints = specks(rng, size, 0.6 + 0.04 * radius, log_uniform(rng, 0.002, 0.05))
    canvas += (glints * (inside + 0.3 * rng.random()) * rng.uniform(0, 2))[..., None]
    beyond = 1 - blur(limb, 1)[..., None]
    canvas += beyond * (1.5 * _material(rng, size, channels, photos) - canvas)
    return Scene(photograph(rng, canvas, 3), [labels])


def projection(rng: Rng, size: int, channels: int, photos: Photos) -> Scene:
    """Two cavities seen through a body. They thin out to their walls, behind ribs and patches."""
    y, x = np.indices((size, size), np.float32) / (size * rng.uniform(0.36, 0.55))
    y, x = y - y.mean() * rng.uniform(0.9, 1.15), x - x.mean() * rng.uniform(0.9, 1.1)
    side, width = np.abs(x), rng.uniform(0.65, 0.9)
    across = side / width
    cage = 1 - across**2.3 - np.abs(np.minimum(y - 0.35, 0) / rng.uniform(1.05, 1.3)) ** 2.8
    floor = rng.uniform(0.35, 0.7) + rng.uniform(0.4, 1.1) * (across - 0.45) ** 2
    above = blur(y < floor + rng.normal(0, 0.06) * np.sign(x), rng.uniform(0.7, 3))
    heart = np.hypot(x - rng.uniform(-0.2, 0.2), (y - 0.4) * 0.9) < rng.uniform(0.25, 0.45)
    middle = side < rng.uniform(0.06, 0.16) + 0.03 * smooth_field(rng, size, size / 5)
    air = above * (1 - blur(middle, rng.uniform(1, 5))) * (1 - blur(heart, rng.uniform(1, 3)))
    labels = cv2.connectedComponents(((cage > 0) & (air > 0.5)).view(np.uint8))[1]
    air *= cage.clip(0) ** rng.uniform(0.3, 0.8)
    air *= 1 - rng.uniform(0, 0.7) * (0.5 + 0.5 * np.tanh(fractal(rng, size, size / 4) + y - 0.7))
    veins = texture(rng, size, rng.uniform(3, 8), photos) * log_uniform(rng, 0.02, 0.12)
    density = 0.08 * fractal(rng, size, size / 3) + 0.2 * y - air * (1 + veins)
    for slope in rng.uniform(0.2, 0.6), -rng.uniform(0.2, 0.8):
        phase = (y - slope * across**2) * rng.uniform(22, 38) + smooth_field(rng, size, size / 3)
        density += np.tanh(3 * np.sin(phase)) * blur(cage > -0.15, 2) * log_uniform(rng, 0.015, 0.1)
    density += np.exp(-np.square((cage + 0.12) / 0.13)) * rng.uniform(0.05, 0.3)
    density -= rng.uniform(0.5, 1.5) * np.tanh(np.square(cage.clip(None, 0) / rng.uniform(0.8, 2)))
    canvas = np.repeat((density + 0.3 * ramp(rng, size))[..., None], channels, 2)
    return Scene(photograph(rng, canvas.astype(np.float32), 0), [labels])


def folds(rng: Rng, size: int, channels: int, photos: Photos) -> Scene:
    """A middle grey nucleus among bright matter, dark clefts and folds of its own grey."""
    size //= 3
    radius, labels = size * rng.uniform(0.07, 0.2), np.zeros((size, size), np.int32)
    points = shapes.outline(rng, radius, log_uniform(rng, 0.05, 0.2), log_uniform(rng, 1.2, 5))
    shapes.fill(labels, size * rng.uniform(0.4, 0.6, 2) + points, 1)
    field = fractal(rng, size, radius * rng.uniform(1.2, 2.5), 2)
    levels = np.array(
        [rng.uniform(-1.3, -0.6), rng.normal(0, 0.1), rng.uniform(0.5, 1)], np.float32
    )
    image = levels[np.digitize(field, [rng.uniform(-1.6, -0.9), rng.uniform(-0.3, 0.4)])]
    near = shapes.distance_to_outline(labels) < 1.2 + radius * rng.uniform(0, 0.3)
    border = np.digitize(fractal(rng, size, 1.5 * radius, 2), [-0.3, rng.uniform(-0.3, 0.3)])
    image = np.where(labels > 0, 0, np.where(near, levels[border], image))
    image += fractal(rng, size, 3) * rng.uniform(0.03, 0.2)
    return Scene(photograph(rng, np.repeat(image[..., None], channels, 2), 1), [labels])

"""Scenes that differ in their framing: one object that fills the picture, glare, or nothing."""

import cv2
import numpy as np

from training.scenes import organs, shapes, specimens
from training.scenes.camera import ramp
from training.scenes.fields import Rng, blur, log_uniform, pick, sign
from training.scenes.materials import Photos
from training.scenes.specimens import Scene


def _noise(rng: Rng, shape: tuple[int, ...]) -> np.ndarray:
    return rng.standard_normal(shape, np.float32) * pick(rng, {0: 1, 0.03: 2, 0.07: 3, 0.3: 1.5})


def close_up(rng: Rng, size: int, channels: int, photos: Photos) -> Scene:
    """A crop to one object, often enlarged."""
    kinds = {_one_body: 4, organs.winding: 3, specimens.scattered: 2, specimens.lesion: 1}
    scene = pick(rng, kinds)(rng, size, channels, photos)
    labels = scene.layers[0]
    if not labels.any():
        return scene
    own = (labels == rng.choice(labels[labels > 0])).astype(np.float32)
    x, y, width, height = cv2.boundingRect(own.astype(np.uint8))
    top, bottom, left, right = (max(width, height) * rng.uniform(0.01, 0.2, 4) + 1).astype(int)
    box = np.s_[max(y - top, 0) : y + height + bottom, max(x - left, 0) : x + width + right]
    image, own = scene.image[box], own[box]
    if (zoom := min(log_uniform(rng, 0.6, 8), 800 / max(own.shape))) > 1:
        image = np.atleast_3d(cv2.resize(blur(image, 0.6), None, fx=zoom, fy=zoom))
        own = cv2.resize(own, image.shape[1::-1])
        if len(scene.layers) > 1:
            image = np.repeat((own > 0.5).astype(np.float32)[..., None], channels, 2)
    image = image + _noise(rng, image.shape) * float(image.std()) * 2
    return Scene(np.ascontiguousarray(image), [(own > 0.5).astype(np.int32)])


def _one_body(rng: Rng, size: int, channels: int, photos: Photos) -> Scene:
    """A flawless shape. Its layer comes twice, which tells `close_up` to keep its edge sharp."""
    labels = np.zeros((size, size), np.int32)
    points = shapes.outline(rng, size * 0.3, log_uniform(rng, 0.003, 0.2), log_uniform(rng, 1, 1.5))
    shapes.fill(labels, size / 2 + points, 1)
    return Scene(np.repeat(labels.astype(np.float32)[..., None], channels, 2), [labels, labels])


def glare(rng: Rng, size: int, channels: int, photos: Photos) -> Scene:
    """Plain objects or lines beside patches that are far brighter or darker than they are."""
    layout = pick(rng, {shapes.blobs: 3, shapes.trees: 1})
    labels = layout(rng, size, log_uniform(rng, 5, 25))
    patches = np.zeros((size, size), bool)
    for corner, sides in zip(
        rng.integers(0, size, (5, 2)), rng.integers(6, 50, (5, 2)), strict=True
    ):
        box = tuple(map(slice, corner, corner + sides))
        patches[box] = not labels[box].any()
    image = np.repeat((labels > 0).astype(np.float32)[..., None], channels, 2)
    image += _noise(rng, image.shape)
    image[patches] = sign(rng) * log_uniform(rng, 2, 200)
    return Scene(image, [labels], (labels == 0) & ~patches)


def blank(rng: Rng, size: int, channels: int, photos: Photos) -> Scene:
    """A constant, a ramp or noise, perhaps blurred or rounded to a few levels."""
    slope = ramp(rng, size) if rng.random() < 0.6 else np.linspace(0, 1, size, dtype=np.float32)
    image = np.zeros((size, size, channels), np.float32) + slope[..., None] * (rng.random() < 0.6)
    if rng.random() < 0.6:
        image += blur(_noise(rng, image.shape), pick(rng, {0.1: 2, 1.0: 1, 2.0: 0.5}))
    if rng.random() < 0.3:
        image = np.floor(image * log_uniform(rng, 15, 200))
    return Scene(image, [], np.ones((size, size), bool))


def hoops(rng: Rng, size: int, channels: int, photos: Photos) -> Scene:
    """A thin loop or coil in one even grey. What it encloses is as empty as what lies around it."""
    labels, radius = np.zeros((size, size), np.int32), size * log_uniform(rng, 0.12, 0.45)
    path = shapes.outline(rng, radius, log_uniform(rng, 0.003, 0.15), log_uniform(rng, 1, 1.5))
    turns = pick(rng, {1: 2, 2: 0.5, 3: 0.5})
    path = np.vstack([*[path] * turns, path[:1]])
    if turns > 1:
        path *= np.linspace(0.1, 1, len(path))[:, None]
    shapes.stroke(labels, size / 2 + path, max(radius * log_uniform(rng, 0.02, 0.35 / turns), 1), 1)
    image = labels.astype(np.float32) * sign(rng) + ramp(rng, size) * (rng.random() < 0.4)
    image = np.repeat(image[..., None], channels, 2)
    return Scene(image + _noise(rng, image.shape), [labels])


def grain(rng: Rng, size: int, channels: int, photos: Photos) -> Scene:
    """Nothing but noise, whose blur makes bumps that are no objects."""
    noise = rng.standard_normal((size // 2, size // 2, channels), np.float32)
    return Scene(blur(noise, log_uniform(rng, 0.4, 1.8)), [], np.ones(noise.shape[:2], bool))

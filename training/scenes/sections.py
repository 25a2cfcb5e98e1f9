"""Sections in two stains, which absorb light: nuclei in stroma, and glands made of cells."""

import numpy as np

from training.scenes import shapes
from training.scenes.camera import record
from training.scenes.fields import (
    Rng,
    blur,
    fractal,
    log_uniform,
    pick,
    smooth_field,
    specks,
    stretched,
    texture,
    warp,
)
from training.scenes.materials import Photos
from training.scenes.specimens import Scene

# The optical densities of haematoxylin and eosin (Ruifrok and Johnston 2001).
_STAINS = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11]], np.float32)


def _fibres(rng: Rng, size: int, grain: float, photos: Photos) -> np.ndarray:
    """The density of connective tissue, about 1, with clefts."""
    strands = stretched(rng, fractal(rng, size, grain, 2), size, (log_uniform(rng, 1, 6), 0.8))
    strands = warp(rng, strands, size * rng.uniform(0, 0.06), size / 3)
    strands += rng.uniform(0, 1) * texture(rng, size, grain, photos) + fractal(rng, size, 6 * grain)
    clefts = 0.5 + 0.5 * np.tanh(2 * strands + rng.uniform(1.5, 6))
    return np.exp(rng.uniform(0.08, 0.3) * strands.clip(-3, 2.5)) * clefts


def _stained(rng: Rng, nuclear: np.ndarray, counter: np.ndarray, channels: int) -> np.ndarray:
    stains = (_STAINS + rng.normal(0, pick(rng, {0.08: 3, 0.35: 1}), (2, 3))).clip(0.02)
    stains *= [[log_uniform(rng, 0.9, 2.4)], [log_uniform(rng, 0.3, 1.2)]]
    densities = np.stack([nuclear + rng.uniform(0.03, 0.35) * counter, counter], axis=2)
    light = blur(np.exp(-densities @ stains.astype(np.float32)), rng.uniform(0.4, 1.1))
    light += rng.standard_normal(light.shape, np.float32) * log_uniform(rng, 0.003, 0.025)
    return record(rng, light if channels == 3 else light.mean(axis=2, keepdims=True))


def stroma(rng: Rng, size: int, channels: int, photos: Photos) -> Scene:
    """Dense or open nuclei among fibres and clefts, which are background."""
    radius = log_uniform(rng, 4, 14)
    labels = shapes.blobs(rng, size, radius, log_uniform(rng, 0.06, 0.6))
    inside, depth = (labels > 0).astype(np.float32), shapes.distance_to_outline(labels)
    rim = np.exp(-np.square(depth / (1 + 0.12 * radius)))
    dense = rng.lognormal(np.log(rng.uniform(0.35, 1)), 0.3, labels.max() + 1).astype(np.float32)
    chromatin = dense[labels] * np.exp(0.25 * fractal(rng, size, 0.5 * radius))
    chromatin += rng.uniform(0, 0.6) * rim + specks(rng, size, 0.2 * radius, rng.uniform(0, 0.15))
    counter = _fibres(rng, size, radius * rng.uniform(0.4, 1.3), photos)
    counter *= 1 - inside * rng.uniform(0.2, 0.8)
    counter *= 1 - (1 - inside) * np.exp(-depth / (0.3 * radius)) * rng.random() ** 2
    image = _stained(rng, blur(chromatin * inside, 0.06 * radius), counter, channels)
    return Scene(image, [labels], labels == 0)


def glands(rng: Rng, size: int, channels: int, photos: Photos) -> Scene:
    """Rings of cells with their nuclei at the outside, around a lumen. The whole ring is meant."""
    radius = size * log_uniform(rng, 0.1, 0.3)
    layout = pick(rng, {shapes.blobs: 3, shapes.mosaic: 1.5, shapes.islands: 1})
    labels = layout(rng, size, radius)
    labels *= blur(shapes.distance_to_outline(labels), 0.1 * radius) > radius * rng.uniform(
        0.1, 0.2
    )
    inside, depth = (labels > 0).astype(np.float32), shapes.distance_to_outline(labels)
    cell = 1.5 + radius * rng.uniform(0.04, 0.12)
    wall = radius * rng.uniform(0.3, 0.8) * (1 + 0.15 * smooth_field(rng, size, radius))
    base = np.exp(-((depth / (wall * rng.uniform(0.3, 0.7))) ** 4)) * inside
    cells = shapes.mosaic(rng, size, cell)
    clear = (rng.random(cells.max() + 1) < rng.choice([0.03, 0.4, 0.9]))[cells]
    clear = (clear & (shapes.distance_to_outline(cells) > 1)) * (inside - base).clip(0)
    lumen = blur(inside * (depth + 0.15 * wall * fractal(rng, size, radius / 3) > wall), 0.7)
    kept = (1 - clear * rng.uniform(0.5, 0.95)) * (1 - lumen * rng.uniform(0.6, 1))
    packed = 0.3 + 0.35 * np.tanh(2 * fractal(rng, size, 0.8 * cell, 2) + 1)
    loose = specks(rng, size, 0.4 * cell, log_uniform(rng, 0.05, 0.5)) * (1 - inside)
    nuclear = loose + base * packed * rng.uniform(0.6, 1.5) + inside * rng.uniform(0, 0.3)
    cytoplasm = rng.uniform(0.6, 1.3) * np.exp(0.12 * fractal(rng, size, cell))
    counter = np.where(labels > 0, cytoplasm, _fibres(rng, size, cell, photos))
    counter *= 1 - (1 - inside) * np.exp(-depth / cell) * rng.random()
    return Scene(_stained(rng, nuclear * kept, counter * kept, channels), [labels])

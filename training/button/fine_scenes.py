"""Kinds of scene in which a few pixels decide the count: tiny objects, specks and false seams."""

import string

import cv2
import numpy as np

from training.button import layouts
from training.button.draws import SIZE, X, Y, distance_from, field, slant, strands, white
from training.button.looks import brightness, camera, depths, specks
from training.button.phantoms import figure, with_noise
from training.button.scenes import Scene
from training.scenes import shapes
from training.scenes.fields import blur, fractal, log_uniform, rotation, warp


def _add_discs(rng, labels, light, radii, gap):
    """Paint discs with smooth rims wherever they keep a gap to all else."""
    for radius in radii:
        y, x = rng.uniform(0, SIZE, 2).tolist()
        reach = radius + gap
        box = tuple(slice(max(0, int(at - reach)), int(at + reach) + 2) for at in (y, x))
        apart = np.hypot(Y[box] - y, X[box] - x)
        if not labels[box][apart < reach].any():
            labels[box][apart < radius] = labels.max() + 1
            light[box] += np.clip(radius + 0.5 - apart, 0, 1)


def foci(rng):
    """Tiny spots, far brighter than the cells that they lie in."""
    labels, light = layouts.empty(), np.zeros((SIZE, SIZE), np.float32)
    radii = log_uniform(rng, 1.5, 3.5) * rng.uniform(0.85, 1.15, int(log_uniform(rng, 10, 200)))
    _add_discs(rng, labels, light, radii.tolist(), rng.uniform(1.2, 3))
    light *= np.exp(rng.uniform(0, 0.3) * field(rng, 6))
    if rng.random() < 0.6:
        cells = warp(rng, layouts.mosaic(rng, log_uniform(rng, 25, 80)), 4, 40)
    else:
        cells = layouts.blobs(rng, log_uniform(rng, 15, 45), 0.5)
    levels = rng.random(cells.max() + 1, np.float32) * (rng.random(cells.max() + 1) < 0.8)
    light += log_uniform(rng, 0.05, 0.27) * levels[cells] * (cells > 0)
    image = (blur(light, rng.uniform(0.4, 1.3)) + 0.2) * np.exp(slant(rng) * (rng.random() / SIZE))
    return Scene(image + log_uniform(rng, 0.01, 0.09) * white(rng), labels)


def wide_and_tiny(rng):
    """One wide disc, and tiny ones of the same grey value."""
    wide = log_uniform(rng, 12, 110)
    apart = distance_from(*(SIZE / 2 + rng.uniform(-1, 1, 2) * (SIZE / 2 - 0.7 * wide)))
    labels, light = (apart < wide).astype(np.int32), np.clip(wide + 0.5 - apart, 0, 1)
    radii = log_uniform(rng, 1.5, 6) * rng.uniform(0.9, 1.1, rng.integers(4, 30))
    _add_discs(rng, labels, light, radii.tolist(), 4)
    image = light if rng.random() < 0.6 else labels > 0
    image = image + slant(rng) * np.float32(rng.uniform(0, 2) / SIZE * (rng.random() < 0.4))
    return Scene(with_noise(rng, image, 0.12), labels)


def bands(rng):
    """Bands that cross the whole image, often with no noise at all."""
    side = int(log_uniform(rng, 48, SIZE))
    across = X if rng.random() < 0.7 else slant(rng) % side
    width = side * log_uniform(rng, 0.04, 0.3)
    first = rng.uniform(0.15 * side, 0.85 * side - width)
    labels = ((across > first) & (across < first + width))[:side, :side].astype(np.int32)
    image = labels + X[:side, :side] * (rng.uniform(-3, 3) / side * (rng.random() < 0.3))
    return Scene(image if rng.random() < 0.5 else with_noise(rng, image, 0.12), labels)


def long_masks(rng):
    """Ovals, rods and rings of one grey value. They have no neck, and so no seam."""
    labels = layouts.empty()
    for label in range(1, rng.integers(3, 12)):
        body, centre = layouts.empty(), rng.uniform(30, SIZE - 30, 2)
        half, length, kind = log_uniform(rng, 2.5, 14), rng.uniform(18, 60), rng.integers(3)
        angle, turn = np.linspace(0, 2 * np.pi, 90), rotation(rng.uniform(0, 7))
        circle = np.column_stack([np.cos(angle), np.sin(angle)])
        if kind == 0:
            shapes.fill(body, centre + circle * (length, half) @ turn, 1)
        else:
            path = np.array([(-1, 0), (1, 0)]) @ turn if kind == 1 else circle
            shapes.stroke(body, centre + length * path, half, 1)
        if not labels[blur(body, 2) > 0.02].any():
            labels += label * body
    image = (labels > 0).astype(np.float32)
    return Scene(image if rng.random() < 0.6 else camera(rng, image, 4), labels)


def wide_masks(rng):
    """Wide figures, or two discs that meet at a neck, with no noise at all."""
    if rng.random() < 0.55:
        labels = figure(rng).labels
        return Scene(blur(labels, rng.choice([0, 0, 0.5])), labels)
    radii, way = log_uniform(rng, 5, 70) * np.array([1, rng.uniform(0.6, 1)]), rng.uniform(0, 7)
    step = rng.uniform(0.8, 0.97) * np.array([np.sin(way), np.cos(way)])
    one, two = (
        abs(radius) - distance_from(*(SIZE / 2 + radius * step)) for radius in radii * (1, -1)
    )
    inside = np.maximum(one, two)
    image = inside > 0 if rng.random() < 0.6 else np.clip(inside + 0.5, 0, 1)
    return Scene(image, np.where(one > two, 1, 2) * (inside > 0))


def tree_masks(rng):
    """Branching vessels of one grey value, which have no seam at their forks."""
    labels = np.minimum(layouts.trees(rng), 1)
    return Scene(with_noise(rng, labels, 0.03), labels, instances=False)


def typeset(rng):
    """Close lines of small print, as a camera that sharpens gives them."""
    page, scale = np.zeros((3 * SIZE, 3 * SIZE), np.uint8), log_uniform(rng, 0.9, 2.6)
    font, weight = int(rng.integers(5)), 1 + (rng.random() < 0.2)
    letters = list(string.ascii_lowercase + " " * 5)
    for line in np.arange(rng.uniform(0, 60), len(page), scale * rng.uniform(30, 50)):
        text = "".join(rng.choice(letters, rng.integers(15, 90)))
        cv2.putText(page, text, (rng.integers(-20, 40), int(line)), font, scale, 255, weight)
    ink = cv2.resize(page / np.float32(255), (SIZE, SIZE), interpolation=cv2.INTER_AREA)
    ink = warp(rng, ink, rng.uniform(0, 4), 150)
    image = blur(ink, rng.uniform(0.3, 0.8)) + log_uniform(rng, 0.003, 0.03) * white(rng)
    image += rng.uniform(0, 1.5) * (image - blur(image, rng.uniform(1, 2)))
    light = np.exp(slant(rng) * (rng.uniform(0, 1.5) / SIZE))
    image = np.minimum(image - rng.uniform(0.8, 1.5), 0) * light
    return Scene(image, (ink > 0.35).astype(np.int32), instances=False)


def fundus(rng):
    """Dark vessels in a round field, whose black surround holds the blotches of compression."""
    labels = layouts.trees(rng, log_uniform(rng, 3, 10))
    apart = distance_from(*rng.uniform(0, SIZE, 2)) - rng.uniform(120, 220)
    inside = 0.5 - 0.5 * np.tanh(apart / log_uniform(rng, 0.5, 3))
    image = blur((labels / max(labels.max(), 1)) ** 0.4, 0.8) + 0.4 * field(rng, 120)
    image = (image + log_uniform(rng, 0.02, 0.15) * white(rng) - log_uniform(rng, 3, 12)) * inside
    blotches = np.rint(log_uniform(rng, 0.2, 1) * field(rng, log_uniform(rng, 4, 30)))
    image -= log_uniform(rng, 0.02, 0.1) * np.maximum(blotches, 0)
    return Scene(image, labels * (apart < 0), instances=False)


def starved(rng):
    """Nuclei of a photon a pixel or less, among stray counts."""
    radius = log_uniform(rng, 9, 26)
    labels = layouts.blobs(rng, radius, rng.uniform(0.06, 0.25), "ellipse", 0)
    rate = log_uniform(rng, 40, 250) / radius**2
    return Scene(rng.poisson(rate * ((labels > 0) + log_uniform(rng, 0.02, 0.15))), labels)


def dark_frame(rng):
    """A frame of one grey value, but for rare pixels in some rows and columns."""
    rows = np.abs(Y - rng.uniform(0, SIZE)) < log_uniform(rng, 20, 200)
    image = white(rng) + rng.uniform(0.2, 1) * white(rng, (1, SIZE)) + rng.uniform(0, 3) * rows
    rare = image > np.quantile(image[::4], 1 - log_uniform(rng, 0.003, 0.2))
    return Scene(rare ^ (rng.random() < 0.25), layouts.empty())


def open_nuclei(rng):
    """Carcinoma: large nuclei, pale inside a dark rim and around a nucleolus, among small ones."""
    radius = log_uniform(rng, 7, 20)
    labels = layouts.blobs(rng, radius, log_uniform(rng, 0.1, 0.5), "wobbly", rng.random())
    large = labels > 0
    labels = layouts.blobs(rng, radius / 2, log_uniform(rng, 0.005, 0.06), "wobbly", 0, labels)
    depth, share = depths(labels)
    rim = np.exp(-depth / rng.uniform(1, 3)) * np.exp(0.4 * field(rng, 7))
    chromatin = rng.uniform(0.25, 0.7) * brightness(rng, labels, 0.3)
    chromatin *= np.exp(rng.uniform(0.2, 0.5) * field(rng, log_uniform(rng, 2.5, 6)))
    nucleoli = specks(rng, SIZE**2 / radius**2, radius * rng.uniform(0.1, 0.18)) * (share > 0.4)
    nuclei = chromatin + rng.uniform(0.3, 0.9) * rim + rng.uniform(0, 1.2) * nucleoli
    fibres = warp(rng, strands(rng, log_uniform(rng, 2.5, 7), log_uniform(rng, 1, 4)), 8, 40)
    matter = np.exp(rng.uniform(0.1, 0.35) * fibres + rng.uniform(0.1, 0.3) * field(rng, 3))
    if rng.random() < 0.5:  # clear cytoplasm between cell borders
        nearest = cv2.distanceTransformWithLabels((labels == 0).view(np.uint8), cv2.DIST_L2, 3)[1]
        matter *= 0.6 + rng.uniform(0.3, 1.2) * blur(layouts.rims(nearest, 1), 1)
    matter *= 0.55 + 0.45 * np.tanh(3 * (fractal(rng, SIZE, 50, 4) + rng.uniform(0.2, 1.8)))
    basic = np.where(large, nuclei, np.where(labels, 1.2, log_uniform(rng, 0.08, 0.3) * matter))
    eosin = log_uniform(rng, 0.25, 1.1) * np.where(labels, rng.uniform(0.4, 1), matter)
    stains = np.array([(0.72, 0.8, 0.42), (0.15, 0.9, 0.35)]) * np.exp(rng.normal(0, 0.15, (2, 3)))
    density = np.dstack([log_uniform(rng, 0.8, 2.2) * basic, eosin]) @ stains
    light = blur(np.exp(-density), log_uniform(rng, 0.6, 1.3))
    return Scene(-light - log_uniform(rng, 0.003, 0.02) * white(rng)[..., None], labels)

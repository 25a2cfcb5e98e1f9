"""Drawn shapes of one grey value, as on test cards, in diagrams and in simulations."""

import cv2
import numpy as np

from training.button import layouts
from training.button.draws import SIZE, X, Y, distance_from, slant, white
from training.button.scenes import Scene
from training.scenes import shapes
from training.scenes.fields import blur, log_uniform, rotation, sign, warp


def with_noise(rng, image, most):
    return image + log_uniform(rng, 0.01, most) * white(rng, image.shape) * (rng.random() < 0.75)


def card(rng):
    """A box, a line, a band, a disc or a star on a small image with a steep ramp."""
    side = int(log_uniform(rng, 16, SIZE))
    labels, kind = np.zeros((side, side), np.int32), rng.integers(5)
    top, left = (side * rng.uniform(0.08, 0.45, 2)).astype(int).tolist()
    bottom, right = (side * rng.uniform(0.55, 0.92, 2)).astype(int).tolist()
    if kind == 0:
        labels[top:bottom, left:right] = 1
    elif kind == 1:
        labels[top:bottom, left : left + rng.integers(1, 4)] = 1
    elif kind == 2:
        labels[:, left : left + max(2, int(side * log_uniform(rng, 0.04, 0.25)))] = 1
    else:
        points = rng.integers(4, 13) if kind == 3 else 32
        angle = np.arange(2 * points) * np.pi / points + rng.uniform(0, 7)
        notch = rng.uniform(0.3, 0.7) if kind == 3 else 1
        radius = side * rng.uniform(0.2, 0.47) * np.tile([1, notch], points)
        shapes.fill(labels, side / 2 + (radius * [np.cos(angle), np.sin(angle)]).T, 1)
        if kind == 4 and side > 50 and rng.random() < 0.6:
            hole = rng.normal(side / 2, side / 25, 2).astype(int)
            cv2.circle(labels, hole, int(log_uniform(rng, 2.5, side / 7)), 0, -1)
    ramp = X if rng.random() < 0.5 else slant(rng)
    image = labels + ramp[:side, :side] * (rng.uniform(-3.5, 3.5) / side * (rng.random() < 0.7))
    return Scene(with_noise(rng, image, 0.2), labels)


def discs(rng):
    """Discs in deep noise, across a shadow's edge, or inside a frame."""
    radius = log_uniform(rng, 5, 24)
    labels = layouts.blobs(rng, radius, log_uniform(rng, 0.05, 0.3), "ellipse", 0)
    image, kind = (labels > 0).astype(np.float32), rng.integers(3)
    if kind == 0:
        return Scene(image + log_uniform(rng, 0.2, 0.3 + radius / 16) * white(rng), labels)
    if kind == 1:
        level = log_uniform(rng, 0.5, 3) if rng.random() < 0.5 else -log_uniform(rng, 1.5, 3)
        image = (image + level) * np.where(slant(rng) > 0, 1, rng.uniform(0.4, 0.8))
        return Scene(with_noise(rng, image, 0.08), labels)
    side, margin = int(rng.uniform(110, SIZE)), int(log_uniform(rng, 3, 25))
    inner = np.s_[: side - 2 * margin, : side - 2 * margin]
    frame = sign(rng) * log_uniform(rng, 0.5, 2.5)
    image = np.pad(image[inner], margin, constant_values=frame)
    return Scene(with_noise(rng, image, 0.1), np.pad(labels[inner], margin))


def dots(rng):
    """One tiny object alone, or thousands of them in tight rows."""
    if rng.random() < 0.55:
        radius = log_uniform(rng, 1.8, 6)
        inside = distance_from(*rng.uniform(60, 196, 2)) < radius
        return Scene(with_noise(rng, inside.astype(np.float32), 0.12), inside.astype(np.int32))
    pitch = rng.integers(5, 11)
    width = rng.integers(2, pitch - 1)
    inside = (Y % pitch < width) & (X % pitch < width)
    labels = inside * (1 + Y // pitch * 64 + X // pitch).astype(np.int32)
    return Scene(with_noise(rng, inside.astype(np.float32), 0.12), labels)


def small_print(rng):
    """A page whose strokes are a pixel or two wide, under uneven light."""
    pages = [[layouts.writing(rng) for _ in range(2)] for _ in range(2)]
    ink = cv2.resize(np.block(pages).astype(np.float32), None, None, 0.5, 0.5, cv2.INTER_AREA)
    light = np.exp(slant(rng) * (rng.uniform(0, 1) / SIZE))
    image = (blur(ink, log_uniform(rng, 0.3, 0.9)) - rng.uniform(1.05, 1.6)) * light
    labels = (ink > 0.4).astype(np.int32)
    return Scene(image + log_uniform(rng, 0.005, 0.05) * white(rng), labels, instances=False)


def figure(rng):
    """One star, flower, hand or other wide figure that fills the image, on a steep ramp."""
    kind, size, turn = rng.integers(4), rng.uniform(80, 120), rng.uniform(0, 7)
    labels, centre = layouts.empty(), rng.normal(SIZE / 2, 3, 2)
    if kind == 3:
        labels = layouts.silhouette(rng)
    elif kind == 2:  # a body with limbs side by side
        shapes.fill(
            labels, centre + shapes.outline(rng, size * rng.uniform(0.35, 0.55), 0.06, 1.2), 1
        )
        count, fan = rng.integers(2, 6), rng.uniform(0, 0.3)
        for place in np.linspace(-1, 1, count).tolist():
            ends = np.array([(0, 0.35 * place), (rng.uniform(0.7, 0.95), (0.35 + fan) * place)])
            path = centre + size * ends @ rotation(turn)
            shapes.stroke(labels, path, size * rng.uniform(0.2, 0.33) / count, 1)
    else:
        lobes = rng.integers(3, 9 if kind == 0 else 15)
        angle = np.linspace(0, 2 * np.pi, 2 * lobes if kind == 0 else 360, endpoint=False)
        depth = rng.uniform(0.12, 0.34)
        radius = size * (1 - depth + depth * np.cos(lobes * angle))
        shapes.fill(labels, centre + (radius * [np.cos(angle + turn), np.sin(angle + turn)]).T, 1)
    labels = np.minimum(labels, 1)
    image = blur(labels, log_uniform(rng, 0.2, 0.8)) + slant(rng) * (rng.uniform(0, 3.5) / SIZE)
    return Scene(with_noise(rng, image, 0.3), labels)


def two_sizes(rng):
    """Plain nuclei, and bodies a fifth of their size that stand out at least as much."""
    large = layouts.blobs(rng, log_uniform(rng, 12, 45), rng.uniform(0.06, 0.25), "ellipse", 0)
    radius = log_uniform(rng, 2.2, 6)
    cover = rng.uniform(3, 14) * np.pi * radius**2 / SIZE**2
    labels = layouts.blobs(rng, radius, cover, "ellipse", 0, large)
    image = np.where(large > 0, 1, log_uniform(rng, 0.9, 2.5) * (labels > 0))
    image = blur(image, log_uniform(rng, 0.3, 1.4))
    return Scene(image + log_uniform(rng, 0.02, 0.3) * white(rng), labels)


def holes(rng):
    """Plain objects with clean, sharp holes."""
    radius = log_uniform(rng, 16, 60)
    labels = layouts.blobs(rng, radius, rng.uniform(0.1, 0.4), "ellipse", 0)
    size = log_uniform(rng, 3, radius / 3)
    room = cv2.distanceTransform((labels > 0).view(np.uint8), cv2.DIST_L2, 3) > size + 5
    cover = room.mean() * rng.uniform(1, 3) * (size / radius) ** 2
    labels *= layouts.blobs(rng, size, cover, "ellipse", 0, within=room) == 0
    return Scene(with_noise(rng, blur(labels > 0, log_uniform(rng, 0.2, 0.7)), 0.12), labels)


def sheet(rng):
    """Discs that overlap in rows, with only the gaps at their corners to part them."""
    pitch = log_uniform(rng, 12, 40)
    dy, dx = (at % pitch - pitch / 2 for at in (Y, X))
    inside = np.hypot(dy, dx) < pitch * rng.uniform(0.51, 0.6)
    labels = inside * (1 + Y // pitch * 64 + X // pitch).astype(np.int32)
    labels = warp(rng, labels, pitch * rng.uniform(0, 0.1), 2 * pitch)
    side = int(rng.uniform(0.6, 0.9) * SIZE // pitch * pitch)
    labels = np.pad(labels[:side, :side], (SIZE - side) // 2)
    return Scene(with_noise(rng, (labels > 0).astype(np.float32), 0.1), labels)


def boxes(rng):
    """One or several upright boxes or lines, often with no noise at all."""
    side = int(rng.choice([32, 64, 100, 128, 192, SIZE]))
    labels = np.zeros((side, side), np.int32)
    if rng.random() < 0.25:
        margin = int(side * rng.uniform(0.06, 0.2))
        labels[margin:-margin, margin:-margin] = 1
    for label in range(2, 2 + int(log_uniform(rng, 1, 8)) * (not labels.any())):
        height = int(log_uniform(rng, 5, 0.7 * side))
        width = max(1, int(height * log_uniform(rng, 0.02, 1) ** (rng.random() < 0.4)))
        top, left = rng.integers(2, side - height - 1), rng.integers(2, side - width - 1)
        if not labels[top - 2 : top + height + 2, left - 2 : left + width + 2].any():
            labels[top : top + height, left : left + width] = label
    image = (labels > 0) + X[:side, :side] * (rng.uniform(-3, 3) / side * (rng.random() < 0.5))
    return Scene(image if rng.random() < 0.4 else with_noise(rng, image, 0.12), labels)

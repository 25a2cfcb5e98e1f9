"""One square view of a source: turned, zoomed, lit and framed as users' images are."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from napari_ldf.ndimage.normalising import grey_range
from training.button.draws import white
from training.scenes.fields import blur, log_uniform, rotation, smooth_field


class View(NamedTuple):
    grey: np.ndarray
    chroma: np.ndarray | None
    labels: np.ndarray


def cut_view(rng, source, size, scale, exact=False):
    """A view magnified by `scale`. An `exact` one keeps the source's own pixels."""
    pixels, labels, beyond = _place(rng, source, size, scale, exact)
    grey = np.ascontiguousarray(pixels[..., 0])
    chroma = pixels[..., 1:] if pixels.shape[2] > 1 and rng.random() < 0.8 else None
    if not exact:
        grey = _relight(rng, grey, scale)
    if chroma is not None:
        chroma = chroma @ (np.eye(2) + rng.normal(0, 0.15, (2, 2))) + rng.normal(0, 0.04, 2)
    elif rng.random() < 0.12:  # any stain or lookup table
        chroma = (grey[..., None] - rng.random()) * rng.normal(0, 0.6, 2) + rng.normal(0, 0.1, 2)
        chroma += smooth_field(rng, size, log_uniform(rng, 20, 200))[..., None] * rng.normal(
            0, 0.04, 2
        )
    grey, labels, low, high = _frame(rng, grey, labels, beyond)
    if rng.random() < 0.3:  # the view is the whole image
        low, high = grey_range(grey[::2, ::2], None)
    elif rng.random() < 0.25:  # something brighter or darker lies elsewhere
        low, high = (
            low - log_uniform(rng, 0.003, 1) * rng.integers(2),
            high + log_uniform(rng, 0.05, 3),
        )
    if chroma is not None:
        blocks = (size // 8,) * 2
        chroma = cv2.resize(np.float32(chroma / (high - low)), blocks, interpolation=cv2.INTER_AREA)
        chroma = np.moveaxis(chroma, -1, 0)
    return View(((grey - low) / (high - low)).astype(np.float32), chroma, labels)


def inverted(view):
    return View(1 - view.grey, None if view.chroma is None else -view.chroma, view.labels)


def redrawn(rng, view):
    """An enlarged view as a sharp camera would give it: flat objects, a ramp and fine noise."""
    y, x = np.indices(view.grey.shape, np.float32) / len(view.grey)
    grey = blur(view.labels > 0, log_uniform(rng, 0.2, 1.2))
    grey += y * rng.normal(0, 0.5) + x * rng.normal(0, 0.5)
    grey += log_uniform(rng, 0.01, 0.5) * white(rng, grey.shape) * (rng.random() < 0.9)
    span = log_uniform(rng, 1, 5)
    grey = (grey + rng.uniform(0, span - 1)) / span
    return View(np.where(np.isnan(view.grey), np.nan, grey).astype(np.float32), None, view.labels)


def _place(rng, source, size, scale, exact):
    """Pixels, labels, and what lies beyond the source."""
    pixels, labels = source.pixels, source.labels
    height, width = labels.shape
    angle = rng.integers(4) * np.pi / 2
    if not exact and rng.random() < 0.55:
        angle = rng.uniform(0, 7)
    stretch = log_uniform(rng, 1, 1.5) if not exact and rng.random() < 0.15 else 1
    turn = rotation(angle) * [stretch * rng.choice([-1, 1]), 1 / stretch] / scale
    extent = np.array([width, height])
    slack = np.maximum(extent - size / scale, 0) / 2
    offset = np.clip(rng.uniform(-1.25, 1.25, 2), -1, 1) * slack
    if rng.random() < 0.5:  # towards an object
        places = np.argwhere(labels[::8, ::8])[:, ::-1] * 8 - extent / 2
        if len(places):
            aim = places[rng.integers(len(places))] + rng.normal(0, size / scale / 5, 2)
            offset = np.clip(aim, -slack, slack)
    shift = (extent - 1) / 2 + offset - turn @ np.full(2, (size - 1) / 2)
    matrix = np.column_stack([turn, np.rint(shift) if scale == 1 else shift])

    def warp(array, matrix, method):
        flags = method | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(array, matrix, (size, size), None, flags, cv2.BORDER_REPLICATE)

    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    labels = cv2.warpAffine(labels, matrix, (size, size), None, flags, cv2.BORDER_CONSTANT, -1)
    if scale > 1.5:  # without the stairs of the source's pixels
        share = blur((labels > 0).astype(np.float32), 0.4 * scale)
        grown = cv2.dilate(labels, np.ones((2 * int(scale / 2) + 1,) * 2))
        labels = np.where(labels < 0, -1, np.where(labels > 0, labels, grown) * (share > 0.48))
    if scale < 0.7:
        factor = min(round(1 / scale + 0.1), height, width)
        pixels = pixels[: height // factor * factor, : width // factor * factor]
        reduced = width // factor, height // factor
        pixels = cv2.resize(pixels, reduced, interpolation=cv2.INTER_AREA)
        matrix = (matrix - [0, 0, (factor - 1) / 2]) / factor
    method = cv2.INTER_NEAREST if exact else cv2.INTER_LINEAR
    if scale > 1.5 and rng.random() < 0.4:
        method = rng.choice([cv2.INTER_NEAREST, cv2.INTER_CUBIC])
    pixels = warp(pixels, matrix, method).reshape(size, size, -1)
    return pixels, np.maximum(labels, 0).astype(np.float32), labels < 0


def _relight(rng, grey, scale):
    if rng.random() < 0.4:
        grey = (np.maximum(grey, -0.04) + 0.05) ** log_uniform(rng, 0.65, 1.5)
    if rng.random() < 0.3:
        light = smooth_field(rng, len(grey), log_uniform(rng, 100, 300))
        grey = grey * np.exp(rng.uniform(0, 0.3) * light) + rng.uniform(-0.15, 0.15) * light
    if rng.random() < 0.12:
        grey = blur(grey, rng.uniform(0.5, 1.2))
    if rng.random() < (0.35 if scale < 1.5 else 0.2):
        grey = grey + log_uniform(rng, 0.004, 0.06) * white(rng, grey.shape)
    return grey


def _frame(rng, grey, labels, beyond):
    """Add masks, padding, a round field or a scale bar. Returns the new grey range too."""
    size = len(grey)
    y, x = np.ogrid[:size, :size]
    chance, black = rng.random(), rng.random() < 0.3
    if chance < 0.06:
        centre = rng.normal(size / 2, size / 6, 2)
        beyond = beyond | (
            np.hypot(y - centre[0], x - centre[1]) > size * log_uniform(rng, 0.45, 1)
        )
        black = rng.random() < 0.75
    elif chance < 0.12:
        angle = rng.uniform(0, 7) if rng.random() < 0.6 else rng.integers(4) * np.pi / 2
        along = (y - size / 2) * math.sin(angle) + (x - size / 2) * math.cos(angle)
        beyond, black = beyond | (along > size * rng.uniform(-0.1, 0.45)), rng.random() < 0.8
    elif chance < 0.22:  # the image ends before the networks' grid does
        beyond = beyond | (y >= size - rng.integers(32)) | (x >= size - rng.integers(32))
        black = False
    low, high = 0.0, 1.0
    # Black is below the background of bright objects, and beyond the level of dark ones.
    fill = -log_uniform(rng, 0.01, 3) if rng.random() < 0.4 else 1 + log_uniform(rng, 0.01, 3)
    if black and beyond.any():
        share = beyond.astype(np.float32)
        if rng.random() < 0.4:
            share = blur(share, 0.5)
        grey = np.where(beyond, fill, grey + share * (fill - grey))
        low, high = min(low, fill), max(high, fill)
    else:
        grey = np.where(beyond, np.nan, grey)
    labels = labels * ~beyond
    if rng.random() < 0.06 and size > 64:
        bar = np.zeros(grey.shape, np.uint8)
        left, top = rng.integers(0, size - 30, 2).tolist()
        length, thickness = int(log_uniform(rng, 25, 160)), int(log_uniform(rng, 2, 12))
        bar[top : top + min(thickness, length // 6), left : left + length] = 255
        if rng.random() < 0.6:
            text = f"{rng.choice([1, 5, 20, 50, 100, 200])} {rng.choice(['um', 'nm'])}"
            place, scale = (left, top - 5), log_uniform(rng, 0.35, 0.8)
            cv2.putText(bar, text, place, cv2.FONT_HERSHEY_SIMPLEX, scale, 255, rng.integers(1, 3))
        fill = 1 + log_uniform(rng, 0.01, 3) if rng.random() < 0.65 else -log_uniform(rng, 0.01, 1)
        grey = grey + bar / np.float32(255) * (fill - grey)
        labels, low, high = labels * (bar < 128), min(low, fill), max(high, fill)
    return grey.astype(np.float32), labels, low, high

"""The batches that the button's two networks are fitted on."""

import math

import cv2
import numpy as np
import torch

from napari_ldf.levelset.ldf import force_line, plane_levels
from napari_ldf.ndimage.normalising import normalise
from napari_ldf.ndimage.resampling import block_mean, reduced_shape
from napari_ldf.prior.classifier import OCTAVES, WINDOW
from napari_ldf.prior.features import CONTEXT_BLOCK, features
from napari_ldf.prior.whole import GRID
from training.button.framing import blackened, card_view, crop_shape, crop_view, in_window
from training.button.sources import generated_source, real_sources
from training.button.views import cut_view, inverted, redrawn
from training.scenes.fields import log_uniform, pick

# Scenes cost more than views, so each is kept for a while and drawn several times.
_SCENES_AT_HAND = 500
# A view that is this many times too large is as good as its half.
_HALVE_FROM = 1.7
_WIDEST_PUNCTA = 8


def _draw(rng, data, mixture, seed, newest):
    """A source, and whether it is real."""
    if rng.random() >= mixture.real_share:
        number = newest + int(rng.integers(_SCENES_AT_HAND))
        return generated_source(tuple(mixture.kinds.items()), seed, number), False
    sources = real_sources(data)[pick(rng, mixture.sets)]
    return sources[rng.integers(len(sources))], True


def _inputs(views, hints):
    grey = normalise(np.stack([view.grey for view in views]), None, 0.0, 1.0)
    chroma = np.zeros((len(views), 2, *reduced_shape(grey.shape[1:], (8, 8))), np.float32)
    for blocks, view in zip(chroma, views, strict=True):
        if view.chroma is not None:
            blocks[:] = view.chroma
    return grey, *features(grey, chroma, np.array(hints, np.float32))


def _seams(labels):
    """Where two objects touch or nearly do, at half resolution."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))
    lowest = cv2.erode(np.where(labels > 0, labels, np.float32(1e9)), disc)
    seams = (cv2.dilate(labels, disc) > lowest).astype(np.float32)
    return cv2.resize(seams, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def _tensors(**arrays):
    tensors = {name: torch.from_numpy(np.asarray(a, np.float32)) for name, a in arrays.items()}
    return {
        name: each.contiguous(memory_format=torch.channels_last) if each.ndim == 4 else each
        for name, each in tensors.items()
    }


def _hinted(rng, source, mixture):
    """The source as a width hint means it, and that hint; NaN for none."""
    if source.inner and rng.random() < 0.5:
        return source.inner, source.inner.width * log_uniform(rng, 0.6, 2)
    if source.needs_hint or rng.random() < 0.15:
        # A hint that is too wide must not lose the objects.
        widest = 2 if source.needs_hint or rng.random() < 0.6 else 10
        return source, source.width * log_uniform(rng, 0.6, widest)
    if not source.inner and _chance(rng, mixture.narrow_share):
        # Nor must one that is too narrow, short of the size of puncta in them.
        narrowest = min(source.width / 5, _WIDEST_PUNCTA * source.zoom)
        return source, log_uniform(rng, narrowest, 0.6 * source.width)
    return source, math.nan


def _chance(rng, share):
    """A share of 0 draws nothing, so that a new kind of view leaves earlier stages as they were."""
    return share and rng.random() < share


def _on_grid(array, block=1):
    """Filled with 0 to the network's grid, as the engine does."""
    margins = [(0, -length % (GRID // block)) for length in array.shape[-2:]]
    return np.pad(array, [(0, 0)] * (array.ndim - 2) + margins)


def prior_batch(data, mixture, seed, rng, step):
    size, count = mixture.shapes[step % len(mixture.shapes)]
    crop = size(rng) if callable(size) else None
    views, hints, seams, generated = [], [], [], []
    for _ in range(count):
        source, real = _draw(rng, data, mixture, seed, step * 2 // 3)
        source, hint = _hinted(rng, source, mixture)
        if crop and _chance(rng, mixture.card_share):
            view, scale, hint, real = card_view(rng, crop), 1, math.nan, False
        elif crop:
            view, scale = crop_view(rng, source, crop, _chance(rng, mixture.steep_share))
        else:
            exact = not real and size > 64 and rng.random() < 0.7
            scale = 2 ** float(np.clip(rng.normal(0.1, 0.5), -0.9, 1.4)) / source.zoom
            if exact or (real and source.zoom < 1.6 and rng.random() < 0.35):
                scale = 1
            elif size == 64:  # a crop to about one object
                scale = min(scale, 50 / source.width)
            view = cut_view(rng, source, size, scale, exact)
            view = blackened(rng, view) if _chance(rng, mixture.black_share) else view
        views.append(view)
        hints.append(hint * scale)
        generated.append(not real)
        seams.append(_seams(_on_grid(view.labels if source.instances else 0 * view.labels)))
    grey, detail, context = _inputs(views, hints)
    operator = "gmm" if step % 8 == 0 else "hueckel"
    offset, slope = force_line(*plane_levels(block_mean(grey, (1, 2, 2)), operator, 5.5), 1.5)
    known = ~np.isnan(grey)
    return _tensors(
        detail=_on_grid(detail), context=_on_grid(context, CONTEXT_BLOCK),
        grey=_on_grid(np.where(known, grey, 0)), known=_on_grid(known), offset=_on_grid(offset, 2),
        slope=_on_grid(slope, 2), truth=_on_grid(np.stack([view.labels > 0 for view in views])),
        seams=np.stack(seams), generated=generated,
    )  # fmt: skip


def classifier_batch(data, mixture, seed, rng, step):
    views, bright, polar, octaves = [], [], [], []
    for _ in range(16):
        source, real = _draw(rng, data, mixture, seed, step)
        # The octaves by which the view is larger than the prior likes it.
        excess = rng.uniform(-1, 1.8) if rng.random() < 0.4 else rng.uniform(-3.5, 3.5)
        scale = max(2**excess / source.zoom, min(1, 56 / max(source.labels.shape)))
        exact = 0.7 < scale < 1.4 and rng.random() < 0.7
        scale = 1 if exact else scale
        if scale < 0.7 and _chance(rng, mixture.halved_share):
            scale, exact = 2 ** round(math.log2(scale)), True
        view, zoom = cut_view(rng, source, WINDOW, scale, exact), scale * source.zoom
        if scale > 1.4 and not real and rng.random() < (0.7 if source.zoom > 1 else 0.15):
            view, zoom = redrawn(rng, view), max(1, scale * source.sharp_zoom)
        if _chance(rng, mixture.black_share):
            view = blackened(rng, view)
        elif _chance(rng, mixture.crop_share):
            view, scale = crop_view(rng, source, crop_shape(rng), _chance(rng, mixture.steep_share))
            view, zoom = in_window(view), scale * source.zoom
        views.append(view)
        bright.append(0.99 if source.labels.any() else 0.5)
        polar.append(source.polar)
        # Shared between the two nearest classes, evenly where halving is as good as not.
        place = np.clip(math.log2(zoom / _HALVE_FROM) + 0.5, OCTAVES[0], OCTAVES[-1])
        shares = np.maximum(1 - np.abs(place - OCTAVES), 0) ** 2
        if scale > 0.7 and not view.labels.any():  # bare background says next to nothing
            shares = np.where(OCTAVES == 0, 1.3, 1)
        octaves.append(0.95 * shares / shares.sum() + 0.05 / len(OCTAVES))
    views += [inverted(view) for view in views]
    _, detail, context = _inputs(views, [math.nan] * len(views))
    return _tensors(detail=detail, context=context, bright=bright, polar=polar, octaves=octaves)

"""The grey levels of an object and of its background, as they vary with the light."""

from typing import NamedTuple

import numpy as np

from napari_ldf.levelset.grids import blur, cell_factors, enlarge, reduce
from napari_ldf.snake.regions import depth_in

K = dict(sb=3.5, sf=2, inn=0.4, cl=0.5, op=1.5, fl=0.3, fn=7, mx=1, hf=0.5)


class Lengths(NamedTuple):
    """What a candidate tells of its object, in pixels of the finest axis."""

    sizes: tuple[float, ...]
    scale: int
    radius: float
    gap: float
    """How far the edge's slope reaches beyond the rough outline."""


class Light(NamedTuple):
    background: np.ndarray
    contrast: np.ndarray
    inner: np.ndarray
    outer: np.ndarray
    """The pixels that were taken for pure object, and for pure background."""
    near: np.ndarray
    """The pixels on the rough region or its edge's slope."""


def measure_light(
    smoothed: np.ndarray, rough: np.ndarray, lengths: Lengths, rivals: np.ndarray | None
) -> Light | None:
    """Measure inside and around a rough region, which is bright. None if it has no contrast."""
    sizes, scale, radius, gap = lengths
    known, compact = ~np.isnan(smoothed), rivals is not None
    smoothed = np.where(known, smoothed, 0)
    deep = K["inn"] * radius if compact else gap
    inside = depth_in(rough, sizes, deep + 1)
    inner = (inside > min(deep, inside.max() / 2)) & known
    away = depth_in(~rough, sizes, gap) / np.float32(gap)
    near = away < 0.99
    if not inner.any() or not (known & ~rough).any():
        return None
    # Neither neighbours nor further parts of the object may count as background.
    others = _ridges(smoothed, inner, known & ~rough, lengths) if rivals is None else rivals
    if others.any():
        away = np.maximum(depth_in(~(rough | others), sizes, gap) / np.float32(gap), away / 20)
    # Where gaps are narrow, pixels on the slope must do.
    weights = around = np.square(np.square(away)) * known
    for sigma in (2, 2, 1):
        background = _local_mean(smoothed, weights, sigma * K["sb"], lengths)
        above = smoothed - background
        typical = float(above[inner].mean())
        clean = around * (np.abs(above) < K["cl"] * typical)
        if not clean.any():
            return None
        weights = clean
    outer = weights >= weights.max() / 2
    contrast = _local_mean(above, inner.astype(np.float32), K["sf"], lengths)
    contrast = np.maximum(contrast, K["hf"] * typical)
    if not compact:
        from scipy import ndimage

        # Thin branches are fainter than the trunk, and are cut at half of their own height.
        peaks = ndimage.maximum_filter(above, [2 * int(K["mx"] * gap / size) + 1 for size in sizes])
        floor = max(K["fl"] * typical, K["fn"] * float(above[outer].std()))
        contrast = np.minimum(np.maximum(peaks, floor), contrast)
    return Light(background, contrast, inner, outer, near)


def _ridges(
    smoothed: np.ndarray, inner: np.ndarray, outer: np.ndarray, lengths: Lengths
) -> np.ndarray:
    """Whatever is as bright as the object, and not much wider."""
    from scipy import ndimage

    widths = [2 * int((K["op"] * lengths.radius + 2) / size) + 1 for size in lengths.sizes]
    height = ndimage.white_tophat(smoothed, widths)
    return height > (height[inner].mean() + np.median(height[outer])) / 2


def _local_mean(
    values: np.ndarray, weights: np.ndarray, cells: float, lengths: Lengths
) -> np.ndarray:
    """The weighted mean within about `cells` cells, or further where no weight lies so near."""
    factors = cell_factors(2 * lengths.scale, lengths.sizes)
    steps, sigma = np.multiply(factors, lengths.sizes).tolist(), cells * lengths.scale
    total, weight = reduce(values * weights, factors), reduce(weights, factors)
    mean = total.sum() / weight.sum()
    total, weight = (
        blur(sums, sigma, steps) + 0.02 * blur(sums, 3 * sigma, steps)
        for sums in (total - mean * weight, weight)
    )
    return enlarge(total / (weight + 1e-5) + mean, factors, values.shape)

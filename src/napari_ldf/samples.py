"""Sample images that need no download: generated ones with their truth, and scikit-image's own."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Literal

import numpy as np

LayerData = tuple[np.ndarray, dict[str, Any], str]
SILHOUETTES = ("star", "hand", "spiral", "flower")


@dataclass(frozen=True, eq=False)
class Sample:
    """A generated image, and the labels from which it was drawn."""

    image: np.ndarray = field(repr=False)
    truth: np.ndarray = field(repr=False)
    polarity: Literal["bright", "dark"] = "bright"
    spacing: tuple[float, ...] | None = None


def light(
    truth: np.ndarray,
    contrast: float | np.ndarray = 40,
    ramp: float = 120,
    noise: float = 6,
    seed: int = 0,
    blur: float = 0,
) -> np.ndarray:
    """Picture ``truth > 0`` on a diagonal ramp of light, with Gaussian blur and noise.

    A negative `contrast` gives dark objects. The result is float32, centred on 128.
    """
    from scipy import ndimage

    objects = ndimage.gaussian_filter((truth > 0) * np.asarray(contrast, float), blur)
    rows, columns = np.ix_(*(np.linspace(-0.5, 0.5, n) for n in truth.shape[-2:]))
    background = 128 - np.mean(contrast) / 2 + ramp * (rows + 2 * columns) / 3
    grain = np.random.default_rng(seed).normal(0, noise, truth.shape)
    return (background + objects + grain).astype(np.float32)


def silhouette(kind: str, size: int = 300) -> np.ndarray:
    """A star, hand, spiral or flower that nearly fills a square of `size` pixels."""
    y, x = np.ix_(*[np.linspace(-1, 1, size)] * 2)
    radius, angle = np.hypot(y, x), np.arctan2(x, -y)
    if kind == "star":
        # Straight sides from tip to notch; a sharp tip would break into single pixels.
        sector = np.pi / 5
        turn = np.abs((angle + sector) % (2 * sector) - sector)
        side = np.sin(sector) / (np.sin(turn) / 0.38 + np.sin(sector - turn) / 0.93)
        return radius < np.minimum(side, 0.91)
    if kind == "flower":
        return radius < 0.68 + 0.24 * np.cos(12 * angle)
    region = np.zeros((size, size), bool)
    middle = (size - 1) / 2
    if kind == "spiral":
        turn = np.linspace(0, 5 * np.pi, 200)
        path = (0.08 + 0.048 * turn)[:, None] * np.column_stack([np.sin(turn), np.cos(turn)])
        _stroke(region, middle * (1 + path), middle * 0.085)
    elif kind == "hand":
        region |= ((y - 0.38) / 0.5) ** 4 + ((x - 0.1) / 0.42) ** 4 < 1
        for column, tip in ((-0.23, -0.66), (-0.01, -0.82), (0.21, -0.72), (0.43, -0.48)):
            _stroke(region, middle * (1 + np.array([(0.3, column), (tip, column)])), middle * 0.09)
        _stroke(region, middle * (1 + np.array([(0.6, -0.2), (0.05, -0.7)])), middle * 0.105)
    else:
        raise ValueError(f"unknown silhouette {kind!r}; choose from {', '.join(SILHOUETTES)}")
    return region


def shapes(seed: int = 0) -> Sample:
    """The four silhouettes side by side, under uneven light."""
    star, hand, spiral, flower = (
        np.pad(silhouette(kind), 10) * np.int32(label) for label, kind in enumerate(SILHOUETTES, 1)
    )
    truth = np.block([[star, hand], [spiral, flower]])
    return Sample(_bytes(light(truth, 50, seed=seed, blur=0.6)), truth)


def vessels(seed: int = 0) -> Sample:
    """A dark tree of vessels, fainter as they narrow, under uneven light."""
    rng = np.random.default_rng(seed)
    truth = np.zeros((512, 512), bool)
    depth = np.zeros(truth.shape)
    branches = [(np.array([256.0, 0.0]), 0.0, 7.0)]
    while branches:
        start, heading, radius = branches.pop()
        headings = heading + np.cumsum(rng.normal(0, 0.07, int(rng.uniform(16, 26))))
        steps = 4 * np.column_stack([np.sin(headings), np.cos(headings)])
        path = np.vstack([start, start + np.cumsum(steps, axis=0)])
        branch = np.zeros_like(truth)
        _stroke(branch, path, radius)
        truth |= branch
        np.maximum(depth, branch * (32 + 4 * radius), out=depth)
        if radius > 1.9:
            for side in (-1, 1):
                fork = headings[-1] + side * rng.uniform(0.25, 0.7)
                branches.append((path[-1], fork, radius * rng.uniform(0.66, 0.8)))
    image = light(truth, -depth, noise=5, seed=seed, blur=0.6)
    return Sample(_bytes(image), truth.astype(np.int32), "dark")


def grains(seed: int = 0) -> Sample:
    """Bright grains under uneven light, a few of them touching."""
    rng = np.random.default_rng(seed)
    truth = _scatter((512, 512), (1, 1), (9, 17), 110, rng)
    contrast = rng.uniform(40, 70, truth.max() + 1)[truth]
    return Sample(_bytes(light(truth, contrast, seed=seed, blur=0.8)), truth)


def nuclei_3d(seed: int = 0) -> Sample:
    """A stack of thick slices through nuclei that fade with depth, a few of them touching."""
    spacing = (2.0, 1.0, 1.0)
    truth = _scatter((40, 160, 160), spacing, (10, 13), 30, np.random.default_rng(seed))
    contrast = np.linspace(80, 45, len(truth))[:, None, None]
    image = light(truth, contrast, ramp=80, noise=8, seed=seed, blur=0.6)
    return Sample(_bytes(image), truth, spacing=spacing)


def _bytes(image: np.ndarray) -> np.ndarray:
    return image.round().clip(0, 255).astype(np.uint8)


def _stroke(region: np.ndarray, path: np.ndarray, radius: float) -> None:
    """Draw a line with round ends through the points of `path`."""
    for start, stop in pairwise(path):
        low = np.clip(np.minimum(start, stop) - radius, 0, region.shape).astype(int)
        high = np.clip(np.maximum(start, stop) + radius + 1, 0, region.shape).astype(int)
        box = tuple(map(slice, low, high))
        offset, along = np.moveaxis(np.mgrid[box], 0, -1) - start, stop - start
        share = np.clip(offset @ along / (along @ along), 0, 1)
        region[box] |= np.linalg.norm(offset - share[..., None] * along, axis=-1) < radius


def _scatter(
    shape: tuple[int, ...],
    spacing: tuple[float, ...],
    radii: tuple[float, float],
    count: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Labels of ellipsoids, turned at random, that overlap by a sliver at most."""
    labels = np.zeros(shape, np.int32)
    reach = np.ceil(radii[1] / np.array(spacing)).astype(int) + 2
    offsets = np.moveaxis(np.mgrid[tuple(map(slice, -reach, reach + 1))], 0, -1) * spacing
    placed = 0
    while placed < count:
        centre = rng.integers(reach, shape - reach)
        turn, _ = np.linalg.qr(rng.normal(size=(len(shape),) * 2))
        axes = np.linspace(*radii, len(shape)) * rng.uniform(0.8, 1)
        body = np.linalg.norm(offsets @ turn / axes, axis=-1) < 1
        window = labels[tuple(map(slice, centre - reach, centre + reach + 1))]
        if np.mean(window[body] > 0) < 0.02:
            placed += 1
            window[body & (window == 0)] = placed
    return labels


def _layer(name: str, image: np.ndarray, **options: Any) -> list[LayerData]:
    return [(image, {"name": name, **options}, "image")]


def _shipped(name: str) -> list[LayerData]:
    """An image from inside scikit-image's wheel; most of its others are downloads."""
    from skimage import data

    return _layer(name, getattr(data, name)())


def open_vessels() -> list[LayerData]:
    return _layer("vessels", vessels().image)


def open_grains() -> list[LayerData]:
    return _layer("grains", grains().image)


def open_shapes() -> list[LayerData]:
    return _layer("shapes", shapes().image)


def open_nuclei_3d() -> list[LayerData]:
    sample = nuclei_3d()
    return _layer("nuclei 3D", sample.image, scale=sample.spacing, axis_labels=("z", "y", "x"))


def open_coins() -> list[LayerData]:
    return _shipped("coins")


def open_page() -> list[LayerData]:
    return _shipped("page")


def open_text() -> list[LayerData]:
    return _shipped("text")


def open_retina() -> list[LayerData]:
    return _shipped("retina")


def open_tissue() -> list[LayerData]:
    return _shipped("immunohistochemistry")


def open_cell() -> list[LayerData]:
    return _shipped("cell")

"""The contours with which the stochastic snake's paper compares it.

Each takes an image from 0 to 1 and a `Setup`, and returns the region.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from skimage import draw, filters, segmentation


class Setup(NamedTuple):
    start: np.ndarray
    """A polygon of (row, column) vertices."""
    inside: bool
    """Whether it lies in the object, rather than around it."""
    sigma: float
    """The blur of the edge map."""
    stiffness: float
    """A factor on tension and rigidity: small objects collapse under what suits large ones."""


def gradient_snake(image: np.ndarray, setup: Setup) -> np.ndarray:
    """Kass, Witkin and Terzopoulos's snake, from scikit-image."""
    snake, _, sigma, stiffness = setup
    blurred = filters.gaussian(image, sigma)
    # The edge term is scaled so that the strongest edge has height 1, whatever the blur.
    weight = 1 / filters.sobel(blurred).max()
    options = {"alpha": 0.05 * stiffness, "beta": 0.1 * stiffness, "w_edge": weight, "gamma": 0.05}
    snake = segmentation.active_contour(blurred, resampled(snake, 2), **options)
    return draw.polygon2mask(image.shape, snake)


def gvf_snake(image: np.ndarray, setup: Setup) -> np.ndarray:
    """Xu and Prince's snake on the gradient vector flow, normalised to unit length."""
    snake, _, sigma, stiffness = setup
    edges = ndimage.gaussian_gradient_magnitude(image, sigma).astype(np.float32)
    edges[edges < filters.threshold_otsu(edges) / 2] = 0
    gradient = np.array(np.gradient(edges))
    # As firmly tied to the edges as the explicit steps allow.
    gradient *= 0.6 / np.linalg.norm(gradient, axis=0).max()
    strength, flow = (gradient**2).sum(axis=0), gradient.copy()
    for _ in range(1000):
        flow += 0.2 * ndimage.laplace(flow, axes=(1, 2)) - strength * (flow - gradient)
    flow /= np.linalg.norm(flow, axis=0) + 1e-30
    for _ in range(150):
        snake = resampled(snake, 1)
        # The implicit step for tension and rigidity is a division in the Fourier domain.
        bend = 2 - 2 * np.cos(2 * np.pi * np.fft.fftfreq(len(snake)))[:, None]
        for _ in range(5):
            push = np.transpose([ndimage.map_coordinates(f, snake.T, order=1) for f in flow])
            # Only the part across the outline, or the points slide into a heap here too.
            normal = (np.roll(snake, 1, axis=0) - np.roll(snake, -1, axis=0))[:, ::-1] * (1, -1)
            push = normal * ((push * normal).sum(axis=1) / (normal**2 + 1e-9).sum(axis=1))[:, None]
            spectrum = np.fft.fft(snake + 0.6 * push, axis=0) / (
                1 + 0.1 * stiffness * bend * (1 + bend)
            )
            snake = np.fft.ifft(spectrum, axis=0).real
    return draw.polygon2mask(image.shape, snake)


def geodesic_contour(image: np.ndarray, setup: Setup) -> np.ndarray:
    """The geodesic active contour, from SimpleITK, with a balloon force towards the object."""
    import SimpleITK as sitk

    start, grows, sigma, stiffness = setup
    edges = ndimage.gaussian_gradient_magnitude(image, sigma)
    speed = 1 / (1 + (edges / filters.threshold_otsu(edges)) ** 4)
    inside = draw.polygon2mask(image.shape, start)
    level = ndimage.distance_transform_edt(~inside) - ndimage.distance_transform_edt(inside)
    found = sitk.GeodesicActiveContourLevelSet(
        *(sitk.GetImageFromArray(array.astype(np.float32)) for array in (level, speed)),
        maximumRMSError=0.002,
        propagationScaling=1.0 if grows else -1.0,
        curvatureScaling=0.5 * stiffness,
        advectionScaling=2.0,
        numberOfIterations=4000,
    )
    return sitk.GetArrayFromImage(found) < 0


def resampled(points: np.ndarray, spacing: float) -> np.ndarray:
    """A closed polygon with its vertices evenly spaced."""
    closed = np.vstack([points, points[0]])
    along = np.r_[0, np.cumsum(np.linalg.norm(np.diff(closed, axis=0), axis=1))]
    places = np.linspace(0, along[-1], int(np.clip(along[-1] / spacing, 8, 8000)), endpoint=False)
    return np.column_stack([np.interp(places, along, axis) for axis in closed.T])

"""The region-based level sets that the LDF paper compares with, in plain NumPy.

Each takes an image on 0 to 255 and a boolean start, and returns the region where it comes to rest.
"""

import numpy as np
from scipy import ndimage
from skimage.segmentation import chan_vese

MAX_STEPS = 1000


def piecewise_constant(image, start, mu):
    """Chan and Vese 2001, from scikit-image."""
    level = np.where(start, 0.1, -0.1)
    return chan_vese(image, mu, tol=1e-4, max_num_iter=MAX_STEPS, init_level_set=level)


def piecewise_smooth(image, start, nu, stiffness):
    """Vese and Chan 2002: each side is fitted by a membrane that extends into the other."""
    fits = [np.full_like(image, image[side].mean()) for side in (start, ~start)]

    def force(level):
        errors = []
        for fit, side in zip(fits, (level > 0, level <= 0), strict=True):
            # A membrane must not be pulled across the outline by its own extension.
            links = (side + 0.01).astype(np.float32)
            total = _neighbours(links)
            for _ in range(3):
                pull = stiffness * _neighbours(links * fit)
                fit[...] = (side * image + pull) / (side + stiffness * total)
            errors.append((image - fit) ** 2 + stiffness * np.hypot(*np.gradient(fit)) ** 2)
        return errors[1] - errors[0]

    return _descend(np.where(start, 2, -2), force, nu)


def local_binary_fitting(image, start, nu, sigma):
    """Li, Kao, Gore and Ding 2008: the two local means are measured again at every step."""
    blurred = ndimage.gaussian_filter(image, sigma)

    def force(level):
        inside = 0.5 + np.arctan(level) / np.pi
        share, part = (ndimage.gaussian_filter(f, sigma) for f in (inside, inside * image))
        return _fitting_force(image, (blurred - part) / (1 - share), part / share, sigma)

    return _descend(np.where(start, 2, -2), force, nu)


def plain_ldf(image, h1, h2, nu):
    """The LDF flow on the same loop as LBF, so that their times can be compared."""
    force = _fitting_force(image, h1, h2, 3)
    return _descend(np.full(image.shape, -1), lambda level: force, nu)


def localised_regions(image, start, alpha, radius):
    """Lankton and Tannenbaum 2008, uniform modelling: local means move a narrow band."""

    def step(level):
        inside = (level > 0).astype(np.float32)
        share, part = (ndimage.uniform_filter(f, 2 * radius + 1) for f in (inside, inside * image))
        inner, outer = part / (share + 1e-6), (mean - part) / (1 - share + 1e-6)
        band = np.abs(level) < 1.2
        force = band * (inner - outer) * (2 * image - inner - outer)
        speed = force / (np.abs(force).max() + 1e-9) + alpha * band * _curvature(level)
        return _redistance(level + 0.45 * speed / (np.abs(speed).max() + 1e-9))

    mean = ndimage.uniform_filter(image, 2 * radius + 1)
    distance = ndimage.distance_transform_edt
    return _until_rest(np.where(start, distance(start) - 0.5, 0.5 - distance(~start)), step)


def _fitting_force(image, outer, inner, sigma):
    linear = ndimage.gaussian_filter(inner - outer, sigma)
    return 2 * image * linear - ndimage.gaussian_filter(inner**2 - outer**2, sigma)


def _descend(level, force, nu):
    """Explicit steps with Li's regularisation: dt = 0.1, mu = 1, epsilon = 1."""

    def step(level):
        curvature, delta = _curvature(level), 1 / (np.pi * (1 + level**2))
        regularity = _neighbours(level) - 4 * level - curvature
        return level + 0.1 * (delta * (force(level) + nu * curvature) + regularity)

    return _until_rest(level, step)


def _until_rest(level, step):
    """Step until under 0.1% of the image changes side in 50 steps."""
    level = level.astype(np.float32)
    for _ in range(MAX_STEPS // 50):
        before = level > 0
        for _ in range(50):
            level = step(level)
        if np.mean(before != (level > 0)) < 0.001:
            break
    return level > 0


def _neighbours(field):
    padded = np.pad(field, 1, "edge")
    return padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:]


def _curvature(level):
    down, across = np.gradient(np.pad(level, 2, "symmetric"))
    slope = np.sqrt(down**2 + across**2) + 1e-10
    return (np.gradient(down / slope, axis=0) + np.gradient(across / slope, axis=1))[2:-2, 2:-2]


def _redistance(level):
    """One upwind step of Sussman's equation towards a signed distance."""
    near = np.pad(level, 1, "edge")
    sign = np.sign(level)
    down = np.maximum(sign * (level - near[:-2, 1:-1]), sign * (level - near[2:, 1:-1]))
    across = np.maximum(sign * (level - near[1:-1, :-2]), sign * (level - near[1:-1, 2:]))
    slope = np.hypot(np.maximum(down, 0), np.maximum(across, 0))
    return level - 0.5 * level / np.sqrt(level**2 + 1) * (slope - 1)

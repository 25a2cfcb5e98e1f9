"""The scenes on which the click network is fitted: generated ones, and real ones, distorted."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import cv2
import numpy as np
from scipy import ndimage

from training.real import FitSet, Labelled, photographs
from training.scenes import frames, specimens
from training.scenes.camera import record
from training.scenes.fields import Rng, blur, log_uniform, pick, smooth_field, texture
from training.scenes.materials import add
from training.scenes.specimens import Kind, Scene

# A scene stays in the pool until this many more of its source have joined.
_POOL = 200
_LARGEST_SIDE = 640
_LEAST_AREA = 12
_NEAREST = cv2.INTER_NEAREST_EXACT


@dataclass(frozen=True, eq=False)
class Target:
    """An object: its mask, the mask's first pixel, and the clump of objects that it touches."""

    mask: np.ndarray
    origin: np.ndarray
    clumps: np.ndarray
    clump: int

    @cached_property
    def rim(self) -> np.ndarray:
        rings = cv2.findContours(self.mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        return np.vstack(rings)[:, 0, ::-1] + self.origin

    @cached_property
    def depth(self) -> np.ndarray:
        return cv2.distanceTransform(self.mask, cv2.DIST_L2, 5)


class Prepared:
    """A scene, with what is needed to cut many windows from it."""

    def __init__(self, scene: Scene, in_one_piece: bool, most: float = 0.7) -> None:
        """An object may cover the share `most` of the scene."""
        self.pyramid, self.inside = [scene.image], np.ones(scene.image.shape[:2], np.uint8)
        for _ in range(2):
            self.pyramid.append(cv2.pyrDown(self.pyramid[-1]))
        self.bare = np.empty((0, 2))
        if scene.bare is not None:
            clear = cv2.erode(scene.bare.view(np.uint8), np.ones((9, 9), np.uint8))
            self.bare = 4 * np.argwhere(clear[::4, ::4])
        self._in_one_piece, self._layers = in_one_piece, []
        for labels in scene.layers:
            areas = np.bincount(labels.ravel())
            ids = np.flatnonzero((areas >= _LEAST_AREA) & (areas < most * labels.size))
            if len(ids := ids[ids > 0]):
                clumps = cv2.connectedComponents((labels > 0).view(np.uint8), ltype=cv2.CV_16U)[1]
                chances = np.cumsum(areas[ids] ** 0.3)
                self._layers.append((labels, ndimage.find_objects(labels), ids, chances, clumps))

    def target(self, rng: Rng) -> Target | None:
        """One of the objects, the larger ones somewhat more often."""
        if not self._layers:
            return None
        labels, boxes, ids, chances, clumps = self._layers[rng.integers(len(self._layers))]
        label = ids[np.searchsorted(chances, rng.random() * chances[-1])]
        box = boxes[label - 1]
        mask = cv2.copyMakeBorder((labels[box] == label).view(np.uint8), *[1] * 4, 0, value=0)
        if self._in_one_piece:
            pieces = cv2.connectedComponents(mask)[1]
            mask = (pieces == 1 + np.bincount(pieces.ravel())[1:].argmax()).view(np.uint8)
        origin = np.array([box[0].start, box[1].start]) - 1
        first = origin + np.unravel_index(mask.argmax(), mask.shape)
        return Target(mask, origin, clumps, int(clumps[*first]))

    def with_neighbour(self, rng: Rng, target: Target) -> Target | None:
        """An object together with one that touches it, if there is any."""
        labels, boxes, *_ = next(layer for layer in self._layers if layer[-1] is target.clumps)
        own = np.zeros(labels.shape, np.uint8)
        own[*(np.argwhere(target.mask) + target.origin).T] = 1
        beside = labels[cv2.dilate(own, np.ones((3, 3), np.uint8)) > own]
        beside = beside[(beside > 0) & (beside != labels[own > 0][0])]
        if not len(beside):
            return None
        label = rng.choice(beside)
        own[boxes[label - 1]] |= labels[boxes[label - 1]] == label
        x, y, width, height = cv2.boundingRect(own)
        mask = np.pad(own[y : y + height, x : x + width], 1)
        return replace(target, mask=mask, origin=np.array([y, x]) - 1)


class Pool:
    """Scenes that change slowly with the step. Each depends on its number and the seed alone."""

    def __init__(
        self,
        sets: list[FitSet],
        kinds: dict[Kind, float],
        seed: int,
        steps_a_scene: tuple[int, int] = (4, 4),
        doubled: tuple[str, ...] = (),
    ) -> None:
        """`steps_a_scene` says how often a generated scene joins, and how often a real one.

        The real sets named in `doubled` are drawn twice as often as the others.
        """
        self._steps_a_scene = steps_a_scene
        self._kinds, self._seed, self._photos = kinds, seed, photographs(sets)
        # Vessels, writing and layers teach outlines too, but are rarely clicked.
        self._sets = {
            each: (1.0 if "click" in each.tasks else 0.25) * (1 + (each.name in doubled))
            for each in sets
        }
        self._scene = lru_cache(4 * _POOL)(self._make)

    def draw(self, rng: Rng, step: int, real: bool) -> Prepared:
        return self._scene(step // self._steps_a_scene[real] + int(rng.integers(_POOL)), real)

    def _make(self, number: int, real: bool) -> Prepared:
        rng = np.random.default_rng([self._seed, number, real])
        if not real:
            most = 0.95 if frames.close_up in self._kinds else 0.7
            return Prepared(specimens.draw(rng, self._kinds, self._photos), True, most)
        chosen = pick(rng, self._sets)
        scene = _plane(rng, chosen, chosen.cases[rng.integers(len(chosen.cases))])
        return Prepared(_distorted(rng, scene, self._photos), False)


def _plane(rng: Rng, about: FitSet, case: Labelled) -> Scene:
    """A crop of a real image, or a plane through a volume, with one label for each object."""
    image, truth = case.image, case.truth
    if truth.ndim == 3:
        axis = rng.choice([0, 0, 1, 2])
        at = rng.choice(np.nonzero(truth)[axis])
        image, truth = image.take(at, axis), truth.take(at, axis)
        sizes = np.delete(about.spacing, axis) / min(about.spacing)
        size = (truth.shape * sizes).astype(int)[::-1].tolist()
        image, truth = cv2.resize(image, size), cv2.resize(truth, size, interpolation=_NEAREST)
    corner = [rng.integers(max(length - _LARGEST_SIDE, 0) + 1) for length in truth.shape]
    box = tuple(slice(at, at + _LARGEST_SIDE) for at in corner)
    image, truth = np.atleast_3d(image[box]), truth[box]
    if "click" not in about.tasks:
        truth = cv2.connectedComponents((truth > 0).view(np.uint8))[1]
    complete = "objects" in about.tasks or about.name in ("handwriting", "bacteria")
    return Scene(image, [truth], truth == 0 if complete else None)


def _distorted(rng: Rng, scene: Scene, photos: list[np.ndarray]) -> Scene:
    """The scene bent, relit, recoloured and recorded anew, so that no image is seen twice."""
    image, truth = scene.image, scene.layers[0]
    height, width = truth.shape

    def field(scale: float) -> np.ndarray:
        return cv2.resize(smooth_field(rng, 64, 64 * scale), (width, height))

    if rng.random() < 0.6:
        scale = log_uniform(rng, 0.1, 0.4)
        shift = scale * min(height, width) * rng.uniform(0.02, 0.1)
        x = np.arange(width, dtype=np.float32) + shift * field(scale)
        y = np.arange(height, dtype=np.float32)[:, None] + shift * field(scale)
        image = np.atleast_3d(cv2.remap(image, x, y, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT))
        truth = cv2.remap(
            truth.astype(np.uint16), x, y, cv2.INTER_NEAREST, None, cv2.BORDER_REFLECT
        )
    if image.shape[2] == 3 and rng.random() < 0.25:
        image = image.mean(axis=2, keepdims=True)
    elif image.shape[2] == 1 and rng.random() < 0.12:
        image = np.maximum(image + 0.02, 0) ** rng.lognormal(0, 0.4, 3).astype(np.float32)
        image *= rng.uniform(0.2, 1, 3).astype(np.float32)
    if rng.random() < 0.4:
        image = image * np.exp(0.2 * field(0.5))[..., None]
    if rng.random() < 0.2:
        image = blur(image, rng.uniform(0.5, 1.8))
    if rng.random() < 0.25:
        image, grain = image.copy(), texture(rng, 256, log_uniform(rng, 2, 15), photos)
        add(rng, image, cv2.resize(grain, (width, height)) * log_uniform(rng, 0.008, 0.05))
    if rng.random() < 0.25:
        image = image + log_uniform(rng, 0.01, 0.08) * rng.standard_normal(image.shape, np.float32)
    return Scene(record(rng, image), [truth], None if scene.bare is None else truth == 0)

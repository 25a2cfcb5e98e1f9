"""Subpixel outlines of labelled objects: rings in 2D, meshes in 3D."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

Polygon = tuple[np.ndarray, list[np.ndarray]]
"""An outer ring and its holes."""

# No outline comes nearer than about this to a pixel's centre, so drawing it gives the same pixels.
_CLEARANCE = 1e-3


@dataclass(frozen=True, eq=False)
class Outline:
    """One object's boundary, in array coordinates.

    Attributes
    ----------
    label : the object's value in the label image.
    polygons : in 2D, an ``(outer, holes)`` pair for each connected piece. A ring is an (n, 2) array
        of rows and columns whose last point repeats its first.
    vertices, faces : in 3D, a closed triangle mesh, as (n, 3) points and (m, 3) indices into them.
    """

    label: int
    polygons: list[Polygon] = field(default_factory=list, repr=False)
    vertices: np.ndarray = field(default_factory=lambda: np.empty((0, 3)), repr=False)
    faces: np.ndarray = field(default_factory=lambda: np.empty((0, 3), np.int32), repr=False)

    @property
    def rings(self) -> list[np.ndarray]:
        """Every ring, each outer one followed by its holes."""
        return [ring for outer, holes in self.polygons for ring in (outer, *holes)]


def trace(
    labels: np.ndarray, level: np.ndarray | None = None, origin: Sequence[int] | None = None
) -> list[Outline]:
    """Outline every object, in the order of the labels.

    The labels decide which pixel centres lie inside, and `level` where the outline passes between
    two centres. It passes halfway without a `level`, and at the array's border. `origin` is added
    to all coordinates.
    """
    shift = np.zeros(labels.ndim) if origin is None else np.asarray(origin, float)
    outlines = []
    for label, box in boxes(labels):
        signed = _signed_patch(labels, level, label, box)
        corner = shift + [side.start - 1 for side in box]
        if labels.ndim == 2:
            outlines.append(Outline(label, _polygons(signed, corner)))
        else:
            outlines.append(Outline(label, [], *_mesh(signed, corner)))
    return outlines


def boxes(labels: np.ndarray) -> Iterator[tuple[int, tuple[slice, ...]]]:
    """Each label in use, ascending, with the box around its pixels."""
    from scipy import ndimage

    names: Sequence[int] = range(1, int(labels.max(initial=0)) + 1)
    if len(names) > labels.size:
        # scipy makes a list as long as the largest label, and a painted one can be anything.
        used = np.unique(labels[labels > 0])
        names, labels = used.tolist(), np.searchsorted(used, labels, side="right")
    if names:
        found = ndimage.find_objects(labels, len(names))
        yield from ((name, box) for name, box in zip(names, found, strict=True) if box is not None)


def _signed_patch(
    labels: np.ndarray, level: np.ndarray | None, label: int, box: tuple[slice, ...]
) -> np.ndarray:
    """The box and one pixel around it: positive on the object, negative elsewhere."""
    core = (slice(1, -1),) * labels.ndim
    inside = np.zeros([side.stop - side.start + 2 for side in box], bool)
    inside[core] = labels[box] == label
    if level is None:
        return inside - 0.5
    size = level[tuple(slice(max(side.start - 1, 0), side.stop + 1) for side in box)]
    if size.shape != inside.shape:
        beyond = [(s.start == 0, s.stop == n) for s, n in zip(box, labels.shape, strict=True)]
        size = np.pad(size, np.array(beyond, int), mode="edge")
    # Touching objects see the same sizes with opposite signs, so they share their common border.
    size = np.abs(size, dtype=np.float64)
    peak = np.fmax.reduce(size[inside])
    if not 0 < peak < np.inf:
        return inside - 0.5
    size = np.fmax(np.fmin(size / peak, 1 / _CLEARANCE**0.5), _CLEARANCE)
    return np.where(inside, size, -size)


def _polygons(signed: np.ndarray, corner: np.ndarray) -> list[Polygon]:
    from skimage import measure

    rings = measure.find_contours(signed, 0, fully_connected="high", positive_orientation="high")
    if len(rings) == 1:
        return [(rings[0] + corner, [])]
    pieces = measure.label(signed > 0)
    grouped: dict[int, list[np.ndarray]] = {}
    for ring in rings:
        # A vertex lies between a pixel of its piece and a background pixel.
        low, high = np.floor(ring[0]).astype(int), np.ceil(ring[0]).astype(int)
        grouped.setdefault(max(pieces[*low], pieces[*high]), []).append(ring + corner)
    # Rings come in raster order, so a piece's outer ring comes before its holes.
    return [(outer, holes) for outer, *holes in grouped.values()]


def _mesh(signed: np.ndarray, corner: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    from skimage import measure

    # Lewiner's method leaves cracks where a face's corners tie, as they do without a level set.
    vertices, faces, _, _ = measure.marching_cubes(
        signed, 0, gradient_direction="ascent", method="lorensen"
    )
    return vertices + corner, faces

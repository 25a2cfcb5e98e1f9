import numpy as np
import pytest
from scipy import ndimage
from skimage.measure import grid_points_in_poly

from napari_ldf.objects.outlines import trace


def ball_level(shape, centre, radius):
    return radius - np.linalg.norm(np.moveaxis(np.indices(shape), 0, -1) - centre, axis=-1)


def draw(outlines, shape):
    labels = np.zeros(shape, int)
    for outline in outlines:
        for outer, holes in outline.polygons:
            inside = grid_points_in_poly(shape, outer)
            for hole in holes:
                inside &= ~grid_points_in_poly(shape, hole)
            labels[inside] = outline.label
    return labels


def volume(outline):
    return np.linalg.det(outline.vertices[outline.faces]).sum() / 6


def test_a_circle_is_subpixel_and_in_array_order():
    level = ball_level((40, 180), (20.3, 150.6), 9.4)
    (outline,) = trace((level > 0).astype(int), level, (100, 1000))
    (ring,) = outline.rings
    np.testing.assert_allclose(np.linalg.norm(ring - (120.3, 1150.6), axis=1), 9.4, atol=0.03)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("with_level", [False, True])
def test_drawing_the_outlines_gives_the_labels_back(seed, with_level):
    rng = np.random.default_rng(seed)
    shape = (rng.integers(1, 30), rng.integers(1, 30))
    labels = np.digitize(ndimage.gaussian_filter(rng.normal(size=shape), seed % 2), [-0.1, 0.3])
    level = rng.choice([0, np.nan, -np.inf, 1e-9, 0.3, -2], shape) if with_level else None
    outlines = trace(labels, level)
    np.testing.assert_array_equal(draw(outlines, shape), labels)
    assert all((ring[0] == ring[-1]).all() for outline in outlines for ring in outline.rings)


def test_a_ring_keeps_its_hole_and_its_island():
    distance = -ball_level((41, 41), (20, 20), 0)
    (outline,) = trace((distance < 3) | (abs(distance - 14) < 3))
    assert [len(holes) for _, holes in outline.polygons] == [1, 0]


def test_outlines_close_half_a_pixel_beyond_the_border():
    (outline,) = trace(np.ones((4, 6), int), np.arange(1.0, 25).reshape(4, 6))
    (ring,) = outline.rings
    np.testing.assert_allclose([ring.min(0), ring.max(0)], [(-0.5, -0.5), (3.5, 5.5)])


def test_touching_objects_share_their_border():
    level = ball_level((30, 30), (15, 15), 10)
    labels = (level > 0) * np.where(np.arange(30) < 13, 1, 2)
    left, right = (outline.rings[0] for outline in trace(labels, level))
    for row in range(8, 23):
        assert left[left[:, 0] == row, 1].max() == pytest.approx(right[right[:, 0] == row, 1].min())


def test_any_label_values():
    labels = np.zeros((5, 9), np.uint64)
    assert trace(labels) == []
    labels[1, 1], labels[3, 5] = 2**40, 7
    outlines = trace(labels)
    assert [outline.label for outline in outlines] == [7, 2**40]
    np.testing.assert_array_equal(draw(outlines, labels.shape), labels)


def test_a_sphere_has_its_volume_and_faces_outwards():
    level = ball_level((24, 24, 30), (11.5, 12, 16.2), 9)
    (outline,) = trace((level > 0).astype(int), level)
    assert volume(outline) == pytest.approx(4 / 3 * np.pi * 9**3, rel=0.02)
    np.testing.assert_allclose(outline.vertices.mean(0), (11.5, 12, 16.2), atol=0.1)


@pytest.mark.parametrize("shape", [(7, 8, 9), (1, 6, 6)])
def test_meshes_are_closed(shape):
    labels = np.random.default_rng(0).integers(0, 3, shape)
    for outline in trace(labels):
        corners = outline.vertices[outline.faces]
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        np.testing.assert_allclose(normals.sum(0), 0, atol=1e-6)
        assert volume(outline) > 0

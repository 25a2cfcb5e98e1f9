import numpy as np
import pytest
from scipy import ndimage
from skimage import measure

from napari_ldf import samples, segment
from napari_ldf.ndimage.run_lengths import connect, paint
from napari_ldf.objects.basins import find_basins
from napari_ldf.objects.split import split_runs


def ellipsoid(shape, centre, radii, spacing=1, angle=0):
    offset = np.moveaxis(np.indices(shape), 0, -1) * spacing - np.asarray(centre, float)
    if angle:
        offset = offset @ [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
    return np.linalg.norm(offset / radii, axis=-1) < 1


def best_iou(labels, part):
    found = labels == np.bincount(labels[part]).argmax()
    return (found & part).sum() / (found | part).sum()


def split_region(region, spacing=None):
    """The objects of a mask, in which only their shape shows where they meet."""
    return segment(region, "bright", spacing=spacing, split=True).labels


def split_along(region, seams, spacing=None):
    runs = split_runs(connect(region)[0], np.where(seams, 5.0, -5.0), spacing)
    return paint(runs, region.shape)[0]


@pytest.mark.parametrize("gap", [0, 8])
@pytest.mark.parametrize("shape", [(40, 70), (30, 40, 70)])
def test_a_seam_parts_an_oval_even_if_it_is_broken(shape, gap):
    centre = np.array(shape) / 2
    region = ellipsoid(shape, centre, centre - 3)
    *_, y, x = np.indices(shape)
    labels = split_along(region, (np.abs(x - 29.5) < 2) & (np.abs(y - 20) >= gap / 2))
    assert labels.max() == 2
    assert min(best_iou(labels, region & side) for side in (x < 30, x >= 30)) > 0.95


@pytest.mark.parametrize(("radius", "count"), [(2.2, 2), (9, 1)])
def test_a_crumb_joins_a_large_neighbour_but_not_its_twin(radius, count):
    shape, x = (30, 40), np.arange(40)
    region = ellipsoid(shape, (15, 13), 2.2) | ellipsoid(shape, (15, 15 + radius), radius)
    assert split_along(region, np.broadcast_to(abs(x - 15.5) < 1, shape)).max() == count


def test_a_neck_without_a_seam_and_a_speck_of_seam_part_nothing():
    region = ellipsoid((50, 90), (25, 25), 20) | ellipsoid((50, 90), (25, 63), 20)
    assert split_along(region, ellipsoid((50, 90), (25, 20), 2)).max() == 1


@pytest.mark.parametrize("spacing", [(1, 1), (1, 2), (1, 1, 1), (2, 1, 1)])
@pytest.mark.parametrize(("apart", "count"), [(1.92, 2), (0.9, 1)])
def test_a_doubtful_seam_parts_a_narrow_neck_and_not_a_wide_one(apart, count, spacing):
    shape = tuple(64 // size for size in spacing)
    step = 7 * apart * np.eye(len(shape))[-1]
    region = ellipsoid(shape, 32 - step, 14, spacing) | ellipsoid(shape, 32 + step, 14, spacing)
    runs = split_runs(connect(region)[0], np.full(shape, -1.0), spacing)
    assert paint(runs, shape)[1] == count


@pytest.mark.parametrize("spacing", [(1.0, 1.0), (2.0, 1.0), (1.0, 1.0, 1.0), (1.0, 2.0, 1.0)])
def test_a_border_has_the_area_of_its_neck(spacing):
    shape = tuple(int(80 / size) for size in spacing)
    step = np.full(len(shape), 16 / np.sqrt(len(shape)))
    region = ellipsoid(shape, 40 - step, 20, spacing) | ellipsoid(shape, 40 + step, 20, spacing)
    area = find_basins(connect(region)[0], np.full(shape, -5.0), spacing).area.max()
    assert area == pytest.approx(24 if len(shape) == 2 else np.pi * 12**2, rel=0.15)


@pytest.mark.parametrize("radius", [6, 15, 60])
@pytest.mark.parametrize("angle", [0, 0.4, np.pi / 4, 2])
@pytest.mark.parametrize("ratio", [1, 0.7])
def test_two_discs_part_at_their_neck(radius, angle, ratio):
    shape, centre = (6 * radius,) * 2, np.full(2, 3.0 * radius)
    step = 0.9 * radius * (1 + ratio) * np.array([np.sin(angle), np.cos(angle)])
    discs = ellipsoid(shape, centre, radius), ellipsoid(shape, centre + step, radius * ratio)
    labels = split_region(discs[0] | discs[1])
    assert labels.max() == 2
    assert min(best_iou(labels, disc) for disc in discs) > 0.85


@pytest.mark.parametrize("spacing", [(1, 1, 1), (3, 0.5, 0.5), (1, 1, 2.5)])
@pytest.mark.parametrize("axis", range(3))
def test_two_balls_part_along_any_axis_at_any_voxel_size(spacing, axis):
    shape = tuple(int(52 / size) for size in spacing)
    balls = [ellipsoid(shape, 26 + side * np.eye(3)[axis], 12, spacing) for side in (-10.5, 10.5)]
    labels = split_region(balls[0] | balls[1], spacing)
    assert labels.max() == 2
    assert min(best_iou(labels, ball) for ball in balls) > 0.9


@pytest.mark.parametrize("seed", range(10))
def test_ellipses_rods_and_rings_stay_whole(seed):
    rng = np.random.default_rng(seed)
    shape, centre = (128, 128), rng.uniform(60, 68, 2)
    half, length, angle = rng.uniform(3, 12), rng.uniform(20, 50), rng.uniform(0, np.pi)
    oval = ellipsoid(shape, centre, (half, length), angle=angle)
    axis = ellipsoid(shape, centre, (0.8, length), angle=angle)
    rod = ndimage.distance_transform_edt(~axis) < half
    ring = ellipsoid(shape, centre, length + half) & ~ellipsoid(shape, centre, length - half)
    for region in (oval, rod, ring):
        assert split_region(region).max() == 1


def test_vessels_and_silhouettes_stay_whole():
    assert split_region(samples.vessels().truth > 0).max() == 1
    assert split_region(samples.shapes().truth > 0).max() == 4


def test_a_packed_sheet_is_not_one_clump():
    rng = np.random.default_rng(0)
    centres = np.mgrid[20:200:18, 20:200:18].reshape(2, -1).T + rng.uniform(-1.5, 1.5, (100, 2))
    region = np.any([ellipsoid((205, 205), centre, 10) for centre in centres], axis=0)
    assert split_region(region).max() == 100


@pytest.mark.parametrize("count", [3, 4, 5])
def test_a_gap_between_several_objects_is_not_a_hole_in_one(count):
    angles = np.arange(count) * 2 * np.pi / count + 0.3
    centres = 45 + 14.5 / np.sin(np.pi / count) * np.column_stack([np.sin(angles), np.cos(angles)])
    region = np.any([ellipsoid((90, 90), centre, 15) for centre in centres], axis=0)
    assert split_region(region).max() == count


def test_objects_cut_by_the_border_part():
    region = ellipsoid((40, 70), (2, 20), 15) | ellipsoid((40, 70), (4, 46), 15)
    assert split_region(region).max() == 2


def test_a_region_is_split_alike_alone_and_among_others(monkeypatch):
    fields = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(2, 400, 400)), (0, 3, 3))
    region, seams = np.pad(fields[0] > 0.04, 1), np.pad(np.abs(fields[1]) < 0.02, 1)
    monkeypatch.setenv("NAPARI_LDF_THREADS", "2")
    labels = split_along(region, seams)
    regions, count = ndimage.label(region, np.ones((3, 3)))
    assert labels.max() > count
    for name, box in enumerate(ndimage.find_objects(regions), 1):
        own = regions[box] == name
        alone = split_along(np.pad(own, 1), np.pad(seams[box], 1))[1:-1, 1:-1]
        np.testing.assert_array_equal(
            np.unique(labels[box][own], return_inverse=True)[1] + 1, alone[own]
        )


@pytest.mark.parametrize("axis", range(3))
def test_a_single_slice_is_split_as_a_picture(axis):
    region = samples.grains().truth > 0
    spacing = np.insert([1, 1], axis, 5).tolist()
    labels = split_region(np.expand_dims(region, axis), spacing)
    np.testing.assert_array_equal(labels.squeeze(), split_region(region))


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (2, 2), (7, 9), (2, 5, 6)])
def test_a_full_image_is_one_object(shape):
    assert (split_along(np.ones(shape, bool), np.zeros(shape, bool)) == 1).all()


@pytest.mark.parametrize("spacing", [(1.0, 1.0), (1.0, 2.5), (3.0, 1.0, 1.5)])
def test_peaks_match_a_smoothed_scipy_distance_map(spacing):
    field = np.random.default_rng(1).normal(size=(30,) * len(spacing))
    region = ndimage.gaussian_filter(field, 2) > -0.02
    seams = np.roll(field, 7) > 2.5
    height = ndimage.distance_transform_edt(region & ~seams, spacing)
    for axis, size in 2 * list(enumerate(spacing)):
        rate = 0.25 / size**2
        height = region * ndimage.correlate1d(height, [rate, 1 - 2 * rate, rate], axis)
    basins = find_basins(connect(region)[0], np.where(seams, 20.0, -20.0), spacing)
    names = np.repeat(basins.runs.region, basins.runs.stop - basins.runs.start)
    expected = ndimage.maximum((height + 0.1 * ~seams)[region], names, range(len(basins.peak)))
    np.testing.assert_allclose(basins.peak, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("seed", range(12))
def test_any_region_is_divided_into_connected_pieces(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(2, 28, 2 + seed % 2)
    region = ndimage.gaussian_filter(rng.normal(size=shape), seed % 3) > 0
    labels = split_along(
        region, rng.random(shape) < seed / 11, rng.uniform(0.3, 3, len(shape)).tolist()
    )
    np.testing.assert_array_equal(labels > 0, region)
    np.testing.assert_array_equal(measure.label(labels), labels)

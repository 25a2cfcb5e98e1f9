import dask.array
import numpy as np
import pytest
import zarr
from distributed import Client, LocalCluster

import napari_ldf
from napari_ldf import memory, samples, segment, segment_steps
from napari_ldf.tiles import graph, grid, pieces


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setattr(grid, "_LIMITS", ((1, 2),))


@pytest.fixture(scope="module")
def image():
    return np.pad(samples.grains().image, ((0, 388), (0, 288)), "symmetric")


def assert_alike(labels, whole):
    a, b = labels > 0, whole > 0
    assert 2 * (a & b).sum() / (a.sum() + b.sum()) >= 0.995
    assert abs(int(labels.max()) - int(whole.max())) <= 0.01 * whole.max()
    assert len(np.unique(labels)) == labels.max() + 1


@pytest.mark.parametrize("settings", [{}, {"split": True, "min_size": 200, "drop_border": True}])
def test_tiled_is_like_whole(image, settings):
    result = segment(dask.array.from_array(image, chunks=250), **settings)
    assert isinstance(result.labels, dask.array.Array) and result.labels.npartitions > 1
    assert_alike(result.labels.compute(), segment(image, **result.settings).labels)
    assert result.converged


def test_zarr_colour_and_mask(image):
    colour = np.stack([image] * 3, axis=-1)
    mask = np.indices(image.shape).sum(axis=0) < 700
    result = segment(zarr.create_array({}, data=colour, chunks=(300, 300, 3)), mask=mask)
    assert_alike(result.labels.compute(), segment(colour, mask=mask, **result.settings).labels)


def test_volume(monkeypatch):
    monkeypatch.setattr(grid, "_LIMITS", ((1, 1),))
    sample = samples.nuclei_3d()
    volume = np.tile(sample.image, (1, 1, 4))
    result = segment(dask.array.from_array(volume, chunks=50), spacing=sample.spacing)
    assert result.labels.npartitions > 1
    assert_alike(result.labels.compute(), segment(volume, **result.settings).labels)


def test_tiles_are_segmented_once_and_only_when_needed(image, monkeypatch):
    runs, run = [], pieces.engine.run
    monkeypatch.setattr(pieces.engine, "run", lambda *given: runs.append(1) or run(*given))
    result = segment(dask.array.from_array(image, chunks=250))
    assert "lazy" in repr(result) and not runs
    first = result.labels.compute()
    assert np.array_equal(result.labels[100:600].compute(), first[100:600])
    assert result.count == first.max()
    assert len(runs) == result.labels.npartitions


def test_steps_report_progress_and_give_the_same(image, monkeypatch):
    monkeypatch.setattr(graph, "_BATCH_PIXELS", 1)
    lazy = dask.array.from_array(image, chunks=250)
    frames = list(segment_steps(lazy))
    assert len(frames) > 2 and sorted(frames, key=lambda frame: frame.progress) == frames
    assert np.array_equal(frames[-1].result.labels.compute(), segment(lazy).labels.compute())


def test_a_cluster_gives_the_same(image):
    lazy = dask.array.from_array(image, chunks=250)
    expected = segment(lazy).labels.compute()
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 2}
    with LocalCluster(n_workers=1, **options) as cluster, Client(cluster):
        assert np.array_equal(segment(lazy.persist()).labels.compute(), expected)
        assert segment(lazy).count == expected.max()


def test_a_wide_halo_gives_way_in_a_huge_volume(image):
    settings = segment(image, downsampling=4).settings
    tiles = grid.make_grid((4096,) * 3, settings)
    assert tiles.pixels <= 2**27 and min(tiles.halo) >= 80


def with_memory(monkeypatch, size):
    monkeypatch.setattr(memory, "_ALWAYS_FITS", 0)
    monkeypatch.setattr(memory, "available_memory", lambda: size)


def test_an_image_too_large_for_memory_is_tiled(image, monkeypatch):
    image = np.pad(image, (0, 600), "symmetric")
    whole = segment(image)
    with_memory(monkeypatch, 45 * image.size)
    result = segment(image, **whole.settings)
    assert isinstance(result.labels, np.ndarray) and result.level is None
    assert_alike(result.labels, whole.labels)


def test_labels_too_large_for_memory_are_lazy(image, monkeypatch):
    monkeypatch.undo()
    with_memory(monkeypatch, 2**30)
    wide = np.broadcast_to(np.tile(image[0], 25), (20_000, 20_000))
    assert isinstance(napari_ldf.segment(wide, downsampling=1).labels, dask.array.Array)


def test_tiles_too_large_for_memory_are_refused(image, monkeypatch):
    with_memory(monkeypatch, 45 * image.size)
    with pytest.raises(ValueError, match="lower downsampling"):
        segment(image, downsampling=64)

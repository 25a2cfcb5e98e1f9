"""A whole job in a batch: channels, cells, spots, ranges and the summary."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from cli.batches import discs, field, run, table, write_calibrated
from skimage.color import hed2rgb

from napari_ldf import Recipe, batch, io

JOB = [
    "--channel-names", "DAPI", "actin", "GFP", "--channel", "DAPI", "--grow", "actin",
    "--cytoplasm", "--ring", "2", "--spots", "GFP", "--keep", "area", "80", "any", "--overlay",
]  # fmt: skip


@pytest.fixture
def fields():
    Path("fields").mkdir()
    write_calibrated("fields/a.tif", field(), axes="CYX")
    write_calibrated("fields/empty.tif", np.full((3, 100, 180), 40, np.uint8), axes="CYX")


def test_nuclei_cells_spots_and_filter(fields):
    assert run("fields", *JOB) == 0
    nuclei, cells, spots = table().sort_values("centroid_x"), table("cells"), table("spots")
    assert nuclei.channel.tolist() == ["DAPI"] * 2
    assert nuclei.intensity_mean.equals(nuclei.intensity_mean_DAPI)
    assert nuclei.intensity_mean_GFP.tolist() == pytest.approx([40, 40], abs=2)
    cells = cells.set_index("label").loc[nuclei.label]
    assert cells.area.tolist() == pytest.approx([69.5 * 75 / 4, 89.5 * 75 / 4], rel=0.05)
    assert cells.spots_count.tolist() == [3, 1]
    sums = spots.groupby("parent").intensity_sum_GFP.sum()
    assert cells.spots_intensity_sum_GFP.to_dict() == sums.to_dict()
    assert table("cytoplasm").area.sum() == cells.area.sum() - nuclei.area.sum()
    assert table("ring").area.tolist() == pytest.approx([np.pi * (81 - 49)] * 2, rel=0.12)
    for name in ("labels", "cells.labels"):
        assert {*np.unique(tifffile.imread(f"out/a.{name}.tif"))} == {0, *nuclei.label}
    summary = table("summary")
    assert summary[["count", "dropped", "spots_count"]].values.tolist() == [[2, 1, 4], [0, 0, 0]]
    assert summary.cells_mean_spots_count.tolist() == pytest.approx([2, np.nan], nan_ok=True)

    saved = io.load_recipe("out/settings-used.json")
    assert batch.run("fields", "out", saved, overlay=True).before == 2
    assert run("fields", "--channel", "0", "--overwrite") == 0
    assert not Path("out/cells.csv").exists() and table("summary")["count"].tolist() == [3, 0]


def test_a_cell_that_is_not_wanted_still_keeps_its_neighbour_out(fields):
    assert run("fields/a.tif", *JOB, "--drop", "cells.spots_count", "2", "any") == 0
    assert table("cells").area.tolist() == pytest.approx([89.5 * 75 / 4], rel=0.05)
    assert len(table()) == 1 and (table("spots").parent > 0).sum() == 1


def test_lengths_keep_their_unit():
    recipe = Recipe(analysis={"unit": "nm", "keep": [{"column": "area", "low": 1e8}]})
    tifffile.imwrite("in/pixels.tif", discs())
    with pytest.warns(UserWarning, match="pixels.tif: the job's lengths have the unit nm"):
        assert batch.run("in", "out", recipe).failed == 1
    assert len(table()) == 6 and {*table().unit} == {"nm"}


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        (["--keep", "size", "1", "2"], 1, "no column 'size', but label, area"),
        (["--keep", "area", "9", "2"], 2, "ends before it starts"),
        (["--cytoplasm"], 2, "cytoplasm needs cells"),
        (["--grow", "actin"], 1, "the image has only one"),
    ],
)
def test_a_job_that_cannot_be_done_says_why(flags, status, cause, capsys):
    assert run("in/a.tif", *flags) == status
    assert cause in capsys.readouterr().err and not Path("out/a.labels.tif").exists()


def test_a_movie_has_times_and_a_row_for_each_frame():
    movie = np.stack([discs(2), np.full_like(discs(), 50), discs(1)])
    write_calibrated("movie.tif", movie, axes="TYX", finterval=2, tunit="min")
    assert run("movie.tif", "--skeleton") == 0
    assert table().time.tolist() == [0, 0, 240] and "length" in table("branches")
    assert table("frames")[["time", "count"]].values.tolist() == [[0, 2], [120, 0], [240, 1]]
    assert table("summary")[["frames", "count"]].values.tolist() == [[3, 3]]


def test_segment_one_stain_and_measure_another():
    nuclei = discs(2) > 110
    brown = nuclei & (np.indices(nuclei.shape)[1] > 50)
    amounts = np.stack([0.08 * nuclei, np.full(nuclei.shape, 0.01), 0.05 * brown], -1)
    tifffile.imwrite("slide.tif", np.rint(255 * hed2rgb(amounts)).astype(np.uint8))
    assert run("slide.tif", "--channel", "haematoxylin") == 0
    rows = table().sort_values("centroid_x")
    assert rows.intensity_mean_dab.tolist() == pytest.approx([0, 0.05], abs=0.006)


def test_every_series_of_a_file():
    with tifffile.TiffWriter("scenes.tif") as file:
        file.write(discs(1))
        file.write(discs(2))
    for _ in range(2):
        assert run("scenes.tif", "in/c.tif", "--series", "all") == 0
        assert table("summary")["count"].tolist() == [3, 1, 2]

import errno
import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import nibabel
import numpy as np
import pandas
import pytest
import tifffile
import zarr
from cli.batches import ball, counts, discs, outputs, run, table
from distributed import LocalCluster
from files import write_slices
from PIL import Image

from napari_ldf import Settings, segment
from napari_ldf.api import planes
from napari_ldf.batch import running
from napari_ldf.batch.journal import open_journal
from napari_ldf.cli import main
from napari_ldf.cli.arguments import make_job, make_parser
from napari_ldf.io import read


def test_a_folder_gives_labels_a_table_and_overlays():
    Path("in/notes.txt").touch()
    Path("in/._a.tif").write_bytes(b"a Mac's resource fork")
    assert run("in", "--overlay", "--format", "tif", "--format", "roi") == 0
    labels, layout = read("out/c.labels.tif")
    assert np.array_equal(labels, segment(discs()).labels) and layout.spacing == (0.5, 0.5)
    assert counts() == {"a.tif": 1, "b.tif": 2, "c.tif": 3}
    assert table().area.tolist() == pytest.approx([np.pi * 7.5**2] * 6, rel=0.1)
    assert {"a.overlay.png", "a.rois.zip", "settings-used.json"} < outputs().keys()


def test_every_setting_is_a_flag():
    changed = Settings(polarity="dark", split=True, spacing=(2, 1), object_width=12)
    words = ["segment", "in", "-o", "out"]
    for name, value in changed.model_dump(exclude={"model"}).items():
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            words.append(f"--{flag}" if value else f"--no-{flag}")
        else:
            words += [f"--{flag}", *map(str, np.atleast_1d("auto" if value is None else value))]
    assert make_job(make_parser().parse_args(words)).recipe.settings == changed


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["in", "--window", "1"], "window"),
        (["in", "--sigma", "1,5"], "'1,5' for sigma"),
        (["in", "--settings", "none.json"], "none.json does not exist"),
        (["in", "--settings", "in/a.tif"], "cannot load a.tif"),
        (["."], "--recursive"),
    ],
)
def test_a_bad_command_writes_nothing(capsys, arguments, cause):
    assert run(*arguments) == 2
    assert cause in capsys.readouterr().err and not Path("out").exists()


def test_one_bad_file_does_not_stop_the_rest(capsys):
    whole = Path("in/b.tif").read_bytes()
    Path("in/b.tif").write_bytes(whole[:2000])
    assert run("in", "gone.tif") == 1
    errors = capsys.readouterr().err
    assert "b.tif: it is cut short" in errors and "gone.tif: it does not exist" in errors
    assert counts() == {"a.tif": 1, "c.tif": 3}
    Path("in/b.tif").write_bytes(whole)
    assert run("in") == 0 and len(counts()) == 3


def test_inputs_with_one_stem_do_not_collide():
    Path("in/more").mkdir()
    tifffile.imwrite("in/more/A.tif", discs(2))
    Image.fromarray(discs(3)).save("in/a.png")
    assert run("in/a.tif") == run("in", "in/a.tif", "--recursive") == 0
    found = {name: read(f"out/{name}")[0].max() for name in outputs() if ".labels" in name}
    assert sorted(found.values()) == [1, 2, 2, 3, 3] and found["a.labels.tif"] == 1
    assert len({name.casefold() for name in found}) == 5


@pytest.mark.skipif(os.name == "nt", reason="Windows forbids these names")
@pytest.mark.parametrize("name", ["=1+1", '@a,"b"\nc', "é\x1b[2J", "..", "x" * 250, "[a]"])
def test_names_stay_text(capsys, name):
    Path("in/a.tif").rename(f"{name}.tif")
    assert run(f"{name}.tif", f"{name}.gone") == 1
    assert table().file[0] == "'" * (name[0] in "=@") + f"{name}.tif"
    assert "\x1b" not in capsys.readouterr().err
    assert {*os.listdir()} == {"in", "out", f"{name}.tif"} and len(outputs()) == 4


def test_results_beside_the_inputs_are_not_taken_for_inputs():
    for _ in range(2):
        assert main(["segment", "in", "-o", "in", "--overlay"]) == 0
    assert len(pandas.read_csv("in/measurements.csv")) == 6


def test_a_second_run_changes_nothing_and_adds_what_is_new():
    assert run("in") == 0
    before = outputs()
    assert run("in") == 0 and outputs() == before
    tifffile.imwrite("in/d.tif", discs(1))
    assert run("in", "--overlay") == 0 and len(counts()) == 4
    assert outputs()["a.labels.tif"] == before["a.labels.tif"] and "a.overlay.png" in outputs()


@pytest.mark.parametrize("name", ["a.labels.tif", "measurements.csv", "settings-used.json"])
def test_the_users_files_are_not_overwritten_unasked(name, capsys):
    Path("out").mkdir()
    Path("out", name).write_text("mine")
    assert run("in") != 0
    assert "--overwrite" in capsys.readouterr().err and Path("out", name).read_text() == "mine"
    assert run("in", "--overwrite") == 0 and Path("out", name).read_bytes() != b"mine"


def test_a_changed_image_or_other_settings_need_overwrite(capsys):
    assert run("in") == 0
    before = outputs()
    assert run("in", "--min-size", 5000) == 2 and "other settings" in capsys.readouterr().err
    tifffile.imwrite("in/a.tif", discs(3))
    assert run("in") == 1 and "has changed" in capsys.readouterr().err
    assert outputs()["a.labels.tif"] == before["a.labels.tif"]
    assert run("in/a.tif", "--min-size", 5, "--overwrite") == 0 and counts() == {"a.tif": 3}


def test_an_interrupted_overwrite_resumes_without_mixing(monkeypatch):
    assert run("in", "--overlay") == 0
    export, written = running.export, []

    def interrupted(path, *arguments):
        if len(written) == 3:
            raise KeyboardInterrupt
        export(path, *arguments)
        written.append(path)

    with monkeypatch.context() as patch:
        patch.setattr(running, "export", interrupted)
        assert run("in", "--min-size", 5000, "--overwrite") == 130
    before = outputs()
    assert run("in", "--min-size", 5000) == 0
    assert not any(read(f"out/{name}.labels.tif")[0].any() for name in "abc") and table().empty
    assert all(
        (outputs()[name] == before[name]) == (Path("out", name) in written) for name in before
    )


KILLED = """
import os, sys, tifffile
from napari_ldf.cli import main
write = tifffile.imwrite
def die(path, *arguments, **options):
    if path.name.startswith("b"):
        path.write_bytes(b"half")
        print(*{"pandas", "dask", "napari", "qtpy"} & sys.modules.keys(), flush=True)
        os._exit(9)
    write(path, *arguments, **options)
tifffile.imwrite = die
main(["segment", "in", "-o", "out"])
"""


def test_a_killed_batch_resumes_and_loads_no_heavy_library():
    killed = subprocess.run([sys.executable, "-c", KILLED], capture_output=True, text=True)
    assert (killed.returncode, killed.stdout.strip()) == (9, "")
    before = outputs()
    assert before.keys() == {"a.labels.tif"}
    with open("out/.napari-ldf/journal", "a") as journal:
        journal.write('\n{"key": "torn')
    assert run("in") == 0 and counts() == {"a.tif": 1, "b.tif": 2, "c.tif": 3}
    assert outputs().items() > before.items() and not list(Path("out").glob(".napari-ldf-*"))


@pytest.mark.parametrize(
    ("code", "cause"), [(errno.ENOSPC, "disk is full"), (errno.EROFS, "Read-only")]
)
def test_a_disk_that_takes_no_more_stops_the_batch(monkeypatch, capsys, code, cause):
    def fail(path, *arguments, **options):
        path.write_bytes(b"half")
        raise OSError(code, os.strerror(code))

    with monkeypatch.context() as patch:
        patch.setattr(tifffile, "imwrite", fail)
        assert run("in") == 2
    assert capsys.readouterr().err.count(cause) == 1 and os.listdir("out") == [".napari-ldf"]
    assert run("in") == 0


def test_a_read_only_folder_is_named(monkeypatch, capsys):
    def refuse(*arguments, **options):  # permissions do not bind the root user of a container
        raise PermissionError(errno.EACCES, "Permission denied")

    monkeypatch.setattr(os, "mkdir", refuse)
    assert run("in") == 2 and "cannot write out: Permission denied" in capsys.readouterr().err


def test_two_runs_do_not_share_a_folder(capsys):
    with open_journal(Path("out")):
        assert run("in") == 2
    assert "another run" in capsys.readouterr().err


def test_channels_are_listed_and_chosen(capsys):
    metadata = {"axes": "CYX", "Channel": {"Name": ["DAPI", "GFP"]}}
    tifffile.imwrite("in/d.ome.tif", np.stack([discs(1), discs(2)]), metadata=metadata)
    assert run("in") == 1 and "--channel: 0 (DAPI), 1 (GFP)" in capsys.readouterr().err
    assert run("in", "--channel", "GFP") == 0 and counts()["d.ome.tif"] == 2
    assert run("in", "--channel", "DAPI") == 2


def test_time_is_not_depth():
    movie = np.stack([discs(count) for count in (1, 2, 3, 2, 1)])
    tifffile.imwrite("movie.tif", movie, imagej=True, metadata={"axes": "TYX"})
    assert run("movie.tif") == 0
    assert table().groupby("frame").size().tolist() == [1, 2, 3, 2, 1] and "area" in table()
    assert read("out/movie.labels.tif")[1].axes == "TYX"


@pytest.mark.parametrize(
    ("flags", "column"),
    [
        (["--axes", "zyx"], "volume"),
        (["--spacing", "1,1,1"], "volume"),
        (["--axes", "TYX"], "frame"),
        (["--slices"], "slice"),
    ],
)
def test_an_unnamed_axis_is_asked_about(capsys, flags, column):
    tifffile.imwrite("stack.tif", ball())
    assert run("stack.tif") == 1 and "--axes" in capsys.readouterr().err
    assert run("stack.tif", *flags) == 0 and column in table()


def test_areas_and_volumes_share_a_table_and_nifti_keeps_its_affine():
    affine = np.array([[0, -2, 0, 5], [2, 0, 0, 6], [0, 0, -2, 7], [0, 0, 0, 1.0]])
    nibabel.save(nibabel.Nifti1Image(ball(), affine), "in/d.nii")
    assert run("in") == 0
    assert np.array_equal(nibabel.load("out/d.labels.nii.gz").affine, affine)
    assert table().area.count() == 6
    assert table().volume.dropna().tolist() == pytest.approx([4 / 3 * np.pi * 20**3], rel=0.1)


def test_a_folder_of_dicom_slices_is_one_volume():
    write_slices(Path("scan"), ball(), np.arange(40) / 2)
    assert run("scan") == 0
    assert np.array_equal(read("out/scan.labels.tif")[0], segment(ball(), spacing=(2, 2, 1)).labels)


def test_spacing_and_mask():
    Image.fromarray(np.indices((64, 160))[1] < 100).save("mask.png")
    assert run("in/c.tif", "--mask", "mask.png", "--spacing", 2, 2, "--unit", "mm") == 0
    assert table().area.tolist() == pytest.approx([np.pi * 30**2] * 2, rel=0.1)
    assert set(table().unit) == {"mm"}


@pytest.mark.parametrize("on_cluster", [False, True])
def test_zarr_goes_through_tiles(monkeypatch, on_cluster):
    monkeypatch.setattr(planes, "_SMALL", 0)
    zarr.create_array("a.zarr", data=discs(), chunks=(50, 50))
    if on_cluster:
        with LocalCluster(
            n_workers=1,
            processes=False,
            host="127.0.0.1",
            protocol="tcp://",
            dashboard_address=None,
        ) as cluster:
            assert run("a.zarr", "--scheduler", cluster.scheduler_address) == 0
            assert any("segment" in name for name in cluster.scheduler.task_prefixes)
    else:
        assert run("a.zarr", "--overlay") == 0
    labels = read("out/a.labels.ome.zarr")[0].compute()
    assert np.array_equal(labels, segment(discs()).labels) and len(table()) == 3


@pytest.mark.parametrize(
    ("flags", "pixel_area", "unit"),
    [
        ("--spacing 0.1", 0.01, "µm"),
        ("--spacing 0.1, 0.2 --unit MM", 0.02, "mm"),
        ("--unit NM --format .TIFF", 500**2, "nm"),
        ("--spacing 1 --unit pixels", 1, "pixel"),
        ("--spacing 3 --unit cubit", 9, "cubit"),
    ],
)
def test_sizes_and_units_as_they_are_typed(flags, pixel_area, unit):
    assert run("in/a.tif", *flags.split()) == 0
    row = table().iloc[0]
    assert row["area"] == pytest.approx(row["pixels"] * pixel_area) and row["unit"] == unit


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("in --spacing 1,5", "two ways"),
        ("in --spacing 0,5 0,5", "two ways"),
        ("in --unit pixel", "cannot be turned into pixel"),
        ("in --unit cubit", "cannot be turned into cubit"),
        ("--spacing 1 1 in", "no INPUT"),
    ],
)
def test_flags_that_would_give_wrong_sizes_are_refused(words, cause, capsys):
    assert run(*words.split()) != 0
    assert cause in capsys.readouterr().err and not Path("out/measurements.csv").exists()


@pytest.mark.parametrize(("axes", "cause"), [("xyz", "ZYX rather than XYZ"), ("foo", "Y and X")])
def test_axes_in_another_order_are_refused(axes, cause, capsys):
    with pytest.raises(SystemExit):
        run("in", "--axes", axes)
    assert cause in capsys.readouterr().err


def test_the_output_says_where_each_pixel_size_came_from(capsys):
    tifffile.imwrite("in/b.tif", discs(2), resolution=(254, 254), resolutionunit="INCH")
    tifffile.imwrite("in/c.tif", discs(3))

    def sizes():
        rows = table().drop_duplicates("file").fillna("")
        return [*zip(rows.pixel_size, rows.unit, rows.pixel_size_from, strict=True)]

    own, none = ("0.5 x 0.5", "µm", "ImageJ calibration"), ("", "pixel", "none")
    assert run("in") == 0 and sizes() == [own, none, none]
    notes = capsys.readouterr().err
    assert "1 measured at 0.5 x 0.5 µm, from ImageJ calibration" in notes
    assert "254 dpi, 100 µm is a scan's, add --use-resolution" in notes
    assert run("in", "--use-resolution") == 2
    assert run("in", "--use-resolution", "--overwrite") == 0
    assert sizes() == [own, ("100 x 100", "µm", "the file's resolution"), none]
    assert run("in", "--spacing", 2, "--unit", "mm", "--overwrite") == 0
    assert sizes() == [("2 x 2", "mm", "the command line")] * 3


def test_a_mask_with_an_inverting_palette():
    mask = Image.fromarray(np.uint8(255) * (np.indices((64, 160))[1] < 100))
    mask.putpalette(np.arange(256)[::-1].repeat(3).tolist())
    mask.save("mask.png")
    assert run("in/c.tif", "--mask", "mask.png") == 0
    assert table().centroid_x.tolist() == pytest.approx([12.5, 37.5], abs=0.5)


def test_series_is_asked_of_the_files_that_have_several(capsys):
    with tifffile.TiffWriter("in/d.ome.tif") as file:
        file.write(np.zeros((500, 500), np.uint8))
        file.write(discs(2))
    assert run("in/a.tif", "in/d.ome.tif", "--series", 1) == 0
    assert counts() == {"a.tif": 1, "d.ome.tif": 2}
    assert "a.tif: it holds one image" in capsys.readouterr().err


def test_version(capsys):
    with pytest.raises(SystemExit):
        main(["--version"])
    assert capsys.readouterr().out.split() == ["napari-ldf", version("napari-ldf")]


def test_a_tilde_that_the_shell_left_is_the_home_folder(monkeypatch, tmp_path):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    assert main(["segment", "~/in/a.tif", "--output=~/out"]) == 0
    assert counts() == {"a.tif": 1}


def test_a_bad_thread_count_is_named_once(monkeypatch, capsys):
    monkeypatch.setenv("NAPARI_LDF_THREADS", "two")
    assert run("in") == 2
    said = capsys.readouterr().err
    assert said == "error: NAPARI_LDF_THREADS must be a whole number, not 'two'\n"


def test_auto_is_taken_from_the_settings_file_as_from_the_flags():
    Path("saved.json").write_text('{"version": 2, "settings": {"object_width": "auto"}}')
    words = ["segment", "in", "-o", "out", "--settings", "saved.json"]
    assert make_job(make_parser().parse_args(words)).recipe.settings == Settings()

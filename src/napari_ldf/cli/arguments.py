"""The command's flags. Those of the settings are made from their declarations."""

import argparse
import os
import re
from pathlib import Path
from types import NoneType
from typing import Any, Literal, get_args, get_origin

from napari_ldf.api.steps import Recipe, Run
from napari_ldf.batch.job import OUTPUTS, BatchJob
from napari_ldf.cli.analysis_flags import add_analysis, with_analysis_flags
from napari_ldf.io import load_recipe
from napari_ldf.settings import Settings


class _Version(argparse.Action):
    """Looks the version up only when asked, to keep every other start quick."""

    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(parser.prog, version("napari-ldf"))
        parser.exit()


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="napari-ldf", description="Outline objects in unevenly lit, noisy images."
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="Print the version.")
    text = "Segment image files, and write their labels and one table of measurements."
    command = parser.add_subparsers(required=True, metavar="COMMAND").add_parser(
        "segment", help=text, description=text, allow_abbrev=False,
        usage="%(prog)s INPUT... --output FOLDER [options]",
    )  # fmt: skip
    add = command.add_argument_group("input").add_argument
    add("inputs", nargs="*", type=_path, metavar="INPUT", help="Image files, or folders of them.")
    add("--recursive", action="store_true", help="Look in the folders inside folders too.")
    add("--channel", help="The channel to segment: its name, or its number from 0.")
    add("--series", type=_series, metavar="N", help="Which of a file's images to take, or all.")
    add("--axes", type=_axes, help="What a stack's axes mean, such as ZYX, TYX or ZCYX.")
    add("--slices", action=argparse.BooleanOptionalAction, help="Segment a volume slice by slice.")
    add("--unit", help="The unit of --spacing and of the results, such as um.")
    add("--use-resolution", action="store_true", help="Take a scan's dpi for its pixel size.")
    add("--mask", type=_path, metavar="FILE", help="An image that is nonzero where to look.")
    add("--settings", type=_path, metavar="FILE", help="Saved settings and clicks; flags win.")
    add = command.add_argument_group("output").add_argument
    add("-o", "--output", type=_path, required=True, metavar="FOLDER", help="Where to write.")
    add(
        "--format", action="append", type=_format_word,
        choices=[word for word in OUTPUTS if word != "overlay"],
        help="The labels' format; repeat for several. Default: zarr for zarr, nifti for NIfTI, "
        "and otherwise tif.",
    )  # fmt: skip
    add("--overlay", action="store_true", help="Also write pictures of the outlines, for checking.")
    add("--overwrite", action="store_true", help="Segment again, and replace existing results.")
    add("--scheduler", metavar="ADDRESS", help="A dask.distributed scheduler, for huge images.")
    add("-q", "--quiet", action="store_true", help="Print nothing but errors.")
    add_analysis(command.add_argument_group("cells, spots and measurements"))
    _add_settings(command.add_argument_group("settings"))
    return parser


def _path(typed: str) -> Path:
    """No shell expands the ~ of --output=~/results, and those of Windows expand none."""
    return Path(typed if os.path.lexists(typed) else os.path.expanduser(typed))


def _series(typed: str) -> int | str:
    if typed.lower() != "all" and not re.fullmatch(r"-?\d+", typed):
        raise argparse.ArgumentTypeError(f"{typed!r} is neither a number nor all")
    return "all" if typed.lower() == "all" else int(typed)


def _axes(typed: str) -> str:
    axes = typed.upper()
    if not {*"YX"} <= {*axes} <= {*"TCZYXS"} or len({*axes}) < len(axes):
        raise argparse.ArgumentTypeError(f"{typed!r} must hold Y and X, and may hold T, C and Z")
    # ImageJ and OME list axes the other way round. Taken as it stands, XYZ would make depth X.
    if axes.index("X") < axes.index("Y"):
        raise argparse.ArgumentTypeError(
            f"name the axes in array order, with Y before X: {axes[::-1]} rather than {axes}"
        )
    return axes


def _format_word(typed: str) -> str:
    word = typed.lower().removeprefix(".")
    return {"tiff": "tif", "nii": "nifti", "nii.gz": "nifti", "ome.zarr": "zarr"}.get(word, word)


def _add_settings(group: Any) -> None:
    for name, field in Settings.model_fields.items():
        if name == "model":  # comes in a settings file
            continue
        kind, default = field.annotation, field.default
        if NoneType in get_args(kind):
            kind = get_args(kind)[0]
        options: dict[str, Any] = {"metavar": "N"}
        if kind is bool:
            options = {"action": argparse.BooleanOptionalAction}
        elif get_origin(kind) is Literal:
            options = {"choices": get_args(kind), "type": str.lower}
        elif "tuple[" in str(kind):
            options["nargs"] = "+"
        shown = (
            {None: "auto", True: "on", False: "off"}[default]
            if default is None or kind is bool
            else default
        )
        shown = f"{shown:g}" if isinstance(shown, float) else shown
        text = f"{field.description} Default: {shown}.".replace("%", "%%")
        flag = "--" + name.replace("_", "-")
        group.add_argument(
            flag, dest=f"settings.{name}", default=argparse.SUPPRESS, help=text, **options
        )


def make_job(options: argparse.Namespace) -> BatchJob:
    """Check the options, and lay the flags over the settings file."""
    if not options.inputs:
        raise ValueError("no INPUT; give it before any flag with several values, such as --spacing")
    flags = {
        key.removeprefix("settings."): _value(key.removeprefix("settings."), value)
        for key, value in vars(options).items()
        if key.startswith("settings.")
    }
    if options.settings is not None and not options.settings.is_file():
        raise ValueError(f"the settings file {options.settings} does not exist")
    recipe = Recipe() if options.settings is None else load_recipe(options.settings)
    steps = [
        step.replace(settings=step.settings.replace(**flags))
        if isinstance(step, Run) and step.settings
        else step
        for step in recipe.steps
    ]
    recipe = recipe.replace(
        settings=recipe.settings.replace(**flags),
        steps=steps,
        analysis=with_analysis_flags(recipe.analysis, options),
        channel=recipe.channel if options.channel is None else options.channel,
        slices=recipe.slices if options.slices is None else options.slices,
    )
    return BatchJob(
        inputs=options.inputs, output=options.output, recipe=recipe,
        formats=tuple(options.format or ()), overlay=options.overlay, axes=options.axes,
        series=options.series, spacing=recipe.settings.spacing if "spacing" in flags else None,
        unit=options.unit, use_resolution=options.use_resolution, mask=options.mask,
        recursive=options.recursive, overwrite=options.overwrite, scheduler=options.scheduler,
        quiet=options.quiet,
    )  # fmt: skip


def _value(name: str, typed: Any) -> Any:
    """What was typed, for pydantic to convert and check."""
    if Settings.model_fields[name].default is None and typed in ("auto", ["auto"]):
        return None
    if not isinstance(typed, list):
        return typed
    if name == "spacing" and any(re.fullmatch(r"\d+,\d+", word) for word in typed):
        raise ValueError(
            f"--spacing {' '.join(typed)} can be read in two ways; write decimals with a point, "
            "and put spaces between the sizes"
        )
    values = [value for word in typed for value in word.split(",") if value]
    return values * 2 if name == "spacing" and len(values) == 1 else values

"""A napari reader for the medical formats, which napari itself cannot open."""

from collections.abc import Callable
from typing import Any

from napari_ldf.io import read_levels
from napari_ldf.io.layout import UNIT_NAMES

_SUFFIXES = (".nii", ".nii.gz", ".nrrd", ".nhdr", ".dcm")


def get_reader(path: str | list[str]) -> Callable[[str], list[tuple]] | None:
    return _read if isinstance(path, str) and path.lower().endswith(_SUFFIXES) else None


def _read(path: str) -> list[tuple]:
    levels, layout = read_levels(path)
    axes = layout.axes.removesuffix("S")
    unit = UNIT_NAMES.get(layout.unit or "", "pixel")
    options: dict[str, Any] = {
        "rgb": axes != layout.axes,
        "axis_labels": tuple(axes.lower()),
        "scale": [layout.sizes.get(axis, 1.0) for axis in axes],
        "units": [unit if axis in layout.sizes else "pixel" for axis in axes],
    }
    return [(levels[0], options, "image")]

"""A napari reader for what napari itself cannot open: the medical formats, and ImageJ ROIs."""

import zipfile
from collections.abc import Callable
from typing import Any

import numpy as np

from napari_ldf.io import read_levels
from napari_ldf.io.layout import UNIT_NAMES

_SUFFIXES = (".nii", ".nii.gz", ".nrrd", ".nhdr", ".dcm")


def get_reader(path: str | list[str]) -> Callable[[str], list[tuple]] | None:
    if not isinstance(path, str):
        return None
    if path.lower().endswith(".zip") and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return _read_rois if any(name.endswith(".roi") for name in archive.namelist()) else None
    return _read if path.lower().endswith(_SUFFIXES) else None


def _read_rois(path: str) -> list[tuple]:
    """A ROI set as outlines, in pixels. ImageJ counts slices from 1, and pixels from a corner."""
    from roifile import ImagejRoi

    rois: Any = ImagejRoi.fromfile(path)
    places = np.array([(roi.t_position, roi.z_position) for roi in rois])
    if not places.any():
        places = np.array([[roi.position] for roi in rois])
    places = np.maximum(places[:, places.any(axis=0)] - 1, 0)
    paths = []
    for roi, place in zip(rois, places, strict=True):
        for ring in roi.coordinates(multi=True):
            if len(ring) > 2:
                closed = np.vstack([ring, ring[:1]])[:, ::-1] - 0.5
                paths.append(np.hstack([np.tile(place, (len(closed), 1)), closed]))
    return [(paths, {"shape_type": "path", "edge_color": "yellow", "edge_width": 0.5}, "shapes")]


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

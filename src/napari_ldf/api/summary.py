"""All the tables of one image, and the summary of each that a batch puts in one row."""

import re
from collections.abc import Mapping

import numpy as np

from napari_ldf.analysis_settings import OBJECTS, Analysis
from napari_ldf.api.analysis import ObjectSet
from napari_ldf.measuring.planes import Columns
from napari_ldf.measuring.skeletons import branch_columns

MEASUREMENTS, SUMMARY, CLASSES = "measurements", "summary", "classes"
_TOTALLED = ("area", "volume", "length")
_AVERAGED = re.compile(r"area|volume|length|mean_width|intensity_mean.*|\w+_count", re.DOTALL)


def table_names(analysis: Analysis, taught: bool = False) -> list[str]:
    """Every table that an analysis can give."""
    branches = ["branches"] * analysis.skeleton
    return [MEASUREMENTS, *analysis.sets[1:], *branches, *[CLASSES] * taught, SUMMARY, "frames"]


def tables_of(sets: Mapping[str, ObjectSet], analysis: Analysis) -> dict[str, Columns]:
    objects = sets[OBJECTS]
    planes = objects.planes
    tables = {MEASUREMENTS if name == OBJECTS else name: each.table for name, each in sets.items()}
    if analysis.skeleton:
        tables["branches"] = branch_columns(objects.kept_labels, planes)
    if objects.class_table is not None:
        tables[CLASSES] = objects.class_table
    if "T" in planes.axes:
        count = planes.shape[planes.axes.index("T")]
        tables["frames"] = planes.times(np.arange(count)) | _summary(sets, analysis, count)
    frames = {"frames": np.array([count])} if "frames" in tables else {}
    return tables | {SUMMARY: frames | _summary(sets, analysis, None)}


def _summary(sets: Mapping[str, ObjectSet], analysis: Analysis, frames: int | None) -> Columns:
    """Counts, totals and means, in one row or in one for each frame."""
    summary: Columns = {}
    for name, each in sets.items():
        row = each.columns["frame"] if frames else np.zeros(len(each.kept), int)
        rows, start = frames or 1, "" if name == OBJECTS else f"{name}_"
        summary[f"{start}count"] = np.bincount(row[each.kept], minlength=rows)
        if analysis.keep:
            summary[f"{start}dropped"] = np.bincount(row[~each.kept], minlength=rows)
        for column in filter(_AVERAGED.fullmatch, each.columns):
            valid = each.kept & np.isfinite(each.columns[column])
            total = np.bincount(row[valid], each.columns[column][valid], rows).astype(float)
            count = np.bincount(row[valid], minlength=rows)
            if column in _TOTALLED:
                summary[f"{start}total_{column}"] = total
            summary[f"{start}mean_{column}"] = total / np.where(count, count, np.nan)
    return summary | _by_class(sets[OBJECTS], frames) | {"unit": sets[OBJECTS].planes.unit}


def _by_class(objects: ObjectSet, frames: int | None) -> Columns:
    if objects.classes is None or (table := objects.class_table) is None:
        return {}
    model = objects.classes.model
    summary: Columns = {}
    size = "area" if "area" in table else "volume"
    for number, name in zip(model.classes, model.names, strict=True):
        # A class has one row in each plane.
        own = table["class"] == number
        row = table["frame"][own] if frames else np.zeros(own.sum(), int)
        total = np.bincount(row, objects.classes.totals)
        summary[f"{size}_of_{name}"] = np.bincount(row, table[size][own])
        pixels = np.bincount(row, table["pixels"][own])
        summary[f"share_of_{name}"] = pixels / np.where(total, total, np.nan)
    return summary

"""From segmented objects to an experiment's tables: one logic for the widget and for a batch."""

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from napari_ldf.analysis_settings import FAMILY, OBJECTS, Analysis, Cells, Channel, Range, Spots
from napari_ldf.api.classes import Classes, Taught, classify
from napari_ldf.api.growing import grow, grow_steps
from napari_ldf.api.planes import find
from napari_ldf.api.steps import Run
from napari_ldf.cells.rings import cytoplasm, rings
from napari_ldf.image import Array, checksum
from napari_ldf.measuring.filtering import keep, rows_of
from napari_ldf.measuring.planes import Columns, Planes, is_numeric
from napari_ldf.measuring.table import measure_columns
from napari_ldf.result import Frame, relay

Steps = Generator[tuple[tuple[Any, ...] | None, Frame], None, Any]
"""Yields frames, each with the index of the plane that it shows, if it shows one."""


class ColumnError(ValueError):
    """A `range` is of a column that its table does not have."""

    range: Range


@dataclass(frozen=True, eq=False)
class Specimen:
    """An image as it is analysed.

    Attributes
    ----------
    image : the channel that was segmented.
    channels : every channel, by the name that its columns get.
    name_of : that name, for a channel as a user may give it.
    taught : the model that found the objects, if one did, and what it saw.
    """

    planes: Planes
    image: Array
    channels: Mapping[str, Array]
    name_of: Callable[[Channel], str | None]
    mask: Array | None = None
    taught: Taught | None = None

    def channel(self, channel: Channel | None) -> Array:
        name = None if channel is None else self.name_of(channel)
        return self.image if name is None else self.channels[name]


@dataclass(frozen=True, eq=False)
class ObjectSet:
    """One kind of object: all of them, and which rows pass the ranges."""

    labels: Array
    columns: Columns
    kept: np.ndarray
    planes: Planes
    image: Array
    classes: Classes | None = None

    @cached_property
    def table(self) -> Columns:
        return rows_of(self.columns, self.kept)

    @cached_property
    def class_table(self) -> Columns | None:
        """The size and share of each class, if a taught model found the objects."""
        return self.classes.table(self.table, self.planes) if self.classes else None

    @cached_property
    def kept_labels(self) -> Array:
        return self.labels if self.kept.all() else keep(self.labels, self.table, self.planes.axes)

    @cached_property
    def keys(self) -> np.ndarray:
        return _keys(self.planes, self.columns, "label")


@dataclass
class Known:
    """What need not be computed, by the name of its set.

    Attributes
    ----------
    labels : sets that the user has made.
    corrections : where the user has changed a set, and its labels there.
    cache : the last labels that were made of each set, with what they were made from.
    """

    labels: dict[str, Array] = field(default_factory=dict)
    corrections: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)
    cache: dict[str, tuple[Any, Array]] | None = None

    def make(self, name: str, inputs: Sequence[Any], steps: Steps) -> Steps:
        if name in self.labels:
            return self.labels[name]
        if self.cache is None:
            return self.corrected(name, (yield from steps))
        key = [checksum(each) if isinstance(each, np.ndarray) else _token(each) for each in inputs]
        if name not in self.cache or self.cache[name][0] != key:
            self.cache[name] = key, (yield from steps)
        return self.corrected(name, self.cache[name][1])

    def corrected(self, name: str, labels: Array) -> Array:
        return np.where(*self.corrections[name], labels) if name in self.corrections else labels


def _token(value: Any) -> Any:
    return value.name if hasattr(value, "dask") else value


def analyse(labels: Array, specimen: Specimen, analysis: Analysis, known: Known) -> Steps:
    """Make and measure each set of objects. Returns each `ObjectSet` by its name."""
    planes = specimen.planes
    family = yield from _family(labels, specimen, analysis, known)
    parents, spots = family.get("cells", labels), {}

    def measured(name: str, own: Array, image: Array, **options: Any) -> Steps:
        yield None, Frame(f"Measuring the {name}", 1.0)
        columns, classes = measure_columns(own, planes, image, specimen.channels, **options), None
        if name == OBJECTS and specimen.taught is not None:
            work = classify(own, columns, planes, specimen.taught, specimen.mask)
            columns, classes = yield from relay(
                work, lambda _: (None, Frame("Telling classes", 1.0))
            )
        ranges = [each for each in analysis.keep if each.of == name]
        return ObjectSet(own, columns, passes(columns, ranges), planes, image, classes)

    for step in analysis.spots:
        image = specimen.channel(step.channel)
        inputs = step, planes, image, specimen.mask
        found = yield from known.make(step.name, inputs, _spots(step, image, specimen))
        spots[step.name] = yield from measured(step.name, found, image, parents=parents)
    sets, children = {}, {name: each.kept_labels for name, each in spots.items()}
    for name, own in family.items():
        skeleton = analysis.skeleton and name == OBJECTS
        sets[name] = yield from measured(
            name, own, specimen.image, children=children, skeleton=skeleton
        )
    # A nucleus, its cell, its cytoplasm and its ring stay or go together.
    dropped = np.concatenate([each.keys[~each.kept] for each in sets.values()])
    sets = {name: replace(each, kept=~np.isin(each.keys, dropped)) for name, each in sets.items()}
    for name, each in spots.items():
        orphans = np.isin(_keys(planes, each.columns, "parent"), dropped)
        columns = each.columns | {"parent": each.columns["parent"] * ~orphans}
        kept = each.kept & passes(columns, [r for r in analysis.keep if r.of == name])
        sets[name] = replace(each, columns=columns, kept=kept)
    if "cells" in sets and analysis.cells is not None:
        sets["cells"] = replace(sets["cells"], image=specimen.channel(analysis.cells.channel))
    return sets


def passes(columns: Columns, ranges: Sequence[Range]) -> np.ndarray:
    """Which rows the ranges keep. A missing value lies in no range."""
    kept = np.ones(len(columns["label"]), bool)
    for each in ranges:
        if not is_numeric(values := columns.get(each.column, "")):
            numeric = ", ".join(name for name, column in columns.items() if is_numeric(column))
            error = ColumnError(f"the {each.of} have no column {each.column!r}, but {numeric}")
            error.range = each
            raise error
        low = -np.inf if each.low is None else each.low
        high = np.inf if each.high is None else each.high
        kept &= ((values >= low) & (values <= high)) != each.drop
    return kept


def _keys(planes: Planes, columns: Columns, name: str) -> np.ndarray:
    """A number for each row's id and plane: a followed object has one id in many frames."""
    return columns[name] * len(planes) + planes.numbers(columns)


def _family(labels: Array, specimen: Specimen, analysis: Analysis, known: Known) -> Steps:
    family, planes, seeds = {OBJECTS: labels}, specimen.planes, labels
    debris = [each for each in analysis.keep if each.is_for_debris]
    if debris and {*FAMILY[1:]} & {*analysis.sets}:
        columns = measure_columns(labels, planes, skeleton=analysis.skeleton)
        seeds = keep(labels, rows_of(columns, passes(columns, debris)), planes.axes)
    if (cells := analysis.cells) is not None:
        image, live = specimen.channel(cells.channel), known.cache is not None
        steps = _grown(cells, image, seeds, specimen, live)
        family["cells"] = yield from known.make(
            "cells", (cells, planes, image, seeds, specimen.mask), steps
        )
    if analysis.cytoplasm:
        family["cytoplasm"] = known.corrected("cytoplasm", cytoplasm(family["cells"], seeds))
    if (ring := analysis.ring) is not None:
        yield None, Frame("Making the rings", 1.0)
        sizes = [planes.sizes.get(axis, 1.0) for axis in planes.axes if axis in "ZYX"]
        band = rings(seeds, ring.width, sizes, inside=ring.inside, axes=planes.axes)
        family["ring"] = known.corrected("ring", band)
    return family


def _grown(cells: Cells, image: Array, seeds: Array, specimen: Specimen, live: bool) -> Steps:
    planes, mask, parts = specimen.planes, specimen.mask, []
    for done, index in enumerate(planes):
        given = image[index], seeds[index], planes.spacing, None if mask is None else mask[index]
        options: Any = {"borders": cells.borders, "reach": cells.reach}
        if live:
            for frame in grow_steps(*given, **options):
                yield index, replace(frame, progress=(done + frame.progress) / len(planes))
            result = frame.result
        else:
            yield None, Frame("Growing the cells", done / len(planes))
            result = grow(*given, **options)
        assert result is not None
        parts.append(result.labels)
    grown = np.zeros(seeds.shape, seeds.dtype)
    for index, part in zip(planes, parts, strict=True):
        grown[index] = part
    return grown


def _spots(step: Spots, image: Array, specimen: Specimen) -> Steps:
    planes = specimen.planes
    axes = tuple(n for n, axis in enumerate(planes.axes) if axis in planes.sizes)
    spacing = [planes.sizes.get(axis, 1.0) for axis in planes.axes]
    run = Run(axes=axes, settings=step.settings.replace(spacing=None))
    frames = find(run, image, planes.shape, spacing, specimen.mask)
    stage = f"Finding the {step.name}"
    return (yield from relay(frames, lambda item: (None, Frame(stage, item[1].progress))))

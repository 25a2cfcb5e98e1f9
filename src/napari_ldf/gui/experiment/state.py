"""One channel's objects, what is to be made of them, and the layers that show the results."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Labels

from napari_ldf.analysis_settings import OBJECTS, Analysis, Channel
from napari_ldf.api.analysis import ColumnError, Known, ObjectSet, Specimen, analyse
from napari_ldf.api.classes import Taught
from napari_ldf.api.steps import Run
from napari_ldf.api.summary import CLASSES
from napari_ldf.gui.context import Context
from napari_ldf.gui.experiment.channels import channels_of, name_among, names_in_file
from napari_ldf.gui.labels.store import HUGE, LabelStore
from napari_ldf.gui.layers import drawings
from napari_ldf.gui.layers.coordinates import ViewSlice, view_slice_of
from napari_ldf.gui.layers.source_image import SourceImage, finest
from napari_ldf.gui.teaching.inputs import inputs_for, stacked
from napari_ldf.gui.worker import Update, Updates
from napari_ldf.image import checksum
from napari_ldf.measuring.planes import Columns, Planes
from napari_ldf.measuring.skeletons import branch_columns
from napari_ldf.result import Frame, relay
from napari_ldf.settings import Settings
from napari_ldf.stains import STAINS, stain_name

BRANCHES = "branches"


@dataclass(frozen=True)
class Findings:
    """What an analysis gave. `stores` hold the sets that are a channel's own labels.

    `analysis` is what was done, which lacks the parts that `left_out` names.
    """

    analysis: Analysis
    sets: dict[str, ObjectSet]
    stores: dict[str, LabelStore]
    branches: Columns | None
    inputs: Any
    left_out: list[str]

    @property
    def tables(self) -> dict[str, Columns]:
        """Each set's table, and those of the objects' classes and branches."""
        more = {CLASSES: self.sets[OBJECTS].class_table, BRANCHES: self.branches}
        tables = {name: each.table for name, each in self.sets.items()}
        return tables | {name: table for name, table in more.items() if table is not None}


@dataclass(eq=False)
class Experiment:
    """The analysis of one channel's objects.

    Attributes
    ----------
    made : the cells, rings and spots that were made for it, with the user's corrections.
    pixel : the size of a pixel in the unit of the analysis's lengths.
    features : a taught model's cache. The runs have another, because they are on another thread.
    """

    source: SourceImage
    analysis: Analysis = field(default_factory=Analysis)
    made: dict[str, LabelStore] = field(default_factory=dict)
    findings: Findings | None = None
    pixel: float | None = None
    cache: dict[str, Any] = field(default_factory=dict)
    features: dict[str, Any] = field(default_factory=dict)
    _named: dict[str, SourceImage] = field(default_factory=dict)

    @property
    def is_plain(self) -> bool:
        return self.analysis.replace(unit=None, channels=()) == Analysis()

    def layer(self, name: str) -> Labels | None:
        stores = self.made | (self.findings.stores if self.findings else {})
        return stores[name].layer if name in stores else None

    def taught(self, context: Context) -> Settings | None:
        """The settings of the last run, if it had a taught model."""
        store = context.history.find(context.target.labels_for(self.source), self.source)
        settings = store and store.last_run and store.last_run.settings
        return settings if settings and settings.model else None

    def planes(self, context: Context) -> Planes:
        """A volume whose objects were all found slice by slice is measured so."""
        layout, layer = self.source.label_layout, context.target.labels_for(self.source)
        store = context.history.find(layer, self.source)
        steps = store.steps if store else ()
        flat = tuple(n for n, axis in enumerate(layout.axes) if axis in "YX")
        runs = any(isinstance(step, Run) for step in steps)
        if runs and all(s.axes == flat and not getattr(s, "follow", None) for s in steps):
            layout = replace(layout, axes=layout.axes.replace("Z", "Q"))
        return layout.planes(self.source.shape)

    def catch_up(self, context: Context) -> None:
        """Follow the viewer. Under a new pixel size, lengths stay as many pixels as they were."""
        target = context.target
        self.source = replace(self.source, layout=target.layout_of(self.source.layer))
        planes, channels = self.planes(context), channels_of(target, self.source)
        factor, self.pixel = (
            planes.sizes["X"] / (self.pixel or planes.sizes["X"]),
            planes.sizes["X"],
        )
        for old, channel in self._named.items():
            if old not in channels and (new := name_among(channel, channels)):
                self.analysis = self.analysis.renamed(old, new)
        spots, self._named = [], channels
        for each in self.analysis.spots:
            store = self._own_store(context, channels, each.channel)
            last = store and store.last_run
            spots.append(each.replace(settings=last.settings) if last else each)
        names = names_in_file(channels) or self.analysis.channels
        self.analysis = self.analysis.scaled(factor, planes.unit).replace(
            spots=spots, channels=names
        )

    def channels(self, context: Context) -> dict[str, SourceImage]:
        source, names = self.source, self.analysis.channels
        if names and source.channel_axis is not None and not {*names} <= {*source.layout.channels}:
            source = replace(source, layout=replace(source.layout, channels=names))
        return channels_of(context.target, source)

    def spots_stores(self, context: Context, analysis: Analysis) -> dict[str, LabelStore]:
        """The spots that the user has segmented as a channel's own labels."""
        channels = self.channels(context)
        stores = {s.name: self._own_store(context, channels, s.channel) for s in analysis.spots}
        return {name: store for name, store in stores.items() if store is not None}

    def _own_store(
        self, context: Context, channels: dict[str, SourceImage], channel: Channel | None
    ) -> LabelStore | None:
        source = channels.get(find_channel(channels, channel) or "")
        if source is None or source.same_pixels(self.source):
            return None
        layer = context.target.labels_for(source)
        made = any(store.layer is layer for store in self.made.values())
        return None if layer is None or made else context.store(source)

    def corrections(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        owns = {name: (store.users_own(), store.labels) for name, store in self.made.items()}
        return {name: (own, labels) for name, (own, labels) in owns.items() if own is not None}

    def steps(self, context: Context, analysis: Analysis) -> Updates:
        """A job that gives the `Findings`: the last ones, if nothing has changed."""
        channels = self.channels(context)
        name_of, asked, left_out = partial(find_channel, channels), analysis, []
        needs = {spots.name: spots.channel for spots in analysis.spots}
        needs["cells"] = None if analysis.cells is None else analysis.cells.channel
        for name, channel in needs.items():
            if channel is not None and name_of(channel) is None:
                analysis = analysis.without(name)
                left_out.append(f"the {name} in {channel}")
        used = {self.source.channel, *map(name_of, analysis.further_channels)}
        with_stains = analysis.stains or bool(used & {*STAINS})
        plain = {name: each for name, each in channels.items() if each.channel not in STAINS}
        stores = {OBJECTS: context.store(self.source), **self.spots_stores(context, analysis)}
        source, planes, mask = replace(self.source), self.planes(context), context.mask(self.source)
        view, small = view_slice_of(context.viewer, source), stores[OBJECTS].labels.size <= HUGE
        settings = self.taught(context)
        seen = inputs_for(settings.model if settings else None, context.target, source)

        def work() -> Updates:
            yield Update("Measuring", 0.0)
            corrections = self.corrections()
            arrays = [mask, *(store.labels for store in stores.values())]
            arrays += map(finest, dict.fromkeys(each.layer for each in (source, *plain.values())))
            arrays += [part for own, labels in corrections.values() for part in (own, labels[own])]
            sums = [checksum(a) for a in arrays if small and isinstance(a, np.ndarray)]
            inputs = asked, settings, planes, stores, [*channels], sums
            if small and self.findings is not None and self.findings.inputs == inputs:
                return self.findings
            images = {name: each.image for name, each in plain.items()}
            if with_stains and len(plain) < len(channels):
                images |= source.stains
            # Copies, so that a brush stroke cannot end up in half of the figures.
            labels = {name: s.labels.copy() if small else s.labels for name, s in stores.items()}
            objects, known = labels.pop(OBJECTS), Known(labels, corrections, self.cache)
            taught = Taught(settings, stacked(seen), self.features) if settings else None
            specimen, done = Specimen(planes, source.image, images, name_of, mask, taught), analysis
            while True:
                try:
                    steps = analyse(objects, specimen, done, known)
                    sets = yield from relay(steps, partial(_update, planes, view))
                    break
                except ColumnError as error:  # without a table, the range could not be cleared
                    done = done.replace(keep=[each for each in done.keep if each != error.range])
                    left_out.append(f"the range of {error.range.column}")
            branches = branch_columns(sets[OBJECTS].kept_labels, planes) if done.skeleton else None
            return Findings(done, sets, stores, branches, inputs, left_out)

        return work()

    def own_name(self, context: Context) -> str | None:
        """What the segmented channel is called among the others."""
        return name_among(self.source, self.channels(context))


def find_channel(channels: dict[str, SourceImage], channel: Channel | None) -> str | None:
    """The name of a channel that a saved file gives by its name or number."""
    wanted = (stain_name(channel) or "", str(channel).casefold())
    named = (name for name in channels if name.casefold() in wanted)
    numbered = (name for n, name in enumerate(channels) if str(n) == str(channel))
    return next(named, None) or next(numbered, None)


def _update(planes: Planes, view: ViewSlice, item: tuple[Any, Frame]) -> Update:
    index, frame = item
    if index is not None and drawings.has_drawing(frame):
        axes = tuple(n for n, at in enumerate(index) if isinstance(at, slice))
        corner = tuple(0 if isinstance(at, slice) else at for at in index)
        plane = drawings.Plane(axes, corner, tuple(planes.shape[axis] for axis in axes))
        if plane.shown_in(view):
            draw = partial(drawings.of_frame, frame, plane, view, whole=True)
            return Update(frame.stage, frame.progress, draw)
    return Update(frame.stage, frame.progress)

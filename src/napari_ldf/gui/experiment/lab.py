"""Keeping each experiment's layers, features and colours up to date as the user works."""

from collections.abc import Callable, Mapping
from typing import Any

from napari.layers import Labels
from qtpy.QtCore import QObject, Signal

from napari_ldf.analysis_settings import OBJECTS, Analysis
from napari_ldf.api.work import Correction
from napari_ldf.gui.context import Context
from napari_ldf.gui.experiment.classes import shares_at
from napari_ldf.gui.experiment.features import Annotator
from napari_ldf.gui.experiment.state import Experiment, Findings
from napari_ldf.gui.labels.store import HUGE, LabelStore
from napari_ldf.gui.layers.coordinates import view_slice_of
from napari_ldf.gui.layers.source_image import SourceImage
from napari_ldf.gui.layers.strokes import Classified, shows_classes
from napari_ldf.gui.panels.controls import delayed
from napari_ldf.gui.worker import Job, Worker
from napari_ldf.io.layout import METRES, conversion, unit_symbol


class Lab(QObject):
    """Holds the experiments, and a worker of its own so that measuring never delays a click.

    Attributes
    ----------
    shown : the set that the table shows and that is exported.
    colouring : the set and the column that its objects are coloured by.
    is_watched : whether the table is on show.
    """

    changed = Signal()

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.context = context
        self.worker = Worker(self)
        self.worker.failed.connect(context.said)
        self.shown = OBJECTS
        self.colouring: tuple[str, str] | None = None
        self.is_watched: Callable[[], bool] = lambda: False
        self._experiments: list[Experiment] = []
        self._annotator = Annotator()
        self._asked: Job | None = None
        self._stale = delayed(self, 150, self._keep_up)
        context.target.changed.connect(self._layers_changed)
        context.history.edited.connect(self._stale.start)
        context.redrawn.connect(self._redrawn)
        context.classified.connect(self._classified)
        context.classes_changed.connect(self._recolour)

    def of(self, source: SourceImage) -> Experiment:
        """The experiment on a channel's objects."""
        found = next((e for e in self._experiments if e.source.same_pixels(source)), None)
        if found is None:
            self._experiments.append(found := Experiment(source))
        found.catch_up(self.context)
        return found

    def current(self) -> Experiment | None:
        """That of the chosen channel, unless the channel merely serves another's."""
        target = self.context.target
        if (source := target.source) is None:
            return None
        own = target.labels_for(source)
        for each in self._experiments:
            if each.is_plain or not self._is_alive(each):
                continue
            serves = any(map(source.same_pixels, each.channels(self.context).values()))
            if serves and own in (None, *(each.layer(name) for name in each.analysis.sets)):
                return self.of(each.source)
        shown, outputs = target.labels_shown(source), target.outputs(source.layer)
        owner = next((n for n, layer in outputs.items() if layer is shown), source.channel)
        return self.of(source if own else SourceImage(source.layer, source.layout, owner))

    def with_objects(self) -> Experiment | None:
        found = self.current()
        return found if found and self.context.target.labels_for(found.source) else None

    def on_display(self, experiment: Experiment) -> SourceImage:
        """The channel to draw on: along a channel axis, only the chosen one is in view."""
        chosen = self.context.target.source
        return chosen if chosen and chosen.layer is experiment.source.layer else experiment.source

    def measure(self) -> None:
        """Bring the current experiment up to date, in the background."""

        def begin() -> Any:
            if (experiment := self.with_objects()) is None or self._asked:
                self.changed.emit()
                return None
            analysis = experiment.analysis
            job.done = lambda found: self._take(experiment, found, analysis)
            return experiment.steps(self.context, analysis)

        self.worker.replace(job := Job(begin))

    def take_over(self, analysis: Analysis, corrections: Mapping[str, Correction]) -> str:
        """Give the chosen channel a saved analysis. Returns a remark, if a part was left out."""
        if (source := self.context.target.source) is None:
            return ""
        experiment, remark = self.of(source), ""
        saved, unit = unit_symbol(analysis.unit) or analysis.unit, experiment.analysis.unit
        if analysis.has_lengths and saved not in (None, unit) and not {saved, unit} <= {*METRES}:
            analysis = analysis.without_lengths()
            remark = (
                f" Its ring, reach and ranges of size have the unit {saved}, and were left out."
            )
        experiment.analysis = analysis.scaled(conversion(saved, unit), unit)
        # Layers from before stay as they are: they may hold corrections.
        experiment.made, experiment.findings = {}, None
        for name, correction in corrections.items():
            own, labels = correction.unpack(source.shape)
            store = experiment.made[name] = LabelStore(source)
            store.fill(labels, labels.copy(), own)
        self._stale.start()
        return remark

    def rest(self) -> None:
        """Start nothing more, until something changes."""
        self._stale.stop()

    def set_ranges(self, ranges: list[Any]) -> None:
        if (experiment := self.with_objects()) is not None:
            experiment.analysis = experiment.analysis.replace(keep=ranges)
            self.context.live.clear_outlines()
            self.measure()

    def colour_by(self, colouring: tuple[str, str] | None) -> None:
        self.colouring = colouring
        self._recolour()

    def shares(self) -> dict[int, float]:
        """Each taught class's share of the displayed slice or volume."""
        experiment = self.with_objects()
        if experiment is None or experiment.findings is None:
            return {}
        view = view_slice_of(self.context.viewer, experiment.source)
        return shares_at(experiment.findings.sets[OBJECTS], view.position)

    def _classified(self, layer: Labels, objects: Classified | None) -> None:
        self._annotator.show_classes(layer, self.context.classes, objects)

    def _recolour(self) -> None:
        if (experiment := self.current()) is not None:
            self._annotate(experiment)

    def carry_out(self, change: Callable[[Analysis], Analysis]) -> None:
        """Change the analysis, as a run that can be watched. If it is stopped, nothing changes."""
        context, experiment = self.context, self.with_objects()
        if experiment is None:
            return

        def begin() -> Any:
            self.worker.stop()
            steps = experiment.steps(context, change(experiment.analysis))
            self._asked = job
            return steps

        def ended() -> None:
            self._asked = None
            context.live.end()
            context.live.put_outlines_away()
            self._stale.start()

        def done(found: Findings) -> None:
            new = [name for name in found.sets if name not in experiment.analysis.sets]
            experiment.analysis, self.shown = found.analysis, [self.shown, *new][-1]
            counts = (f"{name}: {each.kept.sum():,}" for name, each in found.sets.items())
            context.say(f"{', '.join(counts).capitalize()}. Press Measure for their tables.")
            self._take(experiment, found, found.analysis)

        job = Job(
            begin,
            done,
            lambda drawing: context.live.show(self.on_display(experiment), drawing),
            ended,
            lambda: context.playback_seconds,
            (experiment.source.layer,),
        )
        context.worker.submit(job)

    def _take(self, experiment: Experiment, found: Findings, analysis: Analysis) -> None:
        viewer = self.context.viewer
        if not self._is_alive(experiment) or experiment.analysis.sets != analysis.sets:
            return
        if found is not experiment.findings:
            experiment.findings = found
            if found.left_out:
                experiment.analysis = found.analysis
                self.context.say(
                    f"Left out {' and '.join(found.left_out)}, which this image lacks."
                )
            for name in [n for n in experiment.made if n not in found.sets or n in found.stores]:
                store = experiment.made.pop(name)
                if store.layer in viewer.layers and store.users_own() is None:
                    viewer.layers.remove(store.layer)
            for name in (name for name in found.sets if name not in found.stores):
                store = experiment.made.setdefault(name, LabelStore(experiment.source))
                self._show(store, name, found.sets[name].labels)
            self._annotate(experiment)
        self.changed.emit()

    def _show(self, store: LabelStore, name: str, labels: Any) -> None:
        context, new = self.context, store.layer is None
        context.history.writing = True  # A layer that has to widen gets new data.
        try:
            if not (store.renew(labels) or new):
                return
            layer = store.show(context.viewer, name)
        finally:
            context.history.writing = False
        if new:
            context.history.stores.append(store)
            if name == "cells":
                layer.contour, layer.opacity = 2, 1.0

    def _annotate(self, experiment: Experiment) -> None:
        for name, each in experiment.findings.sets.items() if experiment.findings else ():
            layer: Labels | None = experiment.layer(name)
            if layer is not None and layer in self.context.viewer.layers:
                column = self.colouring[1] if self.colouring and self.colouring[0] == name else None
                shown = each.classes and shows_classes(experiment.taught(self.context))
                classes = (each.columns["label"], each.columns["class"]) if shown else None
                self._classified(layer, classes)
                self._annotator.annotate(layer, each, column)

    def _is_alive(self, experiment: Experiment) -> bool:
        target, source = self.context.target, experiment.source
        return source.layer in target.image.values and (
            target.layout_of(source.layer).axes == source.layout.axes
        )

    def _layers_changed(self) -> None:
        """Deleting a layer of cells, rings or spots takes them out of the analysis."""
        self._experiments = [*filter(self._is_alive, self._experiments)]
        for each in self._experiments:
            for name, store in [*each.made.items()]:
                if store in self.context.history.stores or store.layer is None:
                    continue
                if store.layer not in self.context.viewer.layers:
                    del each.made[name]
                    each.analysis = each.analysis.without(name)
        self._stale.start()
        self.changed.emit()

    def _redrawn(self) -> None:
        if not self._stale.isActive():
            self._stale.start()

    def _keep_up(self) -> None:
        experiment = self.with_objects()
        if experiment is None:
            self.changed.emit()
            return
        wanted = self.is_watched() or not experiment.is_plain or experiment.findings is not None
        wanted = wanted or experiment.taught(self.context) is not None
        if wanted and self.context.store(experiment.source).labels.size <= HUGE:
            self.measure()
        else:
            self.changed.emit()

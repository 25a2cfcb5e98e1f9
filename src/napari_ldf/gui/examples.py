"""Tune from examples: finding the settings that reproduce the objects that the user made."""

from typing import Any

import numpy as np
from qtpy.QtCore import QObject

from napari_ldf.api.planes import engine_spacing
from napari_ldf.gui.context import Context
from napari_ldf.gui.coordinates import sight_of
from napari_ldf.gui.ledger import Ledger
from napari_ldf.gui.runs import Runs
from napari_ldf.gui.worker import Job, Steps, Update
from napari_ldf.image import Box
from napari_ldf.settings import Settings


class Examples(QObject):
    def __init__(self, context: Context, runs: Runs) -> None:
        super().__init__(context)
        self.context, self.runs = context, runs

    def tune(self) -> None:
        self.context.worker.submit(Job(self._begin, done=self._done))

    def _begin(self) -> Steps | None:
        context, source = self.context, self.context.target.source
        if source is None:
            return None
        axes, (ranges, _) = context.target.engine_axes(), context.target.box()
        position = np.clip(sight_of(context.viewer, source).position, 0, np.add(source.shape, -1))
        box = tuple(
            slice(*side) if axis in axes else slice(position[axis], position[axis] + 1)
            for axis, side in enumerate(ranges)
        )
        return _tune(context.ledger(source), box, axes, context.mask(source), context.form.settings)

    def _done(self, trial: Any) -> None:
        self.context.form.load(trial.settings)
        before, after = f"{trial.start_score:.0%}", f"{trial.score:.0%}"
        change = f"stays at {after}" if before == after else f"went from {before} to {after}"
        self.runs.start(note=f" Tuned: the match with your examples {change}.")


def _tune(ledger: Ledger, box: Box, axes: tuple[int, ...], mask: Any, settings: Settings) -> Steps:
    from napari_ldf.tuning import tune_steps

    yield Update("Tuning", 0.0)
    source, labels, kept = ledger.source, ledger.labels[box], ledger.kept(box)
    own = np.empty(0) if kept is None else np.setdiff1d(labels[kept[box]], [0])
    if not len(own):
        raise ValueError("click or paint a few objects in this view first, as examples")
    plane = tuple(slice(None) if axis in axes else 0 for axis in range(len(box)))
    examples = np.where(np.isin(labels, own), labels, 0)[plane]
    image = np.asarray(source.image[box][plane])
    spacing = engine_spacing(None, source.spacing, axes, image.shape)
    mask = None if mask is None else mask[box][plane]
    for trial in tune_steps(image, examples, mask=mask, **{**settings, "spacing": spacing}):
        yield Update(f"Tuning: best match so far {trial.score:.0%}", trial.progress)
    return trial

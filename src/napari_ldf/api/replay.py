"""From a recipe to labels: restoring saved work, and carrying out the steps that it lacks."""

import warnings
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from napari_ldf.api.edits import apply, plan
from napari_ldf.api.merging import merge
from napari_ldf.api.object_view import Change, pixel_at
from napari_ldf.api.planes import find, plane_axes, run_box
from napari_ldf.api.steps import Click, Recipe, Run, Step
from napari_ldf.api.work import Zeros, users_own
from napari_ldf.image import Array, as_array, is_lazy, relative_spacing
from napari_ldf.memory import fits_in_memory
from napari_ldf.result import Frame, drain, relay


@dataclass
class Labelling:
    """Labels in the making.

    Attributes
    ----------
    written : the labels as the engines left them; None if nothing was painted.
    clicked : where a click has changed a pixel; None if none has.
    renamed : the id that each clicked object has now, by the one that its steps give it.
    """

    labels: Array
    written: np.ndarray | None = None
    clicked: np.ndarray | None = None
    renamed: dict[int, int] = field(default_factory=dict)

    def in_memory(self) -> np.ndarray:
        if is_lazy(self.labels) and not fits_in_memory(2 * self.labels.nbytes):
            raise ValueError(
                "these labels are too large to edit in memory; segment a smaller region"
            )
        self.labels = np.asarray(self.labels)
        return self.labels

    def kept(self) -> np.ndarray | None:
        if self.written is None or self.clicked is None:
            return self.clicked
        return users_own(self.labels, self.written, self.clicked)

    def renumbered(self, step: Step) -> Step:
        if isinstance(step, Click) and step.label in self.renamed:
            return step.replace(label=self.renamed[step.label])
        return step

    def write(self, change: Change) -> None:
        if self.written is not None:
            same = change.values == self.labels[change.box]
            values = change.values.copy()
            np.copyto(values, self.written[change.box], "unsafe", where=same)
            self.written = apply(self.written, [Change(change.box, values)])
        if change.kept is not None:
            if self.clicked is None:
                self.clicked = np.zeros(self.labels.shape, bool)
            self.clicked[change.box] |= change.kept
        self.labels = apply(self.labels, [change])


def replay(
    image: Any, recipe: Recipe, spacing: Sequence[float] | None = None, mask: Any = None
) -> Array:
    """The labels that a recipe gives.

    Labels that were saved with it come back as they are. Other steps are carried out in order.
    Without either, the image is segmented with its settings. Clicks that were made on another
    image are a ``ValueError``.

    Parameters
    ----------
    image : one channel, grey or RGB.
    spacing : the pixel size along each axis, unless the recipe remembers its own.
    mask : true where to look for objects, clicks aside. By default, the saved one.
    """
    image = as_array(image)
    if not recipe.belongs_to(image):
        if recipe.has_clicks:
            raise ValueError(
                "the recipe's clicks were made on another image or channel; use its settings alone "
                "with recipe.replace(steps=[]), or its clicks anyway with "
                "recipe.replace(image=None)"
            )
        recipe = recipe.replace(steps=(), image=None)
    elif recipe.image is not None and recipe.is_distinct(image):
        spacing = recipe.image.spacing
    if recipe.notice:
        warnings.warn(recipe.notice, stacklevel=2)
    if not recipe.has_work:
        axes = range(len(recipe.label_shape(image.shape, spacing)))
        recipe = recipe.replace(steps=[Run(axes=tuple(axes)[-2 if recipe.slices else -3 :])])
    return drain(replay_steps(image, recipe, spacing, mask)).labels


def replay_steps(
    image: Array,
    recipe: Recipe,
    spacing: Sequence[float] | None = None,
    mask: Any = None,
    zeros: Zeros = np.zeros,
    then: Sequence[Run] = (),
    channels: Array | None = None,
) -> Generator[Frame, None, Labelling]:
    """Bring back a recipe's work on the image that it belongs to, and `then` do some more runs.

    The frames' progress is that of the whole. `channels` is the image with all its channels last,
    for the runs of a model that was taught on several.
    """
    work, steps = recipe.saved_work, [*recipe.pending_steps, *then]
    if work is None:
        shape = recipe.label_shape(image.shape, spacing)
        state = Labelling(zeros(shape, np.dtype(np.int32)))
    else:
        assert recipe.image is not None
        shape = recipe.image.shape
        state = Labelling(*work.unpack(shape, zeros))
        if mask is None and work.mask is not None and steps:
            mask = work.mask.unpack(shape, zeros)
    for number, step in enumerate(steps):

        def overall(item: Any, done: int = number) -> Frame:
            frame = item if isinstance(item, Frame) else item[1]
            return replace(frame, progress=(done + frame.progress) / len(steps))

        if isinstance(step, Run):
            run = recipe.spelt_out(step)
            several = run.settings.model is not None and run.settings.model.channels > 1
            seen_by_run = channels if several and channels is not None else image
            found = yield from relay(find(run, seen_by_run, shape, spacing, mask), overall)
            kept = state.kept()
            # Objects that the user has seen keep their ids, unless they are too many to compare.
            seen = (work is not None or number >= len(steps) - len(then)) and not is_lazy(found)
            if found.shape == shape and kept is None and not seen:
                state = Labelling(found)
            else:
                labels = state.in_memory()
                state.write(merge(labels, run, found, kept, labels if seen else None))
        else:
            labels = state.in_memory()
            if recipe.notice and isinstance(step, Click):
                _find_again(step, state)
            planned = plan(recipe.spelt_out(state.renumbered(step)), image, labels, spacing)
            for change in (yield from relay(planned, overall)):
                state.write(change)
    return state


def _find_again(step: Click, state: Labelling) -> None:
    """Another model numbers its objects otherwise, so a click's object is found by its place."""
    if step.label is None or step.label in state.renamed:
        return
    labels = state.labels
    under = int(labels[pixel_at(step.place, labels.shape)])
    if under > 0 and under not in state.renamed.values():
        state.renamed[step.label] = under
    else:
        taken = (labels == step.label).any()
        state.renamed[step.label] = int(labels.max()) + 1 if taken else step.label


def whole_steps(
    image: Array,
    recipe: Recipe,
    run: Run,
    spacing: Sequence[float] | None = None,
    mask: Any = None,
    channels: Array | None = None,
) -> Generator[Frame, None, Array]:
    """A batch's whole `run` on the image that a recipe belongs to, with the user's work kept.

    If the recipe's last run was that very run, nothing is computed a second time.
    """
    image, last = as_array(image), recipe.last_run
    shape = recipe.label_shape(image.shape, spacing)
    ndim, settings = len(shape), run.settings or recipe.settings
    done = (
        last is not None
        and run_box(last, shape) == run_box(run, shape)
        and plane_axes(last.axes, ndim) == plane_axes(run.axes, ndim)
        and last.settings is not None
        and last.settings.replace(spacing=None) == settings.replace(spacing=None)
    )
    if done and recipe.saved_work is not None and recipe.image is not None:
        axes = plane_axes(run.axes, ndim)
        saved, given = (
            relative_spacing(sizes and [sizes[axis] for axis in axes], len(axes))
            for sizes in (recipe.image.spacing, spacing)
        )
        done = mask is None and np.allclose(saved, given)
    state = yield from replay_steps(
        image, recipe, spacing, mask, then=() if done else (run,), channels=channels
    )
    return state.labels

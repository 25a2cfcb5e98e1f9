"""Saving the settings and the work on an image, and bringing them back."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from qtpy.QtCore import QObject

from napari_ldf.analysis_settings import Channel
from napari_ldf.api.replay import replay_steps
from napari_ldf.api.steps import Recipe
from napari_ldf.api.work import Correction, Work
from napari_ldf.gui.actions.files import Files
from napari_ldf.gui.context import Context
from napari_ldf.gui.experiment.channels import channels_of, name_among
from napari_ldf.gui.experiment.lab import Lab
from napari_ldf.gui.labels.store import HUGE, LabelStore, blank
from napari_ldf.gui.layers.source_image import SourceImage, finest
from napari_ldf.gui.teaching.inputs import Inputs, all_channels, stacked
from napari_ldf.gui.teaching.teacher import Teacher
from napari_ldf.gui.worker import Job, Update, Updates
from napari_ldf.image import Array, is_lazy
from napari_ldf.io import load_recipe, save_recipe
from napari_ldf.result import relay

_KINDS = {"Settings and work": ".json"}


@dataclass(frozen=True)
class _Channel:
    """One channel's share of a file."""

    source: SourceImage
    recipe: Recipe
    store: LabelStore


class Saving(QObject):
    def __init__(self, context: Context, lab: Lab, files: Files, teacher: Teacher) -> None:
        super().__init__(context)
        self.context, self.lab, self.files, self.teacher = context, lab, files, teacher
        self._waiting = Recipe()  # A job that was loaded while no image was open.
        context.target.changed.connect(self._image_opened)

    def _image_opened(self) -> None:
        if self.context.target.source is not None and self._waiting != Recipe():
            recipe, self._waiting = self._waiting, Recipe()
            self.context.target.take_over(recipe)
            self.lab.take_over(recipe.analysis, {})

    def save(self) -> None:
        if answer := self.files.ask_to_save("Save settings and work", "settings", _KINDS):

            def begin() -> Updates:
                return _save(self.recipe_steps(), self.teacher.teaching_steps(), *answer)

            self.context.worker.submit(Job(begin, self.context.say))

    def recipe_steps(self) -> Updates:
        """A job that gives the settings and the work as they are now."""
        context, target, source = self.context, self.context.target, self.context.target.source
        recipe = Recipe(
            settings=context.form.settings,
            click_settings=context.click_form.settings,
            slices=target.scope.value in ("slice", "slices") and len(target.scope.values) > 1,
        )
        if source is None or (experiment := self.lab.current()) is None:
            job = {name: self._waiting[name] for name in ("channel", "slices", "analysis")}
            return _packed(recipe.replace(**job), [], None)
        if not experiment.is_plain:
            source = experiment.source
            # The form may hold the settings of the spots, if those were segmented last.
            last = context.store(source).last_run
            recipe = recipe.replace(settings=last.settings) if last else recipe
        siblings = experiment.channels(context)

        def channel_of(each: SourceImage) -> Channel | None:
            apart = each.channel is None and (
                experiment.analysis.channels or not experiment.is_plain
            )
            return name_among(each, siblings) if apart else each.channel

        layer = target.mask_for(source)
        mask = None if layer is None else source.on_label_axes(finest(layer))
        made = [store.layer for store in experiment.made.values()]
        numbers = [n for n, layer in target.outputs(source.layer).items() if layer not in made]
        # The last is the file's own: the channel on display, or else the latest to be segmented.
        numbers.sort(key=lambda each: each == source.channel)
        numbers = numbers or [source.channel] * (mask is not None)
        spots = experiment.spots_stores(context, experiment.analysis).values()
        sources = [store.source for store in spots if store.source.layer is not source.layer]
        channels = []
        for each in [*sources, *(replace(source, channel=number) for number in numbers)]:
            store = context.store(each)
            own = recipe.replace(channel=channel_of(each), steps=store.steps)
            channels.append(_Channel(each, own, store))
        recipe = channels[-1].recipe if channels else recipe.replace(channel=channel_of(source))
        if not experiment.is_plain or experiment.analysis.channels:
            corrections = {n: Correction.of(*pair) for n, pair in experiment.corrections().items()}
            recipe = recipe.replace(analysis=experiment.analysis, corrections=corrections)
        return _packed(recipe, channels, mask)

    def load(self) -> None:
        """Take over a file's settings and, on the image that it was made on, its work."""
        context = self.context
        if path := self.files.ask_to_open("Load settings and work", _KINDS):
            context.worker.submit(Job(lambda: _read(path), self._take_over))

    def _take_over(self, recipe: Recipe) -> None:
        context, target = self.context, self.context.target
        context.form.load(recipe.settings)
        context.click_form.load(recipe.click_settings)
        siblings = {} if target.source is None else channels_of(target, target.source)
        siblings = {name: each for name, each in siblings.items() if each.channel is None}
        if recipe.channel in siblings:
            target.image.value = siblings[str(recipe.channel)].layer
        target.take_over(recipe)
        self.teacher.take_over(recipe)
        if (source := target.source) is None:
            self._waiting = recipe
            context.say(
                "Loaded the settings." + " Open their image for the work." * recipe.has_work
            )
            return
        parts = [
            (each, siblings.get(str(each.channel)) or target.source_for(each))
            for each in recipe.others
        ]
        parts.append((recipe, target.source_for(recipe)))
        mask, inputs = context.mask(source), all_channels(target, source)
        context.worker.submit(
            Job(
                lambda: _restore(parts, mask, inputs),
                lambda value: self._restored(recipe, *value),
                layers=(source.layer,),
            )
        )

    def _restored(self, recipe: Recipe, channels: list[_Channel], mask: LabelStore | None) -> None:
        context, target = self.context, self.context.target
        if not channels:
            other = " The file's objects belong to another image." * recipe.has_work
            other += self.lab.take_over(recipe.analysis, {}) + self.teacher.remark()
            context.say(f"Loaded the settings. Press Segment image to use them.{other}")
            return
        source = channels[-1].source
        target.image.value = source.layer
        if target.source is not None and target.source.layout is not source.layout:
            target.set_layout(source.layout)
        target.take_over(recipe)
        if recipe.saved_work is not None:
            target.use_mask(mask and mask.show(context.viewer, "mask"), source)
        for channel in channels:
            context.history.adopt(channel.store)
        left_out = self.lab.take_over(recipe.analysis, recipe.corrections) + self.teacher.remark()
        what = "a new layer" if len(channels) == 1 else f"{len(channels)} new layers"
        if notice := recipe.notice:
            context.say(f"Loaded {len(recipe.steps)} steps into {what}. Note that {notice}.")
        else:
            context.say(f"Loaded the settings, and the work into {what}.{left_out}")


def _packed(recipe: Recipe, channels: list[_Channel], mask: Array | None) -> Updates:
    """`recipe` is that of the last channel, if there is any."""
    recipes = []
    for done, channel in enumerate(channels):
        yield Update("Packing the labels", done / len(channels))
        source, store, own = channel.source, channel.store, channel.recipe
        if channel is channels[-1]:
            own = recipe
        elif own.last_run is not None:
            own = own.replace(settings=own.last_run.settings)
        own = own.made_on(source.image, source.spacing, source.layout.unit, source.layout.axes)
        recipes.append(own.with_work(Work.of(store.labels, store.written, store.clicked, mask)))
    return recipes[-1].replace(others=recipes[:-1]) if recipes else recipe


def _save(recipe_steps: Updates, teaching_steps: Updates, path: Path, overwrite: bool) -> Updates:
    recipe, teaching = (yield from recipe_steps), (yield from teaching_steps)
    if teaching.strokes or recipe.settings.model is not None:
        recipe = recipe.replace(teaching=teaching)
    yield Update(f"Writing {path.name}", 1.0)
    save_recipe(path, recipe, overwrite)
    return f"Saved {path}"


def _read(path: Path) -> Updates:
    yield Update(f"Reading {path.name}", 0.0)
    return load_recipe(path)


def _restore(
    parts: list[tuple[Recipe, SourceImage | None]], mask: Array | None, inputs: Inputs
) -> Updates:
    """The channels whose work belongs to this image, and their mask. `inputs` are all channels."""
    channels, saved_mask = [], None
    for recipe, source in parts:
        yield Update("Loading", 0.0)
        if source is None or not recipe.has_work or not recipe.belongs_to(source.image):
            continue
        work, stamp = recipe.saved_work, recipe.image
        spacing = stamp.spacing if stamp and recipe.is_distinct(source.image) else source.spacing
        every = stacked(inputs) if recipe.pending_steps else None
        inside = mask if work is None else None
        state = yield from relay(
            replay_steps(source.image, recipe, spacing, inside, blank, channels=every),
            lambda frame: Update("Computing the outlines", frame.progress),
        )
        store = LabelStore(source)
        if is_lazy(state.labels) and state.labels.size > HUGE:
            yield from store.take(state.labels, (), int(state.labels.max()))
        else:
            store.fill(np.asarray(state.labels), state.written, state.clicked)
        # A step without settings means the file's, which the form may soon no longer hold.
        store.steps = tuple(recipe.spelt_out(state.renumbered(step)) for step in recipe.steps)
        channels.append(_Channel(source, recipe, store))
        if work is not None and work.mask is not None:
            saved_mask = LabelStore(source)
            saved_mask.fill(work.mask.unpack(source.shape, blank), None, None)
    return channels, saved_mask

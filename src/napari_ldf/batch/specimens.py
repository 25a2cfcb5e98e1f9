"""One input as its analysis needs it: its channels, its unit, and the work saved on it."""

from collections.abc import Generator, Sequence
from functools import partial

import numpy as np

from napari_ldf.analysis_settings import Analysis
from napari_ldf.api.analysis import Known, Specimen
from napari_ldf.api.classes import Taught
from napari_ldf.api.replay import whole_steps
from napari_ldf.api.steps import Recipe, Run
from napari_ldf.image import Array, as_array
from napari_ldf.io.channels import channel_key, split_channels
from napari_ldf.io.layout import METRES, Layout, unit_symbol
from napari_ldf.io.source import Picture
from napari_ldf.measuring.planes import Planes
from napari_ldf.result import relay
from napari_ldf.stains import STAINS


def in_unit_of(analysis: Analysis, layout: Layout, asked: str | None) -> Layout:
    """The layout in the unit of the analysis's lengths, unless another was asked for."""
    unit = unit_symbol(analysis.unit)
    convert = analysis.has_lengths and not asked and {unit, layout.unit} <= {*METRES}
    return layout.in_unit(unit) if convert else layout


def specimen_of(
    whole: Picture, image: Array, planes: Planes, recipe: Recipe, mask: Array | None
) -> tuple[Specimen, str | None]:
    """The specimen, and the name of its segmented channel. Refuses what the job cannot do."""
    analysis = recipe.analysis
    unit = analysis.unit and (unit_symbol(analysis.unit) or analysis.unit)
    if analysis.has_lengths and unit not in (None, planes.unit):
        raise ValueError(
            f"the job's lengths have the unit {unit}, but this image's have the unit "
            f"{planes.unit}; see --spacing and --unit"
        )
    name_of = partial(channel_key, *whole)
    further = [name_of(channel) for channel in analysis.further_channels]
    if None in further:
        raise ValueError("the job needs further channels, but the image has only one")
    own = name_of(recipe.channel)
    stains = analysis.stains or bool({own, *further} & {*STAINS})
    channels = split_channels(whole[1].calibrated(whole[0]), whole[1], stains)
    name = own or ("luminance" if channels else None)
    taught = None
    if (model := recipe.settings.model) is not None:
        taught = Taught(recipe.settings, _all_channels(*whole) if model.channels > 1 else image)
    return Specimen(planes, image, channels, name_of, mask, taught), name


def _all_channels(image: Array, layout: Layout) -> Array:
    """An image with its channels last, as a model sees it. A grey one has one."""
    image = as_array(layout.calibrated(image))
    if "C" in layout.axes:
        return np.moveaxis(image, layout.axes.index("C"), -1)
    return image if "S" in layout.axes else image[..., None]


def with_a_channel(recipe: Recipe, layout: Layout) -> Recipe:
    """A model of several channels sees them all, so the one that is measured need not be named."""
    several = recipe.settings.model is not None and recipe.settings.model.channels > 1
    unnamed = several and recipe.channel is None and "C" in layout.axes
    return recipe.replace(channel=0) if unnamed else recipe


def saved_sets(
    recipe: Recipe, specimen: Specimen, run: Run, spacing: Sequence[float] | None
) -> Generator[float, None, Known]:
    """What the user did to the cells and spots of the image that the recipe belongs to."""
    shape = specimen.planes.shape
    known = Known(corrections={n: each.unpack(shape) for n, each in recipe.corrections.items()})
    for spots in recipe.analysis.spots:
        image = specimen.channel(spots.channel)
        for other in recipe.others:
            if other.has_work and other.belongs_to(image):
                own = run.replace(settings=spots.settings.replace(spacing=None))
                steps = whole_steps(image, other, own, spacing, specimen.mask)
                known.labels[spots.name] = yield from relay(steps, lambda _: 1.0)
    return known

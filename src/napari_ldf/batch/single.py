"""One input's way from its file to its labels."""

import math
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from napari_ldf.api.analysis import Known, Specimen
from napari_ldf.api.planes import find
from napari_ldf.api.replay import replay_steps, whole_steps
from napari_ldf.api.steps import Recipe, Run
from napari_ldf.batch.inputs import Input
from napari_ldf.batch.job import BatchJob
from napari_ldf.batch.specimens import in_unit_of, saved_sets, specimen_of, with_a_channel
from napari_ldf.image import Array
from napari_ldf.io import Layout, pick_channel, read
from napari_ldf.io.layout import METRES, unit_symbol
from napari_ldf.io.source import Picture, SeriesError
from napari_ldf.result import Frame, relay


@dataclass(frozen=True)
class Segmented:
    """One input's labels, with all that is needed to analyse them.

    Attributes
    ----------
    channel : the name of the one that was segmented, if the input has several.
    choices : the options that made a difference to this input.
    notes : what the user should know about the result.
    """

    labels: Array
    layout: Layout
    specimen: Specimen
    known: Known
    channel: str | None
    choices: dict[str, Any]
    notes: list[str]


def choices_of(job: BatchJob) -> dict[str, Any]:
    """The options that matter to some inputs only."""
    channel = None if job.recipe.channel is None else str(job.recipe.channel)
    return {
        "channel": channel, "axes": job.axes, "slices": job.recipe.slices, "series": job.series,
        "use_resolution": job.use_resolution,
    }  # fmt: skip


def segment_input(item: Input, job: BatchJob, mask: Array) -> Generator[float, None, Segmented]:
    """Read and segment one input, yielding the progress from 0 to 1.

    Every input gets the whole job. Work that was saved is added on the image that it was done on.
    """
    notes: list[str] = []
    image, layout, series = _read(item, job, notes)
    stack = len(layout.without("S").axes) > 2
    matters = {
        "channel": bool({*"CS"} & {*layout.axes, *_named_axes(layout, job)}), "axes": stack,
        "slices": stack, "series": job.series is not None, "use_resolution": bool(layout.offered),
    }  # fmt: skip
    choices = {name: value for name, value in choices_of(job).items() if matters[name]}
    job = replace(job, recipe=with_a_channel(job.recipe, _with_axes(image, layout, job)[1]))
    recipe, own = job.recipe, None
    if found := _with_saved_work(item, job, (image, layout), series):
        own, whole, (image, layout) = found
        notes += [own.notice] if own.notice else []
    else:
        whole = _with_axes(image, layout, job)
        image, layout = pick_channel(*whole, recipe.channel)
        if recipe.has_clicks:
            notes.append("the saved corrections are not for this image; the settings were used")
    shape = image.shape[: len(layout.without("S").axes)]
    # Steps that name no image are a job of their own, for every input.
    scripted = own is not None and own.image is None
    layout = _with_sizes(layout if scripted else _with_depth(layout, shape, job), job, own)
    layout = in_unit_of(recipe.analysis, layout, job.unit)
    axes = layout.without("S").axes
    if unit_symbol(job.unit) and not layout.sizes:
        notes.append("the file gives no pixel size, so the results are in pixels; see --spacing")
    if mask is not None:
        if mask.shape != shape[len(shape) - mask.ndim :]:
            raise ValueError(f"the mask has shape {mask.shape}, but the image has shape {shape}")
        mask = np.broadcast_to(mask, shape)
    volume = "Z" in axes and shape[axes.index("Z")] > 1 and not recipe.slices
    known = (layout if volume else layout.without("Z")).spacing
    spacing = layout.label_spacing if known else None
    if volume and spacing is None:
        notes.append("the file gives no voxel size, so cubes were assumed; see --spacing")
    seen = tuple(n for n, axis in enumerate(axes) if axis in ("ZYX" if volume else "YX"))
    run = Run(axes=seen, settings=recipe.settings.replace(spacing=None))
    planes = math.prod(length for n, length in enumerate(shape) if n not in seen)
    finished: list[bool] = []

    measured = replace(layout, axes=layout.axes.replace("Z", "Q")) if recipe.slices else layout
    specimen, channel = specimen_of(whole, image, measured.planes(shape), recipe, mask)

    def watch(frame: Frame) -> float:
        progress = frame.progress if own else (len(finished) + frame.progress) / planes
        if frame.result is not None:
            finished.append(frame.result.converged)
        return progress

    channels = image if specimen.taught is None else specimen.taught.image
    if own is None:
        found_in_planes = find(run, channels, shape, spacing, mask)
        labels = yield from relay(found_in_planes, lambda each: watch(each[1]))
    elif scripted:
        steps = replay_steps(image, own, spacing, mask, channels=channels)
        labels = (yield from relay(steps, watch)).labels
    else:
        labels = yield from relay(whole_steps(image, own, run, spacing, mask, channels), watch)
    if not all(finished):
        notes.append("the solver did not converge within --max-steps")
    known_sets = Known()
    if own is recipe and not scripted:
        known_sets = yield from saved_sets(recipe, specimen, run, spacing)
    return Segmented(labels, layout, specimen, known_sets, channel, choices, notes)


def _read(item: Input, job: BatchJob, notes: list[str]) -> tuple[Array, Layout, int | None]:
    """An input's image, and its series. --series does not concern files that hold one image."""
    series = item.series if item.series is not None or job.series == "all" else job.series
    try:
        return *_named(read(item.path, series=series), job), series
    except SeriesError as error:
        if error.count > 1:
            raise ValueError(f"{error}; or take each with --series all") from error
    notes.append(f"it holds one image, which was used in place of series {series}")
    return *_named(read(item.path), job), None


def _named(picture: Picture, job: BatchJob) -> Picture:
    """Give the channels the job's names, unless the file knows them by these already."""
    (image, layout), names = picture, job.recipe.analysis.channels
    if not names or {*names} <= {*layout.channels}:
        return picture
    if "C" in layout.axes and (count := image.shape[layout.axes.index("C")]) != len(names):
        raise ValueError(f"it has {count} channels, but the job names {len(names)}")
    return image, replace(layout, channels=names)


def _named_axes(layout: Layout, job: BatchJob) -> str:
    """--axes, or else what the saved work took the same unnamed axes to mean."""
    saved = (job.recipe.image and job.recipe.image.axes) or ""
    pairs = zip(layout.axes, saved, strict=False)
    fits = len(saved) == len(layout.axes) and all(own in ("Q", other) for own, other in pairs)
    return job.axes or (saved if fits else "")


def _with_axes(image: Array, layout: Layout, job: BatchJob) -> Picture:
    """Apply --axes. It does not concern the plain 2D images of a batch."""
    named = _named_axes(layout, job)
    if named and layout.axes.endswith("S") and len(named) == image.ndim - 1:
        named += "S"
    if not named or (len(named) != image.ndim and layout.axes in ("YX", "YXS")):
        return image, layout
    if len(named) != image.ndim:
        raise ValueError(f"--axes {job.axes} does not fit the image, whose shape is {image.shape}")
    return image, replace(layout, axes=named)


def _with_saved_work(
    item: Input, job: BatchJob, picture: Picture, series: int | None
) -> tuple[Recipe, Picture, Picture] | None:
    """The work that was done on this very image, and the image and channel as it saw them."""
    recipes = [each for each in (job.recipe, *job.recipe.others) if each.has_work or each.image]
    image, layout = picture
    plane = sorted(n for n, axis in zip(image.shape, layout.axes, strict=True) if axis in "YX")
    recipes = [r for r in recipes if r.image is None or sorted(r.image.shape[-2:]) == plane]
    # napari's own reader shows the stored pixels: a photograph unturned, and no calibration.
    for stored in (False, True) if recipes else ():
        shown = _named(read(item.path, series=series, stored=True), job) if stored else picture
        for (whole, (image, layout)), recipe in product(_channels(*shown, job), recipes):
            measured = layout.calibrated(image)
            for seen in [measured] if measured is image else [measured, image]:
                if recipe.belongs_to(seen) and (recipe.image is None or recipe.is_distinct(seen)):
                    return recipe, whole, (measured, _as_saved(layout, recipe, job))
    return None


def _channels(image: Array, layout: Layout, job: BatchJob) -> Iterator[tuple[Picture, Picture]]:
    """An image, and the job's channel of it. In the widget, any axis can be made channels."""
    image, layout = _with_axes(image, layout, job)
    readings, channel = [layout.axes], job.recipe.channel
    if channel is not None and "C" not in layout.axes:
        stacks = [n for n, axis in enumerate(layout.axes) if axis in "QTZ"]
        readings += [f"{layout.axes[:n]}C{layout.axes[n + 1 :]}" for n in stacks]
    elif channel is None and layout.axes.endswith("C"):  # napari's own reader shows these as RGB
        readings.append(layout.axes[:-1] + "S")
    for axes in readings:
        with suppress(ValueError):  # named when the image is segmented without the saved work
            whole = image, replace(layout, axes=axes)
            yield whole, pick_channel(*whole, channel)


def _as_saved(layout: Layout, recipe: Recipe, job: BatchJob) -> Layout:
    """The layout of one channel, with its axes as the user had named them."""
    saved = ((recipe.image and recipe.image.axes) or "").replace("C", "").replace("S", "")
    if job.axes or len(saved) != len(layout.without("S").axes):
        return layout
    return replace(layout, axes=saved + "S" * layout.axes.endswith("S"))


def _with_depth(layout: Layout, shape: tuple[int, ...], job: BatchJob) -> Layout:
    """Take an unnamed axis for depth only where the user has said so."""
    unnamed = [n for n, axis in enumerate(layout.axes) if axis == "Q" and shape[n] > 1]
    if not unnamed or job.recipe.slices:
        return layout
    if len(unnamed) > 1 or "Z" in layout.axes or not _is_for_volumes(job.recipe):
        raise ValueError(
            f"the file does not say what the axes of its shape {shape} mean; name them with "
            "--axes, such as ZYX for a volume, TYX for a movie or CYX for channels"
        )
    return replace(layout, axes=f"{layout.axes[: unnamed[0]]}Z{layout.axes[unnamed[0] + 1 :]}")


def _is_for_volumes(recipe: Recipe) -> bool:
    whole = recipe.image.shape if recipe.image else ()
    runs = [step.axes or whole for step in recipe.steps if isinstance(step, Run)]
    return any(len(axes) == 3 for axes in [recipe.settings.spacing or (), *runs])


def _with_sizes(layout: Layout, job: BatchJob, own: Recipe | None) -> Layout:
    """The pixel size to use: --spacing, or the one saved with this very image, or the file's."""
    axes = layout.without("S").axes
    spatial = [axis for axis in axes if axis in "ZYX"]
    if job.use_resolution:
        layout = layout.with_offered_size()
    stamp = own.image if own else None
    if stamp and stamp.spacing and (stamp.unit or {*stamp.spacing} != {1}):
        layout = layout.with_saved_size(stamp.spacing, stamp.saved_unit)
    given, size_from = job.spacing, "the command line"
    # Settings that were saved with one image do not overrule another's own size.
    if given is None and (job.recipe.image is None or layout.spacing is None):
        given, size_from = job.recipe.settings.spacing, "the settings file"
    sizes = dict(zip(spatial[::-1], (given or ())[::-1], strict=False))
    unit = unit_symbol(job.unit) if job.unit else layout.unit
    convertible = layout.unit in (None, unit) or {layout.unit, unit} <= {*METRES}
    if not convertible and not {*spatial} & {*layout.sizes} <= {*sizes}:
        raise ValueError(
            f"its pixel size is in {layout.unit}, which cannot be turned into {job.unit}; "
            "give --spacing too, with 1 on every axis for results in pixels"
        )
    return layout.with_sizes(sizes, job.unit, size_from if sizes else layout.size_from)

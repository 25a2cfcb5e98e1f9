"""What a taught model sees of an image: the chosen channel, or all of them."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from napari_ldf.gui.experiment.channels import channels_of, names_in_file
from napari_ldf.gui.layers.source_image import SourceImage
from napari_ldf.gui.panels.target import Target
from napari_ldf.image import Array
from napari_ldf.model import Model
from napari_ldf.stains import STAINS

Inputs = Sequence[SourceImage]
# Channels of more pixels than this are stacked only where they are read.
_SMALL = 2**24


def all_channels(target: Target, source: SourceImage) -> Inputs:
    """An image's channels in file order. Colour counts as one input."""
    if source.layer.rgb:
        return [replace(source, channel=None)]
    channels = channels_of(target, source).values()
    return [each for each in channels if each.channel not in STAINS] or [source]


def belong_together(target: Target, source: SourceImage) -> bool:
    """Whether the channels are surely one image's. Layers of one size may be different images."""
    return source.channel_axis is not None or bool(names_in_file(channels_of(target, source)))


def channel_count(inputs: Inputs) -> int:
    return sum(3 if each.layer.rgb and each.channel is None else 1 for each in inputs)


def inputs_for(model: Model | None, target: Target, source: SourceImage) -> Inputs:
    return [source] if model is None or model.channels == 1 else all_channels(target, source)


def stacked(inputs: Inputs) -> Array:
    """The inputs' pixels on the label axes, with the channels last. Safe on the worker."""
    images = [each.image for each in inputs]
    if len(images) == 1:
        return images[0]
    if math.prod(inputs[0].shape) > _SMALL:
        from napari_ldf.tiles import as_lazy

        images = [*map(as_lazy, images)]
    return np.stack(images, axis=-1)

"""An image layer as the engines see it: its axes, its pixel size and one channel."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from napari.layers import Image, Layer

from napari_ldf.api.steps import Stamp
from napari_ldf.gui.layer_file import file_layout, fitted_layout
from napari_ldf.image import COLOURS, Array, as_array, is_lazy
from napari_ldf.io import Layout
from napari_ldf.io.layout import unit_symbol
from napari_ldf.stains import separate_stains

TYPED, FROM_SCALE = "your entry", "the layer's scale"
_IN_USE = "napari-ldf layout in use"
_AXIS_NAMES = {"t": "T", "time": "T", "frame": "T", "c": "C", "channel": "C", "z": "Z"}


def finest(layer: Layer) -> Array:
    """A layer's pixels at full resolution."""
    return layer.data[0] if layer.multiscale else layer.data


@dataclass(frozen=True)
class SourceImage:
    """Labels have the layer's axes without the channel axis: those are the "label axes".

    `channel` is a number, the name of a stain, or None for the layer as it is.
    """

    layer: Image
    layout: Layout
    channel: int | str | None = None

    @property
    def name(self) -> str:
        """The layer's name and, where it has several, the channel's."""
        if self.channel is None:
            return self.layer.name
        return f"{self.layer.name} {self.channel_name or f'channel {self.channel}'}"

    @property
    def channel_name(self) -> str:
        """What the file, or colour, calls the channel; empty if it has only its number."""
        if isinstance(self.channel, str):
            return self.channel
        names = self.layout.channels or (() if self.channel_axis is not None else COLOURS)
        return dict(enumerate(names)).get(-1 if self.channel is None else self.channel, "")

    @property
    def channel_axis(self) -> int | None:
        return self.layout.axes.index("C") if "C" in self.layout.axes else None

    @property
    def shown_channel(self) -> int:
        """The place on the channel axis where this channel's labels are read."""
        return self.channel if isinstance(self.channel, int) else 0

    @property
    def dims(self) -> list[int]:
        """The layer's axis for each label axis."""
        return [dim for dim in range(self.layer.ndim) if dim != self.channel_axis]

    @property
    def axes(self) -> str:
        """The letter of each label axis."""
        return "".join(self.layout.axes[dim] for dim in self.dims)

    @property
    def layer_shape(self) -> tuple[int, ...]:
        return tuple(finest(self.layer).shape[: self.layer.ndim])

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.layer_shape[dim] for dim in self.dims)

    @property
    def spacing(self) -> tuple[float, ...] | None:
        """The pixel size along each label axis, if any is known."""
        return self.layout.label_spacing

    @property
    def label_layout(self) -> Layout:
        """The layout of the labels, with the pixel size that is in use."""
        pairs = zip(self.axes, self.spacing or (), strict=False)
        sizes = {axis: size for axis, size in pairs if axis in "ZYX"}
        return replace(self.layout, axes=self.axes, sizes={**self.layout.sizes, **sizes})

    @property
    def lazy(self) -> bool:
        return not isinstance(finest(self.layer), np.ndarray)

    def _pixels(self) -> Array:
        data = finest(self.layer)
        if self.lazy and not is_lazy(data):
            import dask.array

            chunks = [1024 if axis in "YXS" else 1 for axis in self.layout.axes]
            data = dask.array.from_array(data, chunks=chunks, name=False)
        return as_array(data)

    @cached_property
    def stains(self) -> dict[str, Array]:
        bands = -1 if self.channel_axis is None else self.channel_axis
        return separate_stains(np.moveaxis(self._pixels(), bands, -1))

    @cached_property
    def image(self) -> Array:
        """The chosen channel, on the label axes (and a colour axis), in measured values."""
        if isinstance(self.channel, str):
            return self.stains[self.channel]
        data = self.on_label_axes(self._pixels())
        band = self.channel if self.channel_axis is None else None
        return self.layout.calibrated(data if band is None else data[..., band])

    def same_pixels(self, other: "SourceImage") -> bool:
        """Whether two differ in their pixel size at most."""
        same = self.channel == other.channel and self.layout.axes == other.layout.axes
        return same and self.layer is other.layer

    def with_saved_size(self, stamp: Stamp) -> "SourceImage":
        """With the pixel size that was saved for this very image."""
        if not stamp.whole or stamp.spacing is None or len(stamp.spacing) != len(self.axes):
            return self  # Version 1 has no unit, and may hold a print resolution.
        if self.layout.size_from in (TYPED, FROM_SCALE):
            return self
        return replace(self, layout=self.layout.with_saved_size(stamp.spacing, stamp.saved_unit))

    def on_label_axes(self, data: Array) -> Array:
        """A view of the chosen channel of an array that has the layer's axes."""
        axis = self.channel_axis
        return data if axis is None else data[(slice(None),) * axis + (self.shown_channel,)]

    def in_layer(self, points: np.ndarray) -> np.ndarray:
        """Points on the label axes, as points of the layer."""
        if self.channel_axis is None:
            return points
        return np.insert(points, self.channel_axis, self.shown_channel, axis=-1)


def layout_of(layer: Image, axes: str | None = None) -> Layout:
    """What a layer's axes mean. napari's reader drops that, so the layer's file is asked.

    A scale that was given to the layer comes before the file's pixel size.
    """
    layout = file_layout(layer) or Layout(_labelled_axes(layer))
    layout = replace(layout, axes=axes or layout.axes)
    sizes, unit = scaled_sizes(layer, layout.axes)
    if not sizes or (layout.sizes and (np.abs(layer.scale) == 1).all()):
        return layout
    # Our reader makes the file's size the scale, and Split Stack then drops its unit.
    alike = {a: np.isclose(size, layout.sizes.get(a, 1), 1e-6, 0) for a, size in sizes.items()}
    if layout.sizes and alike["X"] and unit_symbol(unit) in (None, layout.unit):
        unit = layout.unit
        if all(alike.values()):
            return layout
    return replace(layout, sizes=sizes, unit=unit, size_from=FROM_SCALE)


def note_layout(layer: Image, layout: Layout) -> None:
    """Leave the layout in use where Split Stack copies it to the layers that it makes."""
    place = tuple(layer.scale), tuple(map(str, layer.units))
    layer.metadata[_IN_USE] = finest(layer).shape, layout, *place


def noted_layout(layer: Image) -> Layout | None:
    """The layout that was in use for a layer or the one it came from, unless its scale is new."""
    if _IN_USE not in layer.metadata:
        return None
    shape, layout, scale, units = layer.metadata[_IN_USE]
    own = tuple(map(str, layer.units))
    same = tuple(layer.scale) == scale[-layer.ndim :] and (own == units or {*own} == {"pixel"})
    return fitted_layout(layer, shape, layout) if same and layout.sizes else None


def scaled_sizes(layer: Image, axes: str) -> tuple[dict[str, float], str | None]:
    """The pixel sizes that a layer's transforms give, all in the unit of its X axis."""
    corner = np.array(layer.data_to_world(np.zeros(layer.ndim)))
    unit = layer.units[axes.index("X")]
    sizes = {}
    for dim, step in enumerate(np.eye(layer.ndim)):
        if axes[dim] in "ZQYX":
            size = np.linalg.norm(layer.data_to_world(step) - corner)
            if layer.units[dim].is_compatible_with(unit):
                size = (size * layer.units[dim]).m_as(unit)
            # Rounded, or a rotation would leave square pixels slightly oblong.
            sizes[axes[dim]] = float(f"{size:.9g}")
    if str(unit) == "pixel":
        return (sizes if set(sizes.values()) != {1.0} else {}), None
    return sizes, f"{unit:~P}"


def _labelled_axes(layer: Image) -> str:
    axes = ""
    for name in layer.axis_labels[:-2]:
        letter = _AXIS_NAMES.get(str(name).lower(), "Q")
        axes += "Q" if letter in axes or (letter == "C" and layer.rgb) else letter
    return axes + ("YXS" if layer.rgb else "YX")

"""Choosing what to work on: the image, its channel and part, and the layer for the labels."""

import math
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer
from qtpy.QtCore import QObject, Signal
from qtpy.QtWidgets import QCheckBox

from napari_ldf.analysis_settings import Channel
from napari_ldf.api.steps import Recipe
from napari_ldf.gui.labels.store import HUGE, can_hold
from napari_ldf.gui.layers.coordinates import to_data, to_world, view_slice_of, visible_box
from napari_ldf.gui.layers.overlays import is_overlay
from napari_ldf.gui.layers.source_image import (
    SourceImage,
    finest,
    layout_of,
    note_layout,
    noted_layout,
    scaled_sizes,
)
from napari_ldf.gui.layers.strokes import is_strokes
from napari_ldf.gui.panels.controls import DropDown, Rows, allow
from napari_ldf.gui.panels.geometry import GeometryEditor
from napari_ldf.image import COLOURS
from napari_ldf.io import Layout
from napari_ldf.io.channels import has_stains
from napari_ldf.stains import STAINS, stain_name

Ranges = tuple[tuple[int, int], ...]
_TRIAL_PIXELS = 4096 * 4096
_COLOURS = [("all colours", None), *((name, at) for at, name in enumerate(COLOURS))]


class Target(QObject):
    """`front` holds the controls that a newcomer sees, and `more` the rest."""

    changed = Signal()
    refused = Signal(str)

    def __init__(self, viewer: ViewerModel, parent: QObject) -> None:
        super().__init__(parent)
        self.viewer = viewer
        self.source: SourceImage | None = None
        self._layouts: WeakKeyDictionary[Image, Layout] = WeakKeyDictionary()
        self._scales: WeakKeyDictionary[Image, Any] = WeakKeyDictionary()
        # Each channel's layer, the one that was chosen last at the end.
        self._outputs: WeakKeyDictionary[Image, dict[Channel | None, Labels]] = WeakKeyDictionary()
        self._masks: WeakKeyDictionary[Image, Labels | None] = WeakKeyDictionary()

        self.image = DropDown("The image layer in which to find objects.")
        self.channel = DropDown("The channel in which to find objects.")
        self.scope = DropDown(
            "Treat slices one by one, or together as a volume with 3D objects. Clicks follow this."
        )
        self.geometry = GeometryEditor(self)
        self.visible = QCheckBox("Visible region only")
        self.visible.setToolTip("Segment only what is on screen: quick, for trying settings.")
        self.labels = DropDown("The layer that takes the objects. What it holds already is kept.")
        self.mask = DropDown("Look for objects only where this Labels layer is painted.")

        self.front, self.more = Rows(), Rows()
        self.front.add("Image", self.image)
        self.front.add("Channel", self.channel)
        self.front.add("Work on", self.scope)
        self.front.add("Pixel size", self.geometry.front)
        self.more.add("Labels layer", self.labels)
        self.more.add("Search", self.mask)
        self.more.add_wide(self.visible)
        self.more.add_wide(self.geometry.more)

        self.image.currentIndexChanged.connect(self._image_chosen)
        self.channel.currentIndexChanged.connect(self._channel_chosen)
        self.scope.currentIndexChanged.connect(self._scope_chosen)
        self.labels.currentIndexChanged.connect(self._labels_chosen)
        self.mask.currentIndexChanged.connect(self._mask_chosen)
        self.geometry.edited.connect(self.set_layout)
        self.geometry.refused.connect(self.refused)
        self._image_chosen()

    def list_layers(self, *, prefer: Layer | None = None) -> None:
        """Follow the viewer's layer list."""
        images = [
            (layer.name, layer)
            for layer in reversed(self.viewer.layers)
            if isinstance(layer, Image) and not is_overlay(layer)
        ]
        for _, layer in images:
            self.layout_of(layer)  # Now, because any of them may be split before it is chosen.
        before = self.source.layer if self.source else None
        self.image.offer(images, prefer, before)
        if self.image.value is before:
            self._list_labels()
            self.changed.emit()
        else:
            self._image_chosen()

    def reread(self, layer: Image) -> None:
        """Take up new pixels or transforms. Only a new scale undoes a typed pixel size."""
        known = self._layouts.get(layer)
        if known is None or len(known.axes) != finest(layer).ndim:
            self._layouts.pop(layer, None)
        elif _scale_of(layer) != self._scales[layer]:
            self._keep(layer, layout_of(layer, known.axes))
        if layer is self.image.value:
            self._rebuild(self.channel.value, self.scope.value)

    def follow_view(self) -> None:
        """Work on the channel that is displayed."""
        if (source := self.source) is None or source.layer not in self.viewer.layers:
            return
        axis = source.channel_axis
        numbered = isinstance(source.channel, int)
        if axis is not None and numbered and source.layer.ndim <= self.viewer.dims.ndim:
            shown = round(to_data(self.viewer, source.layer, self.viewer.dims.point)[axis])
            if shown in self.channel.values and shown != source.channel:
                self.channel.value = shown

    def use_labels(self, layer: Labels | None, source: SourceImage) -> None:
        outputs = self._outputs.setdefault(source.layer, {})
        outputs.pop(source.channel, None)
        if layer is not None:
            outputs[source.channel] = layer
        self._list_labels()
        self.changed.emit()

    def use_mask(self, layer: Labels | None, source: SourceImage) -> None:
        self._masks[source.layer] = layer
        self._list_labels()

    def outputs(self, image: Image) -> dict[Channel | None, Labels]:
        """The layer of each channel that has one."""
        layers = self._outputs.get(image, {})
        return {channel: layer for channel, layer in layers.items() if layer in self.viewer.layers}

    def labels_for(self, source: SourceImage) -> Labels | None:
        return self.outputs(source.layer).get(source.channel)

    def labels_shown(self, source: SourceImage) -> Labels | None:
        """A channel's own layer or else the image's latest, to measure one channel in another."""
        others = [each for each in self.outputs(source.layer).values() if can_hold(each, source)]
        return self.labels_for(source) or (others[-1] if others else None)

    def mask_for(self, source: SourceImage) -> Labels | None:
        layer = self._masks.get(source.layer)
        return layer if layer and layer in self.viewer.layers and can_hold(layer, source) else None

    def uses(self, layer: Layer) -> bool:
        outputs = (each for layers in self._outputs.values() for each in layers.values())
        return layer in (*self._masks.values(), *outputs)

    def source_for(self, recipe: Recipe) -> SourceImage | None:
        """The chosen image as a saved file saw it: its axes, channel and pixel size."""
        if self.source is None:
            return None
        layer, layout, stamp = self.source.layer, self.source.layout, recipe.image
        axes = (stamp and stamp.axes) or layout.axes
        if axes != layout.axes and len(axes) == len(layout.axes) and ("S" in axes) == layer.rgb:
            layout = layout_of(layer, axes)
        channels = [channel for _, channel in _channels(layer, layout)] or [None]
        channel = _channel_of(recipe, layout)
        if channel not in channels:
            channel = self.source.channel if self.source.channel in channels else channels[0]
        source = SourceImage(layer, layout, channel)
        return source.with_saved_size(stamp) if stamp else source

    def take_over(self, recipe: Recipe) -> None:
        """Choose the channel and the scope that a saved file names, where this image has them."""
        if self.source is None:
            return
        channel = _channel_of(recipe, self.source.layout)
        if channel in self.channel.values:
            self.channel.value = channel
        if recipe.slices and self.scope.value in ("volume", "volumes"):
            self.scope.value = "slices"

    def engine_axes(self, *, clicking: bool = False) -> tuple[int, ...]:
        """The label axes that an engine sees."""
        assert self.source is not None
        axes, shown = self.source.axes, view_slice_of(self.viewer, self.source).displayed
        if self.scope.value in ("volume", "volumes"):
            return tuple(at for at, axis in enumerate(axes) if axis in "ZYX")
        if len(shown) == 3 and not clicking:
            shown = tuple(at for at, axis in enumerate(axes) if axis in "YX")
        flat = len(shown) == 2 and self.viewer.dims.ndisplay == 2
        if len(shown) < 2 or any(axes[at] == "T" for at in shown):
            raise ValueError("time or channels are on screen as if they were space; show Y and X")
        if not flat and clicking and len(axes) > 2:
            raise ValueError('to click in the 3D view, first set "Work on" to the volume')
        return shown

    def box(self, *, displayed: bool = False) -> tuple[Ranges, bool]:
        """The range of each label axis that a run covers, and whether it had to be cut down.

        With `displayed`, that is one slice or volume, whatever the scope.
        """
        assert self.source is not None
        source, axes = self.source, self.engine_axes()
        box = [(0, size) for size in source.shape]
        if self.visible.isChecked():
            box = visible_box(self.viewer, source)
        if displayed or self.scope.value in ("slice", "volume"):
            for axis, at in enumerate(view_slice_of(self.viewer, source).position):
                if axis not in axes:
                    box[axis] = (at, at + 1) if 0 <= at < source.shape[axis] else (0, 0)
        if any(start >= stop for start, stop in box):
            raise ValueError("the image is not in view; move to it first")
        pixels = math.prod(box[axis][1] - box[axis][0] for axis in axes)
        cut = self.visible.isChecked() and source.lazy and pixels > _TRIAL_PIXELS
        if cut:
            for axis in axes:
                start, stop = box[axis]
                half = round(_TRIAL_PIXELS ** (1 / len(axes))) // 2
                middle = (start + stop) // 2
                box[axis] = max(start, middle - half), min(stop, middle + half)
        return tuple(box), cut

    def layout_of(self, layer: Image) -> Layout:
        """The layout in use for a layer."""
        if layer not in self._layouts:
            self._keep(layer, noted_layout(layer) or layout_of(layer))
        return self._layouts[layer]

    def _keep(self, layer: Image, layout: Layout) -> None:
        self._layouts[layer], self._scales[layer] = layout, _scale_of(layer)
        note_layout(layer, layout)

    def _image_chosen(self) -> None:
        self._rebuild(None, None)
        source = self.source
        self.visible.setChecked(
            source is not None and source.lazy and math.prod(source.shape) > HUGE
        )
        self.follow_view()

    def _rebuild(self, channel: Channel | None, scope: str | None) -> None:
        layer = self.image.value
        self.source = None
        self.channel.offer([])
        self.scope.offer([])
        if layer is not None:
            layout = self.layout_of(layer)
            self.channel.offer(_channels(layer, layout), channel)
            self.scope.offer(_scopes(layout.axes), scope, "volume" if "Z" in layout.axes else None)
            self.source = SourceImage(layer, layout, self.channel.value)
        self.geometry.show(self.source)
        self.front.reveal(self.channel, len(self.channel.values) > 1)
        self.front.reveal(self.scope, len(self.scope.values) > 1)
        self.front.reveal(self.geometry.front, layer is not None)
        self._list_labels()
        self.changed.emit()

    def _list_labels(self) -> None:
        source, fitting = self.source, []
        if source is not None:
            fitting = [
                (layer.name, layer)
                for layer in reversed(self.viewer.layers)
                if isinstance(layer, Labels) and not is_overlay(layer)
                if can_hold(layer, source) and not is_strokes(layer)
            ]
        chosen = self.labels_for(source) if source else None
        self.labels.offer([("a new layer", None), *fitting], chosen)
        if source is not None and self.labels.value is None:
            self._outputs.get(source.layer, {}).pop(source.channel, None)
        insides = [(f"inside {name}", layer) for name, layer in fitting]
        self.mask.offer([("everywhere", None), *insides], source and self.mask_for(source))
        allow(self.mask, None if fitting else "Needs a Labels layer of the image's size.")

    def set_layout(self, layout: Layout) -> None:
        assert self.source is not None
        keep = layout.axes == self.source.layout.axes
        self._keep(self.source.layer, layout)
        self._rebuild(self.channel.value, self.scope.value if keep else None)
        self.follow_view()

    def _channel_chosen(self) -> None:
        assert self.source is not None
        self.source = source = replace(self.source, channel=self.channel.value)
        if (axis := source.channel_axis) is not None:
            point = to_data(self.viewer, source.layer, self.viewer.dims.point)
            point[axis] = source.shown_channel
            dim = axis - source.layer.ndim
            self.viewer.dims.set_point(dim, to_world(self.viewer, source.layer, point)[dim])
        self._list_labels()
        self.changed.emit()

    def _scope_chosen(self) -> None:
        assert self.source is not None
        layout = self.source.layout
        if self.scope.value in ("volume", "volumes") and "Z" not in layout.axes:
            # Asking for the volume is the user's word that the unnamed axis is depth.
            sizes = {("Z" if axis == "Q" else axis): size for axis, size in layout.sizes.items()}
            axes = "Z".join(layout.axes.rsplit("Q", 1))
            self._keep(self.source.layer, replace(layout, axes=axes, sizes=sizes))
            self._rebuild(self.channel.value, self.scope.value)
        self.changed.emit()

    def _labels_chosen(self) -> None:
        assert self.source is not None
        self.use_labels(self.labels.value, self.source)

    def _mask_chosen(self) -> None:
        assert self.source is not None
        self._masks[self.source.layer] = self.mask.value


def _channel_of(recipe: Recipe, layout: Layout) -> Any:
    channel = recipe.channel
    for names in (layout.channels, recipe.analysis.channels, COLOURS):
        if channel in names:
            return names.index(channel)
    return int(channel or 0) if str(channel).isdecimal() else stain_name(channel)


def _scale_of(layer: Image) -> Any:
    return tuple(layer.scale), layer.units, scaled_sizes(layer, "Q" * (layer.ndim - 2) + "YX")


def _channels(layer: Image, layout: Layout) -> list[tuple[str, Channel | None]]:
    names = dict(enumerate(layout.channels))
    stains = [(f"{name} stain".replace("dab", "DAB"), name) for name in STAINS * has_stains(layout)]
    if "C" in layout.axes:
        count = finest(layer).shape[layout.axes.index("C")]
    elif layer.rgb and names:  # Three channels, which napari shows as if they were colours.
        count = len(names)
    else:
        return [*_COLOURS, *stains] if layer.rgb else []
    own = [(f"{at}: {names[at]}" if names.get(at) else str(at), at) for at in range(count)]
    return [*own, *stains]


def _scopes(axes: str) -> list[tuple[str, str]]:
    stacked = [axis for axis in axes if axis in "TZQ"]
    noun = "frame" if stacked == ["T"] else "slice"
    scopes = [(f"this {noun}", "slice")]
    if stacked:
        scopes.append((f"every {noun}", "slices"))
    if "Z" in axes or "Q" in axes:
        scopes.append(("the volume (3D)", "volume"))
        if len(stacked) > 1:
            scopes.append(("every volume (3D)", "volumes"))
    return scopes

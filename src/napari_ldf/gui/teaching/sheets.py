"""The strokes on every image that takes part in the teaching."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from napari.layers import Image, Labels, Layer

from napari_ldf.api.strokes import StrokeClass, Strokes
from napari_ldf.gui.context import Context
from napari_ldf.gui.labels.store import LabelStore, blank
from napari_ldf.gui.layers.coordinates import align, screen_pixel
from napari_ldf.gui.layers.source_image import SourceImage, finest
from napari_ldf.gui.layers.strokes import NOTE, by_class, is_strokes
from napari_ldf.gui.teaching.inputs import Inputs, all_channels, belong_together

# In pixels of the screen.
_BRUSH = 4


@dataclass(eq=False)
class Sheet:
    """One image's strokes. It holds on to both layers, so that closing them loses nothing.

    Attributes
    ----------
    channels : all the image's channels, as they were when it was last open.
    """

    source: SourceImage
    layer: Labels
    channels: Inputs = ()

    @property
    def marks(self) -> np.ndarray:
        return self.source.on_label_axes(finest(self.layer))


class Sheets:
    """Every image's sheet.

    Attributes
    ----------
    waiting : strokes from a file whose image is not open.
    every_channel : the user's answer to whether the model is to see all channels.
    """

    def __init__(self, context: Context) -> None:
        self.context, self.layers = context, context.viewer.layers
        self.sheets: list[Sheet] = []
        self.waiting: list[Strokes] = []
        self.every_channel: bool | None = None
        context.classes_changed.connect(self._recolour)
        context.moved.connect(self.follow)

    def recover(self) -> None:
        """Take up the strokes that were painted before this widget was opened."""
        images = {str(each.unique_id): each for each in self.layers if isinstance(each, Image)}
        for layer in filter(is_strokes, self.layers):
            note = layer.metadata[NOTE]
            if (image := images.get(note["image"])) is not None and self.of(image) is None:
                source = SourceImage(image, self.context.target.layout_of(image))
                self.sheets.append(Sheet(source, layer))
                self.context.classes = tuple(StrokeClass(**each) for each in note["classes"])

    def of(self, layer: Layer | None) -> Sheet | None:
        """The sheet of a strokes layer, or of its image, while the strokes are in the viewer."""
        shown = (each for each in self.sheets if each.layer in self.layers)
        return next((each for each in shown if layer in (each.layer, each.source.layer)), None)

    def add(self, source: SourceImage, marks: np.ndarray | None = None) -> Sheet:
        store, viewer = LabelStore(source), self.context.viewer
        store.labels = blank(source.shape, np.uint8) if marks is None else marks
        style: dict[str, Any] = {
            "name": f"{source.layer.name} strokes",
            "opacity": 0.9,
            "colormap": self._colormap(),
            "metadata": {NOTE: self._note(source)},
        }
        layer = store.show(viewer, **style)
        layer.brush_size = max(1, round(_BRUSH * screen_pixel(viewer, source.layer)))
        self.sheets.append(sheet := Sheet(source, layer))
        self.follow()
        return sheet

    def follow(self) -> None:
        """Keep up with the open images: their place, axes, pixel size and channels."""
        target = self.context.target
        for sheet in self.sheets:
            if (image := sheet.source.layer) not in target.image.values:
                continue
            if sheet.layer in self.layers and finest(sheet.layer).ndim == image.ndim:
                align(sheet.layer, image)
            source = SourceImage(image, target.layout_of(image))
            sheet.source = replace(source, channel=None if source.channel_axis is None else 0)
            sheet.channels = all_channels(target, sheet.source)

    def in_use(self) -> list[Sheet]:
        """Deleting the strokes of an image that stays open takes them out; closing both does not.

        This is judged only now, because the user may have deleted the two one after the other.
        """
        self.follow()
        self.sheets = [
            each
            for each in self.sheets
            if each.layer in self.layers or each.source.layer not in self.layers
        ]
        return [each for each in self.sheets if finest(each.layer).shape == each.source.layer_shape]

    def sees_all(self, source: SourceImage) -> bool:
        if source.layer.rgb or self.every_channel is None:
            return belong_together(self.context.target, source)
        return self.every_channel

    def seen(self, source: SourceImage) -> Inputs:
        """What a model that is taught on an image gets to see of it."""
        return all_channels(self.context.target, source) if self.sees_all(source) else [source]

    def retire(self) -> list[Labels]:
        """Begin anew. Returns the strokes layers, which are ordinary Labels layers from now on."""
        layers = [each.layer for each in self.sheets if each.layer in self.layers]
        for layer in layers:
            del layer.metadata[NOTE]
        self.sheets, self.waiting, self.every_channel = [], [], None
        return layers

    def _colormap(self) -> object:
        return by_class(self.context.classes, range(len(self.context.classes) + 1))

    def _note(self, source: SourceImage) -> dict[str, object]:
        return {"image": str(source.layer.unique_id), "classes": [*map(dict, self.context.classes)]}

    def _recolour(self) -> None:
        for sheet in self.sheets:
            sheet.layer.colormap = self._colormap()
            sheet.layer.metadata[NOTE] = self._note(sheet.source)

"""Extra views of a result: the engine's intermediate images, and a surface."""

from typing import Any

import numpy as np
from napari.layers import Image, Layer, Surface
from napari.utils import Colormap
from qtpy.QtCore import QObject

from napari_ldf.gui.actions.segmenting import Segmenter
from napari_ldf.gui.context import Context
from napari_ldf.gui.layers.coordinates import view_slice_of
from napari_ldf.gui.layers.overlays import add_overlay, lay_over, remove_overlay
from napari_ldf.gui.layers.source_image import SourceImage
from napari_ldf.gui.worker import Job, Updates, at_once
from napari_ldf.objects.outlines import trace

_FIELDS = {
    "h1": "h1 (background level)",
    "h2": "h2 (object level)",
    "prior": "prior",
    "force": "force",
}
_UNSURE = "unsure"
_MAGENTA = Colormap([(1, 0, 1, 0), (1, 0, 1, 1)], name="unsure")


class Views(QObject):
    def __init__(self, context: Context, segmenter: Segmenter) -> None:
        super().__init__(context)
        self.context, self.segmenter = context, segmenter
        self._wanted: set[str] = set()
        self._layers: dict[str, Layer] = {}
        segmenter.finished.connect(self._update_fields)

    def show_fields(self, wanted: bool) -> None:
        self._want({*_FIELDS}, wanted)

    def show_unsure(self, wanted: bool) -> None:
        self._want({_UNSURE}, wanted)

    def _want(self, names: set[str], wanted: bool) -> None:
        self._wanted = self._wanted | names if wanted else self._wanted - names
        for name in names:
            self._remove(name)
        if wanted:
            self._update_fields()

    def _update_fields(self) -> None:
        outcome = self.segmenter.outcome
        if not self._wanted or outcome is None:
            return
        result, plane, source = outcome.result, outcome.plane, outcome.store.source
        assert result is not None and plane is not None

        def show(fields: dict[str, np.ndarray]) -> None:
            # Each goes under the one before, so that the force ends up on top.
            for name in (_UNSURE, *reversed(_FIELDS)):
                if name in fields and name in self._wanted:
                    self._show_field(name, source, plane.spread(fields[name]), plane.corner)
                else:
                    self._remove(name)

        self.context.worker.submit(
            Job(lambda: at_once("", result.fields), done=show, layers=(source.layer,))
        )

    def _show_field(self, name: str, source: SourceImage, data: np.ndarray, corner: tuple) -> None:
        if source.channel_axis is not None:
            data = np.expand_dims(data, source.channel_axis)
        first = source.in_layer(np.array(corner))
        viewer, layer = self.context.viewer, self._layers.get(name)
        if layer is not None and layer in viewer.layers and layer.data.shape == data.shape:
            layer.data = data
            lay_over(layer, source.layer, first)
        else:
            self._remove(name)
            layer = self._layers[name] = Image(data, name=_FIELDS.get(name, name), rgb=False)
            add_overlay(viewer, layer, source.layer, first)
            # Just above the image, under the labels.
            viewer.layers.move(viewer.layers.index(layer), viewer.layers.index(source.layer) + 1)
        if name == _UNSURE:
            layer.colormap, layer.contrast_limits = _MAGENTA, (0, 1)
        elif name in ("prior", "force"):
            reach = float(np.nanmax(np.abs(data[..., ::4, ::4]), initial=0)) or 1.0
            layer.colormap, layer.contrast_limits = "PiYG", (-reach, reach)
        else:
            layer.reset_contrast_limits()

    def show_surface(self) -> None:
        """Mesh the displayed volume of the labels, as they are now."""
        context, source = self.context, self.context.target.source
        if source is None:
            return

        def begin() -> Updates:
            position = view_slice_of(context.viewer, source).position
            labels = context.shown_store(source).labels
            return at_once("Building the surface", lambda: _mesh(labels, source, position))

        context.worker.submit(
            Job(begin, lambda mesh: self._add_surface(source, *mesh), layers=(source.layer,))
        )

    def _add_surface(self, source: SourceImage, vertices: Any, faces: Any, ids: np.ndarray) -> None:
        context, labels = self.context, self.context.target.labels_shown(source)
        self._remove("surface")
        colours = None if labels is None else labels.colormap.map(ids.astype(labels.dtype))
        self._layers["surface"] = surface = Surface(
            (source.in_layer(vertices), faces),
            vertex_colors=colours,
            name=f"{source.layer.name} surface",
            shading="smooth",
        )
        context.viewer.dims.ndisplay = 3
        add_overlay(context.viewer, surface, source.layer)
        if labels is not None:
            labels.visible = False
        context.say("The surface is shown in place of the labels.")

    def _remove(self, name: str) -> None:
        remove_overlay(self.context.viewer, self._layers.pop(name, None))


def _mesh(
    labels: np.ndarray, source: SourceImage, position: tuple[int, ...]
) -> tuple[np.ndarray, ...]:
    spatial = [at for at, axis in enumerate(source.axes) if axis in "ZYX"]
    position = tuple(np.clip(position, 0, np.subtract(labels.shape, 1)))
    volume = labels[tuple(slice(None) if at in spatial else n for at, n in enumerate(position))]
    outlines = [outline for outline in trace(volume) if len(outline.vertices)]
    if not outlines:
        raise ValueError("there are no objects in this volume")
    counts = [len(outline.vertices) for outline in outlines]
    firsts = np.cumsum([0, *counts[:-1]])
    vertices = np.tile(np.array(position, float), (sum(counts), 1))
    vertices[:, spatial] = np.concatenate([outline.vertices for outline in outlines])
    faces = np.concatenate(
        [each.faces + first for each, first in zip(outlines, firsts, strict=True)]
    )
    return vertices, faces, np.repeat([outline.label for outline in outlines], counts)

"""From the viewer's world to an image's pixels, and layers that line up with an image."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer
from numpy.typing import ArrayLike

from napari_ldf.geometry import pixel_of
from napari_ldf.gui.layers.source_image import SourceImage

PLACEMENT = ("scale", "translate", "rotate", "shear", "affine", "units", "axis_labels")


@dataclass(frozen=True)
class ViewSlice:
    """What the viewer shows of an image: the label axes on screen, and the pixel on the others."""

    displayed: tuple[int, ...]
    position: tuple[int, ...]


def placement(layer: Layer, corner: np.ndarray | None = None) -> dict[str, Any]:
    """The arguments that put a new layer over `layer`, starting at its pixel `corner`."""
    place = {name: getattr(layer, name) for name in PLACEMENT}
    place["affine"] = layer.affine.affine_matrix.copy()
    if corner is not None and np.any(corner):
        place["translate"] = layer.affine.inverse(layer.data_to_world(corner))
    return place


def align(layer: Layer, image: Layer, corner: np.ndarray | None = None) -> None:
    """Lay `layer` over `image`, pixel on pixel."""
    place = placement(image, corner)
    for name, value in placement(layer).items():
        if not np.array_equal(value, place[name]):
            setattr(layer, name, place[name])
            if name == "units":
                take_up_units(layer)


def take_up_units(layer: Layer) -> None:
    """napari goes on slicing a layer in its former units until its scale is set again."""
    layer.scale = layer.scale


def _unit_factors(viewer: ViewerModel, layer: Layer) -> np.ndarray:
    """The viewer's units in the layer's: they differ when layers in nm and µm are mixed."""
    units = viewer.layers.units
    if units is None:
        return np.ones(layer.ndim)
    pairs = zip(units[-layer.ndim :], layer.units, strict=True)
    return np.array([(1.0 * world).m_as(own) for world, own in pairs])


def to_data(viewer: ViewerModel, layer: Layer, world: ArrayLike) -> np.ndarray:
    factors = _unit_factors(viewer, layer)
    return np.asarray(layer.world_to_data(np.asarray(world)[-layer.ndim :] * factors))


def to_world(viewer: ViewerModel, layer: Layer, point: Any) -> np.ndarray:
    """A point of a layer on all the viewer's axes; those that the layer lacks stay as they are."""
    world = np.array(viewer.dims.point, float)
    world[-layer.ndim :] = layer.data_to_world(point) / _unit_factors(viewer, layer)
    return world


def screen_pixel(viewer: ViewerModel, layer: Layer) -> float:
    """The size of a pixel of the screen, in pixels of the layer."""
    steps = (np.abs(layer.scale) / _unit_factors(viewer, layer))[_displayed(viewer, layer)]
    stretch = np.abs(np.linalg.det(layer.affine.linear_matrix)) ** (1 / layer.ndim)
    return float(1 / (viewer.scene.camera.zoom * steps.mean() * stretch))


def _displayed(viewer: ViewerModel, layer: Layer) -> list[int]:
    order = [dim - (viewer.dims.ndim - layer.ndim) for dim in viewer.dims.order]
    return [dim for dim in order if dim >= 0][-viewer.dims.ndisplay :]


def view_slice_of(viewer: ViewerModel, source: SourceImage) -> ViewSlice:
    displayed = _displayed(viewer, source.layer)
    position = np.round(to_data(viewer, source.layer, viewer.dims.point)).astype(int)
    return ViewSlice(
        tuple(axis for axis, dim in enumerate(source.dims) if dim in displayed),
        tuple(position[source.dims].tolist()),
    )


def point_under(viewer: ViewerModel, source: SourceImage, world: ArrayLike) -> np.ndarray:
    """The point of the displayed slice at a place in the world, on the label axes."""
    view = view_slice_of(viewer, source)
    point = np.array(view.position, float)
    shown = list(view.displayed)
    point[shown] = to_data(viewer, source.layer, world)[source.dims][shown]
    return point


def pixels_under(viewer: ViewerModel, source: SourceImage, event: Any) -> np.ndarray:
    """The pixels under the pointer: one of a slice, a volume's from front to back, or none."""
    layer = source.layer
    displayed = _displayed(viewer, layer)
    if len(displayed) == 2:
        points = point_under(viewer, source, event.position)[np.newaxis]
    else:
        near = to_data(viewer, layer, event.position)
        ahead = to_data(viewer, layer, np.add(event.position, event.view_direction))
        direction = (ahead - near) / np.linalg.norm(ahead - near)
        shape = np.array(source.layer_shape)
        reach = np.linalg.norm(shape[displayed]) / 2
        middle = near + direction * np.dot(shape / 2 - near, direction)
        points = (middle + np.arange(-reach, reach)[:, np.newaxis] * direction)[:, source.dims]
    pixels = pixel_of(points)
    return pixels[((pixels >= 0) & (pixels < source.shape)).all(axis=1)]


def visible_box(viewer: ViewerModel, source: SourceImage) -> list[tuple[int, int]]:
    """The range of each label axis that the canvas covers. Axes not on screen are whole."""
    box = [(0, size) for size in source.shape]
    if viewer.dims.ndisplay == 3:
        return box
    corners = product(*((0, size) for size in viewer.canvas.viewbox_size(viewer.layers)))
    points = np.array([point_under(viewer, source, viewer.canvas_to_world(at)) for at in corners])
    for axis in view_slice_of(viewer, source).displayed:
        ends = pixel_of(points[:, axis].min()), pixel_of(points[:, axis].max()) + 1
        start, stop = np.clip(ends, 0, source.shape[axis]).astype(int).tolist()
        box[axis] = start, stop
    return box


def look_at(viewer: ViewerModel, source: SourceImage, point: np.ndarray) -> None:
    """Go to a point's slice, and pan there if it is out of view."""
    world = to_world(viewer, source.layer, source.in_layer(point))
    for dim in viewer.dims.not_displayed:
        viewer.dims.set_point(dim, world[dim])
    if not all(a <= at < b for at, (a, b) in zip(point, visible_box(viewer, source), strict=True)):
        viewer.scene.camera.center = tuple(world[list(viewer.dims.displayed)])

"""Objects as polygons along their pixels' edges: ImageJ ROI sets and QuPath GeoJSON.

Both programs put (0, 0) at the first pixel's corner and fill the pixels whose centres lie inside,
so these polygons give back exactly the labels' pixels.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from napari_ldf.image import Array
from napari_ldf.io.layout import Layout

# ImageJ reads a polygon's corners as 16-bit numbers.
_LARGEST_CORNER = 2**15 - 1
_MOVE, _LINE, _CLOSE = 0, 1, 4


def _objects(labels: Array, layout: Layout) -> Iterator[tuple[int, dict[str, int], Any]]:
    """Each object in each plane: its label, the plane's position along T and Z, and its shape."""
    height, width = labels.shape[-2:]
    rows = max(1, 2**25 // width)
    for index in np.ndindex(labels.shape[:-2]):
        runs = defaultdict(list)
        for top in range(0, height, rows):
            band = np.asarray(labels[(*index, slice(top, top + rows))])
            for label, boxes in _runs(band, top):
                runs[label].append(boxes)
        for label in sorted(runs):
            union = shapely.union_all(shapely.box(*np.concatenate(runs.pop(label)).T))
            shape = shapely.orient_polygons(shapely.simplify(union, 0))
            yield label, dict(zip(layout.axes, index, strict=False)), shape


def _runs(band: np.ndarray, top: int) -> Iterator[tuple[int, np.ndarray]]:
    """Each label's runs of pixels, as rows of (left, top, right, bottom)."""
    padded = np.pad(band, ((0, 0), (1, 1)))
    y, x = np.nonzero(padded[:, 1:] != padded[:, :-1])
    values = padded[y, x + 1]
    starts = np.flatnonzero(values)
    starts = starts[np.argsort(values[starts], kind="stable")]
    boxes = np.stack([x[starts], y[starts] + top, x[starts + 1], y[starts] + top + 1], axis=1)
    ids, firsts = np.unique(values[starts], return_index=True)
    return zip(ids.tolist(), np.split(boxes.astype(np.int32), firsts[1:]), strict=False)


def write_geojson(path: Path, labels: Array, layout: Layout) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.write('{"type": "FeatureCollection", "features": [')
        for number, (label, plane, shape) in enumerate(_objects(labels, layout)):
            geometry = json.loads(shapely.to_geojson(shape))
            if plane:
                geometry["plane"] = {"c": -1, "z": plane.get("Z", 0), "t": plane.get("T", 0)}
            properties = {"objectType": "annotation", "name": str(label), "label": label}
            feature = {"type": "Feature", "geometry": geometry, "properties": properties}
            file.write(("," if number else "") + "\n" + json.dumps(feature, separators=(",", ":")))
        file.write("\n]}\n")


def write_rois(path: Path, labels: Array, layout: Layout) -> None:
    import roifile

    roifile.roiwrite(path, (_roi(*item) for item in _objects(labels, layout)), mode="w")


def _roi(label: int, plane: dict[str, int], shape: Any) -> Any:
    from roifile import ROI_TYPE, ImagejRoi

    roi = ImagejRoi()
    roi.name = "-".join([str(label), *(f"{axis.lower()}{at + 1}" for axis, at in plane.items())])
    roi.left, roi.top, roi.right, roi.bottom = map(int, shape.bounds)
    roi.z_position, roi.t_position = (plane.get(axis, -1) + 1 for axis in "ZT")
    if len(plane) == 1:
        roi.position = roi.z_position + roi.t_position
    rings = [
        shapely.get_coordinates(ring)[:-1] for ring in shapely.get_rings(shapely.get_parts(shape))
    ]
    if len(rings) == 1 and max(roi.right, roi.bottom) <= _LARGEST_CORNER:
        roi.roitype = ROI_TYPE.POLYGON
        roi.integer_coordinates = (rings[0] - (roi.left, roi.top)).astype(np.int32)
        roi.n_coordinates = len(rings[0])
        return roi
    # A composite ROI: one path, with a closed part for each piece and each hole.
    path = []
    for ring in rings:
        moves = np.column_stack([np.full(len(ring), _LINE), ring])
        moves[0, 0] = _MOVE
        path += [moves.ravel(), np.array([_CLOSE])]
    roi.roitype = ROI_TYPE.RECT
    roi.multi_coordinates = np.concatenate(path).astype(np.float32)
    roi.shape_roi_size = len(roi.multi_coordinates)
    return roi

"""Each feature on an image and on one with ten times the pixels and objects, beside a peer.

python -m benchmarks.speed_features [--quick] [--cpu] [--only WORD]
"""

import argparse
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import dask.array
import numpy as np
import tifffile
from scipy import ndimage
from skimage import color, measure, morphology, segmentation

import napari_ldf
from benchmarks.tables import markdown, publish
from napari_ldf import io, samples

Job = Callable[[], object]
REGION_PROPERTIES = "area", "centroid", "intensity_mean", "solidity", "feret_diameter_max"


def features(side: int, folder: Path) -> dict[str, tuple[Job, str | None, Job | None]]:
    """Each feature's job, its peer's name, and the peer's job."""
    grains = samples.grains()
    image = np.pad(grains.image, (0, side - 512), "symmetric")
    colour = np.dstack([image, image // 2 + 60, 255 - image])
    result = napari_ldf.segment(image)
    labels, lazy = result.labels, dask.array.from_array(image, chunks=1024)
    plain = folder / "plain.tif"
    tifffile.imwrite(plain, image)

    def export(suffix: str) -> Job:
        return lambda: io.export(folder / f"out{suffix}", labels, image=image, overwrite=True)

    def outlines() -> object:
        vars(result).pop("outlines", None)
        return result.outlines

    def watershed() -> object:
        return segmentation.watershed(-ndimage.gaussian_filter(image * 1.0, 1.5), labels)

    return {
        "`segment`": (lambda: napari_ldf.segment(image), None, None),
        "`segment` in tiles": (
            lambda: napari_ldf.segment(lazy).labels.compute(),
            "In memory",
            lambda: napari_ldf.segment(image),
        ),
        "`segment` with all clean-up": (
            lambda: napari_ldf.segment(image, split=True, fill_holes=True, min_size=9),
            "Without",
            lambda: napari_ldf.segment(image),
        ),
        "`outlines`": (outlines, "`find_contours`", lambda: measure.find_contours(labels > 0)),
        "`measure`": (
            lambda: napari_ldf.measure(labels, image),
            "`regionprops_table`",
            lambda: measure.regionprops_table(labels, image, REGION_PROPERTIES),
        ),
        "`measure` with skeletons": (
            lambda: napari_ldf.measure(labels, skeleton=True),
            "`medial_axis` alone",
            lambda: morphology.medial_axis(labels > 0, return_distance=True),
        ),
        "`grow`": (lambda: napari_ldf.grow(image, labels), "`watershed`", watershed),
        "`rings`": (
            lambda: napari_ldf.rings(labels, 4),
            "`expand_labels`",
            lambda: segmentation.expand_labels(labels, 4),
        ),
        "`separate_stains`": (
            lambda: napari_ldf.separate_stains(colour),
            "`rgb2hed`",
            lambda: color.rgb2hed(colour),
        ),
        "Read a TIFF": (lambda: io.read(plain), "tifffile", lambda: tifffile.imread(plain)),
        "Export a TIFF": (
            export(".tif"),
            "tifffile",
            lambda: tifffile.imwrite(folder / "peer.tif", labels.astype("u2"), compression="zlib"),
        ),
        "Export OME-Zarr": (export(".ome.zarr"), None, None),
        "Export ImageJ ROIs": (export(".zip"), None, None),
        "Export GeoJSON": (export(".geojson"), None, None),
        "Export an overlay": (
            export(".overlay.png"),
            "`mark_boundaries` alone",
            lambda: segmentation.mark_boundaries(image, labels),
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="time each job only once")
    parser.add_argument("--cpu", action="store_true", help="processor time, for a busy machine")
    parser.add_argument("--only", default="", metavar="WORD", help="features with this word")
    options = parser.parse_args()
    clock = time.process_time if options.cpu else time.perf_counter

    def timed(job: Job, repeats: int = 1 if options.quick else 3) -> float:
        return 1000 * min(timeit.repeat(job, timer=clock, number=1, repeat=repeats))

    rows = []
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as two:
        small, large = features(1024, Path(one)), features(3238, Path(two))
        for name in (name for name in small if options.only in name):
            (job, peer_name, peer), (large_job, _, large_peer) = small[name], large[name]
            job()
            times = timed(job), timed(large_job)
            row = [name, *(f"{each:.3g}" if each < 100 else round(each) for each in times)]
            row += [f"{times[1] / times[0]:.1f}", peer_name]
            for ours, theirs, repeats in zip(times, (peer, large_peer), (2, 1), strict=True):
                row.append(theirs and f"{ours / timed(theirs, repeats):.2g}")
            rows.append(row)
    header = "Small, ms", "Large, ms", "Large over small", "Peer", "Over peer, small", "Large"
    publish("speed-features", markdown(["Feature", *header], rows))


if __name__ == "__main__":
    main()

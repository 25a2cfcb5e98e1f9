"""Time `segment` from small to large images, beside its peers, with its peak memory.

python -m benchmarks.speed_segment [--quick] [--data FOLDER]
"""

import argparse
import tracemalloc
from functools import partial

import numpy as np
from scipy import ndimage
from skimage import data
from skimage.filters import threshold_sauvola
from skimage.segmentation import chan_vese

from benchmarks.datasets import load_sets
from benchmarks.tables import HEADER, comparison, in_turns, markdown, publish, seconds
from napari_ldf import samples, segment


def sized(image, size):
    """Mirror or crop to a square or cube, so that the objects keep their size."""
    padded = np.pad(image, [(0, max(0, size - length)) for length in image.shape], "symmetric")
    return padded[(slice(size),) * image.ndim].copy()


def sauvola(image):
    return ndimage.label(image > threshold_sauvola(image, 51))


def bytes_a_pixel(image):
    tracemalloc.start()
    segment(image)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / image.size


def against_peers(images, size):
    for name, image in images.items():
        large = sized(image, size)
        ours, peer = in_turns(partial(segment, large), partial(sauvola, large), rounds=3)
        yield comparison(f"{name}, {size}², against Sauvola", ours, peer, "<= 0.75")
        if name in ("vessels", "coins"):
            mixture = seconds(partial(segment, large, operator="gmm"))
            yield comparison(f"{name}, gmm against the default", mixture, ours, "<= 10")
            small = sized(image, 512)
            times = in_turns(partial(segment, small), partial(chan_vese, small))
            yield comparison(f"{name}, 512², against chan_vese", *times, "<= 0.02")


def timed(name, image):
    ours = seconds(partial(segment, image))
    return [
        f"{name}, {len(image)}{'²³'[image.ndim - 2]}",
        segment(image).count,
        f"{1e3 * ours:.1f}",
        f"{1e3 * seconds(partial(sauvola, image), 1):.1f}",
        f"{1e9 * ours / image.size:.0f}",
        f"{bytes_a_pixel(image):.0f}",
    ]


def discs_in_rows(size, pitch):
    along = (np.arange(size) % pitch - pitch // 2) ** 2
    return samples.light(along[:, None] + along <= 4**2)


def main(quick=False, folder=None):
    images = {
        "vessels": samples.vessels().image,
        "grains": samples.grains().image,
        "coins": data.coins(),
        "page": data.page(),
    }
    for found in load_sets(folder, task="whole") if folder else ():
        if (image := found.cases[len(found.cases) // 2].image).ndim == 2:
            images[found.name] = image
    size = 1024 if quick else 2048
    publish("speed-segment", markdown(HEADER, against_peers(images, size)))
    rows = [timed("grains", sized(images["grains"], side)) for side in (128, 512, size, 2 * size)]
    rows += [timed("discs", discs_in_rows(size, pitch)) for pitch in (140, 44, 14)]
    rows += [timed("nuclei", sized(samples.nuclei_3d().image, side)) for side in (64, size // 8)]
    header = ["Image", "Objects", "ms", "Sauvola, ms", "ns a pixel", "Peak bytes a pixel"]
    publish("speed-scaling", markdown(header, rows))


def options(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--quick", action="store_true", help="smaller images")
    parser.add_argument("--data", metavar="FOLDER", help="also time real images from this folder")
    return parser.parse_args()


if __name__ == "__main__":
    chosen = options(__doc__)
    main(chosen.quick, chosen.data)

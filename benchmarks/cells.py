"""Growing cells from nuclei, beside scikit-image's seeded watershed.

python -m benchmarks.cells [--quick]

The watershed is given the kind of borders, and for each image its best smoothing and compactness.
Its mask is the better of Otsu's threshold and none, or else the true cells.
The times are CPU times; the watershed's is for one run, with its smoothing and mask.
"""

import sys
import time
import timeit
from itertools import product

import numpy as np
from scipy import ndimage
from skimage.filters import threshold_otsu
from skimage.segmentation import watershed

from benchmarks.tables import markdown, publish
from napari_ldf import grow
from napari_ldf.cell_samples import culture

SCENES = {
    "default": {},
    "confluent": {"cover": 1},
    "sparse": {"cover": 0.3},
    "noisy": {"noise": 0.12},
    "faint borders": {"contrast": 0.2},
    "small cells": {"width": 28},
    "volume": {"shape": (96, 96, 96), "width": 40},
}


def mean_iou(labels, truth):
    count = truth.max() + 1
    both = np.bincount(truth[labels == truth], minlength=count)
    sizes = np.bincount(truth.ravel())
    either = sizes + np.bincount(labels.ravel(), minlength=count)[:count] - both
    present = np.flatnonzero(sizes[1:]) + 1
    return float(np.mean(both[present] / either[present]))


def seeded_watershed(image, seeds, membranes, sigma=1.5, compactness=0.0, mask="otsu"):
    smooth = ndimage.gaussian_filter(image.astype(np.float32), sigma)
    if isinstance(mask, str):
        mask = smooth > threshold_otsu(smooth)
    relief = smooth if membranes else -smooth
    # Or a nucleus that is dark in this channel would be flooded last.
    relief[ndimage.maximum_filter(seeds > 0, 7)] = relief.min()
    return watershed(relief, seeds, mask=mask, compactness=compactness)


def cpu_ms(job):
    return 1000 * min(timeit.repeat(job, timer=time.process_time, number=1, repeat=3))


def compare(options, membranes, seed):
    scene = culture(**{"shape": (512, 512), **options}, membranes=membranes, seed=seed)
    image, seeds, truth = (
        scene.channels["membrane" if membranes else "tubulin"],
        scene.nuclei,
        scene.cells,
    )

    def best(masks):
        choices = product((1.5, 3), (0, 1, 10), masks)
        return max(mean_iou(seeded_watershed(image, seeds, membranes, *c), truth) for c in choices)

    usual = None if membranes else "otsu"
    return [
        mean_iou(grow(image, seeds).labels, truth),
        best([None, "otsu"] if usual else [None]),
        best([truth > 0]),
        cpu_ms(lambda: grow(image, seeds)),
        cpu_ms(lambda: seeded_watershed(image, seeds, membranes, mask=usual)),
    ]


def main():
    seeds, rows = range(100, 101 if "--quick" in sys.argv else 103), []
    for membranes, (name, options) in product((False, True), SCENES.items()):
        *scores, ours, peer = np.mean([compare(options, membranes, seed) for seed in seeds], 0)
        rows.append(
            ["membranes" if membranes else "seams", name, *scores, round(ours), round(peer)]
        )
    header = ["Borders", "Scene", "IoU", "Watershed", "With the true mask", "ms", "Watershed, ms"]
    publish("cells", markdown(header, rows))


if __name__ == "__main__":
    main()

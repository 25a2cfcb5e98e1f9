"""How the button bears what is done to images on their way, and very wide or thickly cut objects.

python -m benchmarks.robustness FOLDER [--images N]
"""

import argparse
from collections import defaultdict

import numpy as np
from scipy import ndimage

from benchmarks.datasets import load_sets
from benchmarks.measures import dice, iou
from benchmarks.tables import markdown, publish
from napari_ldf import samples, segment

FALL = 0.1


# Each change takes and returns an image, its truth, and its field of view.
def rotated(image, truth, field):
    def turn(array, order):
        return ndimage.rotate(array, 30, (0, 1), order=order)

    return turn(image, 1), turn(truth, 0), turn(field, 0)


def round_field(image, truth, field):
    y, x = np.ogrid[-1 : 1 : len(truth) * 1j, -1 : 1 : truth.shape[1] * 1j]
    inside, image = np.hypot(y * len(truth), x * truth.shape[1]) < min(truth.shape), image.copy()
    image[~inside] = 0
    return image, truth * inside, field


def scale_bar(image, truth, field):
    height, width = truth.shape
    bar = np.s_[-height // 14 - max(4, height // 80) : -height // 14, -width // 4 : -width // 20]
    image, truth = image.copy(), truth.copy()
    image[bar], truth[bar] = 255 if image.dtype == np.uint8 else image.max(), 0
    return image, truth, field


def padded(*arrays):
    margins = [(length // 2,) * 2 for length in arrays[1].shape]
    return [np.pad(array, [*margins, (0, 0)][: array.ndim]) for array in arrays]


def enlarged(factor):
    def zoom(array, order):
        factors = (factor, factor, 1)[: array.ndim]
        return ndimage.zoom(array, factors, order=order, mode="nearest", grid_mode=True)

    return lambda image, truth, field: (zoom(image, 1), zoom(truth, 0), zoom(field, 0))


CHANGES = {
    "Rotated by 30 degrees, black corners": rotated,
    "A round field": round_field,
    "A scale bar": scale_bar,
    "Zero padding to twice the size": padded,
    **{f"Enlarged {factor} times": enlarged(factor) for factor in (2, 3, 4)},
}


def score(image, truth, field, masked):
    mask = field > 0 if masked else None
    return dice(segment(image, mask=mask).labels, truth, mask)


def crop_to_object(image, truth):
    """The overlap with the true object of median size, in a crop a quarter wider on each side."""
    sizes = np.bincount(truth.ravel())
    names = np.flatnonzero(sizes)[1:]
    name = names[np.argsort(sizes[names])[len(names) // 2]]
    (box,) = ndimage.find_objects((truth == name).view(np.uint8))
    margins = [max(3, (side.stop - side.start) // 4) for side in box]
    box = tuple(slice(max(s.start - m, 0), s.stop + m) for s, m in zip(box, margins, strict=True))
    labels, own = segment(image[box], split=True).labels, truth[box] == name
    found = np.bincount(labels[own]).argmax()
    return iou(labels == found, own) if found else 0.0


def real_rows(sets, images):
    """For each change, whether each try failed: on the sets fitted on, and on the others."""
    failures = defaultdict(lambda: ([], []))
    for data in sets:
        for case in data.spread(images):
            image, truth, mask = case.image, case.truth, case.mask
            masked = mask is not None
            arrays = image, truth, (mask if masked else np.ones(truth.shape)).astype(np.uint8)
            before = score(*arrays, masked)
            for name, change in CHANGES.items():
                fell = score(*change(*arrays), masked) < before - FALL
                failures[name][not data.fit].append(fell)
                failures["**All of these**"][not data.fit].append(fell)
            if "objects" in data.tasks:
                missed = crop_to_object(image, truth) <= 0.5
                failures["A crop to one object: IoU of 0.5 or less"][not data.fit].append(missed)
    for name in sorted(failures, key=lambda name: name not in CHANGES):
        yield [name, *(f"{sum(tries)} of {len(tries)}" for tries in failures[name])]


def silhouette_rows():
    for spacing in (1, 1), (2, 1):
        row = [str(spacing)]
        for size in 300, 600, 1000, 1600:
            shapes = (samples.silhouette(kind, size) for kind in samples.SILHOUETTES)
            truths = [np.pad(shape, size // 12)[:: spacing[0]] for shape in shapes]
            row.append(
                min(dice(segment(samples.light(t), spacing=spacing).labels, t) for t in truths)
            )
        yield row


def sphere_volume(spacing=(3, 0.5, 0.5), radius=12):
    """The volume found, over the true one."""
    axes = np.ix_(*[np.arange(-20, 20, step) + 0.2 for step in spacing])
    image = samples.light(sum(axis**2 for axis in axes) <= radius**2, 100, 0)
    found = np.count_nonzero(segment(image, spacing=spacing).labels) * np.prod(spacing)
    return found / (4 / 3 * np.pi * radius**3)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder")
    parser.add_argument("--images", type=int, default=5, help="images of each set")
    options = parser.parse_args()
    sets = [data for data in load_sets(options.folder, task="whole") if not data.spacing]
    header = [f"Dice falls by over {FALL}", "Fitted sets", "Other sets"]
    publish("robustness", markdown(header, real_rows(sets, options.images)))
    header = ["Worst Dice of four silhouettes, spacing", "300 px", "600 px", "1,000 px", "1,600 px"]
    publish("silhouettes", markdown(header, silhouette_rows()))
    publish("sphere", f"{sphere_volume():.3f}")


if __name__ == "__main__":
    main()

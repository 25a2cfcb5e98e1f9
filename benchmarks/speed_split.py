"""The extra time of ``split=True``, beside scipy's distance transform and scikit-image's watershed.

python -m benchmarks.speed_split
"""

import timeit

import numpy as np
from scipy import ndimage
from skimage.segmentation import watershed

from benchmarks.tables import markdown
from napari_ldf import Settings, samples
from napari_ldf.objects.labelling import find_objects


def compare(truth: np.ndarray, spacing: tuple[float, ...] | None) -> list[object]:
    """Times in milliseconds, and their ratio. The watershed gets its markers for free."""
    region = truth > 0
    level = np.where(region, np.float32(1), np.float32(-1))
    markers = ndimage.label(ndimage.distance_transform_edt(region, spacing) > 5)[0]
    options = Settings(spacing=spacing, object_width=20)
    jobs = (
        lambda: find_objects(level, options),
        lambda: find_objects(level, options.replace(split=True)),
        lambda: watershed(-ndimage.distance_transform_edt(region, spacing), markers, mask=region),
    )
    plain, split, peer = (1000 * min(timeit.repeat(job, number=1, repeat=3)) for job in jobs)
    size = " x ".join(map(str, truth.shape))
    return [size, round(split - plain), round(peer), (split - plain) / peer]


def main() -> None:
    volume = samples.nuclei_3d()
    rows = [
        compare(np.tile(samples.grains().truth, (4, 4)), None),
        compare(np.tile(volume.truth, (2, 2, 2)), volume.spacing),
    ]
    print(markdown(["Image", "split, ms", "distance + watershed, ms", "ratio"], rows))


if __name__ == "__main__":
    main()

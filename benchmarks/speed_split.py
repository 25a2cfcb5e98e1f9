"""The extra time of ``split=True``, beside scipy's distance transform and scikit-image's watershed.

python -m benchmarks.speed_split
"""

import numpy as np
from scipy import ndimage
from skimage.segmentation import watershed

from benchmarks.tables import in_turns, markdown, publish
from napari_ldf import samples, segment


def compare(sample: samples.Sample, copies: tuple[int, ...]) -> list[object]:
    """Times in milliseconds, and their ratio. The watershed gets its markers for free."""
    image, region, spacing = (
        np.tile(sample.image, copies),
        np.tile(sample.truth, copies) > 0,
        sample.spacing,
    )
    markers = ndimage.label(ndimage.distance_transform_edt(region, spacing) > 5)[0]
    jobs = (
        lambda: segment(image, spacing=spacing),
        lambda: segment(image, spacing=spacing, split=True),
        lambda: watershed(-ndimage.distance_transform_edt(region, spacing), markers, mask=region),
    )
    plain, split, peer = (1000 * each for each in in_turns(*jobs, rounds=3))
    size = " x ".join(map(str, image.shape))
    return [size, round(split - plain), round(peer), (split - plain) / peer]


def main() -> None:
    rows = [compare(samples.grains(), (4, 4)), compare(samples.nuclei_3d(), (2, 2, 2))]
    publish(
        "speed-split", markdown(["Image", "split, ms", "distance + watershed, ms", "ratio"], rows)
    )


if __name__ == "__main__":
    main()

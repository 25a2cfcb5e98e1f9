"""Measuring 10,000 objects in three channels, beside scikit-image's ``regionprops_table``.

python -m benchmarks.speed_measure
"""

import numpy as np
from skimage.measure import regionprops_table

from benchmarks.tables import HEADER, comparison, markdown, publish, seconds
from napari_ldf import measure

PLAIN = {"area": "area", "centroid_y": "centroid-0", "centroid_x": "centroid-1"} | {
    f"intensity_{name}_{n}": f"intensity_{name}-{n}"
    for name in ("mean", "std", "min", "max")
    for n in range(3)
}
SHAPE = {
    "solidity": "solidity", "major_axis": "axis_major_length", "minor_axis": "axis_minor_length",
    "feret_max": "feret_diameter_max",
}  # fmt: skip


def scene():
    """100 x 100 lobed objects of about 200 pixels, on 2400 x 2400."""
    random = np.random.default_rng(0)
    y, x = np.indices((2400, 2400))
    number, place = y // 24 * 100 + x // 24, (x % 24 - 11.5) + 1j * (y % 24 - 11.5)
    radius, turn = random.uniform(5, 9.5, 10_000)[number], random.uniform(0, 6, 10_000)[number]
    inside = abs(place) < radius * (1 + 0.2 * np.cos(3 * np.angle(place) + turn))
    image = random.integers(0, 4096, (2400, 2400, 3), np.uint16)
    return ((number + 1) * inside).astype(np.int32), image


def compare(work, labels, image, columns):
    names = [*dict.fromkeys(name.split("-")[0] for name in columns.values()), "perimeter_crofton"]
    tables = {}

    def ours():
        tables["ours"] = measure(labels, image, axes="YXC", shape="solidity" in columns)

    def peer():
        tables["peer"] = regionprops_table(labels, image, names)

    row = comparison(work, seconds(ours), seconds(peer, 1), "≤ 0.2")
    for name, other in columns.items():
        assert np.allclose(tables["ours"][name], tables["peer"][other]), name
    return row


def main():
    labels, image = scene()
    rows = [
        compare("Size, place and intensities", labels, image, PLAIN),
        compare("With shape", labels, image, PLAIN | SHAPE),
    ]
    publish("speed-measure", markdown(HEADER, rows))


if __name__ == "__main__":
    main()

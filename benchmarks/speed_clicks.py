"""The time of a median click, beside Sauvola's threshold and in a much larger image.

python -m benchmarks.speed_clicks [--quick]
"""

import sys
from functools import partial

import numpy as np
from scipy import ndimage
from skimage import data
from skimage.filters import threshold_sauvola

from benchmarks.clicks import innermost, true_objects
from benchmarks.tables import HEADER, comparison, markdown, publish, seconds
from napari_ldf import samples, segment_at


def median_click(image: np.ndarray, points: np.ndarray) -> float:
    return float(np.median([seconds(partial(segment_at, image, point)) for point in points]))


def tiled(image: np.ndarray, size: int) -> np.ndarray:
    return np.tile(image, [-(-size // length) for length in image.shape])[:size, :size].copy()


def main(quick: bool = False) -> None:
    grains = samples.grains()
    scenes = {
        "grains": (grains.image, [innermost(grain) for grain in true_objects(grains.truth)]),
        "coins": (data.coins(), [(54, 100), (50, 155), (125, 45), (195, 100), (260, 245)]),
    }
    large, rows = 2048 if quick else 8192, []
    for name, (tile, points) in scenes.items():
        image = tiled(tile, 1024)
        points = np.add(points, tile.shape)
        peer = seconds(lambda image=image: ndimage.label(image > threshold_sauvola(image, 51)))
        small = median_click(image, points)
        rows.append(
            comparison(
                f"Click on {name}, 1024², against Sauvola + labelling", small, peer, "≤ 0.25"
            )
        )
        middle = large // 2 // np.array(tile.shape) * tile.shape - tile.shape
        far = median_click(tiled(tile, large), points + middle)
        rows.append(comparison(f"Click on {name}, {large}², against 1024²", far, small, "≤ 1.5"))
    publish("speed-clicks", markdown(HEADER, rows))


if __name__ == "__main__":
    main("--quick" in sys.argv)

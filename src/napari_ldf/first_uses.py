"""A small run of each thing that a newcomer tries, which compiles all that it needs."""

from collections.abc import Iterator

import numpy as np

from napari_ldf.api.click import segment_at
from napari_ldf.api.teaching import teach
from napari_ldf.api.whole import segment
from napari_ldf.measuring.table import measure

USES = "button", "click", "splitting", "teaching", "measuring", "volumes"


def run_each() -> Iterator[str]:
    """Yields the name of each of `USES`, and then runs it."""
    names = iter(USES)
    rows, columns = np.ogrid[-104:104, -104:104]
    noise = np.random.default_rng(0).normal(60, 20, (208, 208))
    image = (noise + 60 * (np.hypot(rows, columns) < 15)).clip(0).astype(np.uint8)
    yield next(names)
    _ = (result := segment(image)).outlines
    segment(image, smoothness=8)  # a cut that takes several rounds
    yield next(names)
    clicked = segment_at(image, (104, 104))
    segment_at(image, None, exclude=[(104, 114)], previous=clicked)
    yield next(names)
    segment(image, split=True)
    yield next(names)
    colour, strokes = np.dstack([image, image, image // 2]), np.zeros(image.shape, np.uint8)
    strokes[104] = 1 + (result.labels[104] > 0)
    strokes[104, 104:112] = 3
    segment(colour, model=teach(colour, strokes))
    yield next(names)
    measure(result.labels, image)
    yield next(names)
    volume = np.stack([image[72:136, 72:136]] * 8)
    segment(volume)
    segment_at(volume, (4, 32, 32))

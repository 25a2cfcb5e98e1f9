"""Leaning on the fixed network where it finds the example objects by itself.

A model of one image also learns that image's colour and noise, and fails on the next where the
network would not. Strokes are no such test of the network, as they keep away from the outlines.
"""

import numpy as np

from napari_ldf.model import BACKGROUND
from napari_ldf.teaching import perceptrons
from napari_ldf.teaching.examples import Examples

# A view's agreement is the share of the objects that it finds, less that of the background.
# The network's share of the log-odds rises over this range of agreements, to this most.
_AGREEMENTS, _MOST_SHARE = (0.6, 0.8), 0.5
# Views that agree this nearly as well as the best are averaged.
_AS_WELL = 0.05
# Log-odds for a unit of the feature, which is about their root.
_GAIN = 4.0


def leaning(fitted: np.ndarray, examples: Examples) -> np.ndarray:
    """Perceptrons of two classes, mixed with the network's views that agree with the examples."""
    # The others are seams, and a volume's wider means across its planes.
    views = np.flatnonzero(examples.kinds["kind"] == "object")[::2]
    found, inside = examples.painted[:, views] > 0, examples.classes > BACKGROUND
    agreements = found[inside].mean(axis=0) - found[~inside].mean(axis=0)
    if not (share := float(np.interp(agreements.max(), _AGREEMENTS, (0, _MOST_SHARE)))):
        return fitted
    best = views[agreements >= agreements.max() - _AS_WELL]
    slopes = np.zeros(len(examples.kinds), np.float32)
    slopes[best] = _GAIN / len(best)
    # The network may draw wider or narrower outlines than the user. A class's weights add up to
    # the root of its area.
    areas = examples.weights * np.bincount(inside, examples.weights)[1 * inside]
    odds = (examples.painted * slopes).sum(axis=1)
    outside = areas[~inside].sum() / areas.sum()
    level = np.quantile(odds, outside, weights=areas, method="inverted_cdf")
    return perceptrons.mixed(fitted, slopes, -level, share)

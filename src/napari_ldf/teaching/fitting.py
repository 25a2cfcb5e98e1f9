"""Fitting to a few strokes so that the fit holds on other images.

Strokes are few, so nearly any feature tells them apart. What matters is how far each is trusted.
"""

import numpy as np

from napari_ldf.teaching import perceptrons
from napari_ldf.teaching.examples import PROBES, Examples

# A feature's unit is its spread within the classes, with this share of its whole spread.
_WHOLE_SPREAD = 0.3
_OBJECT_TRUST = 0.6
# A feature is trusted half as much if some class was painted on only so many of its patches.
_FEW_PATCHES = 18
# Where a pixel's own values tell the classes apart by this many spreads, little else is needed.
_CLEAR_GAP = 3.0
# How much all features of some kinds may shift together from one image to the next.
_DRIFTS = {("grey",): 0.09, ("grain", "texture"): 0.24, ("grain",): 0.24, ("colour grain",): 0.3}
_COLOUR_DRIFT, _WINDOW_DRIFT, _MOST_WINDOW_DRIFTS = 0.05, 0.4, 16
# All blends together count as much as this share of one class.
_BLENDS, _BLEND_WEIGHT = 1024, 0.75
# Strokes say nothing of how common a class is. This share of its estimated log-share is added.
_SHARE_WEIGHT, _RAREST = 0.5, 0.01


def fitted(examples: Examples) -> tuple[np.ndarray, list[float]]:
    """The perceptrons, which take features as they are, and the width of each class."""
    numbers, classes = np.unique(examples.classes, return_inverse=True)
    groups = [examples.painted[classes == each] for each in range(len(numbers))]
    centres = np.array([group.mean(axis=0) for group in groups])
    spreads = np.array([group.std(axis=0) for group in groups])
    both = np.concatenate([examples.painted, examples.unmarked])
    mean, whole = both.mean(axis=0), both.std(axis=0) + np.float32(1e-3)

    kinds, blocks = examples.kinds["kind"], examples.kinds["block"]
    own = (blocks == 2) & ((kinds == "grey") | np.strings.startswith(kinds, "channel"))
    clarity = _clarity(centres[:, own], spreads[:, own], examples.unmarked[:, own])
    trust = np.where(kinds == "object", _OBJECT_TRUST, 1) * np.where(own, 1, 1 / clarity)
    trust *= _support(examples.places, classes, blocks)
    unit = np.hypot((spreads**2).mean(axis=0) ** 0.5, _WHOLE_SPREAD * whole) / trust
    unit = unit.astype(np.float32)

    painted = np.ascontiguousarray((examples.painted - mean) / unit)
    weights = examples.weights / np.bincount(classes, examples.weights)[classes]
    drifts = _drifts(kinds) / unit / min(clarity, 3)
    drifts = np.vstack([drifts, _differences(painted, classes, examples.places[:, 0])])
    found = perceptrons.fit(*_with_blends(painted, classes, weights), drifts.astype(np.float32))
    features = len(mean)
    found[:, :features] /= unit[:, None]
    found[:, features] -= (found[:, :features] * mean[:, None]).sum(axis=1)

    likeliest = perceptrons.likeliest(np.vstack([examples.unmarked, examples.painted[:1]]), found)
    shares = np.bincount(likeliest, minlength=len(numbers)) / len(likeliest)
    found[:, -1, : len(numbers)] += _SHARE_WEIGHT * np.log(np.maximum(shares, _RAREST))
    met = perceptrons.likeliest(examples.probes.reshape(-1, features), found)
    same = numbers[met].reshape(-1, len(PROBES)) == examples.probed[:, None]
    return found, [_width(same[examples.probed == number]) for number in numbers]


def _clarity(centres: np.ndarray, spreads: np.ndarray, unmarked: np.ndarray) -> float:
    """1, or more if the classes are tight clusters that hold most of the unmarked pixels too."""
    spreads = spreads + 0.005
    gaps = (np.abs(centres[:, None] - centres) / (spreads[:, None] + spreads)).max(axis=2)
    gap = gaps[np.triu_indices(len(gaps), 1)].min()
    held = (np.abs(unmarked[:, None] - centres) < 4 * spreads).all(axis=2).any(axis=1)
    share = np.clip((held.sum() / max(len(held), 1) - 0.3) / 0.2, 0, 1)
    return float(1 + share * min((gap / _CLEAR_GAP) ** 4, 20))


def _support(places: np.ndarray, classes: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """From 1 down, for each feature. On a short stroke, a wide feature only tells the place."""
    support = np.empty(len(blocks))
    for block in np.unique(blocks):
        patches = np.column_stack([places // (1, 2 * block, 2 * block, 2 * block), classes])
        _, firsts = np.unique(
            np.ravel_multi_index(patches.T, patches.max(0) + 1), return_index=True
        )
        support[blocks == block] = 1 / (
            1 + (_FEW_PATCHES / np.bincount(classes[firsts]).min()) ** 2
        )
    return support / support.max()


def _with_blends(
    painted: np.ndarray, classes: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Add blends of two classes, or a third that looks like their blend would line their border."""
    if classes.max() < 2:
        return painted, classes, weights
    random = np.random.RandomState(0)
    pairs = random.choice(len(painted), (2, _BLENDS), p=weights / weights.sum())
    near, far = pairs[:, classes[pairs[0]] != classes[pairs[1]]]
    shares = random.rand(len(near), 1).astype(np.float32) / 2
    return (
        np.vstack([painted, painted[near] + shares * (painted[far] - painted[near])]),
        np.append(classes, classes[near]),
        np.append(weights, np.full(len(near), _BLEND_WEIGHT / len(near))),
    )


def _drifts(kinds: np.ndarray) -> np.ndarray:
    colours = {(kind,): _COLOUR_DRIFT for kind in kinds.tolist() if kind.startswith("channel")}
    return np.array([size * np.isin(kinds, each) for each, size in (_DRIFTS | colours).items()])


def _differences(painted: np.ndarray, classes: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """How a class differs between the taught images, as it will in the next."""
    found = []
    for each in np.unique(classes):
        own, places = painted[classes == each], windows[classes == each]
        found += [own[places == window].mean(0) - own.mean(0) for window in np.unique(places)]
    return _WINDOW_DRIFT * np.array(found)[:: len(found) // _MOST_WINDOW_DRIFTS + 1]


def _width(same: np.ndarray) -> float:
    """Twice the typical distance for which a class goes on, from where each probe met it."""
    return round(PROBES[0] * 2 ** float(same.cumprod(axis=1).sum(axis=1).mean()), 1)

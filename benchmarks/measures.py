"""How well a result agrees with the truth, inside `mask` if one is given."""

import numpy as np
from scipy import sparse


def dice(found: np.ndarray, truth: np.ndarray, mask: np.ndarray | None = None) -> float:
    """Dice of the two foregrounds; 1 if both are empty."""
    found, truth = (_within(labels, mask) > 0 for labels in (found, truth))
    total = np.count_nonzero(found) + np.count_nonzero(truth)
    return 2 * np.count_nonzero(found & truth) / total if total else 1.0


def iou(found: np.ndarray, truth: np.ndarray, mask: np.ndarray | None = None) -> float:
    """Intersection over union of the two foregrounds."""
    overlap = dice(found, truth, mask)
    return overlap / (2 - overlap)


def object_f1(found: np.ndarray, truth: np.ndarray, mask: np.ndarray | None = None) -> float:
    """F1 of the objects matched at an IoU above 0.5, which can pair each only once."""
    found, truth = (_within(labels, mask).astype(np.int64) for labels in (found, truth))
    found_size, true_size = np.bincount(found), np.bincount(truth)
    objects = np.count_nonzero(found_size[1:]) + np.count_nonzero(true_size[1:])
    both = (found > 0) & (truth > 0)
    shared = sparse.coo_array(
        (np.ones(both.sum()), (found[both], truth[both])), (len(found_size), len(true_size))
    )
    shared.sum_duplicates()
    union = found_size[shared.row] + true_size[shared.col] - shared.data
    return 2 * np.count_nonzero(shared.data > union / 2) / objects if objects else 1.0


def _within(labels: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
    return np.ravel(labels) if mask is None else np.asarray(labels)[mask]

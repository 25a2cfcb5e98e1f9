"""One disc, on 128 x 128 unless stated, and a click's score."""

from discs import discs, picture

from benchmarks import measures

__all__ = ["disc", "iou", "picture"]


def disc(centre=(64, 64), radius=15, shape=(128, 128), spacing=None):
    return discs(shape, (*centre, radius), spacing=spacing) > 0


def iou(result, truth):
    return measures.iou(result.labels, truth)

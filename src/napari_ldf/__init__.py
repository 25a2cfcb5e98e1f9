"""Outline objects in unevenly lit, noisy images, with one button or one click."""

from napari_ldf.api.whole import segment, segment_steps
from napari_ldf.result import Frame, Result
from napari_ldf.settings import Settings

__all__ = ["Frame", "Result", "Settings", "segment", "segment_steps"]

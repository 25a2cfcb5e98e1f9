"""Outline objects in unevenly lit, noisy images, with one button or one click."""

from napari_ldf import precompile

precompile.watch()  # First, so that the helpers start while the rest is imported.

# ruff: noqa: E402
from napari_ldf.analysis_settings import Analysis
from napari_ldf.api.click import follow, segment_at, segment_at_steps
from napari_ldf.api.edits import cut, join
from napari_ldf.api.growing import grow, grow_steps
from napari_ldf.api.replay import replay
from napari_ldf.api.steps import Recipe
from napari_ldf.api.teaching import teach, teach_steps, tune
from napari_ldf.api.whole import segment, segment_steps
from napari_ldf.cells.rings import cytoplasm, rings
from napari_ldf.click_settings import ClickSettings
from napari_ldf.measuring.classes import measure_classes
from napari_ldf.measuring.filtering import keep
from napari_ldf.measuring.skeletons import measure_branches
from napari_ldf.measuring.table import measure
from napari_ldf.model import Model
from napari_ldf.result import Frame, Result
from napari_ldf.settings import Settings
from napari_ldf.stains import separate_stains

__all__ = [
    "Analysis",
    "ClickSettings",
    "Frame",
    "Model",
    "Recipe",
    "Result",
    "Settings",
    "cut",
    "cytoplasm",
    "follow",
    "grow",
    "grow_steps",
    "join",
    "keep",
    "measure",
    "measure_branches",
    "measure_classes",
    "replay",
    "rings",
    "segment",
    "segment_at",
    "segment_at_steps",
    "segment_steps",
    "separate_stains",
    "teach",
    "teach_steps",
    "tune",
]

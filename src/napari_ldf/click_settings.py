"""Every setting of the one-click engine, declared once. ``None`` means automatic."""

from typing import Literal

from napari_ldf.settings import SettingsModel, Spacing, setting


class ClickSettings(SettingsModel):
    """Settings of `segment_at`. Lengths are in pixels along the most finely sampled axis."""

    polarity: Literal["auto", "bright", "dark"] = setting(
        "auto", "Clicked object is", "Whether the clicked object is brighter or darker than its "
        "surroundings.", "advanced",
    )  # fmt: skip
    split: bool = setting(
        True, "Stop at necks", "Stop where the clicked object touches another one.", "advanced"
    )
    fill_holes: bool = setting(
        False, "Fill holes", "Fill even the holes that look like background.", "objects"
    )
    choice: int = setting(
        0, "Runner-up", "Which outline to take: 0 is the best, 1 the first runner-up, and so on.",
        "image", ge=0,
    )  # fmt: skip
    spacing: Spacing | None = setting(
        None, "Pixel size", "The pixel size along each axis, in array order.", "image"
    )
    max_steps: int = setting(
        20_000, "Step limit", "The snake gives up after this many steps.", "advanced",
        ge=1, le=1_000_000,
    )  # fmt: skip
    preset: Literal["default", "paper"] = setting(
        "default", "Click method", "Work from the click's neighbourhood (default), or from the "
        "whole image's histogram, as published (paper).", "paper",
    )  # fmt: skip
    modes: int | None = setting(
        None, "Grey classes", "How many peaks the histogram has (the paper's K).", "paper",
        ge=2, le=5,
    )  # fmt: skip
    object_class: int | None = setting(
        None, "Object class", "The object's class, from 1 for the darkest. Automatic takes the "
        "class under the click or, with no click, the brightest.", "paper", ge=1, le=5,
    )  # fmt: skip
    tension: float = setting(
        0.1, "Snake tension", "Higher pulls the outline tighter (the paper's alpha).", "paper",
        ge=0, le=0.25,
    )  # fmt: skip
    rigidity: float = setting(
        0.02, "Snake rigidity", "Higher rounds the outline's corners (the paper's beta).",
        "paper", ge=0, le=0.05,
    )  # fmt: skip

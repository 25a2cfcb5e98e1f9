"""Every setting of the one-button engine, declared once.

The form, the command-line flags, the saved file and the reference page all come from these fields.
``None`` means automatic.
"""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from napari_ldf.declared import SettingsModel
from napari_ldf.model import Model

Group = Literal["main", "objects", "advanced", "paper", "image", "taught"]
Spacing = Annotated[tuple[Annotated[float, Field(gt=0)], ...], Field(min_length=2, max_length=3)]


def setting(
    default: Any, title: str, text: str, group: Group, unit: str = "", **bounds: Any
) -> Any:
    """Declare a setting with its plain title, one line of help, place in the form and unit."""
    extra: dict[str, Any] = {"group": group, "unit": unit}
    return Field(default, title=title, description=text, json_schema_extra=extra, **bounds)


class Settings(SettingsModel):
    """Settings of `segment`. Lengths are in pixels along the most finely sampled axis."""

    polarity: Literal["auto", "bright", "dark"] = setting(
        "auto", "Objects are", "Whether objects are brighter or darker than their surroundings.",
        "main",
    )  # fmt: skip
    object_width: float | None = setting(
        None, "Object width", "About how wide the wanted objects are, in pixels. Needed only to "
        "pick the smaller of two kinds, such as spots inside cells.", "main", "px", ge=1, le=4096,
    )  # fmt: skip
    sensitivity: float = setting(
        0.5, "Sensitivity", "Higher finds fainter objects; lower keeps only the clear ones.",
        "main", ge=0, le=1,
    )  # fmt: skip
    smoothness: float = setting(
        1.0, "Smoothness", "Higher gives rounder outlines and fewer specks; lower keeps fine "
        "detail.", "main", ge=0, le=10,
    )  # fmt: skip
    operator: Literal["hueckel", "gmm"] = setting(
        "hueckel", "Edge model", "How the two grey levels at an edge are measured: by fitting a "
        "step (hueckel, fast) or two bell curves (gmm).", "advanced",
    )  # fmt: skip
    split: bool = setting(
        False, "Split touching objects", "Cut touching objects apart where they meet.", "main"
    )
    min_size: int = setting(
        0, "Minimum size", "Drop objects with fewer pixels than this.", "objects", "px", ge=0
    )
    fill_holes: bool = setting(False, "Fill holes", "Fill the holes inside objects.", "objects")
    drop_border: bool = setting(
        False, "Drop border objects", "Drop objects that touch the image border.", "objects"
    )
    spacing: Spacing | None = setting(
        None, "Pixel size", "The pixel size along each axis, in array order.", "image"
    )
    downsampling: int | None = setting(
        None, "Downsampling", "Objects are recognised in the image reduced this many times, to the "
        "nearest power of two. Outlines are always at full resolution.", "advanced", ge=1, le=64,
    )  # fmt: skip
    colour_weights: tuple[float, float, float] | None = setting(
        None, "Colour weights", "The shares of red, green and blue in a colour image's grey "
        "values.", "advanced",
    )  # fmt: skip
    intensity_range: tuple[float, float] | None = setting(
        None, "Grey range", "The lowest and highest grey value that count, bad pixels aside.",
        "advanced",
    )  # fmt: skip
    window: int = setting(
        11, "Edge window", "Width of the window in which the two grey levels are measured.",
        "advanced", "px", ge=3, le=51,
    )  # fmt: skip
    sigma: float = setting(
        3.0, "Edge reach", "How far an edge's grey levels spread (the paper's sigma).",
        "advanced", "px", gt=0, le=100,
    )  # fmt: skip
    lambda1: float = setting(
        1.0, "Background weight", "Higher makes objects grow (the paper's lambda1).",
        "advanced", gt=0, le=100,
    )  # fmt: skip
    lambda2: float = setting(
        1.0, "Object weight", "Higher makes objects shrink (the paper's lambda2).",
        "advanced", gt=0, le=100,
    )  # fmt: skip
    max_steps: int = setting(
        2000, "Step limit", "The solver gives up after this many steps.", "advanced",
        ge=1, le=1_000_000,
    )  # fmt: skip
    preset: Literal["default", "paper"] = setting(
        "default", "Method", "The full model (default), or the method as published (paper).",
        "paper",
    )  # fmt: skip
    solver: Literal["auto", "global", "flow"] = setting(
        "auto", "Solver", "The best outline overall (global), or the paper's gradient flow. Auto "
        "takes the flow for the published method only.", "paper",
    )  # fmt: skip
    nu: float = setting(
        0.03 * 255**2, "Length weight", "Cost of outline length in the published method, for "
        "grey values from 0 to 255 (the paper's nu).", "paper", ge=0, le=65025,
    )  # fmt: skip
    mu: float = setting(
        1.0, "Flow regularity", "Keeps the flow's level set well behaved (the paper's mu).",
        "paper", ge=0, le=100,
    )  # fmt: skip
    epsilon: float = setting(
        1.0, "Flow softness", "Width of the band in which the flow acts (the paper's epsilon).",
        "paper", gt=0, le=100,
    )  # fmt: skip
    start: float = setting(
        1.0, "Flow start", "The constant from which the flow's level set starts.",
        "paper", gt=0, le=100,
    )  # fmt: skip
    model: Model | None = setting(
        None, "Taught model", "What `teach` has learnt. It says what is an object, and of which "
        "class.", "taught",
    )  # fmt: skip

    @field_validator("intensity_range")
    @classmethod
    def _rising(cls, ends: tuple[float, float] | None) -> tuple[float, float] | None:
        if ends is not None and ends[0] >= ends[1]:
            raise ValueError("the lowest grey value must be below the highest")
        return ends


UNUSED_WITH_MODEL = frozenset(
    {
        "polarity",
        "object_width",
        "downsampling",
        "colour_weights",
        "intensity_range",
        "preset",
        "nu",
        "lambda1",
        "lambda2",
    }
)
"""The settings whose job a taught model does."""

_ONLY_IN_VERSION_1 = {"noise", "contrast", "widest_part", "edge_width", "roundness"}


def from_version_1(values: dict[str, Any]) -> dict[str, Any]:
    """Today's settings for those that release 0.1 stored."""
    values = {name: value for name, value in values.items() if name not in _ONLY_IN_VERSION_1}
    if values.get("smoothness") is None:
        values.pop("smoothness", None)
    return values

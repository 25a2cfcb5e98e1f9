"""A taught model, as plain data that is saved with the settings."""

import base64
from typing import Annotated, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, field_validator, model_validator

from napari_ldf.declared import SettingsModel

BACKGROUND = 1
MOST_CLASSES, HIGHEST_CLASS, MOST_CHANNELS = 16, 255, 64
HIDDEN = 32
"""The hidden units of each of a model's perceptrons."""

_GREY_FEATURES, _CHANNEL_FEATURES, _DEPTH_FEATURES = 88, 6, 10


class TooFewClasses(ValueError):
    """The strokes do not show two classes yet."""


class Exposure(SettingsModel):
    """How one of the taught images was exposed, in its own grey values.

    Attributes
    ----------
    low, high : the ends of its grey range.
    noise : the typical difference between neighbouring pixels.
    ranges : the ends of the grey range of each class that was painted on it.
    """

    low: float
    high: float
    noise: NonNegativeFloat
    ranges: tuple[tuple[float, float], ...] = Field(default=(), max_length=MOST_CLASSES)

    @model_validator(mode="after")
    def _rising(self) -> Self:
        if self.low >= self.high:
            raise ValueError("the lowest grey value must be below the highest")
        return self


class Model(SettingsModel):
    """What `teach` has learnt.

    Attributes
    ----------
    format : the features and the classifier that the weights belong to.
    classes : the numbers that were painted, ascending. 1 is the background.
    names : a name for each of these.
    ndim : 2 if it was taught on planes, and 3 if on volumes.
    balance : the typical range of each channel, against the widest.
    dark : whether the objects' strokes were darker than the background's.
    exposures : those of the taught images.
    widths : about how wide each class's regions are, in pixels.
    weights : a few perceptrons with one hidden layer each, as little-endian float32 in Base64.
    """

    format: int = Field(default=1, ge=1, le=1)
    classes: tuple[Annotated[int, Field(ge=1, le=HIGHEST_CLASS)], ...] = Field(
        min_length=2, max_length=MOST_CLASSES
    )
    names: tuple[Annotated[str, Field(min_length=1, max_length=200)], ...]
    ndim: int = Field(ge=2, le=3)
    balance: tuple[PositiveFloat, ...] = Field(min_length=1, max_length=MOST_CHANNELS, repr=False)
    dark: bool = Field(repr=False)
    exposures: tuple[Exposure, ...] = Field(repr=False)
    widths: tuple[Annotated[float, Field(ge=1, le=4096)], ...] = Field(repr=False)
    weights: str = Field(max_length=2**22, repr=False)

    @field_validator("names")
    @classmethod
    def _distinct(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if len({*names}) < len(names):
            raise ValueError("each class needs a name of its own")
        return names

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if list(self.classes) != sorted({*self.classes}):
            raise ValueError("the classes must be ascending")
        if len(self.classes) != len(self.names):
            raise ValueError("each class needs a name")
        try:
            whole = len(weights := self.perceptrons()) > 0 and (np.abs(weights) < 1e9).all()
            whole &= len(self.widths) == len(self.classes)
        except ValueError:
            whole = False
        if not whole:
            raise ValueError("its weights are damaged, or belong to other classes or channels")
        return self

    @property
    def channels(self) -> int:
        return len(self.balance)

    @property
    def object_classes(self) -> tuple[int, ...]:
        return tuple(number for number in self.classes if number != BACKGROUND)

    def perceptrons(self) -> np.ndarray:
        """For each: a row for each feature, the biases, a row for each class, and their biases."""
        rows = feature_count(self.channels, self.ndim) + len(self.classes) + 2
        values = np.frombuffer(base64.b64decode(self.weights, validate=True), "<f4")
        return values.astype(np.float32).reshape(-1, rows, HIDDEN)


def encoded(perceptrons: np.ndarray) -> str:
    return base64.b64encode(perceptrons.astype("<f4").tobytes()).decode()


def feature_count(channels: int, ndim: int) -> int:
    colour = _CHANNEL_FEATURES * channels * (channels > 1)
    return _GREY_FEATURES + colour + _DEPTH_FEATURES * (ndim == 3)

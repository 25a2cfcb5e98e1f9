"""The strokes from which a model was taught, as a saved file holds them."""

from pydantic import Field, PositiveInt

from napari_ldf.api.work import Packed
from napari_ldf.declared import SettingsModel
from napari_ldf.model import MOST_CLASSES


class StrokeClass(SettingsModel):
    name: str
    colour: str = Field(pattern=r"^#[0-9a-fA-F]{6}$")


class Strokes(SettingsModel):
    """The strokes on one image: 0 is unmarked, 1 background, and 2 onwards the other classes.

    Attributes
    ----------
    image : what the image was called, so that the user can be asked for it.
    axes : what its axes were taken to mean, as in `io.Layout`.
    shape, fingerprint : its shape without channels, and a hash of its first channel's values.
    """

    image: str
    axes: str = Field(pattern=r"^[TZQCYXS]{2,}$")
    shape: tuple[PositiveInt, ...] = Field(min_length=2)
    fingerprint: str
    marks: Packed


class Teaching(SettingsModel):
    """What is needed to go on teaching. Running the model needs none of it.

    Attributes
    ----------
    classes : from class 1 on.
    all_channels : whether the model sees every channel; None leaves that to the kind of image.
    """

    classes: tuple[StrokeClass, ...] = Field(min_length=2, max_length=MOST_CLASSES)
    all_channels: bool | None = None
    strokes: tuple[Strokes, ...] = ()

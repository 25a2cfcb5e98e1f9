"""What a user did to one image, as plain data that can be saved and replayed.

Coordinates are in the whole label array, which may have more axes than an engine sees.
"""

import hashlib
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat

from napari_ldf.click_settings import ClickSettings
from napari_ldf.image import as_array, is_colour
from napari_ldf.settings import Settings, SettingsModel

Point = tuple[float, ...]
Axes = Annotated[tuple[NonNegativeInt, ...], Field(min_length=2, max_length=3)]


class Run(SettingsModel):
    """Segment every plane in a box.

    Attributes
    ----------
    axes : the two or three axes that make a plane; None for all.
    box : a start and a stop for each axis; None for everything.
    settings : None for the recipe's.
    """

    action: Literal["segment"] = "segment"
    axes: Axes | None = None
    box: tuple[tuple[NonNegativeInt, NonNegativeInt], ...] | None = None
    settings: Settings | None = None


class Click(SettingsModel):
    """Outline the object at a point.

    Attributes
    ----------
    axes : the two or three axes that the engine sees; the others are fixed at `point`.
    label : the object's id; None for the next free one. An id in use has its object redone.
    include, exclude, start : as in `segment_at`.
    choice : 0 for the best outline, 1 for the first runner-up, and so on.
    local : redo the object only in the parts that `include` adds and `exclude` removes.
    follow : an axis along which the object is carried, both ways.
    settings : None for the recipe's.
    """

    action: Literal["click"] = "click"
    point: Point
    axes: Axes | None = None
    label: int | None = Field(None, ge=1, lt=2**63)
    include: tuple[Point, ...] = ()
    exclude: tuple[Point, ...] = ()
    start: tuple[Point, ...] | None = None
    choice: NonNegativeInt = 0
    local: bool = False
    follow: NonNegativeInt | None = None
    settings: ClickSettings | None = None


class Delete(SettingsModel):
    """Remove the object at a point, from the plane that `axes` span."""

    action: Literal["delete"] = "delete"
    point: Point
    axes: Axes | None = None


Step = Run | Click | Delete


class Stamp(SettingsModel):
    """Tells the image on which steps were made from every other."""

    shape: tuple[int, ...]
    spacing: tuple[PositiveFloat, ...] | None = None
    fingerprint: str


class Recipe(SettingsModel):
    """Settings for any image, and the steps that were made on one.

    Attributes
    ----------
    channel : the channel to use, by name or by number from 0.
    slices : segment a stack slice by slice, not as a volume.
    image : the image that the steps belong to; None if they are meant for any.
    """

    settings: Settings = Field(default_factory=Settings)
    click_settings: ClickSettings = Field(default_factory=ClickSettings)
    channel: NonNegativeInt | str | None = None
    slices: bool = False
    image: Stamp | None = None
    steps: tuple[Annotated[Step, Field(discriminator="action")], ...] = ()

    @property
    def has_clicks(self) -> bool:
        return not all(isinstance(step, Run) for step in self.steps)

    def made_on(self, image: Any, spacing: Any = None) -> Self:
        """A copy that remembers its image, and the pixel size along each of the labels' axes."""
        image = as_array(image)
        shape = self.label_shape(image.shape, spacing)
        stamp = {"shape": shape, "spacing": spacing, "fingerprint": self._fingerprint(image, shape)}
        return self.replace(image=stamp)

    def belongs_to(self, image: Any) -> bool:
        """Whether the steps are meant for this image."""
        if self.image is None:
            return True
        image, shape = as_array(image), self.image.shape
        return (
            image.shape[: len(shape)] == shape
            and image.ndim - len(shape) in (0, 1)
            and self._fingerprint(image, shape) == self.image.fingerprint
        )

    def label_shape(self, shape: tuple[int, ...], spacing: Any = None) -> tuple[int, ...]:
        """An image's shape without its colour axis, if it has one."""
        per_axis = [step.box if isinstance(step, Run) else step.point for step in self.steps]
        known: Any = next((each for each in [spacing, *per_axis] if each is not None), None)
        return shape[:-1] if is_colour(shape, known) else shape

    def _fingerprint(self, image: Any, shape: tuple[int, ...]) -> str:
        """A hash of the pixels around the first click, which is cheap in an image of any size."""
        points = (step.point for step in self.steps if not isinstance(step, Run))
        centre = next(points, [length // 2 for length in shape])
        box = tuple(slice(max(int(at) - 32, 0), int(at) + 32) for at in centre[: len(shape)])
        pixels = np.asarray(image[box], "<f8")
        if pixels.ndim > len(shape):
            pixels = pixels[..., :3]
        return hashlib.sha256(np.nan_to_num(pixels).tobytes()).hexdigest()[:16]

"""What a user did to one image, as plain data that can be saved and replayed.

Coordinates are in the whole label array, which may have more axes than an engine sees.
"""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from napari_ldf.analysis_settings import Analysis
from napari_ldf.api.fingerprint import fingerprint, window_at, window_fingerprint
from napari_ldf.api.strokes import Teaching
from napari_ldf.api.work import Correction, Work
from napari_ldf.click_settings import ClickSettings
from napari_ldf.image import as_array, is_colour
from napari_ldf.prior.runtime import model_version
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
    """Outline the object at a point or in a box, or correct one.

    Attributes
    ----------
    axes : the two or three axes that the engine sees; the others are fixed at `place`.
    label : the object's id; None for the next free one. An id in use has its object redone.
    point, box, include, exclude, start : as in `segment_at`.
    choice : 0 for the best outline, 1 for the first runner-up, and so on.
    local : keep the object as it is, but around the `include` and `exclude` points.
    follow : an axis along which the object is carried, both ways.
    settings : None for the recipe's.
    """

    action: Literal["click"] = "click"
    point: Point | None = None
    box: tuple[Point, Point] | None = None
    axes: Axes | None = None
    label: int | None = Field(default=None, ge=1, lt=2**63)
    include: tuple[Point, ...] = ()
    exclude: tuple[Point, ...] = ()
    start: tuple[Point, ...] | None = None
    choice: NonNegativeInt = 0
    local: bool = False
    follow: NonNegativeInt | None = None
    settings: ClickSettings | None = None

    @model_validator(mode="after")
    def _has_a_place(self) -> Self:
        if not (self.point or self.box or self.include or (self.local and self.exclude)):
            raise ValueError("a click needs a point or a box")
        return self

    @property
    def place(self) -> Point:
        """A point in the object's plane, on or near the object."""
        middle = self.box and tuple((a + b) / 2 for a, b in zip(*self.box, strict=False))
        return self.point or middle or (*self.exclude, *self.include)[0]


class Delete(SettingsModel):
    """Remove the object at a point, from the plane that `axes` span."""

    action: Literal["delete"] = "delete"
    point: Point
    axes: Axes | None = None

    @property
    def place(self) -> Point:
        return self.point


class Join(SettingsModel):
    """Give the object at `other` to the one at `point`, in the plane that `axes` span."""

    action: Literal["join"] = "join"
    point: Point
    other: Point
    axes: Axes | None = None

    @property
    def place(self) -> Point:
        return self.point


class Cut(SettingsModel):
    """Cut each object that a line crosses, in the plane or volume that `axes` span.

    Attributes
    ----------
    drawn_on : the two axes of the slice that the line lies in; None for the last two of `axes`.
    """

    action: Literal["cut"] = "cut"
    line: tuple[Point, ...] = Field(min_length=2)
    axes: Axes | None = None
    drawn_on: Axes | None = None

    @property
    def place(self) -> Point:
        return self.line[0]


Gesture = Click | Delete | Join | Cut
Step = Run | Gesture


class Stamp(SettingsModel):
    """Tells the image on which steps were made from every other.

    Attributes
    ----------
    shape, spacing : the labels' shape, and the pixel size along each of their axes, in `unit`.
    axes : what the image's axes were taken to mean, as in `io.Layout`.
    whole : whether the fingerprint covers the whole image, or one window as in version 1.
    """

    shape: tuple[PositiveInt, ...] = Field(min_length=2)
    spacing: tuple[PositiveFloat, ...] | None = None
    unit: str | None = None
    axes: str | None = None
    fingerprint: str
    whole: bool = False

    @property
    def saved_unit(self) -> str | None:
        """None where the image's own is meant: version 1 saved no unit."""
        return self.unit or ("px" if self.whole else None)


class Recipe(SettingsModel):
    """Settings for any image, and the work that was done on one.

    Attributes
    ----------
    model : the version of the fitted model with which the steps were made.
    channel : the channel to use, by name or by number from 0.
    slices : segment a stack slice by slice, not as a volume.
    analysis : the cells, rings and spots to make from the objects, and the ranges to keep.
    image : the image that the steps belong to; None if they are meant for any.
    work : the labels that the steps and any painting gave.
    others : the work on the image's other channels.
    corrections : the user's changes to this image's cells, rings and spots, by their set's name.
    teaching : the strokes and classes from which the settings' model was taught, on any image.
    """

    model: str = Field(default_factory=model_version)
    settings: Settings = Field(default_factory=Settings)
    click_settings: ClickSettings = Field(default_factory=ClickSettings)
    channel: NonNegativeInt | str | None = None
    slices: bool = False
    analysis: Analysis = Field(default_factory=Analysis)
    image: Stamp | None = None
    steps: tuple[Annotated[Step, Field(discriminator="action")], ...] = ()
    work: Work | None = None
    others: tuple["Recipe", ...] = ()
    corrections: dict[str, Correction] = Field(default_factory=dict)
    teaching: Teaching | None = None

    @property
    def has_clicks(self) -> bool:
        return not all(isinstance(step, Run) for step in self.steps)

    @property
    def has_work(self) -> bool:
        """Whether there is more to it than settings."""
        return bool(self.steps) or self.saved_work is not None

    @property
    def saved_work(self) -> Work | None:
        """`work`, unless its image or some of its steps were taken out of the recipe."""
        intact = self.image and self.work and self.work.steps <= len(self.steps)
        return self.work if intact else None

    @property
    def last_run(self) -> Run | None:
        """The last run among the steps, with the settings that it stands for."""
        return self._last_run(self.steps)

    @property
    def pending_steps(self) -> tuple[Step, ...]:
        """The steps whose results are not saved. A run whose settings were edited is one."""
        if (work := self.saved_work) is None:
            return self.steps
        last, later = self._last_run(self.steps[: work.steps]), self.steps[work.steps :]
        return later if last is None or last.settings == work.settings else (last, *later)

    @property
    def notice(self) -> str | None:
        """What to tell the user, if replaying may not give the outlines that they saw."""
        if self.model == model_version() or not self.steps or self.saved_work is not None:
            return None
        return (
            "the file holds steps but no labels, and was made with another model, so its outlines "
            "are computed anew and may differ"
        )

    def replace(self, **changes: Any) -> Self:
        """A checked copy. It has no labels if the steps that led to them are changed."""
        copy = super().replace(**changes)
        if self.work is None or "work" in changes:
            return copy
        old, new = (
            [step.model_dump(exclude={"settings"}) for step in each.steps[: self.work.steps]]
            for each in (self, copy)
        )
        return copy if old == new else copy.replace(work=None)

    def made_on(
        self, image: Any, spacing: Any = None, unit: str | None = None, axes: str | None = None
    ) -> Self:
        """A copy that remembers its image, and the pixel size along each of the labels' axes."""
        image = as_array(image)
        shape = self.label_shape(image.shape, spacing)
        if axes is not None:
            shape = image.shape[: len(axes.replace("C", "").replace("S", ""))]
        stamp = {"shape": shape, "spacing": spacing, "unit": unit, "axes": axes, "whole": True}
        stamp["fingerprint"] = pixels = fingerprint(image, shape)
        same = self.image is not None and self.image.fingerprint == pixels
        return self.replace(image=stamp, work=self.work if same else None)

    def with_work(self, work: Work) -> Self:
        """A copy that holds the labels which its steps have led to."""
        last = self.last_run
        return self.replace(
            work=work.replace(steps=len(self.steps), settings=last and last.settings)
        )

    def belongs_to(self, image: Any) -> bool:
        """Whether the work is meant for this image."""
        if self.image is None:
            return True
        image, shape = as_array(image), self.image.shape
        if image.shape[: len(shape)] != shape or image.ndim - len(shape) not in (0, 1):
            return False
        if self.image.whole:
            return fingerprint(image, shape) == self.image.fingerprint
        return window_fingerprint(self._window(image)) == self.image.fingerprint

    def is_distinct(self, image: Any) -> bool:
        """Whether no other image could pass for this one, to which the recipe belongs.

        Version 1 looked at one window, and many images are blank there.
        """
        if self.image is None or self.image.whole:
            return self.image is not None
        pixels = self._window(as_array(image))
        return bool((pixels != pixels[(0,) * len(self.image.shape)]).any())

    def spelt_out(self, step: Any) -> Any:
        """A step that holds the settings which it stands for."""
        if not isinstance(step, Run | Click) or step.settings is not None:
            return step
        return step.replace(
            settings=self.settings if isinstance(step, Run) else self.click_settings
        )

    def label_shape(self, shape: tuple[int, ...], spacing: Any = None) -> tuple[int, ...]:
        """An image's shape without its axis of colours or of a taught model's channels."""
        per_axis = [step.box if isinstance(step, Run) else step.place for step in self.steps]
        saved = self.image.shape if self.image and self.saved_work else None
        known: Any = next((each for each in [spacing, saved, *per_axis] if each is not None), None)
        model = self.settings.model
        if model is not None and len(shape) > 2 and 1 < model.channels == shape[-1]:
            return shape[:-1] if known is None or len(known) < len(shape) else shape
        return shape[:-1] if is_colour(shape, known) else shape

    def _last_run(self, steps: tuple[Step, ...]) -> Run | None:
        last = next((step for step in reversed(steps) if isinstance(step, Run)), None)
        return last and self.spelt_out(last)

    def _window(self, image: Any) -> Any:
        assert self.image is not None
        shape = self.image.shape
        points = (step.place for step in self.steps if not isinstance(step, Run))
        return window_at(image, next(points, [length // 2 for length in shape])[: len(shape)])

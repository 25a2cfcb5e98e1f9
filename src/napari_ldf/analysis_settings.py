"""What is done with objects once they are found, as plain data that can be saved."""

import re
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, model_validator

from napari_ldf.settings import Settings, SettingsModel

OBJECTS = "objects"
FAMILY = (OBJECTS, "cells", "cytoplasm", "ring")
"""The sets whose members share their ids: a nucleus, its cell, its cytoplasm and its ring."""
_RESERVED = (*FAMILY, "measurements", "summary", "frames", "branches", "classes")
# The power of length in each column that has one.
POWERS = {
    "area": 2, "surface_area": 2, "volume": 3, "perimeter": 1, "major_axis": 1, "minor_axis": 1,
    "intermediate_axis": 1, "feret_max": 1, "length": 1, "mean_width": 1, "centroid_z": 1,
    "centroid_y": 1, "centroid_x": 1,
}  # fmt: skip
_RATIOS = ("pixels", "circularity", "sphericity", "solidity", "branches")

Channel = NonNegativeInt | str


class Range(SettingsModel):
    """Keep, or `drop`, the members of a set whose `column` lies from `low` to `high`."""

    of: str = OBJECTS
    column: str
    low: float | None = None
    high: float | None = None
    drop: bool = False

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low is not None and self.high is not None and self.low > self.high:
            raise ValueError(f"the range of {self.column} ends before it starts")
        return self

    @property
    def is_for_debris(self) -> bool:
        """Whether it goes by size or shape. What fails another range is real, but not wanted."""
        sized = self.column in POWERS and not self.column.startswith("centroid")
        return self.of == OBJECTS and (sized or self.column in _RATIOS)


class Cells(SettingsModel):
    """Grow the objects into cells, as `grow` does. Without a channel, in the segmented one."""

    channel: Channel | None = None
    borders: Literal["auto", "dark", "bright"] = "auto"
    reach: PositiveFloat | None = None


class Ring(SettingsModel):
    """A band along each object's outline, as `rings` makes."""

    width: NonNegativeFloat
    inside: NonNegativeFloat = 0


class Spots(SettingsModel):
    """Segment a channel, and count what is found in each object and cell."""

    name: str = Field("spots", pattern=r"^[A-Za-z][A-Za-z0-9_]{0,39}$")
    channel: Channel | None = None
    settings: Settings = Field(default_factory=Settings)


class Analysis(SettingsModel):
    """The further objects to make, the ranges to keep, and the optional columns.

    Attributes
    ----------
    channels : names for a file's channels, in its order.
    unit : the unit of the lengths in here; None for that of the results.
    """

    channels: tuple[str, ...] = ()
    unit: str | None = None
    cells: Cells | None = None
    cytoplasm: bool = False
    ring: Ring | None = None
    spots: tuple[Spots, ...] = ()
    keep: tuple[Range, ...] = ()
    skeleton: bool = False
    stains: bool = False

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        names = [*_RESERVED, *(spots.name.lower() for spots in self.spots)]
        if len({*names}) < len(names):
            raise ValueError(f"spots need names of their own, other than {', '.join(_RESERVED)}")
        if self.cytoplasm and self.cells is None:
            raise ValueError("cytoplasm needs cells")
        for each in self.keep:
            if each.of not in self.sets:
                raise ValueError(f"a range is for {each.of}, but the job makes none")
        return self

    @property
    def sets(self) -> list[str]:
        """The name of each set of objects, the segmented ones first."""
        made = zip(FAMILY, (True, self.cells is not None, self.cytoplasm, self.ring), strict=True)
        return [*(name for name, step in made if step), *(spots.name for spots in self.spots)]

    @property
    def further_channels(self) -> list[Channel]:
        """The channels that cells are grown in and spots are found in."""
        cells = None if self.cells is None else self.cells.channel
        return [each for each in (cells, *(s.channel for s in self.spots)) if each is not None]

    @property
    def has_lengths(self) -> bool:
        reach = self.cells is not None and self.cells.reach is not None
        return reach or self.ring is not None or any(each.column in POWERS for each in self.keep)

    def scaled(self, factor: float, unit: str | None) -> Self:
        """A copy whose lengths are `factor` times as large, in `unit`."""

        def times(part: Any, power: int, *names: str) -> Any:
            known = [name for name in names if part is not None and part[name] is not None]
            return part.replace(**{n: part[n] * factor**power for n in known}) if known else part

        return self.replace(
            unit=unit,
            cells=times(self.cells, 1, "reach"),
            ring=times(self.ring, 1, "width", "inside"),
            keep=[times(each, POWERS.get(each.column, 0), "low", "high") for each in self.keep],
        )

    def with_sets(self, **changes: Any) -> Self:
        """A copy with other cells, ring or spots, less whatever needed those that are gone."""
        changes = {"cytoplasm": self.cytoplasm, **changes}
        changes["cytoplasm"] &= changes.get("cells", self.cells) is not None
        changed = self.replace(keep=(), **changes)
        gone = {*self.sets} - {*changed.sets}
        columns = tuple(f"{name}_" for name in gone)
        ranges = [r for r in self.keep if r.of not in gone and not r.column.startswith(columns)]
        return changed.replace(keep=ranges)

    def renamed(self, old: str, new: str) -> Self:
        """A copy in which a channel has another name."""

        def step(each: Any) -> Any:
            return each.replace(channel=new) if each is not None and each.channel == old else each

        column = re.compile(rf"(.*intensity_[a-z]+_){re.escape(old)}", re.DOTALL)
        matches = [(each, column.fullmatch(each.column)) for each in self.keep]
        keep = [each.replace(column=match[1] + new) if match else each for each, match in matches]
        return self.replace(cells=step(self.cells), spots=[*map(step, self.spots)], keep=keep)

    def without_lengths(self) -> Self:
        cells = None if self.cells is None else self.cells.replace(reach=None)
        rest = self.with_sets(ring=None, cells=cells)
        return rest.replace(keep=[each for each in rest.keep if each.column not in POWERS])

    def without(self, name: str) -> Self:
        """A copy that does not make one of its sets."""
        if name in FAMILY:
            return self.with_sets(**{name: False if name == "cytoplasm" else None})
        return self.with_sets(spots=[each for each in self.spots if each.name != name])

    def with_spots(self, channel: Channel | None, settings: Settings | None = None) -> Self:
        """A copy that counts one more channel's spots, under a name that is still free."""
        taken = {spots.name.lower() for spots in self.spots}
        word = re.sub("[^A-Za-z0-9]+", "_", str(channel))[:24]
        options = ["spots", f"spots_{word}", *(f"spots_{word}_{n}" for n in range(len(taken)))]
        name = next(option for option in options if option.lower() not in taken)
        spots = Spots(name=name, channel=channel, settings=settings or Settings())
        return self.replace(spots=(*self.spots, spots))

"""The base of all plain data that users declare, save and load."""

from collections.abc import Iterable
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator


class SettingsModel(BaseModel):
    """Frozen, checked settings that unpack with ``**``."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _automatic(cls, values: Any) -> Any:
        """Files and flags may say "auto" for None."""
        if not isinstance(values, dict):
            return values
        optional = (name for name, field in cls.model_fields.items() if field.default is None)
        words = (name for name in optional if isinstance(values.get(name), str))
        return values | {name: None for name in words if values[name] == "auto"}

    @classmethod
    def checked(cls, **values: Any) -> Self:
        """Build settings, naming each unknown key or bad value in one ``ValueError``."""
        try:
            return cls(**values)
        except ValidationError as error:
            first_of_each = {each["loc"][:1]: each for each in reversed(error.errors())}
            causes = (complaint(each, place, "setting") for place, each in first_of_each.items())
            raise ValueError("; ".join(causes)) from None

    def replace(self, **changes: Any) -> Self:
        """A checked copy with some values changed."""
        return self.checked(**{**dict(self), **changes})

    def keys(self) -> Iterable[str]:
        return type(self).model_fields.keys()

    def __getitem__(self, name: str) -> Any:
        return self.__dict__[name]


def complaint(error: Any, place: Iterable[str | int], noun: str) -> str:
    """One of pydantic's errors, in plain words."""
    name = ".".join(map(str, place)) or "settings"
    if error["type"] == "extra_forbidden":
        return f"unknown {noun} {name!r}"
    if error["type"] == "missing":
        return f"{name} is missing"
    return f"bad value {error['input']!r:.80} for {name}: {error['msg'].lower()}"

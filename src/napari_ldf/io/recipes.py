"""The saved file of settings and work."""

import json
import os
from collections import Counter
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from napari_ldf.analysis_settings import Analysis
from napari_ldf.api.steps import Recipe, Run, Step
from napari_ldf.declared import complaint
from napari_ldf.io.atomic import atomic
from napari_ldf.settings import from_version_1

VERSION = 2
_LARGEST_FILE = 2**30
_LISTS = ("steps", "others")


def save_recipe(path: str | os.PathLike, recipe: Recipe, overwrite: bool = False) -> None:
    """Write settings and work as JSON: a line for each setting, each step and the labels."""
    if not isinstance(recipe, Recipe):
        raise ValueError("only a Recipe can be saved; for settings, pass Recipe(settings=...)")
    entries = []
    for key, value in {"version": VERSION, **_values(recipe)}.items():
        if key in _LISTS:
            text = "[" + ",".join(f"\n  {json.dumps(item)}" for item in value) + "\n]"
        elif isinstance(value, dict):
            lines = (f"\n  {json.dumps(name)}: {_line(item)}" for name, item in value.items())
            text = "{" + ",".join(lines) + "\n}"
        else:
            text = _line(value)
        entries.append(f'\n"{key}": {text}'.replace("\n", "\n  "))
    content = f"{{{','.join(entries)}\n}}\n".encode()
    if len(content) > _LARGEST_FILE:
        raise ValueError("these labels are too large for a settings file; export them instead")
    with atomic(Path(path), overwrite) as draft:
        draft.write_bytes(content)


def _line(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _values(recipe: Recipe) -> dict[str, Any]:
    optional = {"work", "analysis", "corrections", "teaching"}
    values = recipe.model_dump(mode="json", exclude={*_LISTS, *optional})
    if recipe.analysis != Analysis():
        values["analysis"] = recipe.analysis.model_dump(mode="json")
    values["steps"] = [_brief(step, recipe) for step in recipe.steps]
    if recipe.saved_work is not None:
        values["work"] = recipe.saved_work.model_dump(mode="json")
    if recipe.image and recipe.corrections:
        values |= recipe.model_dump(mode="json", include={"corrections"})
    if recipe.teaching is not None:
        values |= recipe.model_dump(mode="json", include={"teaching"})
    if recipe.others:
        values["others"] = [_values(other) for other in recipe.others]
    return values


def _brief(step: Step, recipe: Recipe) -> dict[str, Any]:
    """A step without its defaults. Its settings are written in full, or not at all."""
    values = step.model_dump(mode="json", exclude_defaults=True, exclude={"settings"})
    settings = getattr(step, "settings", None)
    usual = recipe.settings if isinstance(step, Run) else recipe.click_settings
    if settings is not None and settings != usual:
        values["settings"] = settings.model_dump(mode="json")
    return {"action": step.action, **values}


def load_recipe(path: str | os.PathLike) -> Recipe:
    """Read settings and work. An unknown key or a bad value is named in a ``ValueError``."""
    path = Path(path)
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise ValueError("it is far too large for a settings file")
        values = json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
        if not isinstance(values, dict) or "version" not in values:
            raise ValueError(f'it is not a settings file: it has no "version": {VERSION}')
        if (version := values.pop("version")) in (1, "1"):
            values = _from_version_1(values)
        elif version not in (VERSION, str(VERSION)):
            raise ValueError(f"its version is {version!r}, and only versions 1 and 2 can be read")
        return Recipe.model_validate(values)
    except ValidationError as error:
        cause = "; ".join(map(_complaint, error.errors()[:10]))
    except json.JSONDecodeError as error:
        cause = f"it is not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}"
    except (UnicodeDecodeError, RecursionError):
        cause = "it is not JSON text in UTF-8"
    except ValueError as error:
        cause = str(error)
    raise ValueError(f"cannot load {path.name}: {cause}")


def _from_version_1(values: dict[str, Any]) -> dict[str, Any]:
    """Bring the settings up to date, wherever they stand. What is malformed is named later."""

    def migrated(holder: dict[str, Any]) -> dict[str, Any]:
        settings = holder.get("settings")
        return (
            holder | {"settings": from_version_1(settings)}
            if isinstance(settings, dict)
            else holder
        )

    if isinstance(values.get("steps"), list):
        values["steps"] = [
            migrated(step) if isinstance(step, dict) and step.get("action") == "segment" else step
            for step in values["steps"]
        ]
    return {"model": "0.1", **migrated(values)}


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values = dict(pairs)
    if len(values) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"the key {key!r} is given twice")
    return values


def _complaint(error: Any) -> str:
    if error["type"].startswith("union_tag"):
        place = ".".join(map(str, error["loc"]))
        action = error["input"].get("action") if isinstance(error["input"], dict) else None
        known = "segment, click, delete, join or cut"
        return f"bad value {action!r} for {place}.action: it must be {known}"
    return complaint(error, error["loc"], "key")

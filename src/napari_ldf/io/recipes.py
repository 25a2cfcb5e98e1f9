"""The saved file of settings and clicks."""

import json
import os
import re
from collections import Counter
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from napari_ldf.api.steps import Recipe, Run, Step
from napari_ldf.io.atomic import atomic

VERSION = 1
_LARGEST_FILE = 64 * 2**20


def save_recipe(path: str | os.PathLike, recipe: Recipe, overwrite: bool = False) -> None:
    """Write settings and clicks as JSON: a line for each setting, and a line for each step."""
    if not isinstance(recipe, Recipe):
        raise ValueError("only a Recipe can be saved; for settings, pass Recipe(settings=...)")
    values = {"version": VERSION, **recipe.model_dump(mode="json", exclude={"steps"})}
    text = json.dumps(values, indent=2, ensure_ascii=False).removesuffix("\n}")
    text = re.sub(r"\[\n[^]]*\]", lambda numbers: json.dumps(json.loads(numbers[0])), text)
    steps = ",".join(f"\n    {json.dumps(_brief(step, recipe))}" for step in recipe.steps)
    with atomic(Path(path), overwrite) as draft:
        draft.write_text(f'{text},\n  "steps": [{steps}\n  ]\n}}\n', "utf-8")


def _brief(step: Step, recipe: Recipe) -> dict[str, Any]:
    """A step without its defaults. Its settings are written in full, or not at all."""
    values = step.model_dump(mode="json", exclude_defaults=True, exclude={"settings"})
    settings = getattr(step, "settings", None)
    usual = recipe.settings if isinstance(step, Run) else recipe.click_settings
    if settings is not None and settings != usual:
        values["settings"] = settings.model_dump(mode="json")
    return {"action": step.action, **values}


def load_recipe(path: str | os.PathLike) -> Recipe:
    """Read settings and clicks. An unknown key or a bad value is named in a ``ValueError``."""
    path = Path(path)
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise ValueError("it is far too large for a settings file")
        values = json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
        if not isinstance(values, dict) or "version" not in values:
            raise ValueError(f'it is not a settings file: it has no "version": {VERSION}')
        if (version := values.pop("version")) not in (VERSION, str(VERSION)):
            raise ValueError(f"its version is {version!r}, and only version {VERSION} can be read")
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


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values = dict(pairs)
    if len(values) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"the key {key!r} is given twice")
    return values


def _complaint(error: Any) -> str:
    place = ".".join(map(str, error["loc"]))
    if error["type"] == "extra_forbidden":
        return f"unknown key {place!r}"
    if error["type"] == "missing":
        return f"{place} is missing"
    if error["type"].startswith("union_tag"):
        action = error["input"].get("action") if isinstance(error["input"], dict) else None
        return f"bad value {action!r} for {place}.action: it must be segment, click or delete"
    return f"bad value {error['input']!r:.80} for {place}: {error['msg'].lower()}"

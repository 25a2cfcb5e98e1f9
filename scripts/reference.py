"""Rewrite the tables in docs/settings.md from the settings' declarations."""

import json
import typing
from pathlib import Path

from napari_ldf import ClickSettings, Settings

PAGE = Path(__file__).resolve().parent.parent / "docs" / "settings.md"
MARK = "<!-- Written by scripts/reference.py from here on. -->\n"


def allowed(field):
    if typing.get_origin(field.annotation) is typing.Literal:
        return ", ".join(typing.get_args(field.annotation))
    signs = {"gt": ">", "ge": "≥", "le": "≤"}
    bounds = [
        (sign, getattr(b, name, None)) for b in field.metadata for name, sign in signs.items()
    ]
    return ", ".join(f"{sign} {value}" for sign, value in bounds if value is not None)


def table(model):
    lines = ["| Name | In the widget | Default | Allowed | Meaning |", "|---|---|---|---|---|"]
    for name, field in model.model_fields.items():
        default = "`None`" if field.default is None else json.dumps(field.default).strip('"')
        cells = f"`{name}`", field.title, default, allowed(field), field.description
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def page():
    head = PAGE.read_text("utf-8").partition(MARK)[0]
    parts = "## One button", table(Settings), "## One click", table(ClickSettings)
    return head + MARK + "".join(f"\n{part}\n" for part in parts)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")

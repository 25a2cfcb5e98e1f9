"""Measurements as CSV text. pandas is not used: importing it takes as long as a small run."""

import csv
import io
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

# With this mark, spreadsheets read names and "µm" as UTF-8.
ENCODING = "utf-8-sig"
_FORMULA = ("=", "+", "-", "@", "\t", "\r")


def plain_text(text: str) -> str:
    """Text that a spreadsheet will not take for a formula."""
    text = text.encode(errors="replace").decode()  # a file's name need not be valid Unicode
    return "'" + text if text.lstrip(" ").startswith(_FORMULA) else text


def csv_text(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def cells(columns: Mapping[str, Any]) -> Iterable[tuple[str, ...]]:
    """The rows of a table, as text. A column given as a string has that text in every row."""
    count = len(columns["label"])
    return zip(*(_cells(column, count) for column in columns.values()), strict=True)


def _cells(column: np.ndarray | str, count: int) -> list[str]:
    if isinstance(column, str):
        return [plain_text(column)] * count
    if column.dtype.kind != "f":
        return list(map(str, column.tolist()))
    return [f"{value:.9g}" if value == value else "" for value in column.tolist()]

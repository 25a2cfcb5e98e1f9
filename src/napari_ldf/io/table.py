"""Measurements as CSV text. pandas is not used: importing it takes as long as a small run."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TextIO

import numpy as np

from napari_ldf.measuring.planes import row_count

# With this mark, spreadsheets read names and "µm" as UTF-8.
ENCODING = "utf-8-sig"
_FORMULA = ("=", "+", "-", "@", "\t", "\r")
# Rows that are held as text at one time.
_ROWS = 10_000


def plain_text(text: str) -> str:
    """Text that a spreadsheet will not take for a formula."""
    text = text.encode(errors="replace").decode()  # a file's name need not be valid Unicode
    return "'" + text if text.lstrip(" ").startswith(_FORMULA) else text


def merged_header(headers: Iterable[Sequence[str]]) -> list[str]:
    """Every column of several tables. A new one goes before the next that is known already."""
    merged: list[str] = []
    for header in dict.fromkeys(map(tuple, headers)):
        place = len(merged)
        for name in reversed(header):
            if name in merged:
                place = merged.index(name)
            else:
                merged.insert(place, name)
    return merged


def write_rows(file: TextIO, columns: Mapping[str, Any], header: bool) -> None:
    """Write a table. A column given as a string has that text in every row."""
    writer, count = csv.writer(file), row_count(columns)
    if header:
        writer.writerow(map(plain_text, columns))
    for start in range(0, count, _ROWS):
        rows = slice(start, min(start + _ROWS, count))
        writer.writerows(zip(*(_cells(column, rows) for column in columns.values()), strict=True))


def _cells(column: np.ndarray | str, rows: slice) -> list[str]:
    if isinstance(column, str):
        return [plain_text(column)] * (rows.stop - rows.start)
    if column.dtype == object:
        return list(map(plain_text, column[rows]))
    if column.dtype.kind != "f":
        return list(map(str, column[rows].tolist()))
    return [f"{value:.9g}" if value == value else "" for value in column[rows].tolist()]

"""Timings, results as Markdown, and writing results into the manual.

    python -m benchmarks.accuracy FOLDER | python -m benchmarks.tables

A benchmark prints each result between ``<!-- NAME -->`` and ``<!-- /NAME -->``. This command
copies it to the one place in the manual that has the same two markers.
"""

import re
import sys
import timeit
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MARKED = re.compile(r"<!-- ([\w-]+) -->.*?<!-- /\1 -->", re.DOTALL)
HEADER = "Work", "Ours", "Peer", "Ratio", "Target"


def seconds(job: Callable[[], object], repeats: int = 3) -> float:
    """The shortest of several runs."""
    return min(timeit.repeat(job, number=1, repeat=repeats))


def in_turns(*jobs: Callable[[], object], rounds: int = 5) -> list[float]:
    """Each job's shortest time. They take turns, so a slow spell of the machine hits them alike."""
    times = [[seconds(job, 2) for job in jobs] for _ in range(rounds)]
    return [min(each) for each in zip(*times, strict=True)]


def comparison(work: str, ours: float, peer: float, target: str) -> list[str]:
    """A row for `HEADER`, from times in seconds."""
    return [work, f"{ours * 1000:.1f} ms", f"{peer * 1000:.1f} ms", f"{ours / peer:.3g}", target]


def markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A table with floats to three decimals, and None as an empty cell."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {cells(line)} |" for line in lines)


def cells(values: Iterable[object]) -> str:
    """Neighbouring cells of one row."""
    return " | ".join(map(_cell, values))


def _cell(value: object) -> str:
    if value is None:
        return ""
    return f"{value:.3f}" if isinstance(value, float) else str(value)


def publish(name: str, text: str) -> None:
    """Print a result for the manual: a table, or one line that goes inside a sentence or a row."""
    gap = "\n\n" if "\n" in text else ""
    print(f"<!-- {name} -->{gap}{text}{gap}<!-- /{name} -->\n", flush=True)


def write(output: str, pages: Sequence[Path]) -> list[str]:
    """Copy the marked results into the pages, and return the names that have no place there."""
    results = {found[1]: found[0] for found in MARKED.finditer(output)}
    for page in pages:
        old = page.read_text("utf-8")
        new = MARKED.sub(lambda found: results.pop(found[1], found[0]), old)
        if new != old:
            page.write_text(new, "utf-8")
    return list(results)


if __name__ == "__main__":
    printed = sys.stdin.read()
    print(printed, end="")
    if homeless := write(printed, PAGES):
        sys.exit(f"The manual has no markers for {', '.join(homeless)}.")

"""Timings, and results as Markdown."""

import timeit
from collections.abc import Callable, Iterable, Sequence

HEADER = "Work", "Ours", "Peer", "Ratio", "Target"


def seconds(job: Callable[[], object], repeats: int = 3) -> float:
    """The shortest of several runs."""
    return min(timeit.repeat(job, number=1, repeat=repeats))


def comparison(work: str, ours: float, peer: float, target: str) -> list[str]:
    """A row for `HEADER`, from times in seconds."""
    return [work, f"{ours * 1000:.1f} ms", f"{peer * 1000:.1f} ms", f"{ours / peer:.3g}", target]


def markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A table with floats to three decimals, and None as an empty cell."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(_cell, line)) + " |" for line in lines)


def _cell(value: object) -> str:
    if value is None:
        return ""
    return f"{value:.3f}" if isinstance(value, float) else str(value)

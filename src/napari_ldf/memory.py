"""How much memory a job may take."""

from collections.abc import Iterator
from pathlib import Path

from napari_ldf.model import Model

# The level-set engine's peak, for each pixel of its input.
ENGINE_BYTES = 40
_ALWAYS_FITS = 64 * 2**20
_OWN_CGROUPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def engine_bytes(model: Model | None) -> int:
    """The peak for each pixel, with a taught model or without."""
    return ENGINE_BYTES + (0 if model is None else 40 + 4 * (model.channels + len(model.classes)))


def available_memory() -> int:
    """Bytes that this process can still take without swapping, or passing a limit set on it."""
    import psutil

    room = psutil.virtual_memory().available
    if limits := list(_cgroup_limits()):
        room = min(room, min(limits) - psutil.Process().memory_info().rss)
    if hasattr(psutil, "RLIMIT_AS"):  # ulimit -v, as on shared machines
        process = psutil.Process()
        if (soft := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
            room = min(room, soft - process.memory_info().vms)
    return room


def _cgroup_limits() -> Iterator[int]:
    """The limits on the process's control group and on each above it, as Slurm and Docker set."""
    for line in _text_of(_OWN_CGROUPS).splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        # Version 1 has a tree for each controller, and version 2 has one without a name.
        name = "memory.limit_in_bytes" if controllers else "memory.max"
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            if (limit := _text_of(_CGROUPS / controllers / folder / name)).isdigit():
                yield int(limit)


def _text_of(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""


def fits_in_memory(size: int) -> bool:
    """Whether `size` more bytes leave a fifth of the free memory to other programs."""
    return size <= _ALWAYS_FITS or size <= 0.8 * available_memory()

"""How much memory a job may take."""

from pathlib import Path

# The level-set engine's peak, for each pixel of its input.
ENGINE_BYTES = 40
_ALWAYS_FITS = 64 * 2**20
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def available_memory() -> int:
    """Bytes that this process can still take without swapping, or passing a limit set on it."""
    import psutil

    room = psutil.virtual_memory().available
    for path in map(Path, _CONTAINER_LIMITS):
        if path.is_file() and (limit := path.read_text().strip()).isdigit():
            room = min(room, int(limit) - psutil.Process().memory_info().rss)
    if hasattr(psutil, "RLIMIT_AS"):  # ulimit -v, as on shared machines
        process = psutil.Process()
        if (soft := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
            room = min(room, soft - process.memory_info().vms)
    return room


def fits_in_memory(size: int) -> bool:
    """Whether `size` more bytes leave a fifth of the free memory to other programs."""
    return size <= _ALWAYS_FITS or size <= 0.8 * available_memory()

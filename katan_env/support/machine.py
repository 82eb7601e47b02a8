"""What this process may use of the machine: its cores, its memory and optional libraries."""

import importlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

_CGROUPS, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
# By the controller that a line of the latter names, which in version 2 is none: the files of the
# limit and of the use, and the prefix in memory.stat of the figures that cover groups within.
_MEMORY_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


class Memory(NamedTuple):
    total: int  # bytes
    available: int


def usable_cores() -> int:
    """No more than the CPU affinity and a container's quota allow."""
    import loky  # slow to import, and most programs never ask

    return int(loky.cpu_count())


def usable_memory() -> Memory:
    """No more than the cgroups allow, by which Docker, Kubernetes and SLURM limit a job."""
    import psutil

    host = psutil.virtual_memory()
    limits = [Memory(host.total, host.available), *_cgroup_limits()]
    return Memory(min(each.total for each in limits), min(each.available for each in limits))


def _cgroup_limits() -> Iterator[Memory]:
    """Of this process's group, and of each around it. A container sees its own as the root."""
    for line in _lines_of(_OWN_CGROUPS):
        _, controllers, path = line.split(":", 2)
        for controller in _MEMORY_FILES.keys() & controllers.split(","):
            limit_file, use_file, prefix = _MEMORY_FILES[controller]
            for group in (own := Path(path.lstrip("/")), *own.parents):
                folder = _CGROUPS / controllers / group
                with suppress(OSError, ValueError):  # it has no limit, or is not visible here
                    limit = int((folder / limit_file).read_text())
                    used = int((folder / use_file).read_text())
                    stats = dict(map(str.split, _lines_of(folder / "memory.stat")))
                    # Cached files count as used, but make way for whatever needs the room.
                    cached = (stats.get(f"{prefix}{it}_file", 0) for it in ("active", "inactive"))
                    yield Memory(limit, max(limit - used + sum(map(int, cached)), 0))


def _lines_of(file: Path) -> list[str]:
    with suppress(OSError):
        return file.read_text(errors="surrogateescape").splitlines()
    return []


class MissingExtra(ImportError):
    """An optional library is not installed. The message gives the command that installs it."""


def require(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtra(
            f"this needs {error.name}, which comes with the {extra} extra; "
            f'in the project\'s folder, run: pip install ".[{extra}]"'
        ) from None

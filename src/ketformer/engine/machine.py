"""The memory and the cores that this process may use, within the limits of its container or batch job.

On Linux those are control groups (cgroups) of version 1 or 2. They nest, and the limit of every ancestor applies.
"""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

import joblib
import psutil

_PROCESS = Path("/proc/self")
_ABSENT = OSError, ValueError  # a group has no such file, or has "max" in it

# For each version: the limit's file, the usage's file, and the prefix of whole-subtree entries in memory.stat.
_MEMORY_FILES = ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"), ("memory.max", "memory.current", "")


def _lines(file: Path) -> list[str]:
    try:
        return file.read_text(errors="surrogateescape").splitlines()
    except OSError:
        return []


def _groups(controller: str) -> Iterator[Path]:
    """The folders of this process's groups for `controller`, and of all their ancestors that it can see."""
    entries = (line.split(":", 2) for line in _lines(_PROCESS / "cgroup"))
    paths = {name: PurePosixPath(path) for _, names, path in entries for name in names.split(",")}  # "" is version 2
    for line in filter(lambda line: " - cgroup" in line, _lines(_PROCESS / "mountinfo")):
        fields = [re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), field) for field in line.split(" ")]
        root, mount, kind, options = fields[3], fields[4], fields[-3], fields[-1].split(",")
        name = "" if kind == "cgroup2" else controller if kind == "cgroup" and controller in options else None
        if name in paths and paths[name].is_relative_to(root):
            inside = paths[name].relative_to(root)
            yield from (Path(mount, own) for own in (inside, *inside.parents))


def _memory_left() -> Iterator[int]:
    for group in _groups("memory"):
        for limit, usage, prefix in _MEMORY_FILES:
            with suppress(*_ABSENT):
                left = int((group / limit).read_text())
                counts = dict(map(str.split, _lines(group / "memory.stat")))
                # The system drops cached files before it kills a process.
                cached = sum(int(counts.get(f"{prefix}{kind}_file", 0)) for kind in ("active", "inactive"))
                yield left - max(0, sum(map(int, _lines(group / usage))) - cached)
    if psutil.LINUX and (address_space := psutil.Process().rlimit(psutil.RLIMIT_AS)[0]) >= 0:  # ulimit -v
        yield address_space - psutil.Process().memory_info().vms


def free_host_bytes() -> int:
    return max(0, min([psutil.virtual_memory().available, *_memory_left()]))


def _core_quotas() -> Iterator[int]:
    for group in _groups("cpu"):
        for names in ["cpu.cfs_quota_us", "cpu.cfs_period_us"], ["cpu.max"]:
            with suppress(*_ABSENT):
                quota, period = (int(word) for name in names for word in (group / name).read_text().split())
                if quota > 0:
                    yield math.ceil(quota / period)


@cache
def n_cores() -> int:
    """joblib knows the process's affinity, but only the quota of the outermost group."""
    return min([joblib.cpu_count(), *_core_quotas()])

"""Refuse a computation before it allocates more memory than there is."""

from pathlib import Path

import jax
import psutil

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def available_bytes() -> int:
    if stats := jax.devices()[0].memory_stats():  # accelerators only
        return stats["bytes_limit"] - stats["bytes_in_use"]
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else "max"
    return min(psutil.virtual_memory().available, 2**63 if limit == "max" else int(limit), _unused_address_space())


def _unused_address_space() -> int:
    """What `ulimit -v` leaves."""
    process = psutil.Process()
    limit = process.rlimit(psutil.RLIMIT_AS)[0] if psutil.LINUX else -1
    return 2**63 if limit < 0 else limit - process.memory_info().vms


def require_memory(n_bytes: float, purpose: str, remedy: str) -> None:
    if n_bytes > (available := available_bytes()):
        raise MemoryError(
            f"{purpose} needs about {n_bytes / 1e9:,.1f} GB of memory, but {available / 1e9:,.1f} GB is free. {remedy}"
        )

"""Refuse a computation before it allocates more memory than there is."""

import jax

from ketformer.engine.machine import free_host_bytes


def available_bytes() -> int:
    if stats := jax.devices()[0].memory_stats():  # accelerators only
        return stats["bytes_limit"] - stats["bytes_in_use"]
    return free_host_bytes()


def require_memory(n_bytes: float, purpose: str, remedy: str) -> None:
    if n_bytes > (available := available_bytes()):
        raise MemoryError(
            f"{purpose} needs about {n_bytes / 1e9:,.1f} GB of memory, but {available / 1e9:,.1f} GB is free. {remedy}"
        )

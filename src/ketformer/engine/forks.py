"""Refuse to compute in a forked process, where JAX would wait for ever on threads that only its parent has."""

import os
from functools import cache


@cache
def _first_process() -> int:
    """A forked process inherits this cache, and a spawned one starts with it empty."""
    return os.getpid()


def refuse_forked_process() -> None:
    """Call this before using JAX. A process that was forked before the first call is safe, and passes."""
    if _first_process() != os.getpid():
        raise RuntimeError(
            "This process was forked from one that had started JAX, whose threads do not survive a fork. "
            'Start workers by spawn, as in multiprocessing.get_context("spawn").Pool().'
        )

"""Keep XLA's compiled programs on disk, in JAX's persistent cache. It only saves time, so no fault may stop a run.

JAX keys a program on its text, the compiler's version and options, and the processor's features. A program names its
CPU kernels and holds none of their code. It is always traced first, which registers them, so none can be stale.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import jax
from jax.experimental.compilation_cache.compilation_cache import reset_cache
from jax.stages import Compiled, Lowered
from platformdirs import user_cache_path

_MAX_BYTES = 2**26  # about a thousand programs; JAX drops those that were used longest ago

# A user who changes any of these has taken charge of the cache.
_JAX_DEFAULTS = {
    "jax_enable_compilation_cache": True,
    "jax_compilation_cache_dir": None,
    "jax_compilation_cache_max_size": -1,
    "jax_persistent_cache_min_compile_time_secs": 1.0,
}

_settings_lock = threading.Lock()
_failed = threading.Event()


def _folder() -> Path:
    return user_cache_path("ketformer").expanduser() / "programs"


def _update(settings: dict[str, Any]) -> None:
    for name, value in settings.items():
        jax.config.update(name, value)
    reset_cache()  # JAX reads them when it opens the cache


@contextmanager
def _own_cache() -> Iterator[None]:
    """JAX's settings are global, so they are ours only while one program compiles."""
    _folder().mkdir(mode=0o700, parents=True, exist_ok=True)  # whoever can write here can run code as this user
    settings = {
        "jax_compilation_cache_dir": str(_folder()),
        "jax_compilation_cache_max_size": _MAX_BYTES,
        "jax_persistent_cache_min_compile_time_secs": 0.0,
        "jax_persistent_cache_enable_xla_caches": "none",  # their size has no bound
        "jax_raise_persistent_cache_errors": True,
    }
    before = {name: getattr(jax.config, name) for name in settings}
    try:
        _update(settings)
        yield
    finally:
        _update(before)


def _empty() -> None:
    """JAX never replaces a damaged entry, and does not say which one it is."""
    with suppress(OSError, RuntimeError):  # the second if there is no home folder
        for file in _folder().glob("jit_*"):
            file.unlink(missing_ok=True)


def compiled(lowered: Lowered, options: dict[str, str | bool] | None = None) -> Compiled:
    """`lowered.compile(options)`, or the same program as an earlier process left it."""
    with _settings_lock:
        if not _failed.is_set() and all(getattr(jax.config, name) == own for name, own in _JAX_DEFAULTS.items()):
            with suppress(Exception), _own_cache():  # each decompressor and file lock has errors of its own
                return lowered.compile(options)
            program = lowered.compile(options)  # if the program itself is at fault, this says so
            _failed.set()
            _empty()
            return program
        return lowered.compile(options)

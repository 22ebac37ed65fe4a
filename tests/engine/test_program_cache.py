import errno
import threading
from pathlib import Path

import jax
import numpy as np
import pytest

from ketformer.engine import program_cache


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    before = {name: getattr(jax.config, name) for name in program_cache._JAX_DEFAULTS}
    program_cache._update(program_cache._JAX_DEFAULTS)
    monkeypatch.setattr(program_cache, "_folder", lambda: tmp_path / "programs")
    monkeypatch.setattr(program_cache, "_failed", threading.Event())
    yield tmp_path / "programs"
    program_cache._update(before)


def is_loaded(addend=1):
    """Compile and run a program as a new process would, and say whether it came from the disk."""
    program_cache._failed.clear()
    events = []

    def listen(event, **_):
        events.append(event)

    jax.monitoring.register_event_listener(listen)
    # With options, JAX keeps no compiled program in memory.
    program = program_cache.compiled(jax.jit(lambda x: x + addend).lower(np.int32(0)), {"xla_dump_to": ""})
    jax.monitoring.unregister_event_listener(listen)
    assert program(np.int32(41)) == 41 + addend
    return "/jax/compilation_cache/cache_hits" in events


def test_a_program_compiles_once_and_jax_keeps_its_settings(folder):
    before = dict(jax.config.values)
    assert [is_loaded(), is_loaded(), is_loaded(2)] == [False, True, False]
    assert jax.config.values == before
    jax.jit(lambda x: x - 5)(np.int32(0))  # the user's own programs stay out
    assert len([*folder.glob("*-cache")]) == 2


@pytest.mark.parametrize("damage", [lambda _: b"", lambda own: own[:-40], lambda own: own[:99] + bytes(len(own) - 99)])
def test_a_damaged_entry_is_rebuilt(folder, damage):
    is_loaded()
    (file,) = folder.glob("*-cache")
    file.write_bytes(damage(file.read_bytes()))
    assert [is_loaded(), is_loaded(), is_loaded()] == [False, False, True]


@pytest.mark.parametrize(("name", "number"), [("mkdir", errno.EROFS), ("write_bytes", errno.ENOSPC)])
def test_a_read_only_or_full_disk_costs_only_time(folder, monkeypatch, name, number):
    def refuse(*_, **__):
        raise OSError(number, "refused")

    monkeypatch.setattr(Path, name, refuse)
    assert [is_loaded(), is_loaded()] == [False, False]


def test_the_oldest_programs_make_room(folder, monkeypatch):
    is_loaded(1)
    (file,) = folder.glob("*-cache")
    monkeypatch.setattr(program_cache, "_MAX_BYTES", int(2.5 * file.stat().st_size))
    assert [is_loaded(addend) for addend in (2, 3, 3, 2, 1)] == [False, False, True, True, False]


def test_the_users_own_settings_hold(folder, tmp_path):
    jax.config.update("jax_enable_compilation_cache", False)
    assert [is_loaded(), is_loaded()] == [False, False]
    own = {"jax_compilation_cache_dir": str(tmp_path / "own"), "jax_persistent_cache_min_compile_time_secs": 0}
    program_cache._update(own | {"jax_enable_compilation_cache": True})
    assert [is_loaded(), is_loaded()] == [False, True]
    assert not folder.exists()

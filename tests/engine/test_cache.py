import errno
from pathlib import Path

import numba
import pytest
from numba.core import caching

from ketformer.engine.native import cache
from ketformer.engine.native.cache import c_function


def successor(number):
    return number + 1


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    cache._say_once.cache_clear()


def outcome():
    compiled = c_function(successor)
    return compiled.ctypes(41), compiled.cache_hits


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", [lambda _: b"", lambda own: own[:300] + bytes(len(own) - 340) + own[-40:]])
def test_a_damaged_file_is_rebuilt(tmp_path, suffix, damage):
    assert outcome() == (42, 0)
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(damage(file.read_bytes().ljust(400)))
    assert [outcome(), outcome()] == [(42, 0), (42, 1)]


def refuse(number):
    def fail(*_, **__):
        raise OSError(number, "refused")

    return fail


@pytest.mark.parametrize(
    ("owner", "name", "number"),
    [(caching.os, "makedirs", errno.EROFS), (caching.os, "replace", errno.ENOSPC), (Path, "write_bytes", errno.ENOSPC)],
)
def test_a_read_only_or_full_disk_costs_only_time(monkeypatch, capsys, owner, name, number):
    monkeypatch.setattr(owner, name, refuse(number))
    assert outcome()[0] == 42
    assert "NUMBA_CACHE_DIR" in capsys.readouterr().err


def test_a_kernels_key_follows_its_imports(monkeypatch):
    def digest_after_editing(edited, source=cache._source):
        monkeypatch.setattr(cache, "_source", lambda name: source(name) + "#" * (name == f"ketformer.engine.{edited}"))
        return cache.source_digest("ketformer.engine.optics.kernel")

    assert digest_after_editing("nothing") == digest_after_editing("attention.masks")
    assert len({digest_after_editing(name) for name in ("nothing", "optics.kernel", "native.simd", "native.ffi")}) == 4

"""Keep compiled kernels on disk. The cache only saves time, so no fault in it may stop a run."""

import hashlib
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.core.caching import FunctionCache

_SEAL_BYTES = hashlib.sha256().digest_size
_SOURCE_ROOT = Path(__file__).parents[3]
_IMPORT = re.compile(r"^ *from (ketformer[\w.]*) import (\([^)]*|.*)", re.MULTILINE)


@cache
def _source(module: str) -> str:
    """The text of one of our modules, or nothing for any other name."""
    path = _SOURCE_ROOT.joinpath(*module.split("."))
    files = filter(Path.is_file, (path.with_suffix(".py"), path / "__init__.py"))
    return "".join(file.read_text(encoding="utf-8") for file in files)


def source_digest(*modules: str) -> str:
    """A digest of these modules and of all ours that they import, since Numba misses changes to other files."""
    found = list(modules)
    for module in found:  # it grows
        for package, names in _IMPORT.findall(_source(module)):
            imported = {package, *(f"{package}.{name}" for name in re.findall(r"\w+", names))}
            found += sorted(imported.difference(found))
    return hashlib.sha256("".join(map(_source, found)).encode()).hexdigest()


@cache
def _say_once(message: str) -> None:
    with suppress(OSError):
        print(f"ketformer: {message}", file=sys.stderr, flush=True)


class _CompileNotice(event.Listener):
    def on_start(self, _: Any) -> None:
        _say_once("compiling a CPU kernel. This happens once per machine.")

    def on_end(self, _: Any) -> None:
        pass


def _unsealed(folder: Path, name: str) -> Iterator[tuple[Path, bytes]]:
    """The function's files that do not end with the checksum of their content."""
    for file in folder.glob(f"*.{name}-*.nb[ic]"):
        with suppress(FileNotFoundError):  # another process may be rebuilding it
            content = file.read_bytes()
            if hashlib.sha256(content[:-_SEAL_BYTES]).digest() != content[-_SEAL_BYTES:]:
                yield file, content


def _seal(file: Path, content: bytes) -> None:
    """Numba's files are pickles, whose readers ignore what follows them."""
    sealed = file.with_name(f"{file.name}.{os.getpid()}")
    try:
        sealed.write_bytes(content + hashlib.sha256(content).digest())
        sealed.replace(file)
    finally:
        sealed.unlink(missing_ok=True)


def _compile(function: Callable[[int], int], *, cached: bool) -> Any:
    return numba.cfunc("int64(int64)", cache=cached, error_model="numpy")(function)


def _through_cache(function: Callable[[int], int]) -> Any:
    """Numba would run damaged machine code as it found it, so a file without its checksum is deleted first."""
    folder = Path(FunctionCache(function).cache_path)
    for file, _ in _unsealed(folder, function.__qualname__):
        file.unlink(missing_ok=True)
    with event.install_listener("numba:compile", _CompileNotice()):
        compiled = _compile(function, cached=True)
    if not compiled.cache_hits:
        for file, content in _unsealed(folder, function.__qualname__):
            _seal(file, content)
    return compiled


def c_function(function: Callable[[int], int]) -> Any:
    """Compile a function from one word to one word, or load it from the cache."""
    try:
        return _through_cache(function)
    except (OSError, RuntimeError):  # Numba raises the second when no folder is writable
        _say_once("CPU kernels cannot be cached, so each run compiles them. Set NUMBA_CACHE_DIR to a writable folder.")
        return _compile(function, cached=False)

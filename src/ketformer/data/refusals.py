"""Name the file in whatever reading it raises."""

import gzip
import os
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from tokenize import TokenError

_DAMAGE = (ValueError, KeyError, EOFError, OverflowError, TokenError, gzip.BadGzipFile, struct.error, zlib.error)
_ARCHIVE_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, RuntimeError)  # the last for a password or an odd packing


@contextmanager
def reading(path: str | os.PathLike) -> Iterator[None]:
    """Around a decoder, whose errors all mean damage."""
    try:
        yield
    except _DAMAGE as error:
        raise ValueError(f"{path} is damaged, or is not the expected kind of file: {error}") from error
    except _ARCHIVE_DAMAGE as error:
        raise ValueError(f"{path} is damaged, or is not the expected kind of archive: {error}") from error


@contextmanager
def naming(path: str | os.PathLike) -> Iterator[None]:
    """Around our own checks, whose errors say what is wrong but not where."""
    try:
        yield
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8, UTF-16 or Windows-1252 text. Save it as UTF-8.") from error
    except ValueError as error:
        if str(error).startswith(str(path)) or f" {path} " in str(error):
            raise
        raise ValueError(f"{path}: {error}") from error
    except MemoryError as error:
        raise MemoryError(f"{path}: There is not enough memory. {error}".strip()) from error

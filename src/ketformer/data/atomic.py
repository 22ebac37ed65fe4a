"""Write a file whole or not at all."""

import os
import secrets
import shutil
from pathlib import Path


def check_writable(path: str | os.PathLike) -> Path:
    """Fail early, before the work whose result goes to `path`."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise OSError(f"Cannot write {path}: it exists, and is not an ordinary file.")
    if not target.parent.is_dir() or not os.access(target.parent, os.W_OK):
        raise OSError(f"Cannot write {path}: the folder {target.parent} is missing or read-only.")
    return target


def write_atomically(path: str | os.PathLike, content: bytes) -> None:
    target = check_writable(path)
    draft = target.with_name(f".ketformer-{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:  # it would name the draft, or no file at all
        raise OSError(error.errno, f"Cannot write {path}: {error.strerror or error}") from error
    finally:
        draft.unlink(missing_ok=True)

"""Fill a new folder whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterable
from pathlib import Path


def check_unused(path: str | os.PathLike) -> Path:
    """Fail early, before the work whose results go to `path`."""
    folder = Path(path).resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise FileExistsError(f"{path} exists and is not an empty folder. Choose another, so that nothing is replaced.")
    return folder


def write_folder(path: str | os.PathLike, files: Iterable[tuple[str, bytes]]) -> None:
    """An empty folder that exists may be a mount point or the working directory, so it is filled, not replaced."""
    folder = check_unused(path)
    existed = folder.exists()
    draft = (folder if existed else folder.parent) / f".ketformer-{secrets.token_hex(8)}.part"
    draft.mkdir(parents=True)
    try:
        names = []
        for name, content in files:
            (draft / name).write_bytes(content)
            names.append(name)
        if not existed:
            draft.rename(folder)
        for name in names if existed else ():  # in order, so that a manifest can come last
            (draft / name).rename(folder / name)
    finally:
        shutil.rmtree(draft, ignore_errors=True)

"""Find a data set's file, and download it if it is missing."""

import hashlib
import io
import os
import time
import zipfile
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_cache_path

from ketformer.data.atomic import check_writable, write_atomically
from ketformer.data.notes import tell

RETRY_WAITS = (1, 4)  # seconds before each further attempt
_TIMEOUT = 30  # seconds without a byte
_PASSING_REFUSALS = (408, 429)  # a timeout and a rate limit; other statuses under 500 would only be repeated


class DataFile(NamedTuple):
    path: Path
    published_checksum: str  # SHA-256, or another hash after its name and a colon

    def sha256(self) -> str:
        return self._digest("sha256")

    def is_official(self) -> bool:
        algorithm, _, expected = self.published_checksum.rpartition(":")
        return self._digest(algorithm or "sha256") == expected

    def _digest(self, algorithm: str) -> str:
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False)).hexdigest()


def data_folder() -> Path:
    return Path(os.environ.get("KETFORMER_DATA") or user_cache_path("ketformer")).expanduser()


def _download(url: str) -> bytes:
    """Progress is a bar in a terminal or notebook, and a line for each quarter in a log."""
    import requests
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn, TransferSpeedColumn

    console, content = Console(stderr=True), io.BytesIO()
    is_log = not (console.is_terminal or console.is_jupyter)
    columns = BarColumn(bar_width=20), DownloadColumn(), TransferSpeedColumn(), TimeRemainingColumn()
    headers = {"User-Agent": f"ketformer/{version('ketformer')}", "Accept-Encoding": "identity"}
    with (
        requests.get(url, headers=headers, stream=True, timeout=_TIMEOUT) as response,
        Progress(*columns, console=console, disable=is_log, redirect_stdout=False) as bar,
    ):
        response.raise_for_status()
        total, quarters = int(response.headers.get("Content-Length", 0)), 0
        task = bar.add_task("", total=total or None)
        for chunk in response.iter_content(2**16):
            bar.advance(task, content.write(chunk))
            if is_log and total and quarters < (quarters := 4 * content.tell() // total):
                tell(f"downloaded {content.tell() / total:.0%} of {total / 1e6:.1f} MB.")
    return content.getvalue()


def _checked_download(url: str, member: str, checksum: str) -> bytes:
    content = _download(url)
    if member:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            content = archive.read(member)
    algorithm, _, expected = checksum.rpartition(":")
    if hashlib.new(algorithm or "sha256", content, usedforsecurity=False).hexdigest() != expected:
        raise ValueError("its checksum does not match")
    return content


def fetch(path: Path, url: str, checksum: str) -> Path:
    """A file already there is used as it is, since mirrors repack files. A download appears whole or not at all."""
    if path.exists():
        return path
    url, _, member = url.partition("#")
    path.parent.mkdir(parents=True, exist_ok=True)
    check_writable(path)
    tell(f"downloading {url}")
    for wait in (*RETRY_WAITS, None):
        try:
            content = _checked_download(url, member, checksum)
            break
        except (OSError, ValueError, KeyError, zipfile.BadZipFile) as error:
            status = getattr(getattr(error, "response", None), "status_code", 500)
            if wait is None or (status < 500 and status not in _PASSING_REFUSALS):
                advice = f"Fetch it another way, and save it as {path.name} in {path.parent}."
                raise OSError(f"Could not download {url} ({error}). {advice}") from error
            tell(f"the download failed ({error}). Trying again in {wait} s.")
            time.sleep(wait)
    write_atomically(path, content)
    return path

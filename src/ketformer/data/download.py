"""Find a data set's file, and download it if it is missing."""

import hashlib
import os
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pooch

from ketformer.data.atomic import write_atomically
from ketformer.data.notes import tell


class DataFile(NamedTuple):
    path: Path
    published_checksum: str  # SHA-256, or another hash after its name and a colon

    def sha256(self) -> str:
        return pooch.file_hash(str(self.path))

    def is_official(self) -> bool:
        algorithm, _, expected = self.published_checksum.rpartition(":")
        return pooch.file_hash(str(self.path), algorithm or "sha256") == expected


def data_folder() -> Path:
    return Path(os.environ.get("KETFORMER_DATA") or pooch.os_cache("ketformer")).expanduser()


def _retrieve_member(url: str, member: str, checksum: str, path: Path) -> None:
    with TemporaryDirectory() as folder, zipfile.ZipFile(pooch.retrieve(url, None, path=folder)) as archive:
        content = archive.read(member)
    if hashlib.sha256(content).hexdigest() != checksum:
        raise ValueError(f"the checksum of {member} does not match")
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, content)


def fetch(path: Path, url: str, checksum: str) -> Path:
    """A file already there is used as it is, since mirrors repack files. A download appears whole or not at all."""
    if not path.exists():
        url, _, member = url.partition("#")
        tell(f"downloading {url}")
        pooch.get_logger().setLevel("WARNING")
        try:
            if member:
                _retrieve_member(url, member, checksum, path)
            else:
                pooch.retrieve(url, checksum, path.name, path.parent)
        except (OSError, ValueError, KeyError, zipfile.BadZipFile) as error:
            raise OSError(
                f"Could not download {url} ({error}). "
                f"Fetch it another way, and save it as {path.name} in {path.parent}."
            ) from error
    return path

"""Find a data set's file, and download it if it is missing."""

import os
import sys
from pathlib import Path
from typing import NamedTuple

import pooch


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


def fetch(path: Path, url: str, checksum: str) -> Path:
    """A file already there is used as it is, since mirrors repack files. A download appears whole or not at all."""
    if not path.exists():
        print(f"ketformer: downloading {url}", file=sys.stderr, flush=True)
        pooch.get_logger().setLevel("WARNING")
        try:
            pooch.retrieve(url, checksum, path.name, path.parent)
        except (OSError, ValueError) as error:
            raise OSError(
                f"Could not download {url} ({error}). "
                f"Fetch it another way, and save it as {path.name} in {path.parent}."
            ) from error
    return path

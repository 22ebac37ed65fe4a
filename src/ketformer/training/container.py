"""The file that holds models and checkpoints: safetensors, with a description in JSON and a checksum of both."""

import hashlib
import json
import os
from collections.abc import Callable
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from ketformer.data.atomic import write_atomically

DAMAGE = (safetensors.SafetensorError, ValueError, LookupError, TypeError, AttributeError)


def _checksum(description: str, tensors: dict[str, NDArray]) -> str:
    digest = hashlib.sha256(description.encode())
    for name in sorted(tensors):
        tensor = tensors[name]
        digest.update(json.dumps([name, tensor.dtype.str, tensor.shape]).encode() + tensor.tobytes())
    return digest.hexdigest()


def write(
    path: str | os.PathLike,
    header: dict[str, str],
    description: dict[str, Any],
    tensors: dict[str, Any],
    to_json: Callable[[Any], Any] | None = None,
) -> None:
    text = json.dumps(description, default=to_json)
    tensors = {name: np.asarray(tensor, order="C") for name, tensor in tensors.items()}
    metadata = header | {"description": text, "sha256": _checksum(text, tensors)}
    write_atomically(path, safetensors.numpy.save(tensors, metadata))


def read_header(path: str | os.PathLike) -> dict[str, str]:
    """It says whether `read` can be trusted to understand the file."""
    with safetensors.safe_open(path, "numpy") as file:
        return file.metadata() or {}


def read(path: str | os.PathLike) -> tuple[dict[str, Any], dict[str, NDArray]]:
    header, tensors = read_header(path), safetensors.numpy.load_file(path)
    if _checksum(header["description"], tensors) != header["sha256"]:
        raise ValueError("its checksum does not match")
    return json.loads(header["description"]), tensors

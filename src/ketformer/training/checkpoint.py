"""Keep a run in a file, so that a later call can go on from it. The file is safetensors, with JSON in its metadata."""

import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import safetensors.numpy

from ketformer.data.atomic import check_writable, write_atomically
from ketformer.training.fingerprint import digest
from ketformer.training.run import Run, Snapshot

_FORMAT = "ketformer checkpoint 1"
_SECONDS = 5.0  # between writes
_ADVICE = "It was left as it is. Delete it, or choose another path."


def _write(path: str | os.PathLike, identity: dict[str, Any], snapshot: Snapshot) -> None:
    text = json.dumps({"identity": identity, "facts": snapshot.facts})
    metadata = {"format": _FORMAT, "description": text, "sha256": digest(text, snapshot.arrays)}
    write_atomically(path, safetensors.numpy.save(snapshot.arrays, metadata))


def _read(path: str | os.PathLike) -> tuple[dict[str, Any], Snapshot] | None:
    """The run's identity and its snapshot, if it has written them."""
    if not check_writable(path).exists():
        return None
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            if metadata.get("format") != _FORMAT:
                raise ValueError(f"its format is {metadata.get('format')!r}, not {_FORMAT!r}")
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 - not a dict
        if digest(metadata["description"], arrays) != metadata["sha256"]:
            raise ValueError("its checksum does not match")
        description = json.loads(metadata["description"])
        return description["identity"], Snapshot(arrays, description["facts"])
    except (safetensors.SafetensorError, ValueError, LookupError, TypeError) as error:
        raise ValueError(f"{path} is damaged, or is not a checkpoint: {error}. {_ADVICE}") from error


def resumed_seed(path: str | os.PathLike | None, otherwise: int) -> int:
    """The seed of the run in the checkpoint, if there is one. A caller that drew its seed at random needs it back."""
    saved = None if path is None else _read(path)
    return otherwise if saved is None else saved[0]["seed"]


@contextmanager
def checkpointed(path: str | os.PathLike, run: Run, identity: dict[str, Any]) -> Iterator[Callable[[], None]]:
    """Restore `run` if the file exists, and yield a function to call whenever the run is between two steps.

    The latest such moment is written every few seconds, and on the way out, whatever the reason.
    """
    if saved := _read(path):
        if changed := [name for name in identity if saved[0].get(name) != identity[name]]:
            raise ValueError(
                f"The checkpoint {path} is of another run, which differs in: {', '.join(changed)}. {_ADVICE}"
            )
        run.restore(saved[1])
    unwritten: Snapshot | None = None
    written_at = time.monotonic()

    def between_steps() -> None:
        nonlocal unwritten, written_at
        unwritten = run.snapshot()
        if time.monotonic() - written_at >= _SECONDS:
            _write(path, identity, unwritten)
            unwritten, written_at = None, time.monotonic()

    try:
        yield between_steps
    finally:
        if unwritten is not None:
            _write(path, identity, unwritten)

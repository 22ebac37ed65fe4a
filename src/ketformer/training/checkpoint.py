"""Keep a run in a file, so that a later call can resume it."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

from ketformer.data.atomic import check_writable
from ketformer.training import container
from ketformer.training.state import Snapshot, TrainingState

_FORMAT = "ketformer checkpoint"
_SECONDS = 5.0  # between writes
_ADVICE = "It was left as it is. Delete it, or choose another path."


def _write(path: str | os.PathLike, identity: dict[str, Any], snapshot: Snapshot) -> None:
    header = {"format": _FORMAT, "release": version("ketformer")}
    container.write(path, header, {"identity": identity, "facts": snapshot.facts}, snapshot.arrays)


def _read(path: str | os.PathLike) -> tuple[dict[str, Any], Snapshot] | None:
    """The run's identity and its snapshot, if it has written them."""
    if not check_writable(path).exists():
        return None
    try:
        header = container.read_header(path)
        if not header.get("format", "").startswith(_FORMAT):
            raise ValueError(f"its format is {header.get('format')!r}")
        if (release := header.get("release", "0.2.0")) == version("ketformer"):  # 0.2.0 did not write its release
            description, arrays = container.read(path)
            return description["identity"], Snapshot(arrays, description["facts"])
    except container.DAMAGE as error:
        raise ValueError(f"{path} is damaged, or is not a checkpoint: {error}. {_ADVICE}") from error
    raise ValueError(f"The checkpoint {path} is from ketformer {release}, and only that can resume it. {_ADVICE}")


def resumed_seed(path: str | os.PathLike | None, otherwise: int) -> int:
    """The seed of the run in the checkpoint, if there is one. A caller that drew its seed at random needs it back."""
    saved = None if path is None else _read(path)
    return otherwise if saved is None else saved[0]["seed"]


@contextmanager
def checkpointed(path: str | os.PathLike, run: TrainingState, identity: dict[str, Any]) -> Iterator[Callable[[], None]]:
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

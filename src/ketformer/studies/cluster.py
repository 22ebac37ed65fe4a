"""Run on a Dask cluster. Its workers get the data from here, and need no files of their own."""

import sys
import warnings
from collections.abc import Generator
from typing import Any

from ketformer.data import Dataset
from ketformer.studies.results import Failure, Record
from ketformer.studies.runs import Run, execute
from ketformer.studies.splits import Splits

_CONNECT_SECONDS = 10


def connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise ImportError(
            'Running on a cluster needs Dask. In ketformer\'s folder, run: pip install ".[cluster]"'
        ) from error
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OSError(f"Could not reach a Dask scheduler at {address}: {error}") from error


def _held(split: Dataset) -> Dataset:
    """As a task, a split can be made again when its worker is lost. Scattered data could not."""
    return split


def run_on_cluster(runs: list[Run], splits: Splits, client: Any) -> Generator[Record | Failure, None, None]:
    """Yield outcomes as they come. Dask gives a lost worker's runs to the others."""
    from distributed import as_completed

    if runs and not client.nthreads():
        print("ketformer: waiting for the cluster's first worker", file=sys.stderr, flush=True)
    needed = dict.fromkeys(splits[run.task, run.seed] for run in runs)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        held = {split: client.submit(_held, split, pure=False) for split in needed}
    pending = {
        client.submit(execute, run, held[splits[run.task, run.seed]], pure=False, priority=-order): run
        for order, run in enumerate(runs)
    }
    for future in as_completed(list(pending), loop=client.loop):
        run = pending.pop(future)
        try:
            outcome = future.result()
        except Exception as error:  # it killed several workers, or the scheduler is gone
            outcome = run.failed(f"{type(error).__name__}: {error}")
        future.release()  # so that it is not run again if its worker is lost later
        yield outcome

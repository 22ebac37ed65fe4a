"""Run on a Dask cluster. Its workers get the data from here, and need no files of their own."""

import contextlib
import logging
import queue
import sys
import time
import warnings
from collections.abc import Generator, Iterator
from concurrent.futures import CancelledError
from typing import Any

from ketformer.data import Dataset
from ketformer.studies.runs import Outcome, Run
from ketformer.studies.splits import Splits
from ketformer.studies.transport import execute_packed, packed

_CONNECT_SECONDS, _POLL_SECONDS, _PATIENCE_SECONDS = 10, 2.0, 300.0

_NO_WORKER_YET = "waiting for the cluster's first worker"
_NO_WORKER_LEFT = f"the cluster has no worker left; waiting {_PATIENCE_SECONDS / 60:g} minutes for another"
_RESUME = "The finished runs are stored, and the same command resumes the study."


@contextlib.contextmanager
def connect(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError as error:
        raise ImportError(
            'Running on a cluster needs Dask. In ketformer\'s folder, run: pip install ".[cluster]"'
        ) from error
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OSError(f"Could not reach a Dask scheduler at {address}: {error}") from error
    logger = logging.getLogger("distributed.client")
    level = logger.level
    logger.setLevel(logging.CRITICAL)  # it logs a lost scheduler, which we report, with three tracebacks
    try:
        yield client
    finally:
        client.close()
        logger.setLevel(level)


def _held(data: Dataset) -> Dataset:
    """As a task, a data set can be made again when its worker is lost. Scattered data could not."""
    return data


def _finished(futures: list[Any], client: Any) -> Iterator[Any]:
    """Futures as they finish. While none does, this checks that the cluster still has a worker."""
    finished, n_left = queue.SimpleQueue[Any](), len(futures)
    for future in futures:
        future.add_done_callback(finished.put)
    had_workers, empty_since = False, None
    while n_left:
        with contextlib.suppress(queue.Empty):
            yield finished.get(timeout=_POLL_SECONDS)
            n_left, had_workers, empty_since = n_left - 1, True, None
            continue
        if client.nthreads():
            had_workers, empty_since = True, None
        elif empty_since is None:
            empty_since = time.monotonic()
            print(f"ketformer: {_NO_WORKER_LEFT if had_workers else _NO_WORKER_YET}", file=sys.stderr, flush=True)
        elif had_workers and time.monotonic() - empty_since > _PATIENCE_SECONDS:
            raise TimeoutError(f"The cluster has no worker left. {_RESUME}")


def _outcomes(runs: list[Run], splits: Splits, client: Any) -> Iterator[Outcome]:
    from distributed import KilledWorker

    needed = dict.fromkeys(splits[run.place].data for run in runs)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        held = {data: client.submit(_held, data, pure=False) for data in needed}
    pending = {}
    for order, run in enumerate(runs):
        job = *packed(run, splits[run.place]), held[splits[run.place].data]
        pending[client.submit(execute_packed, *job, pure=False, priority=-order)] = run
    for future in _finished(list(pending), client):
        run = pending.pop(future)
        try:
            outcome = future.result()
        except KilledWorker:
            outcome = run.failed("It killed several workers, perhaps for lack of memory.")
        except Exception as error:
            if future.status != "error":  # the fault is the connection's, not the run's
                raise
            outcome = run.failed(f"{type(error).__name__}: {error}")
        future.release()  # so that it is not run again if its worker is lost later
        yield outcome


def run_on_cluster(runs: list[Run], splits: Splits, client: Any) -> Generator[Outcome, None, None]:
    """Yield outcomes as they come. Dask gives a lost worker's runs to the others."""
    try:
        yield from _outcomes(runs, splits, client)
    except Exception as error:
        if client.status == "running" and not isinstance(error, CancelledError):
            raise
        raise ConnectionError(f"The connection to the Dask scheduler was lost. {_RESUME}") from error

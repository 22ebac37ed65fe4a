"""A local worker: a fresh interpreter that takes runs from its parent through a pipe, and dies with it.

`multiprocessing` would run the user's script again in each worker, and would leave workers behind after a kill.
"""

import contextlib
import gc
import os
import pickle
import queue
import subprocess
import sys
import threading
from typing import IO, Any

from ketformer.data import Dataset
from ketformer.studies.results import Failure, Record

_THREAD_COUNTS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "PJRT_NPROC")


def _send(message: Any, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


class Worker:
    def __init__(self, n_threads: int) -> None:
        environment = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", **os.environ}  # workers share a GPU
        environment |= dict.fromkeys(_THREAD_COUNTS, str(n_threads))
        environment["PYTHONPATH"] = os.pathsep.join(map(str, sys.path))
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            start_new_session=True,  # Ctrl-C is for the parent
        )

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def execute(self, run: Any, split: Dataset) -> Record | Failure:
        try:
            _send((run, split), self._process.stdin)
            return pickle.load(self._process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            self.kill()
            return run.failed(f"Its worker died with status {self._process.returncode}, perhaps for lack of memory.")

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def close(self) -> None:
        self.kill()
        for pipe in (self._process.stdin, self._process.stdout):
            with contextlib.suppress(OSError):
                pipe.close()


def serve() -> None:
    answers, jobs = os.fdopen(os.dup(1), "wb"), queue.SimpleQueue[Any]()
    os.dup2(2, 1)  # whatever a library prints stays out of the answers

    def listen() -> None:
        try:
            while True:
                jobs.put(pickle.load(sys.stdin.buffer))
        finally:  # the pipe closes however the parent ends, even in the middle of a run
            os._exit(0)

    from ketformer.studies.runs import execute

    gc.freeze()  # the libraries' objects live on, and need not be scanned during every compile
    threading.Thread(target=listen, daemon=True).start()
    with contextlib.suppress(BrokenPipeError):
        while True:
            _send(execute(*jobs.get()), answers)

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

from ketformer.studies.runs import Outcome, Run
from ketformer.studies.splits import Split
from ketformer.studies.transport import execute_packed, packed

_THREAD_COUNTS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "PJRT_NPROC")
# Whatever a library prints, even as it is imported, stays out of the answers.
_START = f"import os; answers = os.dup(1); os.dup2(2, 1); from {__name__} import serve; serve(answers)"


def _send(message: Any, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


class Worker:
    def __init__(self, n_threads: int) -> None:
        environment = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", **os.environ}  # workers share a GPU
        environment |= dict.fromkeys(_THREAD_COUNTS, str(n_threads))
        environment["PYTHONPATH"] = os.pathsep.join(map(str, sys.path))
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-c", _START],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            start_new_session=True,  # Ctrl-C is for the parent
        )

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def execute(self, run: Run, split: Split) -> Outcome:
        job = *packed(run, split), split.data
        try:
            _send(job, self._process.stdin)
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


def serve(descriptor: int) -> None:
    answers, jobs = os.fdopen(descriptor, "wb"), queue.SimpleQueue[Any]()

    def listen() -> None:
        try:
            while True:
                jobs.put(pickle.load(sys.stdin.buffer))
        finally:  # the pipe closes however the parent ends, even in the middle of a run
            os._exit(0)

    gc.freeze()  # the libraries' objects live on, and need not be scanned during every compile
    threading.Thread(target=listen, daemon=True).start()
    with contextlib.suppress(BrokenPipeError):
        while True:
            _send(execute_packed(*jobs.get()), answers)

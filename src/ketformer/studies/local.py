"""Share runs among this machine's cores, so that each model compiles in as few workers as possible."""

from collections import deque
from collections.abc import Generator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

from ketformer.engine.machine import free_host_bytes, n_cores
from ketformer.studies.baselines import ON_FEATURES
from ketformer.studies.runs import Outcome, Run, execute
from ketformer.studies.splits import Splits
from ketformer.studies.worker import Worker

_BYTES_PER_WORKER = 2**30


class Backlog:
    """Runs in groups that share a compiled program. A worker stays with its group while that lasts."""

    def __init__(self, runs: list[Run]) -> None:
        groups: dict[str, deque[Run]] = {}
        for run in sorted(runs, key=lambda run: run.stand_in in ON_FEATURES):  # the quickest last: they fill the gaps
            program = run.stand_in if run.stand_in in ON_FEATURES else [run.recipe, len(run.data.classes)]
            groups.setdefault(str(program), deque()).append(run)
        self._groups, self._unstarted = list(groups.values()), deque(groups.values())
        self._current: dict[int, deque[Run]] = {}

    def take(self, place: int) -> Run | None:
        if not self._current.get(place):
            self._current[place] = self._unstarted.popleft() if self._unstarted else max(self._groups, key=len)
        return self._current[place].popleft() if self._current[place] else None


def run_locally(runs: list[Run], splits: Splits, jobs: int | None) -> Generator[Outcome, None, None]:
    """Yield outcomes as they come. One job runs in this process."""
    n_workers = min(len(runs), jobs or min(n_cores(), free_host_bytes() // _BYTES_PER_WORKER))
    if n_workers <= 1:
        yield from (execute(run, splits[run.place]) for run in runs)
        return
    backlog, workers, busy = Backlog(runs), dict[int, Worker](), dict[Future, int]()
    threads = ThreadPoolExecutor(n_workers)  # each only waits on its worker's pipe

    def feed(place: int) -> None:
        if run := backlog.take(place):
            if place in workers and not workers[place].is_alive:
                workers.pop(place).close()
            if place not in workers:
                workers[place] = Worker(max(1, n_cores() // n_workers))
            busy[threads.submit(workers[place].execute, run, splits[run.place])] = place

    try:
        for place in range(n_workers):
            feed(place)
        while busy:
            for future in wait(busy, return_when=FIRST_COMPLETED).done:
                feed(busy.pop(future))
                yield future.result()
    finally:
        for worker in workers.values():
            worker.kill()
        threads.shutdown()
        for worker in workers.values():
            worker.close()

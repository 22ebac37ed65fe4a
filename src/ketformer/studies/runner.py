"""Run what a study's folder still lacks."""

import os
from contextlib import ExitStack, closing
from numbers import Integral
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from ketformer.studies.results import Failure, Results
from ketformer.studies.splits import draw_splits
from ketformer.studies.store import Store
from ketformer.studies.study import Study

_LINES_IN_A_LOG = 10


def run_study(
    study: Study, out: str | os.PathLike, *, jobs: int | None = None, scheduler: str | None = None
) -> Results:
    """Store each run in `out` as it finishes, and skip those already there. Failed runs are in `failures`.

    Args:
        jobs: how many runs at a time; by default one for each core. With 1, they run in this process.
        scheduler: the address of a Dask scheduler to run on instead.
    """
    from ketformer.studies import cluster, local, plan  # these import JAX, which reading a study does not need

    if jobs is not None and not (isinstance(jobs, Integral) and jobs >= 1):
        raise ValueError(f"jobs must be a whole number from 1, but got {jobs!r}.")
    if jobs is not None and scheduler is not None:
        raise ValueError("jobs counts local workers, so it cannot go with a scheduler.")
    if Path(out).exists() and not Path(out).is_dir():
        raise NotADirectoryError(f"A study needs a folder, but {out} is a file.")
    plan.check_models(study)
    splits, data = draw_splits(study)
    entrants, runs = plan.plan(study, splits)

    console, failures = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True), []
    columns = TextColumn("runs"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with ExitStack() as stack:
        client = None if scheduler is None else stack.enter_context(cluster.connect(scheduler))
        store = Store.claim(Path(out), study, data, entrants)
        records = [(run, store.load(run.task, run.label, run.seed)) for run in runs]
        if due := [run for run, record in records if record is None]:
            plan.check_resumable(((run, record) for run, record in records if record), splits)
        console.print(f"{len(runs)} runs: {len(runs) - len(due)} already stored, {len(due)} to do")
        outcomes = (
            local.run_locally(due, splits, jobs) if client is None else cluster.run_on_cluster(due, splits, client)
        )
        stack.enter_context(closing(outcomes))
        is_live = console.is_terminal or console.is_jupyter
        progress = Progress(*columns, console=console, disable=not is_live, redirect_stdout=False, refresh_per_second=2)
        bar = stack.enter_context(progress).add_task("", total=len(runs), completed=len(runs) - len(due))
        for count, outcome in enumerate(outcomes, 1):
            if isinstance(outcome, Failure):
                failures.append(outcome)
                console.print(f"Failed: {outcome}".splitlines()[0])
            else:
                store.save(outcome)
            progress.advance(bar)
            if not is_live and count % -(-len(due) // _LINES_IN_A_LOG) == 0:
                console.print(f"{count} of {len(due)} done")
    results = store.results()
    results.failures = failures
    return results

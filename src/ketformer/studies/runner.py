"""Run what a study's folder still lacks."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from ketformer.studies.results import Failure, Record, Results
from ketformer.studies.splits import Splits, draw_splits
from ketformer.studies.store import Store
from ketformer.studies.study import Study

if TYPE_CHECKING:
    from ketformer.studies.runs import Outcome, Run

_LINES_IN_A_LOG = 10


def _is_due(run: "Run", record: Record | None) -> bool:
    """A run is done again for a model file that was not kept the first time."""
    return record is None or (run.wants_model and not (run.stand_in or record.model_file or record.why_no_model))


def _alike(runs: list["Run"], splits: Splits) -> dict[tuple[str, str, int, int], list["Run"]]:
    """Groups of runs that do the same work, by the first one's name. A sweep leaves many runs unchanged."""
    groups: dict[tuple, list[Run]] = {}
    for run in runs:
        groups.setdefault((run.label, run.recipe, run.pixel_noise, splits[run.place]), []).append(run)
    return {(first.task, first.label, first.seed, first.fold): [first, *rest] for first, *rest in groups.values()}


def _store_all(outcomes: Iterator["Outcome"], groups: dict, store: Store, console: Console) -> list[Failure]:
    failures, is_live = [], console.is_terminal or console.is_jupyter
    columns = TextColumn("runs"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, disable=not is_live, redirect_stdout=False, refresh_per_second=2) as bar:
        task = bar.add_task("", total=len(groups))
        for count, outcome in enumerate(outcomes, 1):
            named = outcome if isinstance(outcome, Failure) else outcome.record
            for run in groups[named.task, named.label, named.seed, named.fold or 0]:
                if isinstance(outcome, Failure):
                    failures.append(run.failed(outcome.message))
                    console.print(f"Failed: {failures[-1]}".splitlines()[0])
                else:
                    store.save(replace(outcome.record, task=run.task), outcome.model_file)
            bar.advance(task)
            if not is_live and count % -(-len(groups) // _LINES_IN_A_LOG) == 0:
                console.print(f"{count} of {len(groups)} done")
    return failures


def run_study(
    study: Study,
    out: str | os.PathLike,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    keep_models: bool = False,
) -> Results:
    """Store each run in `out` as it finishes, and skip those already there. Failed runs are in `failures`.

    Args:
        jobs: how many runs at a time; by default one for each core. With 1, they run in this process.
        scheduler: the address of a Dask scheduler to run on instead.
        keep_models: write each trained ketformer model to the folder's `models`.
    """
    from ketformer.studies import cluster, local, plan  # these import the models, which reading a study does not need

    if jobs is not None and not (isinstance(jobs, Integral) and jobs >= 1):
        raise ValueError(f"jobs must be a whole number from 1, but got {jobs!r}.")
    if jobs is not None and scheduler is not None:
        raise ValueError("jobs counts local workers, so it cannot go with a scheduler.")
    if Path(out).exists() and not Path(out).is_dir():
        raise NotADirectoryError(f"A study needs a folder, but {out} is a file.")
    store = Store.existing(Path(out))
    is_old = store is not None and store.version == 1  # it continues as it began: no folds, and no rows added since
    splits, data = draw_splits(replace(study, folds=1, metric="accuracy") if is_old else study)
    entrants, runs = plan.plan(study, splits, data)
    if store and is_old:
        labels = {entrant.label for entrant in store.entrants}
        entrants, runs = (
            [each for each in entrants if each.label in labels],
            [run for run in runs if run.label in labels],
        )

    console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
    with ExitStack() as stack:
        client = None if scheduler is None else stack.enter_context(cluster.connect(scheduler))
        store = store or Store.start(Path(out), study, data, entrants)
        store.claim(study, data, entrants)
        stored = [
            (replace(run, wants_model=keep_models), store.load(run.task, run.label, run.seed, run.fold)) for run in runs
        ]
        if due := [run for run, record in stored if _is_due(run, record)]:
            plan.check_resumable(((run, record) for run, record in stored if record), splits)
        groups = _alike(due, splits)
        shared = f", in {len(groups)} fits" if len(groups) < len(due) else ""
        console.print(f"{len(runs)} runs: {len(runs) - len(due)} already stored, {len(due)} to do{shared}")
        due = [first for first, *_ in groups.values()]
        outcomes = (
            local.run_locally(due, splits, jobs) if client is None else cluster.run_on_cluster(due, splits, client)
        )
        failures = _store_all(stack.enter_context(closing(outcomes)), groups, store, console)
    return replace(store.results(), failures=failures)

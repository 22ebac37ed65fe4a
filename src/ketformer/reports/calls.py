"""From a question to a folder of results, in one call."""

import os
from typing import Any

from ketformer.reports.files import write_report
from ketformer.studies import Results, Study, run_study
from ketformer.studies.papers import paper_study


def compare(
    models: Any,
    *tasks: Any,
    out: str | os.PathLike,
    jobs: int | None = None,
    scheduler: str | None = None,
    keep_models: bool = False,
    **study: Any,
) -> Results:
    """Run or resume a study in the folder `out`, and write its report there. Failed runs are in `failures`.

    Args:
        models: a whole `Study`, or else its models, in which case `tasks` and `study` are its other arguments.
        jobs: how many runs at a time; by default one for each core.
        scheduler: the address of a Dask scheduler to run on instead.
        keep_models: write each trained ketformer model to the folder's `models`.
    """
    if not isinstance(models, Study):
        models = Study(models, *tasks, **study)
    elif tasks or study:
        raise ValueError("A Study states its own tasks and settings, so they cannot be given again beside it.")
    results = run_study(models, out, jobs=jobs, scheduler=scheduler, keep_models=keep_models)
    write_report(results)
    return results


def reproduce(
    paper: str, *, out: str | os.PathLike, jobs: int | None = None, scheduler: str | None = None, **departures: Any
) -> Results:
    """`compare` for the experiments of "eqsam" or "pgket", with the paper's claims beside the results.

    Args:
        departures: `seeds`, `epochs`, `data`, `settings` or `validation`, in place of the paper's.
    """
    return compare(paper_study(paper, **departures), out=out, jobs=jobs, scheduler=scheduler)

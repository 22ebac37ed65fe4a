from typing import Annotated

import typer

import ketformer as kf
from ketformer.cli import options
from ketformer.cli.report import conclude


def reproduce(
    paper: Annotated[str, typer.Argument(metavar="PAPER", help="eqsam or pgket.")],
    out: options.StudyFolder,
    data: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this data set. Repeatable.")] = None,
    seeds: options.Seeds = None,
    epochs: options.Epochs = None,
    settings: options.SharedSettings = None,
    validation: options.Validation = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Run a paper's experiments, and show its claims beside our results and classical baselines."""
    changed = options.parse_settings(settings or [])
    departures = {"data": data, "seeds": seeds, "epochs": epochs, "settings": changed, "validation": validation}
    conclude(kf.reproduce(paper, out=out, jobs=jobs, scheduler=scheduler, **departures))

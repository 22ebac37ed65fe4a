from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from ketformer.studies import Results


def conclude(results: "Results") -> None:
    """Print the tables, and fail if a run did."""
    from ketformer.reports.summary import summarise
    from ketformer.reports.terminal import print_summary

    print_summary(summarise(results))
    print(f"For a paper: {results.folder / 'tables.tex'} and {results.folder / 'figures'}")
    print(f"Report: {results.folder / 'report.html'}")
    if results.failures:
        typer.echo(f"Error: {len(results.failures)} of {results.n_planned} runs failed.", err=True)
        raise typer.Exit(1)


def report(folder: Annotated[Path, typer.Argument(metavar="DIR", help="A study's --out folder.")]) -> None:
    """Write a study's report again from its stored runs, finished or not. It trains nothing and needs no data."""
    from ketformer.reports import write_report
    from ketformer.studies import open_results

    write_report(results := open_results(folder))
    conclude(results)

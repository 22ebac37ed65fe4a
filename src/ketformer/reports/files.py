"""Write a study's report beside its runs."""

import csv
import io
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ketformer.data.atomic import write_atomically
from ketformer.data.cells import as_cell
from ketformer.data.targets import CLASSIFICATION, REGRESSION
from ketformer.reports.figures import Picture, draw_figures
from ketformer.reports.figures.style import CREATOR
from ketformer.reports.page import render_page
from ketformer.reports.summary import summarise
from ketformer.reports.table import latex_text
from ketformer.studies import Results
from ketformer.studies.predictions import Predictions
from ketformer.studies.splits import DataRecord
from ketformer.studies.store import FIGURES

_RUN_COLUMNS = ("task", "label", "seed", "fold", "sample")


def _csv(header: Iterable[str], rows: Iterable[Iterable[Any]]) -> str:
    """The cells of `rows` must have been through `as_cell`."""
    writer = csv.writer(text := io.StringIO())
    writer.writerow(map(as_cell, header))
    writer.writerows(rows)
    return text.getvalue()


def _results_csv(results: Results) -> str:
    rows = results.rows()
    return _csv(rows[0] if rows else (), (map(as_cell, row.values()) for row in rows))


def _confusion_rows(results: Results) -> Iterator[Iterable[Any]]:
    for task, data in results.data.items():
        for entrant in results.entrants_on(task):
            for (true, predicted), count in np.ndenumerate(results.confusion(task, entrant.label)):
                if count:
                    yield map(as_cell, [task, entrant.label, data.classes[true], data.classes[predicted], count])


def _prediction_columns(predictions: Predictions, data: DataRecord) -> dict[str, NDArray]:
    columns, pair = {}, {"true": predictions.truth, "predicted": predictions.predicted}
    if data.task == CLASSIFICATION:
        labels = np.array(list(map(as_cell, data.classes)), object)
        columns = {name: labels[places] for name, places in pair.items()}
    else:
        for name, matrix in pair.items():
            names = [name] if len(data.classes) == 1 else [f"{name}_{column}" for column in data.classes]
            columns |= dict(zip(names, matrix.T if data.task == REGRESSION else matrix.T.astype(int), strict=True))
    for name, by_class in {"probability": predictions.probabilities, "score": predictions.scores}.items():
        if by_class is not None:
            columns |= {f"{name}_{label}": column for label, column in zip(data.classes, by_class.T, strict=True)}
    return columns


def _predictions_csv(results: Results) -> str:
    runs = [
        (run, _prediction_columns(run.predictions, results.data[run.task]))
        for run in results.records
        if run.predictions
    ]
    names = list({name: None for _, columns in runs for name in columns})

    def rows() -> Iterator[Iterable[Any]]:
        for run, columns in runs:
            blank = [None] * len(samples := np.asarray(run.predictions and run.predictions.samples).tolist())
            start = as_cell(run.task), as_cell(run.label), run.seed, run.fold
            cells = (_as_cells(columns[name]) if name in columns else blank for name in names)
            yield from (start + row for row in zip(samples, *cells, strict=True))

    return _csv([*_RUN_COLUMNS, *names], rows())


def _as_cells(column: NDArray) -> list[Any]:
    """Nine digits give a float32 back exactly."""
    return [f"{value:.9g}" for value in column.tolist()] if column.dtype == np.float32 else column.tolist()


def _figure_in_latex(picture: Picture) -> str:
    lines = [
        r"\begin{figure}[htbp]\centering",
        rf"\includegraphics[width=\linewidth,height=0.8\textheight,keepaspectratio]{{{FIGURES}/{picture.name}.pdf}}",
        rf"\caption{{{latex_text(f'{picture.title}. {picture.caption}')}}}\label{{fig:{picture.name}}}",
        r"\end{figure}",
    ]
    return "\n".join(lines) + "\n"


def _write_figures(folder: Path, pictures: list[Picture]) -> None:
    """Folders of format version 1 did not reserve these names, so a file that we did not make is left alone."""
    files = {f"{picture.name}.{kind}": getattr(picture, kind) for picture in pictures for kind in ("pdf", "svg")}
    if pictures:
        folder.mkdir(exist_ok=True)
        head = f"% Made by {CREATOR}. These figures need the package graphicx.\n"
        files["figures.tex"] = "\n".join([head, *map(_figure_in_latex, pictures)]).encode(errors="replace")
    for name, content in files.items():
        if not (path := folder / name).exists() or CREATOR.encode() in path.read_bytes():
            write_atomically(path, content)


def write_report(results: Results) -> None:
    """The CSV files, tables.tex, tables.md, figures/ and report.html, in the study's folder."""
    summary, pictures = summarise(results), draw_figures(results)
    contents = {
        "results.csv": _results_csv(results),
        "confusion.csv": _csv(("task", "label", "true_class", "predicted_class", "count"), _confusion_rows(results)),
        "tables.tex": summary.as_latex(),
        "tables.md": summary.as_markdown(),
        "report.html": render_page(results, summary, pictures),
    }
    if results.format_version > 1:
        contents["predictions.csv"] = _predictions_csv(results)
    for name, content in contents.items():
        write_atomically(results.folder / name, content.encode(errors="replace"))
    _write_figures(results.folder / FIGURES, pictures)

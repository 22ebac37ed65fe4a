"""Write a study's report beside its runs."""

import csv
import io
from collections.abc import Iterable
from typing import Any

import numpy as np

from ketformer.data.atomic import write_atomically
from ketformer.data.cells import as_cell
from ketformer.reports.page import render_page
from ketformer.reports.summary import summarise
from ketformer.studies import Results
from ketformer.studies.store import REPORT_FILES


def _csv(header: Iterable[str], rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([header, *(map(as_cell, row) for row in rows)])
    return text.getvalue()


def _confusion_rows(results: Results) -> Iterable[list[Any]]:
    for task, data in results.data.items():
        for entrant in results.entrants:
            for (true, predicted), count in np.ndenumerate(results.confusion(task, entrant.label)):
                if count:
                    yield [task, entrant.label, data.classes[true], data.classes[predicted], count]


def write_report(results: Results) -> None:
    """results.csv, confusion.csv, tables.tex, tables.md and report.html, in the study's folder."""
    summary, rows = summarise(results), results.rows()
    contents = {
        "results.csv": _csv(rows[0] if rows else (), (row.values() for row in rows)),
        "confusion.csv": _csv(("task", "label", "true_class", "predicted_class", "count"), _confusion_rows(results)),
        "tables.tex": summary.as_latex(),
        "tables.md": summary.as_markdown(),
        "report.html": render_page(results, summary),
    }
    for name in REPORT_FILES:  # the names that the store keeps free
        write_atomically(results.folder / name, contents[name].encode(errors="replace"))

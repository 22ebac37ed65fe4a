"""A study's figures, as files for a paper."""

from collections.abc import Iterator
from typing import NamedTuple

from ketformer.reports.figures import predictions, scores
from ketformer.reports.figures.style import Drawing, saved, styled
from ketformer.reports.verdicts import swept_tasks
from ketformer.studies import Results
from ketformer.studies.store import slug

_OF_EACH_TASK = {
    "roc": predictions.draw_roc,
    "calibration": predictions.draw_calibration,
    "confusion": predictions.draw_confusion,
    "predicted": predictions.draw_predicted,
}


class Picture(NamedTuple):
    name: str  # of its files
    title: str
    caption: str
    pdf: bytes
    svg: bytes


def _suffixes(labels: list[str]) -> list[str]:
    """The number keeps labels apart that have the same slug."""
    return (
        [f"-{number}-{slug(label)}".rstrip("-") for number, label in enumerate(labels, 1)] if len(labels) > 1 else [""]
    )


def _drawings(results: Results) -> Iterator[tuple[str, Drawing | None]]:
    """The main figure comes first. A reproduction has only that: the papers show no others."""
    sweeps = swept_tasks(results)
    for suffix, points in zip(_suffixes([" ".join(key) for key in sweeps]), sweeps.values(), strict=False):
        yield f"sweep{suffix}", scores.draw_sweep(results, points)
    yield "comparison", scores.draw_comparison(results)
    if results.study.paper:
        return
    for suffix, task in zip(_suffixes(list(results.data)), results.data, strict=True):
        yield from ((name + suffix, draw(results, task)) for name, draw in _OF_EACH_TASK.items())
    labels = [task.label for task in results.study.tasks]
    for suffix, label in zip(_suffixes(labels), labels, strict=True):
        tasks = [case.label for case in results.cases.values() if case.task.label == label]
        yield f"cost{suffix}", scores.draw_cost(results, tasks)


def draw_figures(results: Results) -> list[Picture]:
    with styled():
        return [
            Picture(name, drawing.title, drawing.caption, saved(drawing.figure, "pdf"), saved(drawing.figure, "svg"))
            for name, drawing in (_drawings(results) if results.records else ())
            if drawing
        ]

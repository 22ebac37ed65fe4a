"""Measurements over seeds, as the text of a cell."""

from collections.abc import Iterable

from ketformer.reports.table import MISSING
from ketformer.studies import Results
from ketformer.studies.statistics import estimate


def scored_on(results: Results) -> str:
    return "validation" if results.study.validation else "test"


def seeds(results: Results) -> str:
    count = len(results.study.seeds)
    return "1 seed" if count == 1 else f"{count} seeds"


def percent(results: Results, task: str, label: str, measure: str = "test_accuracy") -> list[float]:
    return [100 * value for value in results.values(task, label, measure).values()]


def number(value: float | None, form: str = ".2f") -> str:
    return MISSING if value is None else format(value, "z" + form if form[0] == "." else form)


def mean(values: Iterable[float], form: str = ".2f") -> str:
    found = estimate(values)
    return number(found and found.mean, form)


def mean_and_deviation(values: Iterable[float], form: str = ".2f") -> str:
    if (found := estimate(values)) is None or found.deviation is None:
        return number(found and found.mean, form)
    return f"{found.mean:{form}} ± {found.deviation:{form}}"


def interval(values: Iterable[float], lowest: float, form: str = ".2f") -> str:
    """For per cent or points, cut to what is possible."""
    if (found := estimate(values)) is None or found.margin is None:
        return MISSING
    return (
        f"{number(max(found.mean - found.margin, lowest), form)} to {number(min(found.mean + found.margin, 100), form)}"
    )

"""Measurements as the text of a table's cell, and the words that captions share."""

from collections.abc import Iterable
from statistics import fmean, stdev

from ketformer.reports.table import MISSING
from ketformer.studies import Results
from ketformer.studies.influence import SENSITIVITIES
from ketformer.studies.statistics import Difference, Estimate, estimate
from ketformer.tasks import TASKS, Metric

METRICS: dict[str, Metric] = {name: metric for task in TASKS.values() for name, metric in task.metrics.items()}


def scored_on(results: Results) -> str:
    return "validation" if results.study.validation else "test"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)


def seeds(results: Results) -> str:
    n_folds = max(data.n_folds for data in results.data.values())
    folds = f" of {n_folds}-fold cross-validation" * (n_folds > 1)
    return counted(len(results.study.seeds), "seed") + folds + " where it applies" * _mixes_folds(results)


def _mixes_folds(results: Results) -> bool:
    return len({data.n_folds for data in results.data.values()}) > 1


def interval_method(results: Results) -> str:
    has_folds = any(data.n_folds > 1 for data in results.data.values())
    if len(results.study.seeds) > 1:
        method = "count both test samples and seeds (Obuchowski-Rockette, with Hillis's degrees of freedom"
        return f"95 % intervals {method}{' and the Nadeau-Bengio correction for folds' * has_folds})."
    if has_folds:
        return "95 % intervals are by the corrected resampled t-test of Nadeau and Bengio."
    return "95 % intervals count only the test samples (jackknife): one seed cannot show the luck of training."


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def scale(metric: str) -> int:
    return 100 if METRICS[metric].in_percent else 1


def with_unit(metric: str) -> str:
    return METRICS[metric].label + " (%)" * METRICS[metric].in_percent


def form(metric: str) -> str:
    """Errors are in the target's units, which may be of any size."""
    return ".2f" if METRICS[metric].in_percent else ".4g" if metric in ("rmse", "mae") else ".3f"


def shown_values(results: Results, task: str, label: str, metric: str, split: str = "test") -> list[float]:
    return [scale(metric) * value for value in results.values(task, label, f"{split}_{metric}").values()]


def percent(results: Results, task: str, label: str, measure: str = "test_accuracy") -> list[float]:
    return [100 * value for value in results.values(task, label, measure).values()]


def estimated(results: Results, task: str, label: str, metric: str | None = None) -> Estimate | None:
    metric = metric or results.data[task].metric
    scores = list(results.scores(task, label, metric).values())
    return estimate(scores, SENSITIVITIES[metric].perfect) if scores else None


def number(value: float | None, form: str = ".2f", sign: str = "") -> str:
    if value is None:
        return MISSING
    return format(value, f"{sign}z{',.0f' if form == '.4g' and abs(value) >= 1000 else form}")


def mean(values: Iterable[float], form: str = ".2f", sign: str = "") -> str:
    return number(fmean(values) if (values := list(values)) else None, form, sign)


def mean_and_deviation(values: Iterable[float], form: str = ".2f") -> str:
    values = list(values)
    return mean(values, form) + (f" ± {number(stdev(values), form)}" if len(values) > 1 else "")


def interval(found: Estimate | Difference | None, metric: str, sign: str = "") -> str:
    if found is None:
        return MISSING
    return " to ".join(number(scale(metric) * end, form(metric), sign) for end in (found.low, found.high))


def value_and_interval(found: Estimate | None, metric: str) -> str:
    return f"{number(scale(metric) * found.value, form(metric))} ({interval(found, metric)})" if found else MISSING


def cost_method(costs: Iterable[dict]) -> str:
    errors = " or ".join({str(cost["error"]): None for cost in costs})
    shots = f"the shots for a standard error of {errors} in each probability"
    return f"Costs are those of the first seed's model, with {shots}."

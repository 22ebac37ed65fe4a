"""Which entrants are compared, and what may be concluded from all the comparisons together."""

from collections.abc import Iterable, Iterator
from itertools import combinations
from typing import NamedTuple

from ketformer.reports.cells import METRICS, counted
from ketformer.studies import Results
from ketformer.studies.results import RAW
from ketformer.studies.statistics import SIGNIFICANCE, Difference, difference, holm

Cell = tuple[str, str]  # the labels of a task and an entrant
Pair = tuple[Cell, Cell]


class Comparison(NamedTuple):
    difference: Difference | None = None
    adjusted_p_value: float | None = None
    verdict: str = "unclear"  # or "better", or "worse"


def swept_tasks(results: Results) -> dict[tuple[str, str], list[str]]:
    """By a task and what is swept on it, the labels of its values."""
    sweeps: dict[tuple[str, str], list[str]] = {}
    for case in results.cases.values():
        if case.swept:
            sweeps.setdefault((case.task.label, case.swept), []).append(case.label)
    return sweeps


def planned_pairs(results: Results) -> Iterator[Pair]:
    """Fixed before any result is seen: models with each other, with their ablations and with their baselines.

    In a sweep, a model's last value is also compared with its first.
    """
    for task in results.data:
        entrants = results.entrants_on(task)
        models = [entrant for entrant in entrants if entrant.is_model]
        for model in models:
            others = [other for one, other in combinations(models, 2) if one is model]
            others += [other for other in entrants if other.control_of == model.label]
            others += [other for other in entrants if other.is_baseline and other.features in (model.features, RAW)]
            yield from (((task, model.label), (task, other.label)) for other in others)
    for first, *rest in swept_tasks(results).values():
        for model in results.entrants_on(first):
            if rest and model.is_model:
                yield (rest[-1], model.label), (first, model.label)


def judge(results: Results, pairs: Iterable[Pair]) -> dict[Pair, Comparison]:
    """A comparison that has not run yet still counts, so that an unfinished study is no easier to convince."""
    found = {pair: difference(results.scores(*pair[0]), results.scores(*pair[1])) for pair in pairs}
    p_values = [1.0 if gap is None or gap.p_value is None else gap.p_value for gap in found.values()]
    comparisons = {}
    for (pair, gap), p_value in zip(found.items(), holm(p_values), strict=True):
        if gap is None or gap.p_value is None:
            comparisons[pair] = Comparison(gap)
        else:
            is_ahead = (gap.value > 0) == METRICS[results.data[pair[0][0]].metric].higher_is_better
            verdict = "unclear" if p_value >= SIGNIFICANCE else "better" if is_ahead else "worse"
            comparisons[pair] = Comparison(gap, p_value, verdict)
    return comparisons


def verdict_method(comparisons: dict[Pair, Comparison]) -> str:
    return f"A verdict needs p < {SIGNIFICANCE} after Holm's correction for {counted(len(comparisons), 'comparison')}."

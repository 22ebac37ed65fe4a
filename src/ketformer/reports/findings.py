"""A few sentences that say what a study found, and what a reader must know before quoting it."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from ketformer.reports.cells import METRICS, counted, estimated, value_and_interval, with_unit
from ketformer.reports.verdicts import Comparison, Pair, swept_tasks
from ketformer.studies import Results

_MOST_TASKS_TOLD_SINGLY, _FEW_SEEDS = 3, 4


def tally(verdicts: Iterable[str], noun: str = "cells") -> str:
    found = Counter(verdicts)
    return f"better in {found['better']} of {found.total()} {noun}, worse in {found['worse']} and unclear in the rest"


def _verdicts_on(comparisons: dict[Pair, Comparison], task: str, label: str) -> dict[str, str]:
    """By the other entrant's label, whichever side of the pair `label` is on."""
    opposite, verdicts = {"better": "worse", "worse": "better"}, {}
    for (one, other), comparison in comparisons.items():
        if one[0] == other[0] == task and comparison.difference and label in (one[1], other[1]):
            if label == one[1]:
                verdicts[other[1]] = comparison.verdict
            else:
                verdicts[one[1]] = opposite.get(comparison.verdict, comparison.verdict)
    return verdicts


def _standing(verdicts: dict[str, str]) -> str:
    clear = [
        f"{side} than {'; '.join(others)}"
        for side in ("better", "worse")
        if (others := [label for label, verdict in verdicts.items() if verdict == side])
    ]
    if not clear:
        return f"It shows no clear difference in {counted(len(verdicts), 'comparison')}."
    n_unclear = list(verdicts.values()).count("unclear")
    rest = f" It shows no clear difference in {counted(n_unclear, 'other comparison')}." if n_unclear else ""
    return f"It is {', and '.join(clear)}.{rest}"


def _of_task(results: Results, comparisons: dict[Pair, Comparison], task: str) -> Iterator[str]:
    metric, entrants = results.data[task].metric, results.entrants_on(task)
    found = {entrant.label: each for entrant in entrants if (each := estimated(results, task, entrant.label))}
    if not found:
        return
    best = (max if METRICS[metric].higher_is_better else min)(found, key=lambda label: found[label].value)
    yield f"On {task}, the best mean {with_unit(metric)} is that of {best}: {value_and_interval(found[best], metric)}."
    for label in (entrant.label for entrant in entrants if entrant.is_model and entrant.label in found):
        standing = _standing(_verdicts_on(comparisons, task, label))
        yield f"{label} scores {value_and_interval(found[label], metric)}. {standing}"


def _of_sweeps(results: Results, comparisons: dict[Pair, Comparison]) -> Iterator[str]:
    for (task, swept), points in swept_tasks(results).items():
        metric, ends = results.data[points[0]].metric, (points[0], points[-1])
        for entrant in results.entrants_on(points[0]):
            if comparison := comparisons.get(((ends[1], entrant.label), (ends[0], entrant.label))):
                first, last = (
                    f"{value_and_interval(estimated(results, end, entrant.label), metric)} with "
                    f"{swept}={results.cases[end].value}"
                    for end in ends
                )
                verdict = "no clear change" if comparison.verdict == "unclear" else comparison.verdict
                yield f"On {task}, the {with_unit(metric)} of {entrant.label} goes from {first} to {last}: {verdict}."


def findings(results: Results, comparisons: dict[Pair, Comparison]) -> list[str]:
    if len(results.data) <= _MOST_TASKS_TOLD_SINGLY and not results.study.sweep:
        return [line for task in results.data for line in _of_task(results, comparisons, task)]
    lines = list(_of_sweeps(results, comparisons))
    for label in (entrant.label for entrant in results.entrants if entrant.is_model):
        verdicts = (verdict for task in results.data for verdict in _verdicts_on(comparisons, task, label).values())
        lines.append(f"Against the other rows, {label} is {tally(verdicts, 'comparisons')}.")
    return lines


def _constant_predictors(results: Results) -> Iterator[str]:
    def is_constant(task: str, label: str) -> bool:
        matrices = [np.array(run.confusion) for run in results.runs(task, label) if run.confusion]
        return bool(matrices) and all(matrix.any(0).sum() == 1 for matrix in matrices)

    constant = [each for each in results.entrants if any(is_constant(task, each.label) for task in results.data)]
    if constant:
        labels = "; ".join(entrant.label for entrant in constant)
        ablations = " Beating an ablation that ignores its input is no evidence for the part that it removes."
        yield f"These predict one class for every sample of a task: {labels}." + ablations * any(
            entrant.control_of for entrant in constant
        )


def cautions(results: Results) -> Iterator[str]:
    study, records = results.study, results.records
    if missing := results.n_planned - len(records):
        yield f"{missing} of {results.n_planned} runs failed or have not run. The same command retries them."
    if study.validation:
        yield "Scores are on held-out training samples. The test split was not used."
    if len(study.seeds) == 1 and any(data.n_folds == 1 for data in results.data.values()):
        yield "One training of each model cannot show the luck of training, so it gives no verdict. Use more seeds."
    elif 1 < len(study.seeds) < _FEW_SEEDS:
        yield f"{len(study.seeds)} seeds say little about the luck of training, so the intervals are wide."
    if any(record.predictions is None for record in records):
        yield (
            "These runs were stored without their predictions, so samples cannot be paired. Intervals take the "
            "cautious bound, and AUC and calibration are missing."
        )
    yield from _constant_predictors(results)
    is_weighted = any(record.settings.get("class_weight") for record in records)
    unbalanced = {results.cases[task].task.label: None for task, data in results.data.items() if data.is_unbalanced}
    if unbalanced and not is_weighted:
        yield (
            f"The classes of {', '.join(unbalanced)} are unbalanced, and training does not weigh them. "
            "The setting class_weight=balanced weighs them for models and baselines alike."
        )
    unofficial = {data.dataset: None for data in results.data.values() if not all(f["official"] for f in data.files)}
    if unofficial:
        yield (
            f"Not the official files, so perhaps a subset or a repacked copy: {', '.join(unofficial)}. "
            "Figures on the official files may differ."
        )
    if len({str(record.versions) for record in records}) > 1:
        yield "The runs were made with different software versions or machines."
    for missing_part, reasons in (
        ("hardware cost", {record.label: record.why_no_cost for record in records if record.why_no_cost}),
        ("model file", {record.label: record.why_no_model for record in records if record.why_no_model}),
    ):
        yield from (f"No {missing_part} for {label}: {reason}" for label, reason in reasons.items())

"""The tables that any study has."""

from collections.abc import Iterator
from itertools import combinations
from statistics import median

import numpy as np

from ketformer.reports.figures import interval, mean, mean_and_deviation, number, percent, scored_on, seeds
from ketformer.reports.table import MISSING, Table
from ketformer.studies import Results
from ketformer.studies.results import Entrant
from ketformer.studies.statistics import estimate, paired_differences

SIGNED = "+z.2f"

_COSTS = {
    "qubits": "Qubits",
    "two_qubit_gates": "Two-qubit gates",
    "depth": "Depth",
    "circuits_per_prediction": "Circuits a prediction",
    "post_selection_probability": "Post-selection chance",
    "shots": "Shots a circuit",
    "error": "For an error of",
    "modes": "Modes",
    "beamsplitters": "Beamsplitters",
}


def _cells(results: Results) -> Iterator[tuple[str, str]]:
    return ((task, entrant.label) for task in results.data for entrant in results.entrants)


def accuracy_table(results: Results) -> Table:
    tuning = f" Each run chose among {results.study.tune} candidates on training data." if results.study.tune else ""
    table = Table(
        "Accuracy",
        f"Per cent at the last epoch: mean ± standard deviation over {seeds(results)}, and the 95 % interval of the "
        f"mean. Seconds are the median of one fit, with any compiling.{tuning}",
        ["Task", "Model", "Runs", scored_on(results).capitalize(), "95 % interval", "Train", "Parameters", "Seconds"],
        n_names=2,
    )
    for cell in _cells(results):
        runs, scores = results.runs(*cell), percent(results, *cell)
        train = mean(percent(results, *cell, "train_accuracy"))
        size = mean((run.n_parameters for run in runs), ",.0f")
        time = number(median(run.fit_seconds for run in runs) if runs else None)
        table.rows.append([*cell, str(len(runs)), mean_and_deviation(scores), interval(scores, 0), train, size, time])
    return table


def _pairs(entrants: list[Entrant]) -> Iterator[tuple[str, str]]:
    """Fixed before any result is seen: models with each other, with their controls and with their baselines."""
    models = [entrant for entrant in entrants if not entrant.is_baseline and entrant.control_of is None]
    for model in models:
        yield from ((one.label, other.label) for one, other in combinations(models, 2) if one is model)
        for other in entrants:
            if other.control_of == model.label or (other.is_baseline and other.features == model.features):
                yield model.label, other.label


def differences(results: Results, task: str, one: str, other: str) -> list[float]:
    return [100 * gap for gap in paired_differences(results.values(task, one), results.values(task, other))]


def verdict(gaps: list[float]) -> str:
    found = estimate(gaps)
    if found is None or found.margin is None or abs(found.mean) <= found.margin:
        return "unclear"
    return "better" if found.mean > 0 else "worse"


def differences_table(results: Results) -> Table:
    table = Table(
        "Paired differences",
        f"Points of {scored_on(results)} accuracy, seed by seed on the same split. A verdict needs an interval that "
        "leaves out 0, and is not corrected for the number of comparisons.",
        ["Task", "Model", "Against", "Difference", "95 % interval", "Won, tied, lost", "Verdict"],
        n_names=3,
    )
    for task in results.data:
        for pair in _pairs(results.entrants):
            gaps = differences(results, task, *pair)
            tally = ", ".join(str(np.sum(np.sign(gaps) == sign)) for sign in (1, 0, -1))
            table.rows.append([task, *pair, mean(gaps, SIGNED), interval(gaps, -100, SIGNED), tally, verdict(gaps)])
    return table


def cost_table(results: Results) -> Table:
    costs = {cell: run.cost for cell in _cells(results) for run in results.runs(*cell) if run.cost}
    names = [name for name in _COSTS if any(cost.get(name) is not None for cost in costs.values())]
    table = Table("Hardware cost", "Of the first seed's model.", ["Task", "Model", *map(_COSTS.__getitem__, names)], 2)
    for cell, cost in costs.items():
        values = (cost.get(name) for name in names)
        table.rows.append([*cell, *(number(value, "," if isinstance(value, int) else ".3g") for value in values)])
    return table


def class_table(results: Results) -> Table:
    table = Table(
        "Accuracy by class",
        f"Per cent of each class's {scored_on(results)} samples, over all seeds.",
        ["Task", "Class", *(entrant.label for entrant in results.entrants)],
        n_names=2,
        is_detail=True,
    )
    for task, data in results.data.items():
        totals = [results.confusion(task, entrant.label) for entrant in results.entrants]
        for place, name in enumerate(data.classes):
            cells = (
                f"{100 * own[place, place] / own[place].sum():.1f}" if own[place].any() else MISSING for own in totals
            )
            table.rows.append([task, str(name), *cells])
    return table

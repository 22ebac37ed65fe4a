"""The tables that any study has."""

from collections.abc import Iterator
from statistics import median

from ketformer.data.targets import CLASSIFICATION
from ketformer.reports import cells
from ketformer.reports.cells import METRICS, capitalised, form, interval, interval_method, mean, number, scale, seeds
from ketformer.reports.table import MISSING, Table
from ketformer.reports.verdicts import Cell, Comparison, Pair, swept_tasks, verdict_method
from ketformer.studies import Results
from ketformer.studies.influence import SENSITIVITIES
from ketformer.tasks import TASKS

_COSTS = {
    "qubits": "Qubits",
    "two_qubit_gates": "Two-qubit gates",
    "depth": "Depth",
    "circuits_per_prediction": "Circuits a prediction",
    "post_selection_probability": "Post-selection probability",
    "shots": "Shots a circuit",
    "modes": "Modes",
    "beamsplitters": "Beamsplitters",
}
_SMALLEST_P_VALUE = 0.001


def _cells(results: Results, tasks: list[str]) -> Iterator[Cell]:
    return ((task, entrant.label) for task in tasks for entrant in results.entrants_on(task))


def _tasks_by(results: Results, attribute: str) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for task, data in results.data.items():
        groups.setdefault(getattr(data, attribute), []).append(task)
    return groups


def score_tables(results: Results) -> Iterator[Table]:
    """One for each metric that decides a task's verdicts."""
    tuning = f" Each run chose among {results.study.tune} candidates on training data." if results.study.tune else ""
    split = cells.scored_on(results).capitalize()
    for metric, tasks in _tasks_by(results, "metric").items():
        table = Table(
            capitalised(METRICS[metric].label),
            f"{'Per cent at' if METRICS[metric].in_percent else 'At'} the last epoch: mean ± standard deviation over "
            f"{seeds(results)}. {interval_method(results)} Seconds are the median of one fit, with any compiling."
            + tuning,
            ["Task", "Model", "Runs", split, "95 % interval", "Train", "Parameters", "Seconds"],
            n_names=2,
        )
        for cell in _cells(results, tasks):
            runs = results.runs(*cell)
            row = [
                cells.mean_and_deviation(cells.shown_values(results, *cell, metric), form(metric)),
                interval(cells.estimated(results, *cell), metric),
                mean(cells.shown_values(results, *cell, metric, "train"), form(metric)),
                mean((run.n_parameters for run in runs if run.n_parameters is not None), ",.0f"),
                number(median(run.fit_seconds for run in runs) if runs else None),
            ]
            table.rows.append([*cell, str(len(runs)), *row])
        yield table


def _p_value(value: float | None) -> str:
    return f"< {_SMALLEST_P_VALUE}" if value is not None and value < _SMALLEST_P_VALUE else number(value, ".3f")


def differences_table(results: Results, comparisons: dict[Pair, Comparison]) -> Table:
    metrics = " or ".join(METRICS[metric].label for metric in _tasks_by(results, "metric"))
    table = Table(
        "Paired differences",
        f"The model's {cells.scored_on(results)} {metrics} minus the other's, on the same samples. "
        f"{interval_method(results)} Each interval stands alone. {verdict_method(comparisons)}",
        ["Task", "Model", "Against", "Difference", "95 % interval", "Corrected p", "Verdict"],
        n_names=3,
    )
    order = list(results.data)
    for (task, label), other in sorted(comparisons, key=lambda pair: order.index(pair[0][0])):
        gap, p_value, verdict = comparisons[(task, label), other]
        metric, case = results.data[task].metric, results.cases[other[0]]
        against = other[1] if other[0] == task else f"itself with {case.swept}={case.value}"
        size = number(gap and scale(metric) * gap.value, form(metric), "+")
        table.rows.append([task, label, against, size, interval(gap, metric, "+"), _p_value(p_value), verdict])
    return table


def metric_tables(results: Results) -> Iterator[Table]:
    """Every metric's mean, and then its interval."""
    for kind, tasks in _tasks_by(results, "task").items():
        names, rows = list(TASKS[kind].metrics), list(_cells(results, tasks))
        header = ["Task", "Model", *(capitalised(cells.with_unit(name)) for name in names)]
        note = f"Means over {seeds(results)}, on {cells.scored_on(results)} samples."
        if kind == CLASSIFICATION:
            note += " With more than two classes, AUC is the mean of each against the rest."
        means = [[*at, *(mean(cells.shown_values(results, *at, name), form(name)) for name in names)] for at in rows]
        yield Table("All metrics", note, header, 2, means)
        names = [name for name in names if name in SENSITIVITIES]
        header = ["Task", "Model", *(capitalised(cells.with_unit(name)) for name in names)]
        intervals = [[*at, *(interval(cells.estimated(results, *at, n), n) for n in names)] for at in rows]
        yield Table("Intervals of all metrics", interval_method(results), header, 2, intervals, is_detail=True)


def sweep_tables(results: Results) -> Iterator[Table]:
    for (task, swept), points in swept_tasks(results).items():
        metric = results.data[points[0]].metric
        table = Table(
            f"Sweep of {swept} on {task}",
            f"{capitalised(cells.with_unit(metric))}: the mean over {seeds(results)}, and its interval. "
            + interval_method(results),
            ["Model", *(f"{swept}={results.cases[point].value}" for point in points)],
            n_names=1,
        )
        for entrant in results.entrants_on(points[0]):
            found = (cells.estimated(results, point, entrant.label, metric) for point in points)
            table.rows.append([entrant.label, *(cells.value_and_interval(each, metric) for each in found)])
        yield table


def cost_table(results: Results) -> Table:
    costs = {cell: run.cost for cell in _cells(results, list(results.data)) for run in results.runs(*cell) if run.cost}
    names = [name for name in _COSTS if any(cost.get(name) is not None for cost in costs.values())]
    table = Table(
        "Hardware cost", cells.cost_method(costs.values()), ["Task", "Model", *map(_COSTS.__getitem__, names)], 2
    )
    for cell, cost in costs.items():
        values = (cost.get(name) for name in names)
        table.rows.append([*cell, *(number(value, ",.0f" if isinstance(value, int) else ".3g") for value in values)])
    return table


def class_table(results: Results) -> Table:
    table = Table(
        "Accuracy by class",
        f"Per cent of each class's {cells.scored_on(results)} samples, over all seeds. With two classes, these are "
        "specificity and sensitivity.",
        ["Task", "Class", *(entrant.label for entrant in results.entrants)],
        n_names=2,
        is_detail=True,
    )
    for task in _tasks_by(results, "task").get(CLASSIFICATION, []):
        totals = [results.confusion(task, entrant.label) for entrant in results.entrants]
        for at, name in enumerate(results.data[task].class_names):
            shares = (f"{100 * own[at, at] / own[at].sum():.1f}" if own[at].any() else MISSING for own in totals)
            table.rows.append([task, name, *shares])
    return table

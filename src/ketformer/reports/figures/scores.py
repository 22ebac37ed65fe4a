"""The main metric with its intervals: by entrant, along a sweep, and against hardware cost."""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from ketformer.data.targets import CLASSIFICATION
from ketformer.reports.cells import METRICS, cost_method, estimated, interval_method, scale, scored_on, seeds, with_unit
from ketformer.reports.figures.style import COLUMN, GREY, PAGE, Drawing, add_legend, look_of, panels, short
from ketformer.studies import Results

_ROLES = {"model": "#0072b2", "ablation": "#56b4e9", "baseline": "#d55e00"}
_WIDE_RANGE = 20  # of a sweep's values, from which its axis is logarithmic
_COSTS: dict[str, Callable[[dict[str, Any]], float | None]] = {
    "two-qubit gates or beamsplitters in the largest circuit": lambda cost: (
        cost["two_qubit_gates"] or cost["beamsplitters"]
    ),
    "shots for one prediction": lambda cost: cost["circuits_per_prediction"] * cost["shots"],
}


def _axis_label(results: Results, task: str) -> str:
    return f"{scored_on(results)} {with_unit(results.data[task].metric)}"


def _point(results: Results, task: str, label: str) -> tuple[float, list[list[float]]] | None:
    """A value, and the lengths of its error bar."""
    if (found := estimated(results, task, label)) is None:
        return None
    value, low, high = scale(results.data[task].metric) * np.array(found)
    return value, [[max(value - low, 0)], [max(high - value, 0)]]


def _chance(results: Results, task: str) -> float | None:
    """What a model scores that ignores its input."""
    data = results.data[task]
    if data.task == CLASSIFICATION and data.metric == "accuracy":
        counts = sum(results.confusion(task, entrant.label).sum(1) for entrant in results.entrants)
        return 100 * np.max(counts) / max(np.sum(counts), 1)
    n_sides = len(data.classes) if data.task == CLASSIFICATION else 2
    return {"balanced_accuracy": 100 / n_sides, "auc": 0.5, "r2": 0.0}.get(data.metric)


def draw_comparison(results: Results) -> Drawing:
    entrants, n_columns = results.entrants, min(len(results.data), 3 if len(results.data) != 4 else 2)
    size = (4.6 / n_columns if n_columns < 3 else 1.9), 0.75 + 0.2 * len(entrants)
    everything = panels(len(results.data), n_columns, size, margin=PAGE - 4.6, sharey=True)
    shows_chance = False
    for axes, task in zip(everything, results.data, strict=True):
        for row, entrant in enumerate(entrants):
            if point := _point(results, task, entrant.label):
                colour = _ROLES["baseline" if entrant.is_baseline else "ablation" if entrant.control_of else "model"]
                marker = "s" if entrant.is_baseline else "o"
                axes.errorbar(point[0], row, xerr=point[1], color=colour, marker=marker, capsize=2)
        left, right = axes.get_xlim()
        if (chance := _chance(results, task)) is not None and left - (right - left) / 2 < chance:
            axes.axvline(chance, color=GREY, linewidth=0.8, linestyle=":")
            shows_chance = True
        axes.set(xlabel=_axis_label(results, task), title=short(task, 72 // n_columns + 6))
        axes.grid(axis="x", linewidth=0.4, alpha=0.5)
    everything[0].set_yticks(range(len(entrants)), [short(entrant.label) for entrant in entrants])
    everything[0].set_ylim(len(entrants) - 0.4, -0.6)
    ablations = ", ablations light blue" * any(entrant.control_of for entrant in entrants)
    caption = f"Means over {seeds(results)}. {interval_method(results)} Models are dark blue{ablations} and baselines "
    caption += "orange." + " A dotted line marks the score of a model that ignores its input." * shows_chance
    return Drawing("Comparison", caption, everything[0].figure)


def _as_logarithmic(axes: Axes) -> None:
    axes.set_xscale("log")
    left, right = axes.get_xlim()
    axes.xaxis.set_major_locator(LogLocator(subs=(1,) if right > 100 * left else (1, 2, 5), numticks=5))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}" if value < 1e6 else f"{value:.0e}"))
    axes.xaxis.set_minor_formatter(NullFormatter())


def draw_sweep(results: Results, points: list[str]) -> Drawing:
    values, case = [results.cases[point].value for point in points], results.cases[points[0]]
    are_numbers = all(isinstance(value, Real) and not isinstance(value, bool) for value in values)
    places = np.array(values if are_numbers else range(len(values)), float)
    (axes,), handles = panels(1, 1, (COLUMN, 2.7), margin=2.2), {}
    for entrant in results.entrants_on(points[0]):
        found = {
            x: each for x, task in zip(places, points, strict=True) if (each := _point(results, task, entrant.label))
        }
        if xs := sorted(found):
            errors = np.hstack([found[x][1] for x in xs])
            look = look_of(results, entrant.label, alpha=1 if entrant.is_model else 0.7, elinewidth=0.7)
            handles[short(entrant.label)] = axes.errorbar(xs, [found[x][0] for x in xs], errors, capsize=2, **look)
    if places.min() > 0 and places.max() >= _WIDE_RANGE * places.min():
        _as_logarithmic(axes)
    axes.set_xticks(places, [short(str(value), 12) for value in values])
    axes.set(xlabel=short(str(case.swept)), ylabel=_axis_label(results, points[0]), title=short(case.task.label))
    add_legend(axes, handles)
    return Drawing(
        f"Sweep of {case.swept}: {case.task.label}",
        f"Means over {seeds(results)}. {interval_method(results)}",
        axes.figure,
    )


def draw_cost(results: Results, tasks: list[str]) -> Drawing | None:
    """`tasks` are one task, or all the values of its sweeps."""
    cells = [(task, entrant.label) for entrant in results.entrants for task in tasks]
    costs = {cell: run.cost for cell in cells for run in results.runs(*cell) if run.cost and _point(results, *cell)}
    if not costs:
        return None
    baselines = [
        (point[0], label)
        for task, label in cells
        if any(each.label == label and each.is_baseline for each in results.entrants)
        and (point := _point(results, task, label))
    ]
    best = (max if METRICS[results.data[tasks[0]].metric].higher_is_better else min)(baselines, default=None)
    everything, handles = panels(2, 2, (2.6, 2.7), margin=PAGE - 4.8, sharey=True), dict[str, Any]()
    for axes, (name, measure) in zip(everything, _COSTS.items(), strict=True):
        for (task, label), cost in costs.items():
            if (point := _point(results, task, label)) and (price := measure(cost)):
                look = look_of(results, label, linestyle="none", elinewidth=0.7)
                handles[short(label)] = axes.errorbar(price, *point, capsize=2, **look)
                if (case := results.cases[task]).swept:
                    axes.annotate(short(str(case.value), 12), (price, point[0]), (4, 2), textcoords="offset points")
                axes.update_datalim([(price / 2, point[0]), (price * 2, point[0])])
        if best:
            handles[f"best baseline: {short(best[1], 28)}"] = axes.axhline(best[0], color=GREY, linestyle="--")
        _as_logarithmic(axes)
        axes.set_xlabel(name.replace(" in the", "\nin the"))
    everything[0].set(ylabel=_axis_label(results, tasks[0]), title=short(results.cases[tasks[0]].task.label, 36))
    add_legend(everything[1], handles)
    caption = f"{cost_method(costs.values())} "
    return Drawing(
        f"Against hardware cost: {results.cases[tasks[0]].task.label}",
        caption + interval_method(results),
        everything[0].figure,
    )

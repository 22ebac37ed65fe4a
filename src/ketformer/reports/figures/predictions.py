"""What one task's predictions show: ROC and calibration curves, confusion matrices, and predicted against true."""

import textwrap
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_curve

from ketformer.data.targets import CLASSIFICATION, REGRESSION
from ketformer.reports.cells import mean, scored_on, seeds
from ketformer.reports.figures.style import COLUMN, GREY, Drawing, add_legend, look_of, panels, short
from ketformer.studies import Results
from ketformer.studies.predictions import Predictions

MOST_CLASSES_DRAWN = 30

_MOST_CLASSES_NUMBERED = 12
_SLANTED: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
_FALSE_POSITIVE_RATES = np.linspace(0, 1, 201)
_CALIBRATION_BINS, _MOST_POINTS = 10, 1000


def _drawn(results: Results, task: str) -> dict[str, list[Predictions]]:
    """Ablations would crowd these figures."""
    labels = (entrant.label for entrant in results.entrants_on(task) if entrant.control_of is None)
    return {label: own for label in labels if (own := list(results.predictions(task, label).values()))}


def _is_binary(results: Results, task: str) -> bool:
    return results.data[task].task == CLASSIFICATION and len(results.data[task].classes) == 2


def _true_positive_rates(truth: NDArray, ranking: NDArray) -> NDArray:
    return np.interp(_FALSE_POSITIVE_RATES, *roc_curve(truth, ranking)[:2])


def draw_roc(results: Results, task: str) -> Drawing | None:
    (axes,), handles = panels(1, 1, (COLUMN, 3.1), margin=2.4), {}
    for label, by_seed in _drawn(results, task).items():
        rates = [
            _true_positive_rates(truth, ranking)
            for each in by_seed
            if each.ranking is not None
            for truth, ranking in [*zip(each.as_columns(each.truth).T, each.ranking.T, strict=True)][
                _is_binary(results, task) :
            ]
            if truth.any() and not truth.all()
        ]
        if rates:
            name = f"{short(label, 32)} (AUC {mean(results.values(task, label, 'test_auc').values(), '.3f')})"
            curve = [0, *_FALSE_POSITIVE_RATES], [0, *np.mean(rates, 0)]
            handles[name] = axes.plot(*curve, **look_of(results, label, marker=""))[0]
    if not handles:
        return None
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.6)
    axes.set(
        xlabel="false positive rate", ylabel="true positive rate", title=short(task), xlim=(-0.01, 1), ylim=(0, 1.01)
    )
    add_legend(axes, handles)
    which = (
        f"for the class {results.data[task].class_names[1]}"
        if _is_binary(results, task)
        else "of each class against the rest"
    )
    return Drawing(f"ROC curves: {task}", f"The curves {which}, averaged over {seeds(results)}.", axes.figure)


def _events(each: Predictions, is_binary: bool) -> tuple[NDArray, NDArray]:
    """Whether something was so, and the probability that the model gave it."""
    probabilities = np.clip(np.asarray(each.probabilities), 0, 1)
    if is_binary:
        return each.truth == 1, probabilities[:, 1]
    if each.task == CLASSIFICATION:
        return each.truth == probabilities.argmax(1), probabilities.max(1)
    return each.truth.ravel(), probabilities.ravel()


def draw_calibration(results: Results, task: str) -> Drawing | None:
    (axes,), handles = panels(1, 1, (COLUMN, 3.1), margin=2.4), {}
    is_binary, data = _is_binary(results, task), results.data[task]
    for label, by_seed in _drawn(results, task).items():
        if events := [_events(each, is_binary) for each in by_seed if each.probabilities is not None]:
            happened, probabilities = map(np.concatenate, zip(*events, strict=True))
            observed, stated = calibration_curve(happened, probabilities, n_bins=_CALIBRATION_BINS, strategy="quantile")
            handles[short(label)] = axes.plot(stated, observed, **look_of(results, label), markersize=3)[0]
    if not handles:
        return None
    top = min(1, max(axes.get_xlim()[1], axes.get_ylim()[1]))
    axes.plot([0, top], [0, top], color=GREY, linewidth=0.6)
    event = (
        "a label"
        if data.task != CLASSIFICATION
        else f"class {data.class_names[1]}"
        if is_binary
        else "the likeliest class"
    )
    axes.set(xlabel=f"predicted probability of {short(event, 28)}", ylabel="observed frequency", title=short(task))
    add_legend(axes, handles)
    caption = f"Over {seeds(results)}, in {_CALIBRATION_BINS} bins with equal numbers of predictions."
    return Drawing(f"Calibration: {task}", f"{caption} A calibrated model follows the diagonal.", axes.figure)


def draw_confusion(results: Results, task: str) -> Drawing | None:
    names, labels = [short(name, 20) for name in results.data[task].class_names], list(_drawn(results, task))
    if results.data[task].task != CLASSIFICATION or len(names) > MOST_CLASSES_DRAWN or not labels:
        return None
    side, longest = 1.3 + 0.14 * len(names), 0.055 * max(map(len, names))
    everything = panels(len(labels), 3, (side, side + 0.3 + 0.7 * longest), margin=0.3 + longest, sharey=True)
    for axes, label in zip(everything, labels, strict=True):
        counts = results.confusion(task, label)
        shares = 100 * counts / np.maximum(counts.sum(1, keepdims=True), 1)
        edges = np.arange(len(names) + 1) - 0.5
        axes.pcolormesh(edges, edges, shares, cmap="Blues", vmin=0, vmax=100)
        for (row, column), share in np.ndenumerate(shares if len(names) <= _MOST_CLASSES_NUMBERED else []):
            if share >= 0.5:
                ink = "white" if share > 60 else "black"
                axes.text(column, row, f"{share:.0f}", ha="center", va="center", color=ink, size=6.5, in_layout=False)
        axes.set_xticks(range(len(names)), names, **(_SLANTED if max(map(len, names)) > 3 else {}))
        axes.set(title=textwrap.fill(short(label), int(13 * side)), xlabel="predicted class")
    for axes in everything[::3]:
        axes.set_ylabel("true class")
    everything[0].set_yticks(range(len(names)), names)
    everything[0].invert_yaxis()
    caption = f"Per cent of each true class's {scored_on(results)} samples, over {seeds(results)}."
    return Drawing(f"Confusion matrices: {task}", caption, everything[0].figure)


def draw_predicted(results: Results, task: str) -> Drawing | None:
    if results.data[task].task != REGRESSION or not (drawn := _drawn(results, task)):
        return None
    everything = panels(len(drawn), 3, (2.2, 2.3), margin=0.3, sharex=True, sharey=True)
    for axes, (label, (first, *_)) in zip(everything, drawn.items(), strict=True):
        step = -(-len(first.truth) // _MOST_POINTS)
        axes.plot(
            first.truth[::step, 0],
            first.predicted[::step, 0],
            ".",
            markersize=2.5,
            color=look_of(results, label)["color"],
        )
        ends = [first.truth[:, 0].min(), first.truth[:, 0].max()]
        axes.plot(ends, ends, color=GREY, linewidth=0.6)
        axes.set(title=short(label, 30), xlabel="true value")
        axes.tick_params(labelbottom=True)
    for axes in everything[::3]:
        axes.set_ylabel("predicted value")
    which = "the first target" if len(results.data[task].classes) > 1 else "the target"
    return Drawing(
        f"Predicted against true: {task}",
        f"The first seed's predictions of {which}, for up to {_MOST_POINTS:,} samples.",
        everything[0].figure,
    )

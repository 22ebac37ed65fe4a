"""The figure of a diagnosis. It never touches pyplot's global state."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ketformer.diagnostics.fisher import Fisher
from ketformer.diagnostics.gradients import Scan
from ketformer.diagnostics.states import EDGES, StateStatistics, log_haar_shares

_MOST_STATES = 4  # the last that a model measures
_FISHER_COLOURS = {"random weights": "C0", "own weights": "C3"}


def _variances(scans: Sequence[Scan], axes: Any) -> None:
    values = scans[0].values
    is_numeric = all(isinstance(value, int | float | np.number) for value in values)
    places = values if is_numeric else range(len(values))
    for scan in scans:
        variances, errors = np.array([(point.variance, point.standard_error) for point in scan.points]).T
        factor = f", \N{MULTIPLICATION SIGN}{scan.factor_per_qubit:.2f} a qubit" if scan.factor_per_qubit else ""
        axes.errorbar(places, variances, errors, marker="o", markersize=4, capsize=2, label=scan.cost + factor)
    if any(point.variance for scan in scans for point in scan.points):
        axes.set_yscale("log")
        axes.sharey(axes.figure.axes[0])  # so that a flat scan looks flat
    axes.set_xticks(places, map(str, values))
    axes.set(title="Gradient variance", xlabel=scans[0].setting, ylabel="variance")


def _fidelities(states: Sequence[StateStatistics], axes: Any) -> None:
    shares = [state.fidelity_counts / state.fidelity_counts.sum() for state in states]
    for state, own in zip(states, shares, strict=True):
        axes.stairs(own, EDGES, baseline=None, label=f"{state.name}, KL {state.expressibility:.2g}")
    centres = (EDGES[1:] + EDGES[:-1]) / 2
    for n_qubits, style in zip(sorted({state.n_qubits for state in states}), ["--", ":", "-.", "-"], strict=False):
        haar = np.exp(log_haar_shares(n_qubits))
        axes.plot(centres, haar, style, color="black", linewidth=1, label=f"Haar, {n_qubits} qubits")
    lowest = min(own[own > 0].min() for own in shares)
    highest = EDGES[1:][np.any(shares, 0)].max()
    axes.set(title="Expressibility", xlabel="fidelity", ylabel="share of pairs", yscale="log")
    axes.set(xlim=(0, min(1, 2 * highest)), ylim=(lowest / 3, 2))


def _entanglements(states: Sequence[StateStatistics], axes: Any) -> None:
    rows = np.arange(len(states))
    low, high = np.array([np.percentile(state.entanglements, [5, 95]) for state in states]).T
    axes.hlines(rows, low, high, color="C0", alpha=0.35, linewidth=7)
    axes.plot(
        [state.entanglement for state in states], rows, "o", color="C0", label="random weights: mean and middle 90 %"
    )
    if states[0].own_entanglement is not None:
        axes.plot([state.own_entanglement for state in states], rows, "D", color="C3", label="own weights")
    axes.plot([state.haar_entanglement for state in states], rows, "k|", markersize=11, label="Haar")
    for row, state in enumerate(states):
        axes.annotate(state.name, (0, row), (0, 10), textcoords="offset points", fontsize="small")
    axes.set(title="Entanglement", xlabel="Meyer-Wallach measure", yticks=[])
    axes.set(xlim=(-0.03, 1.03), ylim=(1.5 * len(rows) - 0.3, -0.6))


def _spectra(fishers: Mapping[str, Fisher], axes: Any) -> None:
    for name, fisher in fishers.items():
        spectra, colour = fisher.normalised[:, : max(fisher.rank, 1)], _FISHER_COLOURS[name]
        numbers = np.arange(1, spectra.shape[1] + 1)
        low, middle, high = np.percentile(spectra, [0, 50, 100], 0)
        axes.plot(numbers, np.where(middle > 0, middle, np.nan), ".-", markersize=3, color=colour, label=name)
        axes.fill_between(numbers, low, high, color=colour, alpha=0.2, linewidth=0)
    if any(fisher.rank for fisher in fishers.values()):
        axes.set_yscale("log")
    axes.xaxis.get_major_locator().set_params(integer=True)
    axes.set(title="Fisher spectrum", xlabel="eigenvalue's number", ylabel="normalised eigenvalue")


def _dimensions(fishers: Mapping[str, Fisher], axes: Any) -> None:
    counts = np.geomspace(1e3, 1e7, 40)
    for name, fisher in fishers.items():
        dimensions = [fisher.effective_dimension(count) for count in counts]
        axes.semilogx(counts, dimensions, color=_FISHER_COLOURS[name], label=name)
    axes.set(title="Effective dimension", xlabel="number of data", ylabel=f"of {fisher.n_weights:,} weights")
    axes.set_ylim(0, 1.15 * axes.get_ylim()[1])


def draw(name: str, scans: Sequence[Scan], states: Sequence[StateStatistics], fishers: Mapping[str, Fisher]) -> Figure:
    settings = dict.fromkeys(scan.setting for scan in scans)
    panels: list[Callable] = [partial(_variances, [own for own in scans if own.setting == each]) for each in settings]
    panels += [partial(panel, states[-_MOST_STATES:]) for panel in (_fidelities, _entanglements) if states]
    panels += [partial(panel, fishers) for panel in (_spectra, _dimensions) if fishers]
    n_rows = max(1, -(-len(panels) // 2))
    figure = Figure(figsize=(9, 0.3 + 3 * n_rows), layout="constrained")
    figure.suptitle(name)
    for number, panel in enumerate(panels, 1):
        panel(axes := figure.add_subplot(n_rows, 2, number))
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(fontsize="small", frameon=False)
    return figure

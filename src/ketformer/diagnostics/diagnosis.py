"""The results of `diagnose`, as numbers, text and files."""

import io
import json
import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ketformer.diagnostics import plots
from ketformer.diagnostics.fisher import N_DATA, Fisher
from ketformer.diagnostics.gradients import GradientVariance, Scan
from ketformer.diagnostics.states import StateStatistics
from ketformer.interop.folder import write_folder


def _with(result: Any, *properties: str) -> dict[str, Any]:
    return asdict(result) | {name: getattr(result, name) for name in properties}


def _table(*rows: list[str]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        yield f"  {name:<{widths[0]}}" + "".join(map(str.rjust, cells, (width + 3 for width in widths[1:])))


def _shown(point: GradientVariance) -> str:
    return f"{point.variance:.2e} +- {point.standard_error:.0e}"


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    """What `diagnose` returns. Printing it gives a summary.

    Attributes:
        gradient_variance: at the model's own size, for each cost.
        scans: the same against other sizes, for each setting and cost.
        states: expressibility and entanglement, for each state in the order that the model measures them.
        fisher: over random circuit weights. It is None if there are none.
        own_fisher: at the model's own weights, fitted or initial. It is None for a bare circuit.
        notes: what was left out, and why.
    """

    name: str
    n_weights: int
    n_circuit_weights: int
    gradient_variance: dict[str, GradientVariance]
    scans: list[Scan]
    states: list[StateStatistics]
    fisher: Fisher | None
    own_fisher: Fisher | None
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        """Every result, as lists, numbers and names that JSON can hold."""

        def of_fisher(own: Fisher | None) -> dict[str, Any] | None:
            return own and _with(own, "rank") | {"n_data": N_DATA, "effective_dimension": own.effective_dimension()}  # type: ignore[return-value]

        entries = asdict(self) | {
            "scans": [_with(scan, "factor_per_qubit") for scan in self.scans],
            "states": [_with(own, "expressibility", "entanglement", "haar_entanglement") for own in self.states],
            "fisher": of_fisher(self.fisher),
            "own_fisher": of_fisher(self.own_fisher),
        }
        return json.loads(json.dumps(entries, default=lambda array: np.asarray(array).tolist()))

    def figure(self) -> Figure:
        """A panel for each diagnostic."""
        return plots.draw(self.name, self.scans, self.states, self._fishers)

    def save(self, folder: str | os.PathLike) -> None:
        """Write diagnosis.json, and the figure as diagnosis.png and diagnosis.pdf, into a new or empty folder."""
        figure, files = self.figure(), [("diagnosis.json", json.dumps(self.to_dict()).encode())]
        for kind in "png", "pdf":
            figure.savefig(content := io.BytesIO(), format=kind, dpi=130)
            files.append((f"diagnosis.{kind}", content.getvalue()))
        write_folder(folder, files)

    def __repr__(self) -> str:
        title = f"{self.name}. Weights: {self.n_weights:,}, with {self.n_circuit_weights:,} in circuits"
        parts = [title], self._of_gradients(), self._of_states(), self._of_fishers(), self.notes
        return "\n\n".join(filter(None, map("\n".join, parts)))

    @property
    def _fishers(self) -> dict[str, Fisher]:
        named = {"random weights": self.fisher, "own weights": self.own_fisher}
        return {name: fisher for name, fisher in named.items() if fisher}

    def _of_gradients(self) -> Iterator[str]:
        if not self.gradient_variance:
            return
        yield "Gradient variance over random weights"
        rows = [["cost", *self.gradient_variance], ["as it is", *map(_shown, self.gradient_variance.values())]]
        for setting in dict.fromkeys(scan.setting for scan in self.scans):
            scans = [scan for scan in self.scans if scan.setting == setting]
            for value, *points in zip(scans[0].values, *(scan.points for scan in scans), strict=True):
                rows.append([f"{setting}={value}", *map(_shown, points)])
            if any(factors := [scan.factor_per_qubit for scan in scans]):
                rows.append(["  for each qubit", *(f"x {factor:.2f}" if factor else "" for factor in factors)])
        yield from _table(*rows)

    def _of_states(self) -> Iterator[str]:
        if not self.states:
            return
        yield "States over random weights (Haar states have expressibility 0)"
        rows = [["state", "qubits", "expressibility", "entanglement", "Haar's", "at own weights"]]
        for own in self.states:
            entanglements = own.entanglement, own.haar_entanglement, own.own_entanglement
            cells = ("-" if value is None else f"{value:.3f}" for value in entanglements)
            rows.append([own.name, str(own.n_qubits), f"{own.expressibility:.3g}", *cells])
        yield from _table(*rows)

    def _of_fishers(self) -> Iterator[str]:
        if not self._fishers:
            return
        yield f"Fisher information (the effective dimension is for {N_DATA:,} data)"
        rows = [["at", "rank", "effective dimension", "for each weight"]]
        for name, fisher in self._fishers.items():
            dimension = fisher.effective_dimension()
            rows.append([name, f"{fisher.rank:,}", f"{dimension:,.1f}", f"{dimension / fisher.n_weights:.3f}"])
        yield from _table(*rows)

"""A circuit diagram in which each named part, such as an embedding, PREP or SELECT, is one box."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from operator import or_
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from ketformer.backends.lowering import Experiment
from ketformer.circuit import Gate

_MOST_COLUMNS = 28  # of unnamed gates that are still drawn one by one
_BOX_WIDTH, _GAP, _INCHES = 2.6, 0.25, 0.36  # the first two in spacings of the wires
_INK, _GATE, _BLOCK, _METER = "#1c2430", "#f4f6f9", "#d6e6f5", "#fdeedd"


class Box(NamedTuple):
    name: str
    gates: Sequence[Gate]


def _wires(gates: Sequence[Gate]) -> set[int]:
    return {wire for gate in gates for wire in gate.touched}


def _halves(gates: Sequence[Gate]) -> list[Sequence[Gate]]:
    """Two blocks of one name may meet: as a circuit and its inverse, or side by side as in a SWAP test."""
    directions = [list(own) for _, own in groupby(gates, lambda gate: gate.inverted)]
    if len(directions) == 2:
        return list(directions)
    masks = [sum(1 << wire for wire in gate.touched) for gate in gates]
    before, after = list(accumulate(masks, or_)), list(accumulate(masks[::-1], or_))[::-1]
    for cut in range(1, len(gates)):
        if not before[cut - 1] & after[cut] and before[cut - 1].bit_count() == after[cut].bit_count() < cut:
            return [gates[:cut], gates[cut:]]
    return [gates]


def _width(part: Box | Gate) -> float:
    return _BOX_WIDTH if isinstance(part, Box) else 0.5 if part.name in ("x", "swap") and part.controls else 0.9


def _placed(parts: Sequence[Box | Gate], n_qubits: int) -> tuple[list[float], float]:
    """Each part's centre, as far left as the wires that it crosses allow, and the width of all."""
    edges, centres = [0.0] * n_qubits, []
    for part in parts:
        wires = _wires(part.gates if isinstance(part, Box) else [part])
        crossed = slice(min(wires), max(wires) + 1)
        start = max(edges[crossed]) + _GAP
        centres.append(start + _width(part) / 2)
        edges[crossed] = [start + _width(part)] * len(edges[crossed])
    return centres, max(edges)


def parts_of(experiment: Experiment) -> Iterator[Box | Gate]:
    """Global phases are left out."""
    visible = (gate for gate in experiment.circuit.gates if gate.touched)
    for name, run in groupby(visible, lambda gate: gate.block):
        gates = list(run)
        if not name and _placed(gates, experiment.circuit.n_qubits)[1] <= _MOST_COLUMNS:
            yield from gates
            continue
        for half in _halves(gates):
            is_inverse = 2 * sum(gate.inverted for gate in half) > len(half)
            yield Box((name or "circuit") + "†" * is_inverse, half)


def _rectangle(axes: Axes, x: float, wires: Sequence[int], width: float, text: str, colour: str) -> None:
    top, bottom = min(wires) - 0.38, max(wires) + 0.38
    axes.add_patch(
        Rectangle((x - width / 2, top), width, bottom - top, facecolor=colour, edgecolor=_INK, lw=0.8, zorder=3)
    )
    axes.text(x, (top + bottom) / 2, text, ha="center", va="center", fontsize=7.5, zorder=4, parse_math=False)


def _draw_box(axes: Axes, x: float, box: Box) -> None:
    wires = sorted(_wires(box.gates))
    name = box.name.replace(" ", "\n") if len(wires) > 1 else box.name.split()[-1]
    _rectangle(axes, x, wires, _BOX_WIDTH, f"{name}\n{len(box.gates):,} gates", _BLOCK)
    for passing in set(range(wires[0], wires[-1])) - set(wires):  # a wire that the box does not touch
        axes.plot(
            [x - _BOX_WIDTH / 2, x + _BOX_WIDTH / 2], [passing] * 2, ":", color=_INK, lw=0.5, alpha=0.4, zorder=3.5
        )


def _draw_gate(axes: Axes, x: float, gate: Gate) -> None:
    axes.plot([x, x], [min(gate.touched), max(gate.touched)], color=_INK, lw=0.8)
    axes.plot([x] * len(gate.controls), gate.controls, "o", color=_INK, markersize=4)
    if gate.name == "swap":
        axes.plot([x, x], gate.wires, "x", color=_INK)
    elif gate.name == "x" and gate.controls:
        axes.plot(x, gate.wires[0], "o", x, gate.wires[0], "+", color=_INK, markersize=9, fillstyle="none", mew=0.8)
    else:
        name = gate.name.capitalize() if gate.name.startswith("r") else gate.name.upper()
        for wire in gate.wires:
            _rectangle(axes, x, [wire], _width(gate), name + "†" * (gate.inverted and gate.name not in "hxyz"), _GATE)


def draw_circuit(experiment: Experiment) -> Figure:
    """The circuit that an experiment runs with each set of angles. `ketformer export` writes every gate."""
    n_qubits, parts = experiment.circuit.n_qubits, list(parts_of(experiment))
    centres, end = _placed(parts, n_qubits)
    width, height = max(end, 9.0) + 5.0, n_qubits + 1.2
    figure = Figure(figsize=(width * _INCHES, height * _INCHES))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-1.6, width - 1.6), ylim=(n_qubits - 0.3, -1.5))
    axes.set_axis_off()
    axes.hlines(range(n_qubits), 0, end + 1, color=_INK, lw=0.8, zorder=1)
    for wire in range(n_qubits):
        axes.text(-0.15, wire, f"q{wire} |0⟩", ha="right", va="center", fontsize=7.5)
    for x, part in zip(centres, parts, strict=True):
        _draw_box(axes, x, part) if isinstance(part, Box) else _draw_gate(axes, x, part)
    for wire, letters in zip(experiment.measured, zip(*experiment.measured_bases, strict=True), strict=True):
        text = "keep if 0" if wire in experiment.ancillas else f"measure {'/'.join(dict.fromkeys(letters))}"
        _rectangle(axes, end + 1.8, [wire], 2.8, text, _METER)
    axes.text(0, -0.95, experiment.kind.replace("_", " ").replace("swap", "SWAP").replace("had", "Had"), fontsize=9)
    return figure

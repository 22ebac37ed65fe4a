"""Find runs of gates that a whole batch shares, and that cost less as one small matrix."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate, groupby
from typing import NamedTuple

from ketformer.circuit import Circuit, Gate, Slot
from ketformer.engine.qubits.plan import Block, Kind, Part, Step, plan

_MAX_WIRES = 4
_MAX_MATRICES = 16  # each is built by a call of its own, which XLA must compile
_CALL_CYCLES = 80_000  # what that call is worth, in the cycles of one lane


class _Run(NamedTuple):
    gates: list[Gate]
    parts: list[Part]  # the cheapest way found to apply them


def _matrix_cycles(n_wires: int) -> int:
    return 2 * 2**n_wires


def _step_cycles(step: Step) -> float:
    """For each amplitude."""
    if step.kind == Kind.MATRIX:
        return _matrix_cycles(len(step.wires))
    if step.kind == Kind.PHASE:
        return 3
    return (4 if len(step.rotations) > (1 if step.controls else 2) else 2) / 2 ** len(step.controls)


def _cycles(parts: Sequence[Part]) -> float:
    return sum(map(_step_cycles, plan(tuple(parts))))


def _wires(gates: Iterable[Gate]) -> set[int]:
    return {wire for gate in gates for wire in gate.touched}


def _grouped(runs: Sequence[_Run], n_wires: int) -> list[list[_Run]]:
    """The longest groups on few wires. Going backward, a group starts with the rotations before its entanglers."""
    groups, wires = [list[_Run]()], set[int]()
    for run in reversed(runs):
        if len(wires := wires | _wires(run.gates)) > n_wires and groups[-1]:
            groups.append([])
            wires = _wires(run.gates)
        groups[-1].append(run)
    return [group[::-1] for group in reversed(groups)]


def relabelled(gate: Gate, wires: Sequence[int]) -> Gate:
    """The same gate in a circuit that has only `wires`."""
    return replace(gate, wires=tuple(map(wires.index, gate.wires)), controls=tuple(map(wires.index, gate.controls)))


def _as_block(run: Sequence[Gate], positions: Sequence[int]) -> Block:
    wires = sorted(_wires(run))
    gates = (
        replace(gate, angle=Slot(positions[gate.angle.index], gate.angle.scale))
        if isinstance(gate.angle, Slot)
        else gate
        for gate in run
    )
    return Block(Circuit(len(wires), (relabelled(gate, wires) for gate in gates)), tuple(wires))


def _joined(group: Sequence[_Run], positions: Sequence[int]) -> _Run:
    gates, parts = [gate for run in group for gate in run.gates], [part for run in group for part in run.parts]
    n_wires = len(_wires(gates))
    is_cheaper = 2 <= n_wires <= _MAX_WIRES and _matrix_cycles(n_wires) < _cycles(parts)
    return _Run(gates, [_as_block(gates, positions)] if is_cheaper else parts)


def _cheapest(gates: Iterable[Gate], positions: Sequence[int]) -> list[Part]:
    runs = [_Run([gate], [gate]) for gate in gates]
    for n_wires in 2, _MAX_WIRES:
        runs = [_joined(group, positions) for group in _grouped(runs, n_wires)]
    return [part for run in runs for part in run.parts]


def distinct_blocks(parts: Sequence[Part]) -> list[Circuit]:
    """In the order in which their matrices follow the shared angles."""
    return list(dict.fromkeys(part.circuit for part in parts if isinstance(part, Block)))


@lru_cache(maxsize=256)
def with_blocks(circuit: Circuit, varies: tuple[bool, ...], batch: int) -> tuple[Part, ...]:
    """The circuit's gates, with blocks where they repay building. A block's slots count the shared angles only."""
    n_amplitudes = batch << circuit.n_qubits
    if batch <= 2**_MAX_WIRES and circuit.n_qubits <= _MAX_WIRES:
        return circuit.gates
    positions = [count - 1 for count in accumulate(not own for own in varies)]
    parts = list[Part]()
    for is_varying, group in groupby(circuit.gates, lambda g: isinstance(g.angle, Slot) and varies[g.angle.index]):
        gates = list(group)
        parts += gates if is_varying else _cheapest(gates, positions)
    matrices = distinct_blocks(parts)
    building = sum(_CALL_CYCLES + _cycles(block.gates) * 4**block.n_qubits for block in matrices)
    is_repaid = (_cycles(circuit.gates) - _cycles(parts)) * n_amplitudes > building
    return tuple(parts) if is_repaid and len(matrices) <= _MAX_MATRICES else circuit.gates

"""A circuit's plan as integer tables, which both the CPU kernel and the XLA path read."""

from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ketformer.circuit import Circuit, Slot
from ketformer.engine.qubits.plan import Kind, Part, plan, waking_late

# The columns of `Tables.steps`. TARGET, CONTROLS and FREE are masks over an amplitude's index.
KIND, TARGET, CONTROLS, FREE, FIRST_TERM, END_TERM, VARIES = range(7)
STEP_WIDTH = 7
CONSTANT = -1  # in `Tables.sources`


class Tables(NamedTuple):
    """Each distinct angle is a row: `scales[row]` times entry `sources[row]` of the varying, then the shared, angles.

    A step owns a range of `terms`. A term is (axis, row) in a rotation, and (`pair_key`, row) in a phase.
    A matrix's FIRST_TERM is its place in the shared angles, which the matrices follow.
    FREE marks the bits that a step must run over: not its own, nor those of wires still known to be 0.
    """

    n_qubits: int
    from_zero: bool
    steps: NDArray[np.int32]
    terms: NDArray[np.int32]
    sources: NDArray[np.int32]
    scales: NDArray[np.float64]
    n_varying_rows: int  # these come first

    @property
    def has_matrices(self) -> bool:
        return bool(np.any(self.steps[:, KIND] == Kind.MATRIX))


def pair_key(n_qubits: int, wires: tuple[int, ...]) -> int:
    """Index an n x n table by the string's high and low bit. The empty string comes after that table."""
    bits = [n_qubits - 1 - wire for wire in wires]
    return max(bits) * n_qubits + min(bits) if bits else n_qubits * n_qubits


@lru_cache(maxsize=256)
def tabulate(
    n: int, parts: tuple[Part, ...], varies: tuple[bool, ...], asleep: frozenset[int], blocks: tuple[Circuit, ...]
) -> Tables:
    """`varies` says, for each of the circuit's angles, whether it differs between the circuits of a batch.

    The wires in `asleep` start in |0>. The matrices of `blocks` follow the shared angles.
    """
    position = np.argsort(np.argsort(np.logical_not(varies), stable=True))
    n_varying = sum(varies)

    def row_key(angle: Slot | float) -> tuple[int, float]:
        return (int(position[angle.index]), angle.scale) if isinstance(angle, Slot) else (CONSTANT, angle)

    steps: list[tuple[int, ...]] = []
    terms: list[tuple[int, tuple[int, float]]] = []
    awake = 2**n - 1 - sum(1 << (n - 1 - wire) for wire in asleep)
    places = dict(
        zip(blocks, accumulate((2 * 4**b.n_qubits for b in blocks), initial=len(varies) - n_varying), strict=False)
    )
    for step in waking_late(plan(parts), frozenset(range(n)) - asleep) if asleep else plan(parts):
        if step.block:
            target = sum(1 << (n - 1 - wire) for wire in step.wires)
            awake |= target
            steps.append((step.kind, target, 0, awake & ~target, places[step.block.circuit], 0, False))
            continue
        own = [(axis, row_key(angle)) for axis, angle in step.rotations]
        own += [(pair_key(n, wires), row_key(angle)) for wires, angle in step.phases]
        target = 0 if step.kind == Kind.PHASE else 1 << (n - 1 - step.wire)
        controls = sum(1 << (n - 1 - wire) for wire in step.controls)
        awake |= target | controls
        step_varies = any(0 <= source < n_varying for _, (source, _) in own)
        free = awake & ~(target | controls)
        steps.append((step.kind, target, controls, free, len(terms), len(terms) + len(own), step_varies))
        terms += own
    rows = sorted({key for _, key in terms}, key=lambda key: (key[0] == CONSTANT, key))
    row_of = {key: row for row, key in enumerate(rows)}
    return Tables(
        n_qubits=n,
        from_zero=len(asleep) == n,
        steps=np.array(steps, np.int32).reshape(-1, STEP_WIDTH),
        terms=np.array([(what, row_of[key]) for what, key in terms], np.int32).reshape(-1, 2),
        sources=np.array([source for source, _ in rows], np.int32),
        scales=np.array([scale for _, scale in rows], np.float64),
        n_varying_rows=sum(0 <= source < n_varying for source, _ in rows),
    )

"""Fuse a noisy circuit into few steps, each one pass over as few Pauli coefficients as it can be.

- All that happens to a wire between two of its two-wire gates is one step: an affine map of its Bloch vector.
- A wire joins the state at its first two-wire gate. After its last, it keeps only the coefficients that are measured.
- Gates outside the measured wires' light cone are dropped.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ketformer.circuit import Slot
from ketformer.engine.density.channels import Channel, Operation, RotationZ


class Step(NamedTuple):
    """A step runs over the bits `free` of a string's number, and reads and writes its own wires' digits.

    A one-wire step applies the terms from `first` to `end`. Its strides lead from the I coefficient to those of Z and
    X, and a stride of 0 marks coefficients that do not exist: the terms' matrices are 0 there.
    A two-wire step applies the permutation `first`, on the wires whose Z strides are `old_z` and `new_z`.
    """

    is_pair: int
    free: int
    first: int
    end: int
    old_z: int
    old_x: int
    new_z: int
    new_x: int


@dataclass
class Term:
    """A rotation about Z, and then a constant channel. A step's first term has no rotation."""

    angle: Slot | None
    matrix: NDArray[np.float64]
    n_gate_errors: int = 0  # they commute with gates, so only their number matters
    resets: bool = False  # it is the wire's first, and starts from |0>


class Permutation(NamedTuple):
    """The coefficient at the offset targets[k] becomes factors[k] times the one at sources[k]."""

    targets: list[int]
    sources: list[int]
    factors: NDArray[np.float64]
    has_gate_error: bool


@dataclass(eq=False)
class Tables:
    n_qubits: int = 0  # the most that the state holds at once
    steps: list[Step] = field(default_factory=list)
    terms: list[Term] = field(default_factory=list)
    permutations: list[Permutation] = field(default_factory=list)
    measured: list[int] = field(default_factory=list)  # the Z stride of each measured wire

    def slots_and_scales(self) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
        """Each term's angle is its scale times the angle in its slot."""
        slots = [term.angle or Slot(0, 0.0) for term in self.terms]
        return np.array([slot.index for slot in slots], np.int32), np.array([slot.scale for slot in slots])


def _light_cone(operations: Iterable[Operation], measured: Collection[int]) -> tuple[list[Operation], dict[int, list]]:
    """The operations that can affect the measured wires: all before each wire's last two-wire gate, and all after."""
    body, tails = list[Operation](), {wire: list[Operation]() for wire in measured}
    paired = set[int]()
    for operation in reversed(list(operations)):
        if not any(wire in tails or wire in paired for wire in operation.wires):
            continue
        if len(operation.wires) == 2:
            paired.update(operation.wires)
        (body if operation.wires[0] in paired else tails[operation.wires[0]]).append(operation)
    return body[::-1], {wire: tail[::-1] for wire, tail in tails.items()}


def _reset() -> list[Term]:
    return [Term(None, np.outer([1.0, 1, 0, 0], [1, 0, 0, 0]), resets=True)]


class _Builder:
    def __init__(self) -> None:
        self.tables, self.live_bits = Tables(), 0
        self.strides = dict[int, int]()
        self.waiting = defaultdict[int, list[Term]](_reset)  # each wire's terms that are not yet in a step

    def add_to_wire(self, operation: Operation) -> None:
        terms = self.waiting[operation.wires[0]]
        if isinstance(operation, RotationZ):
            terms.append(Term(operation.angle, np.eye(4)))
        else:
            terms[-1].matrix = operation.matrix @ terms[-1].matrix
            terms[-1].n_gate_errors += operation.has_gate_error

    def flush(self, wire: int, n_kept: int = 4) -> None:
        """Make a step of the wire's waiting terms, which leaves its first `n_kept` coefficients: 1, 2 or 4."""
        terms, is_new = self.waiting[wire], wire not in self.strides
        self.waiting[wire] = [Term(None, np.eye(4))]
        if n_kept == 4 and len(terms) == 1 and not terms[0].n_gate_errors and (terms[0].matrix == np.eye(4)).all():
            return
        if is_new:
            digit = next(digit for digit in count() if not self.live_bits & 3 * 4**digit)
            self.strides[wire], self.tables.n_qubits = 4**digit, max(self.tables.n_qubits, digit + 1)
        stride, first = self.strides[wire], len(self.tables.terms)
        terms[-1].matrix = terms[-1].matrix * (np.arange(4) < n_kept)[:, None]
        self.tables.terms += terms
        old, new = (0, 0) if is_new else (stride, 2 * stride), (stride * (n_kept > 1), 2 * stride * (n_kept > 2))
        free = self.live_bits & ~(3 * stride)
        self.tables.steps.append(Step(False, free, first, first + len(terms), *old, *new))
        self.live_bits = free | sum(new)

    def add_pair(self, channel: Channel) -> None:
        for wire in channel.wires:
            self.flush(wire)
        high, low = (self.strides[wire] for wire in channel.wires)
        offsets = [high * (pair >> 2) + low * (pair & 3) for pair in range(16)]
        sources = np.abs(channel.matrix).argmax(1)
        factors = channel.matrix[range(16), sources]
        free, first = self.live_bits & ~(3 * high | 3 * low), len(self.tables.permutations)
        self.tables.steps.append(Step(True, free, first, first, high, 0, low, 0))
        self.tables.permutations.append(
            Permutation(offsets, [offsets[source] for source in sources], factors, channel.has_gate_error)
        )


def tabulate(operations: Iterable[Operation], measured: Sequence[int], only_in_z: Collection[int]) -> Tables:
    """`only_in_z` are those of the `measured` wires that no basis reads in X or Y."""
    (body, tails), builder = _light_cone(operations, measured), _Builder()
    last_use = {wire: index for index, operation in enumerate(body) for wire in operation.wires}

    def finish(wire: int) -> None:
        for operation in tails.get(wire, []):
            builder.add_to_wire(operation)
        builder.flush(wire, 2 if wire in only_in_z else 4 if wire in measured else 1)

    for index, operation in enumerate(body):
        if isinstance(operation, Channel) and len(operation.wires) == 2:
            builder.add_pair(operation)
        else:
            builder.add_to_wire(operation)
        for wire in operation.wires:
            if last_use[wire] == index:
                finish(wire)
    for wire in measured:
        if wire not in last_use:
            finish(wire)
    builder.tables.measured = [builder.strides[wire] for wire in measured]
    return builder.tables


def segment_length(n_steps: int) -> int:
    """Noise cannot be undone accurately, so gradients keep a state for each segment and run each one again."""
    return math.isqrt(n_steps) + 1

"""Rewrite any circuit as a few kinds of step, fused so that each is one pass over the amplitudes."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import lru_cache

from ketformer.circuit import Circuit, Gate, cnot
from ketformer.circuit.gates import FIXED, Angle

AXES = "xyz"

# Each fixed gate as rotations, in the order they act, and a global phase. Angles are in units of pi.
_FIXED: dict[str, tuple[list[tuple[str, float]], float]] = {
    "x": ([("rx", 1)], 1 / 2),
    "y": ([("ry", 1)], 1 / 2),
    "z": ([("rz", 1)], 1 / 2),
    "s": ([("rz", 1 / 2)], 1 / 4),
    "t": ([("rz", 1 / 4)], 1 / 8),
    "sx": ([("rx", 1 / 2)], 1 / 4),
    "h": ([("rz", 1), ("ry", 1 / 2)], 1 / 2),
}
_TO_Z = {"x": ("ry", -math.pi / 2), "y": ("rx", math.pi / 2)}


class Kind(IntEnum):
    ROTATION = 0  # rotations of one wire, as one 2 x 2 matrix
    NOT = 1  # X on one wire, with controls
    PHASE = 2  # commuting rotations about Z strings of up to two wires, as one diagonal
    MATRIX = 3  # a `Block`


@dataclass(frozen=True)
class Block:
    """A small circuit that is applied as one matrix. Its wires are `touched`, in rising order."""

    circuit: Circuit
    touched: tuple[int, ...]


Part = Gate | Block


@dataclass
class Step:
    kind: Kind
    wire: int = 0
    controls: frozenset[int] = frozenset()
    rotations: list[tuple[int, Angle]] = field(default_factory=list)  # (axis, angle), in the order they act
    phases: list[tuple[tuple[int, ...], Angle]] = field(default_factory=list)  # (wires of the Z string, angle)
    block: Block | None = None

    @property
    def wires(self) -> frozenset[int]:
        if self.kind == Kind.PHASE:
            return frozenset(wire for wires, _ in self.phases for wire in wires)
        return frozenset(self.block.touched) if self.block else self.controls | {self.wire}


def elementary(gate: Gate) -> Iterator[Gate]:
    """Rewrite `gate` as X and one-wire rotations, with any controls, and uncontrolled rzz and gphase."""
    name, wires, controls = gate.name, gate.wires, gate.controls
    if name == "x" and controls:
        yield gate
        return
    if name == "swap":
        yield from (cnot(*wires), Gate("x", wires[:1], controls=(*controls, wires[1])), cnot(*wires))
        return
    sign = -1 if gate.inverted else 1
    angle = (math.pi if gate.angle is None else gate.angle) * sign

    def controlled(name: str, wires: tuple[int, ...], angle: Angle) -> Gate:
        return Gate(name, wires, angle, controls)

    if name in FIXED:
        rotations, phase = _FIXED[name]
        parts = [controlled(axis, wires, angle * share) for axis, share in rotations[::sign]]
        parts.append(controlled("gphase", (), angle * phase))
    elif name == "p":
        parts = [controlled("rz", wires, angle), controlled("gphase", (), angle * 0.5)]
    elif name == "gphase" and controls:
        parts = [Gate("p", controls[:1], angle, controls[1:])]
    elif name == "rz" and len(controls) == 1:
        parts = [Gate("rz", wires, angle * 0.5), Gate("rzz", (*controls, *wires), angle * -0.5)]
    elif name == "rzz" and controls:
        parts = [cnot(*wires), controlled("rz", wires[1:], angle), cnot(*wires)]
    elif len(wires) == 2 and name != "rzz":
        axes = zip(name[1:], wires, strict=True)
        to_z = [Gate(_TO_Z[axis][0], (wire,), _TO_Z[axis][1]) for axis, wire in axes if axis != "z"]
        parts = [*to_z, controlled("rzz", wires, angle), *(rotation.inverse() for rotation in to_z)]
    else:
        yield controlled(name, wires, angle)
        return
    for part in parts:
        yield from elementary(part)


def elementary_parts(parts: Sequence[Part]) -> Iterator[Part]:
    for part in parts:
        yield from [part] if isinstance(part, Block) else elementary(part)


@lru_cache(maxsize=1024)
def plan(parts: tuple[Part, ...]) -> tuple[Step, ...]:
    """Each gate joins an earlier step where it can, passing over steps on other wires."""
    steps: list[Step] = []
    latest = defaultdict[int, int](lambda: -1)  # the last step on each wire
    latest_phase = -1
    for gate in elementary_parts(parts):
        if isinstance(gate, Block):
            latest.update(dict.fromkeys(gate.touched, len(steps)))
            steps.append(Step(Kind.MATRIX, block=gate))
            continue
        at, controls = max((latest[wire] for wire in gate.touched), default=0), frozenset(gate.controls)
        if gate.angle is None:
            at = len(steps)
            steps.append(Step(Kind.NOT, gate.wires[0], controls))
        elif len(gate.wires) != 1 or (gate.name == "rz" and not controls and latest_phase >= max(at, 0)):
            if latest_phase < max(at, 0):
                latest_phase = len(steps)
                steps.append(Step(Kind.PHASE))
            at = latest_phase
            steps[at].phases.append((gate.wires, gate.angle if gate.wires else gate.angle * -2))
        else:
            if at < 0 or (steps[at].kind, steps[at].wire, steps[at].controls) != (
                Kind.ROTATION,
                gate.wires[0],
                controls,
            ):
                at = len(steps)
                steps.append(Step(Kind.ROTATION, gate.wires[0], controls))
            steps[at].rotations.append((AXES.index(gate.name[1]), gate.angle))
        for wire in gate.touched:
            latest[wire] = at
    return tuple(steps)


def waking_late(steps: Sequence[Step], awake: frozenset[int]) -> Iterator[Step]:
    """Reorder steps so that each wire is first used as late as possible. A wire still in |0> halves a step's work."""
    while steps:
        awake |= next((step.wires for step in steps if len(step.wires) > 1), steps[0].wires)
        waiting, blocked = list[Step](), frozenset[int]()
        for step in steps:
            if step.wires <= awake - blocked:
                yield step
            else:
                waiting.append(step)
                blocked |= step.wires
        steps = waiting

"""Gates as plain, hashable data.

Wire 0 is the most significant bit, and a rotation about the Pauli string P is exp(-i angle P / 2).
"""

from dataclasses import dataclass, field, replace
from itertools import product

ROTATIONS = {"r" + "".join(axes): len(axes) for size in (1, 2) for axes in product("xyz", repeat=size)}
PHASES = {"p": 1, "gphase": 0}  # diag(1, exp(i angle)), and exp(i angle) on the whole state
FIXED = {"h": 1, "x": 1, "y": 1, "z": 1, "s": 1, "t": 1, "sx": 1, "swap": 2}
WIRE_COUNTS = ROTATIONS | PHASES | FIXED


@dataclass(frozen=True)
class Slot:
    """An angle that is given when the circuit runs: `scale` times entry `index` of the angles."""

    index: int
    scale: float = 1.0

    def __mul__(self, factor: float) -> "Slot":
        return Slot(self.index, self.scale * factor)


Angle = Slot | float


@dataclass(frozen=True)
class Gate:
    """One gate, which acts where all of its `controls` are 1. A CNOT is `Gate("x", (1,), controls=(0,))`."""

    name: str
    wires: tuple[int, ...]
    angle: Angle | None = None
    controls: tuple[int, ...] = ()
    inverted: bool = False
    block: str = field(default="", compare=False, repr=False)  # the box that holds it in drawings

    def __post_init__(self) -> None:
        object.__setattr__(self, "wires", tuple(self.wires))
        object.__setattr__(self, "controls", tuple(self.controls))
        if self.name not in WIRE_COUNTS:
            raise ValueError(f"Unknown gate {self.name!r}. The gates are: {', '.join(WIRE_COUNTS)}.")
        if len(self.wires) != WIRE_COUNTS[self.name]:
            raise ValueError(f"Gate {self.name!r} acts on {WIRE_COUNTS[self.name]} wires, but got {self.wires}.")
        if len(set(self.touched)) != len(self.touched):
            raise ValueError(f"Gate {self.name!r} uses a wire twice: wires {self.wires}, controls {self.controls}.")
        if (self.angle is None) != (self.name in FIXED):
            raise ValueError(f"Gate {self.name!r} takes {'no' if self.name in FIXED else 'an'} angle.")
        if isinstance(self.angle, Slot) and self.angle.index < 0:
            raise ValueError(f"Slots count from 0, but gate {self.name!r} reads slot {self.angle.index}.")

    @property
    def touched(self) -> tuple[int, ...]:
        return self.controls + self.wires

    def inverse(self) -> "Gate":
        return replace(self, inverted=not self.inverted)


def cnot(control: int, target: int) -> Gate:
    return Gate("x", (target,), controls=(control,))

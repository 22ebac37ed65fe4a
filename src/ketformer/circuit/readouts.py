"""What a layer reads from its circuit's state."""

from dataclasses import dataclass

PauliSum = tuple[tuple[str, float], ...]  # strings with their coefficients. Letter i is for wire i.


@dataclass(frozen=True)
class Probabilities:
    """Of each outcome of `wires`, the first of which is the most significant bit."""

    wires: tuple[int, ...]


@dataclass(frozen=True)
class Unreadable:
    """A QNode's result that no layer gives. It is an error only once a layer is left to measure it."""

    description: str


Readout = tuple[PauliSum, ...] | Probabilities

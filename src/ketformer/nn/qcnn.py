"""QCNN (Hur, Kim, Park: Quantum convolutional neural network for classical data classification)."""

import math
from collections.abc import Iterator
from functools import cache
from typing import ClassVar, Literal

import equinox as eqx
from jaxtyping import Array, Float, PRNGKeyArray

from ketformer.backends import EXACT, Backend
from ketformer.circuit import Circuit, Gate, Slot, State, cnot, from_amplitudes, prepare
from ketformer.nn.heads import CopiesHead, copies_head
from ketformer.nn.initial import Initial

Encoding = Literal["angle", "dense", "amplitude"]
N_FEATURES = {"angle": 8, "dense": 16, "amplitude": 256}

_N_QUBITS, _OUTPUT = 8, "IIIIZ"
_CONVOLVED = (
    ((0, 7), (0, 1), (2, 3), (4, 5), (6, 7), (1, 2), (3, 4), (5, 6)),
    ((0, 6), (0, 2), (4, 6), (2, 4)),
    ((0, 4),),
)
_POOLED = ((1, 0), (3, 2), (5, 4), (7, 6)), ((2, 0), (6, 4)), ((0, 4),)


def _u3(wire: int, first: int) -> list[Gate]:
    return [Gate(name, (wire,), Slot(first + offset)) for name, offset in (("rz", 2), ("ry", 0), ("rz", 1))]


def _convolution(a: int, b: int, first: int) -> Iterator[Gate]:
    """The general two-qubit gate, with 15 angles from slot `first` on."""
    yield from (*_u3(a, first), *_u3(b, first + 3), cnot(a, b))
    yield from (Gate("ry", (a,), Slot(first + 6)), Gate("rz", (b,), Slot(first + 7)), cnot(b, a))
    yield from (Gate("ry", (a,), Slot(first + 8)), cnot(a, b), *_u3(a, first + 9), *_u3(b, first + 12))


def _pooling(a: int, b: int, first: int) -> list[Gate]:
    return [Gate("rz", (b,), Slot(first), (a,)), Gate("x", (a,)), Gate("rx", (b,), Slot(first + 1), (a,))]


@cache
def _network() -> Circuit:
    """All gates of a stage share their angles: 45 for the convolutions, and then 6 for the poolings."""
    gates = list[Gate]()
    for stage, (convolved, pooled) in enumerate(zip(_CONVOLVED, _POOLED, strict=True)):
        gates += [gate for pair in convolved for gate in _convolution(*pair, 15 * stage)]
        gates += [gate for pair in pooled for gate in _pooling(*pair, 45 + 2 * stage)]
    return Circuit(_N_QUBITS, gates)


class QCNN(eqx.Module):
    """Convolution and pooling on 8 qubits, for one token of features from 0 to 1.

    Args:
        encoding: "angle" takes 8 features, "dense" 16, and "amplitude" 256.
    """

    weights: Float[Array, "copies 51"]
    head: CopiesHead
    encoding: Encoding = eqx.field(static=True)

    circuit_weights: ClassVar[tuple[str, ...]] = ("weights",)

    def __init__(
        self,
        *,
        n_classes: int | None = None,
        n_targets: int | None = None,
        encoding: Encoding = "angle",
        key: PRNGKeyArray,
    ) -> None:
        initial = Initial(key)
        self.head, self.encoding = copies_head(n_classes, n_targets, initial), encoding
        self.weights = initial.normal(self.head.n_copies, _network().n_angles)

    def __call__(self, tokens: Float[Array, "*batch 1 features"], backend: Backend = EXACT) -> Array:
        return self.head(self.outputs(tokens, backend))

    def outputs(self, tokens: Array, backend: Backend = EXACT) -> Float[Array, "*batch copies"]:
        return backend.expectations(self._encoded(tokens).then(_network(), self.weights), [_OUTPUT])[..., 0]

    def _encoded(self, tokens: Array) -> State:
        if self.encoding == "amplitude":
            return from_amplitudes(tokens)
        places = [(name, wire) for name in ["rx"] * (self.encoding == "dense") + ["ry"] for wire in range(_N_QUBITS)]
        gates = (Gate(name, (wire,), Slot(slot, math.pi)) for slot, (name, wire) in enumerate(places))
        return prepare(Circuit(_N_QUBITS, gates), tokens)

"""QCNN (Hur, Kim, Park: Quantum convolutional neural network for classical data classification)."""

import math
from functools import cache
from typing import ClassVar, Literal

import equinox as eqx
from jaxtyping import Array, Float, PRNGKeyArray

from ketformer.backends import EXACT, Backend
from ketformer.circuit import Circuit, Gate, ParametricCircuit, Slot, State, cnot, from_amplitudes, prepare
from ketformer.nn.heads import CopiesHead, copies_head
from ketformer.nn.initial import Initial
from ketformer.nn.own_circuits import AnyCircuit, as_ansatz

Encoding = Literal["angle", "dense", "amplitude"]
N_FEATURES = {"angle": 8, "dense": 16, "amplitude": 256}

_N_QUBITS, _OUTPUT = 8, "IIIIZ"
_CONVOLVED = (
    ((0, 7), (0, 1), (2, 3), (4, 5), (6, 7), (1, 2), (3, 4), (5, 6)),
    ((0, 6), (0, 2), (4, 6), (2, 4)),
    ((0, 4),),
)
_POOLING_WEIGHTS = 6
_POOLED = ((1, 0), (3, 2), (5, 4), (7, 6)), ((2, 0), (6, 4)), ((0, 4),)


def _u3(wire: int, first: int) -> list[Gate]:
    return [Gate(name, (wire,), Slot(first + offset)) for name, offset in (("rz", 2), ("ry", 0), ("rz", 1))]


def _convolution() -> Circuit:
    """The general two-qubit gate, with 15 angles."""
    middle = [Gate("ry", (0,), Slot(6)), Gate("rz", (1,), Slot(7)), cnot(1, 0), Gate("ry", (0,), Slot(8))]
    return Circuit(2, [*_u3(0, 0), *_u3(1, 3), cnot(0, 1), *middle, cnot(0, 1), *_u3(0, 9), *_u3(1, 12)])


def _pooling(a: int, b: int, first: int) -> list[Gate]:
    return [Gate("rz", (b,), Slot(first), (a,)), Gate("x", (a,)), Gate("rx", (b,), Slot(first + 1), (a,))]


@cache
def _network(convolution: Circuit) -> Circuit:
    """All gates of a stage share their angles. Those of the three convolutions come first, then 6 for the poolings."""
    gates, count = list[Gate](), len(convolution.gates)
    stages = convolution.repeated(len(_CONVOLVED))
    for stage, (convolved, pooled) in enumerate(zip(_CONVOLVED, _POOLED, strict=True)):
        own = Circuit(2, stages.gates[stage * count : (stage + 1) * count])
        gates += [gate for pair in convolved for gate in own.on(pair, n_qubits=_N_QUBITS).gates]
        gates += [gate for pair in pooled for gate in _pooling(*pair, stages.n_angles + 2 * stage)]
    return Circuit(_N_QUBITS, gates)


class QCNN(eqx.Module):
    """Convolution and pooling on 8 qubits, for one token of features from 0 to 1.

    Args:
        encoding: "angle" takes 8 features, "dense" 16, and "amplitude" 256.
        ansatz: your own circuit on two qubits, as the convolution's gate.
    """

    weights: Float[Array, "copies weights"]
    head: CopiesHead
    ansatz: ParametricCircuit = eqx.field(static=True, repr=False)
    encoding: Encoding = eqx.field(static=True)

    circuit_weights: ClassVar[tuple[str, ...]] = ("weights",)

    def __init__(
        self,
        *,
        n_classes: int | None = None,
        n_targets: int | None = None,
        encoding: Encoding = "angle",
        ansatz: AnyCircuit = None,
        key: PRNGKeyArray,
    ) -> None:
        initial, self.ansatz = Initial(key), as_ansatz(_convolution() if ansatz is None else ansatz, 2)
        self.head, self.encoding = copies_head(n_classes, n_targets, initial), encoding
        self.weights = initial.normal(self.head.n_copies, len(_CONVOLVED) * self.ansatz.n_weights + _POOLING_WEIGHTS)

    def __call__(self, tokens: Float[Array, "*batch 1 features"], backend: Backend = EXACT) -> Array:
        return self.head(self.outputs(tokens, backend))

    def outputs(self, tokens: Array, backend: Backend = EXACT) -> Float[Array, "*batch copies"]:
        n_copies, pooling = len(self.weights), self.weights[:, -_POOLING_WEIGHTS:]
        stages = self.weights[:, :-_POOLING_WEIGHTS].reshape(n_copies, len(_CONVOLVED), self.ansatz.n_weights)
        convolutions = self.ansatz.angles_for(stages).reshape(n_copies, -1)
        state = self._encoded(tokens).then(_network(self.ansatz.circuit), convolutions, pooling)
        return backend.expectations(state, [_OUTPUT])[..., 0]

    def _encoded(self, tokens: Array) -> State:
        if self.encoding == "amplitude":
            return from_amplitudes(tokens)
        places = [(name, wire) for name in ["rx"] * (self.encoding == "dense") + ["ry"] for wire in range(_N_QUBITS)]
        gates = (Gate(name, (wire,), Slot(slot, math.pi)) for slot, (name, wire) in enumerate(places))
        return prepare(Circuit(_N_QUBITS, gates), tokens)

"""SQNN (Wu, Tao, Li: Scalable quantum neural networks for classification)."""

import math
from functools import cache
from itertools import product
from typing import ClassVar

import equinox as eqx
from jaxtyping import Array, Float, PRNGKeyArray

from ketformer.backends import EXACT, Backend
from ketformer.circuit import Circuit, Gate, Slot, prepare, templates
from ketformer.nn.heads import CopiesHead, copies_head
from ketformer.nn.initial import Initial


@cache
def _block_circuit(n_qubits: int, couplings: str) -> Circuit:
    """The data qubits, and a last one that each is coupled to. Weights are gate exponents, hence the factor of pi."""
    readout, places = n_qubits, product(couplings.lower(), range(n_qubits))
    coupled = (Gate("r" + 2 * axis, (wire, readout), Slot(slot, math.pi)) for slot, (axis, wire) in enumerate(places))
    x, hadamard = Gate("x", (readout,)), Gate("h", (readout,))
    return templates.rotations(n_qubits, "rx").then(Circuit(n_qubits + 1, (x, hadamard, *coupled, hadamard)))


def block(angles: Float[Array, "... qubits"], weights: Array, couplings: str, backend: Backend) -> Float[Array, "..."]:
    """The paper's one circuit. `couplings` has an X, Y or Z for each layer."""
    n_qubits = angles.shape[-1]
    state = prepare(_block_circuit(n_qubits, couplings), angles, weights)
    return backend.expectations(state, ["I" * n_qubits + "Z"])[..., 0]


class SQNN(eqx.Module):
    """A small circuit for each token of features from 0 to 1, and one more that reads what they measured.

    Args:
        n_qubits: the data qubits of an extractor, which is the width of a token.
        couplings: an extractor's layers. The authors' code labels them "XYZ", but runs "XYY".
    """

    extractors: Float[Array, "copies tokens weights"]
    predictor: Float[Array, "copies tokens"]
    head: CopiesHead
    couplings: str = eqx.field(static=True)

    circuit_weights: ClassVar[tuple[str, ...]] = "extractors", "predictor"

    def __init__(
        self,
        *,
        n_tokens: int,
        n_qubits: int,
        n_classes: int | None = None,
        n_targets: int | None = None,
        couplings: str = "XYZ",
        key: PRNGKeyArray,
    ) -> None:
        initial = Initial(key)
        self.head, self.couplings = copies_head(n_classes, n_targets, initial), couplings
        self.extractors = initial.uniform(self.head.n_copies, n_tokens, n_qubits * len(couplings), high=2)
        self.predictor = initial.uniform(self.head.n_copies, n_tokens, high=2)

    def __call__(self, tokens: Float[Array, "*batch tokens qubits"], backend: Backend = EXACT) -> Array:
        features = block(math.pi * tokens[..., None, :, :], self.extractors, self.couplings, backend)
        return self.head(block(math.pi * (features + 1), self.predictor, "Y", backend))

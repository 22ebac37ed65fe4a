"""Compact EQSAM, which is ours: EQSAM with orthonormal memories, in circuits that today's devices can run.

The keys are the basis states, so one measurement of a query gives all its overlaps: |<K_i|Q_j>| = sqrt(p_ji). The
values are the basis states too, so the weighted sums of EQSAM's Eqs. 24-25 are a list of amplitudes to prepare. No
Hadamard test, ancilla or post-selection is left.
"""

from functools import cache
from itertools import count
from typing import ClassVar

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from ketformer.backends import EXACT, Backend
from ketformer.circuit import Circuit, Gate, Slot, cnot, from_amplitudes, prepare
from ketformer.circuit.ablations import without_entanglers
from ketformer.nn.heads import Padding
from ketformer.nn.initial import Initial
from ketformer.nn.readout import Readout, TargetReadout, readout

Tokens = Float[Array, "*batch tokens width"]

_SMALLEST_PROBABILITY = 1e-6  # keeps the root's gradient finite


@cache
def brick_wall(n_qubits: int, n_layers: int, *rotations: str) -> Circuit:
    """Layers of `rotations` on each wire and CNOTs on every other pair of neighbours, and then Ry on each wire."""
    slots, wires, gates = map(Slot, count()), range(n_qubits), list[Gate]()
    for layer in range(n_layers):
        gates += [Gate(name, (wire,), next(slots)) for wire in wires for name in rotations]
        gates += [cnot(wire, wire + 1) for wire in wires[layer % 2 : -1 : 2]]
    return Circuit(n_qubits, [*gates, *(Gate("ry", (wire,), next(slots)) for wire in wires)])


class CompactEQSAM(eqx.Module):
    """Tokens attend to 2 ** `n_qubits` memories, with one circuit for each token and one for the output.

    Args:
        n_tokens: N.
        width: the features of a token. Each angle of the query circuit uploads one, in turn.
        n_classes: C.
        n_targets: in place of `n_classes`, give this many real values.
        n_qubits: the width of every circuit.
        n_layers: the layers of the query circuit.
        n_ffn_layers: the layers of the feed-forward circuit.
        entangle: False is an ablation, without the query and feed-forward circuits' CNOTs.
        uniform_attention: an ablation, in which all keys weigh the same. The model then cannot see its input.
        key: seeds the initial weights.
    """

    scale: Float[Array, "tokens angles"]
    offset: Float[Array, "tokens angles"]
    pooling: Float[Array, " tokens"]
    feed_forward: Float[Array, " weights"]
    readout: Readout | TargetReadout
    query_circuit: Circuit = eqx.field(static=True, repr=False)
    feed_forward_circuit: Circuit = eqx.field(static=True, repr=False)
    width: int = eqx.field(static=True)
    uniform_attention: bool = eqx.field(static=True)

    circuit_weights: ClassVar[tuple[str, ...]] = "offset", "pooling", "feed_forward"

    def __init__(
        self,
        *,
        n_tokens: int,
        width: int,
        n_classes: int | None = None,
        n_targets: int | None = None,
        n_qubits: int = 4,
        n_layers: int = 12,
        n_ffn_layers: int = 12,
        entangle: bool = True,
        uniform_attention: bool = False,
        key: PRNGKeyArray,
    ) -> None:
        initial = Initial(key)
        circuits = brick_wall(n_qubits, n_layers, "ry", "rz"), brick_wall(n_qubits, n_ffn_layers, "ry")
        query, feed_forward = circuits if entangle else map(without_entanglers, circuits)
        if width > query.n_angles:
            raise ValueError(
                f"Tokens have {width} features, but the query circuit has only {query.n_angles} angles. "
                "Use more layers or qubits, or narrower tokens."
            )
        self.query_circuit, self.feed_forward_circuit = query.named("query"), feed_forward.named("feed-forward")
        self.scale = initial.normal(n_tokens, query.n_angles, std=0.3)
        self.offset = initial.normal(n_tokens, query.n_angles, std=0.7)  # gives each token keys of its own
        self.pooling = initial.constant(1.0, n_tokens)
        self.feed_forward = initial.normal(feed_forward.n_angles)
        self.readout = readout(n_classes, n_targets, n_qubits, initial, temperature=True)
        self.width, self.uniform_attention = width, uniform_attention

    def __call__(
        self, tokens: Tokens, backend: Backend = EXACT, *, mask: Padding = None
    ) -> Float[Array, "*batch outputs"]:
        """Log-probabilities of the classes, or the targets. `mask` is False for tokens that are padding."""
        attended = self._overlaps(tokens, backend)  # Eq. 24: these are each token's amplitudes
        pooled = jnp.sum(attended * (self.pooling if mask is None else self.pooling * mask)[..., None], -2)  # Eq. 25
        output = from_amplitudes(pooled).then(self.feed_forward_circuit, self.feed_forward)  # Eq. 26
        return self.readout(output, backend)  # Eqs. 27-28

    def attention(
        self, tokens: Tokens, backend: Backend = EXACT, *, mask: Padding = None
    ) -> Float[Array, "*batch tokens keys"]:
        """Each token's attention over the keys. Rows sum to 1 (Eq. 17)."""
        overlaps = self._overlaps(tokens, backend)
        return overlaps / overlaps.sum(-1, keepdims=True)

    def _overlaps(self, tokens: Tokens, backend: Backend) -> Float[Array, "*batch tokens keys"]:
        (n_tokens, n_angles), n_qubits = self.scale.shape, self.query_circuit.n_qubits
        if tokens.shape[-2:] != (expected := (n_tokens, self.width)):
            raise ValueError(f"Expected tokens whose last axes are {expected}, but got shape {tokens.shape}.")
        if self.uniform_attention:
            return jnp.ones((*tokens.shape[:-1], 2**n_qubits), self.pooling.dtype)
        uploads = jnp.tile(tokens, -(-n_angles // self.width))[..., :n_angles]
        queries = prepare(self.query_circuit, uploads * self.scale + self.offset)
        return jnp.sqrt(backend.probabilities(queries, range(n_qubits)) + _SMALLEST_PROBABILITY)

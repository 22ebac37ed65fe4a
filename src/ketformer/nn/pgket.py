"""PGKET (Zhao: A Photonic Gaussian Kernel Enhanced Transformer)."""

from typing import ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from ketformer.backends import Backend
from ketformer.circuit.optics import Mesh, ScoreCircuit
from ketformer.engine.attention import Mask
from ketformer.nn.attention import DistanceAttention, Tokens
from ketformer.nn.initial import Initial
from ketformer.nn.seq2seq import Seq2Seq
from ketformer.nn.transformer import TokenTransformer


class PhotonicAttention(DistanceAttention):
    """Attention whose score is the probability that an optical circuit gives no click (Eqs. 13-14).

    Args:
        n_modes: d, the width of a token. Each head sends all of it through a mesh of its own.
        n_heads: each mixes its own share of the value's width.
        n_columns: of beamsplitters; `n_modes` by default.
        n_memories: attend to this many trainable keys and values, in linear time. This is ours, after EQSAM.
        query_map: send queries through a trainable matrix, so that a token need not be its own best match. This is
            ours, and changes only the displacements.
    """

    # Flat, because weight decay takes only matrices, and an angle of 0 is no simpler than another.
    theta: Float[Array, " heads*beamsplitters"]
    phi: Float[Array, " heads*beamsplitters"]
    transmission_logits: Float[Array, " heads*modes"]
    log_gain: Float[Array, " heads"]
    mesh: Mesh = eqx.field(static=True)

    circuit_weights: ClassVar[tuple[str, ...]] = "theta", "phi", "transmission_logits", "log_gain"

    def __init__(
        self,
        n_modes: int,
        *,
        n_heads: int = 1,
        n_columns: int | None = None,
        n_memories: int | None = None,
        query_map: bool = False,
        key: PRNGKeyArray | Initial,
    ) -> None:
        initial = Initial.of(key)
        super().__init__(n_modes, n_heads, n_memories, query_map, initial)
        self.mesh = Mesh(n_modes, n_modes if n_columns is None else n_columns)
        self.theta, self.phi = (initial.normal(n_heads * len(self.mesh.beamsplitters)) for _ in range(2))
        self.transmission_logits = initial.normal(n_heads * n_modes)  # unequal, or the mesh would have no gradient
        self.log_gain = initial.constant(float(np.log(2 / n_modes) / 2), n_heads)  # typical scores start near 1 / e

    def circuit(self) -> ScoreCircuit:
        """One score circuit for each head."""
        theta, phi = (angles.reshape(self.n_heads, len(self.mesh.beamsplitters)) for angles in (self.theta, self.phi))
        transmission = jax.nn.sigmoid(self.transmission_logits).reshape(self.n_heads, -1)
        return ScoreCircuit(self.mesh, theta, phi, transmission, jnp.exp(self.log_gain))

    def attend(self, tokens: Tokens, sources: Tokens, values: Array | None, mask: Mask, backend: Backend) -> Array:
        return backend.attend(self.circuit(), *self.queries_and_keys(tokens, sources), values, mask)


class PGKET(TokenTransformer):
    """The transformer of the paper's Fig. 2, from tokens to classes or targets."""

    attention_layer = PhotonicAttention


class PGKETSeq2Seq(Seq2Seq):
    """The transformer of the paper's Fig. 2, from sequences of symbols to sequences of symbols."""

    attention_layer = PhotonicAttention

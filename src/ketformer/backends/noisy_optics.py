"""Photonic measurements under shots and noise."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from ketformer.backends.keys import KeyStream, fresh_key
from ketformer.circuit.optics import ScoreCircuit
from ketformer.engine import optics
from ketformer.engine.attention import Mask, gaussian_attention, gaussian_logits
from ketformer.engine.attention.blocks import attend_in_blocks
from ketformer.engine.sampling import frequency


class NoisyOptics(NamedTuple):
    """The fields are `Noisy`'s."""

    shots: int | None
    photon_loss: float | None
    dark_counts: float | None
    phase_error: float | None
    stream: KeyStream | None

    def no_click(self, circuit: ScoreCircuit, queries: Array, keys: Array) -> Array:
        metric = self._noisy_metric(circuit, queries, keys)
        return self._scores(metric, queries, keys, None if self.shots is None else fresh_key(self.stream))

    def attend(self, circuit: ScoreCircuit, queries: Array, keys: Array, values: Array | None, mask: Mask) -> Array:
        metric = self._noisy_metric(circuit, queries, keys)
        if self.shots is None:  # dark counts scale a row's scores alike, so they cancel
            return gaussian_attention(metric, queries, keys, values, mask)
        key = fresh_key(self.stream)

        def weigh(queries: Array, number: Array | int, allowed: Array | None) -> Array:
            scores = self._scores(
                metric, queries, keys, key if isinstance(number, int) else jax.random.fold_in(key, number)
            )
            scores = scores if allowed is None else jnp.where(allowed, scores, 0)
            totals = scores.sum(-1, keepdims=True)
            return scores / jnp.where(totals > 0, totals, 1)  # a row with no surviving shot attends to nothing

        return attend_in_blocks(weigh, queries, keys, values, mask)

    def _noisy_metric(self, circuit: ScoreCircuit, queries: Array, keys: Array) -> Array:
        dtype = circuit.theta.dtype
        if self.photon_loss is not None:
            circuit = circuit._replace(transmission=circuit.transmission * jnp.asarray(1 - self.photon_loss, dtype))
        if self.phase_error is not None:  # a mesh drifts slowly, so each sample's pairs share one error
            shape = jnp.broadcast_shapes(circuit.gain.shape, queries.shape[:-2], keys.shape[:-2])
            errors = jax.random.normal(fresh_key(self.stream), (2, *shape, circuit.theta.shape[-1]), dtype)
            errors *= jnp.asarray(self.phase_error, dtype)
            circuit = circuit._replace(theta=circuit.theta + errors[0], phi=circuit.phi + errors[1])
        return optics.metric(circuit)

    def _scores(self, metric: Array, queries: Array, keys: Array, key: PRNGKeyArray | None) -> Array:
        no_click = jnp.exp(jnp.minimum(gaussian_logits(metric, queries, keys), 0))
        if self.dark_counts is not None:
            no_click *= jnp.asarray((1 - self.dark_counts) ** metric.shape[-1], no_click.dtype)
        return no_click if key is None or self.shots is None else frequency(key, self.shots, no_click)

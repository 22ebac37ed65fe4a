"""Photonic questions under shots and noise."""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from ketformer.backends.randomised import Randomised, check_rate, rate_field
from ketformer.circuit.optics import ScoreCircuit
from ketformer.engine import optics
from ketformer.engine.attention import Mask, gaussian_attention, gaussian_logits
from ketformer.engine.attention.blocks import attend_in_blocks
from ketformer.engine.sampling import frequency


class NoisyOptics(Randomised):
    photon_loss: float | None = rate_field()
    dark_counts: float | None = rate_field()
    phase_error: float | None = rate_field()

    def __check_init__(self) -> None:
        check_rate("photon_loss", self.photon_loss)
        check_rate("dark_counts", self.dark_counts)
        check_rate("phase_error", self.phase_error, 2 * math.pi)

    def no_click(self, circuit: ScoreCircuit, queries: Array, keys: Array) -> Array:
        metric = self._noisy_metric(circuit, queries, keys)
        return self._scores(metric, queries, keys, None if self.shots is None else self.fresh_key())

    def attend(self, circuit: ScoreCircuit, queries: Array, keys: Array, values: Array | None, mask: Mask) -> Array:
        metric = self._noisy_metric(circuit, queries, keys)
        if self.shots is None:  # dark counts scale a row's scores alike, so they cancel
            return gaussian_attention(metric, queries, keys, values, mask)
        key = self.fresh_key()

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
            errors = jax.random.normal(self.fresh_key(), (2, *shape, circuit.theta.shape[-1]), dtype)
            errors *= jnp.asarray(self.phase_error, dtype)
            circuit = circuit._replace(theta=circuit.theta + errors[0], phi=circuit.phi + errors[1])
        return optics.metric(circuit)

    def _scores(self, metric: Array, queries: Array, keys: Array, key: PRNGKeyArray | None) -> Array:
        chances = jnp.exp(jnp.minimum(gaussian_logits(metric, queries, keys), 0))
        if self.dark_counts is not None:
            chances *= jnp.asarray((1 - self.dark_counts) ** metric.shape[-1], chances.dtype)
        return chances if key is None or self.shots is None else frequency(key, self.shots, chances)

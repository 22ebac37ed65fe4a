"""Trainable word vectors, in front of any model of a sequence."""

from typing import Any

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from ketformer.backends import EXACT, Backend
from ketformer.nn.initial import Initial

Words = Int[Array, "*batch tokens"]

_PADDING, _FIRST_WORD = 0, 2
_INITIAL_SPREAD = 0.01


class OnWords(eqx.Module):
    """Runs `model(vectors, backend, mask=...)` on word numbers. 0 is padding; 1 is unknown, with a zero vector."""

    vectors: Float[Array, "words width"]
    model: Any

    def __init__(self, model: Any, *, n_words: int, width: int, key: PRNGKeyArray | Initial) -> None:
        self.vectors, self.model = Initial.of(key).normal(n_words, width, std=_INITIAL_SPREAD), model

    def __call__(self, words: Words, backend: Backend = EXACT) -> Float[Array, "*batch outputs"]:
        return self.model(self.embed(words), backend, mask=words != _PADDING)

    def attention(self, words: Words, backend: Backend = EXACT) -> Float[Array, "*batch tokens keys"]:
        return self.model.attention(self.embed(words), backend, mask=words != _PADDING)

    def embed(self, words: Words) -> Float[Array, "*batch tokens width"]:
        return (
            jnp.asarray(self.vectors)
            .at[words - _FIRST_WORD]
            .get(mode="fill", fill_value=0, wrap_negative_indices=False)
        )

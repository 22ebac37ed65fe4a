"""The transformer from sequences of symbols to sequences of symbols."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int, PRNGKeyArray

from ketformer.backends import EXACT, Backend
from ketformer.nn.attention import Tokens
from ketformer.nn.initial import Initial
from ketformer.nn.positions import sinusoidal_positions
from ketformer.nn.transformer import Transformer

Symbols = Int[Array, "*batch length"]


class Seq2Seq(Transformer):
    """Symbols are whole numbers below `n_symbols`, and -1 is padding. Sizes are as in `TokenTransformer`."""

    source_table: Float[Array, "symbols width"]
    target_table: Float[Array, "symbols+1 width"]  # the last row, which -1 reads, also starts every target

    def __init__(self, *, n_symbols: int, key: PRNGKeyArray, **sizes: Any) -> None:
        initial = Initial(key)
        super().__init__(initial, n_symbols, **sizes)
        self.source_table = initial.normal(n_symbols, len(self.head))
        self.target_table = initial.normal(n_symbols + 1, len(self.head))

    def __call__(
        self, pair: tuple[Symbols, Symbols], backend: Backend = EXACT
    ) -> Float[Array, "*batch length symbols"]:
        """For (source, target), the log-probabilities of each target symbol, given only the ones before it."""
        source, target = map(jnp.asarray, pair)
        before = jnp.concatenate([jnp.full_like(target[..., :1], -1), target[..., :-1]], -1)
        logits = self.decode(self._embed(self.target_table, before), self._read(source, backend), source >= 0)
        return jax.nn.log_softmax(logits)

    def generate(self, source: Symbols, length: int, backend: Backend = EXACT) -> Symbols:
        """Greedy decoding. Each block keeps its earlier inputs, so a step's cost is linear in the length."""
        source, table = jnp.asarray(source), jnp.asarray(self.target_table)
        encoded, batch = self._read(source, backend), source.shape[:-1]

        def step(
            carry: tuple[Array, list[Array]], place: tuple[Array, Array]
        ) -> tuple[tuple[Array, list[Array]], Array]:
            (symbol, earlier), (index, position) = carry, place
            y, kept = (table[symbol] + position)[..., None, :], []
            for block, inputs in zip(self.decoder, earlier, strict=True):
                kept.append(lax.dynamic_update_slice_in_dim(inputs, y, index, y.ndim - 2))
                attended = block.masked_attention(y, sources=kept[-1], mask=jnp.arange(length) <= index)
                y = block.finish(y, attended, encoded, source >= 0)
            symbol = self.output(y)[..., 0, :].argmax(-1)
            return (symbol, kept), symbol

        start = jnp.full(batch, -1, int), [jnp.zeros((*batch, length, table.shape[1]), table.dtype)] * len(self.decoder)
        places = jnp.arange(length), jnp.asarray(sinusoidal_positions(length, table.shape[1]), table.dtype)
        return jnp.moveaxis(lax.scan(step, start, places)[1], 0, -1)

    def _read(self, source: Symbols, backend: Backend) -> Tokens:
        return self.encode(self._embed(self.source_table, source), backend, source >= 0)

    def _embed(self, table: Array, symbols: Symbols) -> Tokens:
        """Eqs. 19-20. A symbol past the table reads NaN, so that it cannot pass for another."""
        rows = jnp.take(table, jnp.where(symbols >= len(self.head_bias), len(table), symbols), axis=0, mode="fill")
        return rows + sinusoidal_positions(symbols.shape[-1], table.shape[1]).astype(table.dtype)

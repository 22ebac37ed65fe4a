"""A replacement for `torch.nn.MultiheadAttention`."""

from __future__ import annotations  # the docs import this file without PyTorch

from typing import Any

import jax
import torch
from torch.nn import functional

from ketformer.backends import EXACT, Backend
from ketformer.torch.heads import KINDS
from ketformer.torch.module import Layer


def _decline_fast_path(module: torch.nn.Module, arguments: tuple) -> None:
    """In `eval()`, a TransformerEncoderLayer runs softmax on our projections unless one of its modules has a hook."""


def _additive(name: str, mask: torch.Tensor, shapes: list[tuple[int, ...]], dtype: torch.dtype) -> torch.Tensor:
    if mask.shape not in shapes:
        raise ValueError(f"Expected {name} of shape {' or '.join(map(str, shapes))}, but got {tuple(mask.shape)}.")
    if mask.dtype == torch.bool:
        return torch.zeros_like(mask, dtype=dtype).masked_fill(mask, -torch.inf)
    if not mask.is_floating_point():
        raise ValueError(f"{name} holds True for what to ignore, or floats to add to the scores, but got {mask.dtype}.")
    return mask.to(dtype)


class MultiheadAttention(torch.nn.MultiheadAttention):
    """PyTorch's layer, with circuits in place of its dot products. Its arguments, masks and results are PyTorch's.

    Args:
        kind: "photonic" for PGKET's optical score, "swap" for SWAP tests, or "eqsam" for overlaps with memories.
        backend: how measurements are made.
        sizes: for `kf.nn.PhotonicAttention`, `FidelityAttention` or `EQSAMAttention`, such as `n_qubits=6`.
    """

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: Any = None,
        dtype: Any = None,
        *,
        kind: str = "photonic",
        backend: Backend = EXACT,
        **sizes: Any,
    ) -> None:
        if kind not in KINDS:
            raise ValueError(f"Unknown kind {kind!r}. The kinds are: {', '.join(KINDS)}.")
        if min(embed_dim, num_heads) < 1 or embed_dim % num_heads:
            raise ValueError(f"embed_dim must be a multiple of num_heads, but got {embed_dim} and {num_heads}.")
        super().__init__(
            embed_dim, num_heads, dropout, bias, add_bias_kv, add_zero_attn, kdim, vdim, batch_first, device, dtype
        )
        key = jax.random.key(int(torch.randint(2**31, (), device="cpu")))
        self.kind = kind
        self.heads = Layer(KINDS[kind](self.head_dim, key=key, **sizes), backend).to(self.out_proj.weight)
        self.register_forward_pre_hook(_decline_fast_path)

    @property
    def backend(self) -> Backend:
        """How measurements are made. Assign another at any time."""
        return self.heads.backend

    @backend.setter
    def backend(self, backend: Backend) -> None:
        self.heads.backend = backend

    def extra_repr(self) -> str:
        return f"{self.embed_dim}, {self.num_heads}, kind={self.kind!r}"

    def forward(
        self,
        query: torch.Tensor,
        key: torch.Tensor,
        value: torch.Tensor,
        key_padding_mask: torch.Tensor | None = None,
        need_weights: bool = True,
        attn_mask: torch.Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[torch.Tensor, torch.Tensor | None]:
        """The output, and the weights or None. A query that may see no key gets weights of 0."""
        if query.is_nested:
            if not self.batch_first or key_padding_mask is not None:
                raise ValueError("Nested tensors need batch_first=True, and take no key_padding_mask.")
            return self._on_nested(query, key, value, need_weights, attn_mask, average_attn_weights, is_causal)
        is_batched = query.ndim == 3
        queries, keys, values = self._projected(query, key, value)
        if is_causal and attn_mask is None and self._n_extra_keys:
            attn_mask = torch.ones(queries.shape[1], keys.shape[1], dtype=torch.bool, device=query.device).triu(1)
        # As in PyTorch, is_causal is a promise about attn_mask that is relied on only where it saves work.
        is_shortcut = key_padding_mask is None and not need_weights and not self._n_extra_keys
        causal = bool(is_causal) and (attn_mask is None or is_shortcut)
        bias = self._bias(key_padding_mask, None if causal else attn_mask, queries, keys, is_batched)
        queries = self._by_head(queries)
        keys, values = self._by_head(keys, self.bias_k), self._by_head(values, self.bias_v)
        if self.add_zero_attn:
            keys, values = (functional.pad(part, (0, 0, 0, 1)) for part in (keys, values))
        dropout = None
        if self.training and self.dropout:
            dropout = functional.dropout(queries.new_ones(*queries.shape[:-1], keys.shape[-2]), self.dropout)
        mixed = self.heads(
            queries, keys=keys, values=values, bias=bias, causal=causal, dropout=dropout, with_weights=need_weights
        )
        output, weights = self.out_proj(mixed[..., : self.head_dim].transpose(1, 2).flatten(2)), None
        if need_weights:
            weights = mixed[..., self.head_dim :]
            weights = weights.mean(1) if average_attn_weights else weights.contiguous()
        if not is_batched:
            return output[0], None if weights is None else weights[0]
        return output if self.batch_first else output.transpose(0, 1).contiguous(), weights

    @property
    def _n_extra_keys(self) -> int:
        return (self.bias_k is not None) + self.add_zero_attn

    def _projected(self, *inputs: torch.Tensor) -> list[torch.Tensor]:
        """Queries, keys and values, each (batch, tokens, embed_dim)."""
        shapes, widths = [tuple(own.shape) for own in inputs], [self.embed_dim, self.kdim, self.vdim]
        parts = [own[None] if own.ndim < 3 else own if self.batch_first else own.transpose(0, 1) for own in inputs]
        if not (
            len(shapes[0]) == len(shapes[1]) in (2, 3)
            and shapes[1][:-1] == shapes[2][:-1]
            and [shape[-1] for shape in shapes] == widths
            and parts[0].shape[0] == parts[1].shape[0]
        ):
            layout = "(batch, tokens, width)" if self.batch_first else "(tokens, batch, width)"
            raise ValueError(
                f"Expected a query, key and value laid out {layout} or (tokens, width), with widths {widths} and "
                f"a value for each key, but got shapes {shapes}."
            )
        separate = self.q_proj_weight, self.k_proj_weight, self.v_proj_weight
        matrices = separate if self.in_proj_weight is None else self.in_proj_weight.chunk(3)
        biases = [None] * 3 if self.in_proj_bias is None else self.in_proj_bias.chunk(3)
        return [functional.linear(*own) for own in zip(parts, matrices, biases, strict=True)]

    def _by_head(self, tokens: torch.Tensor, extra: torch.Tensor | None = None) -> torch.Tensor:
        if extra is not None:
            tokens = torch.cat([tokens, extra.expand(tokens.shape[0], 1, -1)], 1)
        return tokens.unflatten(-1, (self.num_heads, self.head_dim)).transpose(1, 2)

    def _bias(
        self,
        padding: torch.Tensor | None,
        pairs: torch.Tensor | None,
        queries: torch.Tensor,
        keys: torch.Tensor,
        is_batched: bool,
    ) -> torch.Tensor | None:
        """Both masks as one of floats, which broadcasts to (batch, heads, queries, keys)."""
        (batch, n_queries, _), n_keys, terms = queries.shape, keys.shape[1], []
        if padding is not None:
            shape = (batch, n_keys) if is_batched else (n_keys,)
            terms.append(_additive("key_padding_mask", padding, [shape], keys.dtype).reshape(batch, 1, 1, n_keys))
        if pairs is not None:
            shapes = [(n_queries, n_keys), (batch * self.num_heads, n_queries, n_keys)]
            pairs = _additive("attn_mask", pairs, shapes, keys.dtype)
            terms.append(pairs if pairs.ndim == 2 else pairs.unflatten(0, (batch, self.num_heads)))
        return functional.pad(sum(terms), (0, self._n_extra_keys)) if terms else None

    def _on_nested(
        self, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, *options: Any
    ) -> tuple[torch.Tensor, torch.Tensor | None]:
        """In `eval()`, a TransformerEncoder passes a padded batch as a nested tensor."""
        padded = [torch.nested.to_padded_tensor(own, 0.0) for own in (query, key, value)]
        lengths = torch.tensor([len(own) for own in key.unbind()], device=key.device)
        padding = torch.arange(padded[1].shape[1], device=key.device) >= lengths[:, None]
        output, weights = self.forward(padded[0], padded[1], padded[2], padding, *options)
        rows = [row[: len(own)] for row, own in zip(output, query.unbind(), strict=True)]
        return torch.nested.as_nested_tensor(rows, layout=query.layout), weights

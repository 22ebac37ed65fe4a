"""Two small classical networks for `ModuleClassifier`: a CNN for raw images, and a quantum model's twin."""

from itertools import pairwise, product
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from ketformer.nn import Initial
from ketformer.nn.dense import Affine, matrix
from ketformer.nn.heads import Padding, mean_token

_CHANNELS, _HIDDEN = (16, 32, 32, 32, 32, 32, 32, 32), 64
_SMALLEST_SIDE = 7


def _convolved(images: Array, kernel: Float[Array, "3 3 inputs outputs"], stride: int) -> Array:
    """As one matrix product, because XLA's own convolution has a slow gradient on the CPU."""
    (height, width), padded = images.shape[1:3], jnp.pad(images, ((0, 0), (1, 1), (1, 1), (0, 0)))
    neighbours = [padded[:, y : y + height : stride, x : x + width : stride] for y, x in product(range(3), repeat=2)]
    return jnp.concatenate(neighbours, -1) @ kernel.reshape(-1, kernel.shape[-1])


class SmallCNN(eqx.Module):
    """3 x 3 convolutions halve the image until it is at most 7 pixels a side. A token is a row of pixels."""

    kernels: list[Float[Array, "3 3 inputs outputs"]]
    biases: list[Float[Array, " outputs"]]
    hidden: Affine
    head: Affine
    strides: tuple[int, ...] = eqx.field(static=True)

    def __init__(self, *, n_tokens: int, width: int, n_outputs: int, n_channels: int, key: PRNGKeyArray) -> None:
        initial, sides, strides = Initial(key), (n_tokens, width // n_channels), list[int]()
        while len(strides) < 2 or (max(sides) > _SMALLEST_SIDE and len(strides) < len(_CHANNELS)):
            strides.append(2 if max(sides) > _SMALLEST_SIDE else 1)
            sides = -(-sides[0] // strides[-1]), -(-sides[1] // strides[-1])
        channels = n_channels, *_CHANNELS[: len(strides)]
        self.kernels = [initial.normal(3, 3, a, b, std=(2 / (9 * a)) ** 0.5) for a, b in pairwise(channels)]
        self.biases, self.strides = [initial.constant(0.0, count) for count in channels[1:]], tuple(strides)
        self.hidden = Affine(sides[0] * sides[1] * channels[-1], _HIDDEN, initial)
        self.head = Affine(_HIDDEN, n_outputs, initial)

    def __call__(self, rows: Float[Array, "batch height width"], backend: Any = None) -> Float[Array, "batch outputs"]:
        x = rows.reshape(*rows.shape[:2], -1, self.kernels[0].shape[2])
        for kernel, bias, stride in zip(self.kernels, self.biases, self.strides, strict=True):
            x = jax.nn.relu(_convolved(x, kernel, stride) + bias)
        return self.head(jax.nn.relu(self.hidden(x.reshape(len(x), -1))))


def _twin_sizes(n_tokens: int, width: int, n_outputs: int, n_weights: int, is_text: bool) -> tuple[int, int]:
    """The widest tokens that leave room for a hidden layer as wide as they are, and the layer that fills the rest."""

    def count(size: int, hidden: int) -> int:
        pooled = size if is_text else n_tokens * size
        return (width + n_tokens + 3 * size) * size + (pooled + 1) * hidden + (hidden + 1) * n_outputs

    size = 1
    while count(size + 1, max(size + 1, n_outputs)) <= n_weights:
        size += 1
    return size, max(1, round((n_weights - count(size, 0)) / (count(size, 1) - count(size, 0))))


class Twin(eqx.Module):
    """One layer of softmax self-attention and one hidden layer, with about `n_weights` weights in all."""

    projection: Float[Array, "width size"]
    positions: Float[Array, "tokens size"]
    query_key_value: Float[Array, "size sizes"]
    hidden: Affine
    head: Affine

    def __init__(
        self, *, n_tokens: int, width: int, n_outputs: int, n_weights: int, is_text: bool, key: PRNGKeyArray
    ) -> None:
        initial, (size, n_hidden) = Initial(key), _twin_sizes(n_tokens, width, n_outputs, n_weights, is_text)
        self.projection, self.positions = matrix(initial, width, size), initial.normal(n_tokens, size, std=0.01)
        self.query_key_value = matrix(initial, size, 3 * size)
        self.hidden = Affine(size if is_text else n_tokens * size, n_hidden, initial)
        self.head = Affine(n_hidden, n_outputs, initial)

    def __call__(
        self, tokens: Float[Array, "batch tokens width"], backend: Any = None, *, mask: Padding = None
    ) -> Float[Array, "batch outputs"]:
        x = tokens @ self.projection + self.positions
        queries, keys, values = jnp.split(x @ self.query_key_value, 3, -1)
        allowed = None if mask is None else mask[..., None, :]
        x = x + jax.nn.softmax(queries @ keys.mT / x.shape[-1] ** 0.5, where=allowed) @ values
        return self.head(jnp.tanh(self.hidden(x.reshape(len(x), -1) if mask is None else mean_token(x, mask))))

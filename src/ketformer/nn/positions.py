"""The Transformer's sinusoidal positions (Vaswani and others, section 3.5)."""

import equinox as eqx
import numpy as np
from jaxtyping import Array, Float
from numpy.typing import NDArray

from ketformer.nn.initial import Initial


def sinusoidal_positions(length: int, width: int) -> NDArray:
    """Sines in the even columns, and cosines in the odd ones."""
    columns = np.arange(width)
    phases = np.arange(length)[:, None] / 10_000 ** (columns // 2 * 2 / width)
    return np.where(columns % 2, np.cos(phases), np.sin(phases))


class ScaledPositions(eqx.Module):
    """Sinusoidal positions with a trainable gain on each column. It starts at 0, so order counts once it helps."""

    gain: Float[Array, " width"]
    length: int = eqx.field(static=True)

    def __init__(self, length: int, width: int, initial: Initial) -> None:
        self.gain, self.length = initial.constant(0.0, width), length

    def __call__(self) -> Float[Array, "length width"]:
        return self.gain * sinusoidal_positions(self.length, len(self.gain)).astype(self.gain.dtype)

"""The Transformer's sinusoidal positions (Vaswani and others, section 3.5)."""

import numpy as np
from numpy.typing import NDArray


def sinusoidal_positions(length: int, width: int) -> NDArray:
    """Sines in the even columns, and cosines in the odd ones."""
    columns = np.arange(width)
    phases = np.arange(length)[:, None] / 10_000 ** (columns // 2 * 2 / width)
    return np.where(columns % 2, np.cos(phases), np.sin(phases))

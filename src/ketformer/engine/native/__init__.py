"""What a CPU kernel stands on: SIMD values for Numba, and calls from XLA on its thread pool."""

import jax
import numpy as np


def runs_kernels(*arrays: jax.Array) -> bool:
    """Ask before importing a kernel: Numba takes a while to load, and a GPU never needs it."""
    return jax.default_backend() == "cpu" and all(array.dtype == np.float32 for array in arrays)

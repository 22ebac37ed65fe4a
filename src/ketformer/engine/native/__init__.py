"""What a CPU kernel stands on: SIMD values for Numba, and calls from XLA on its thread pool."""

import jax
import numpy as np

from ketformer.engine.forks import refuse_forked_process
from ketformer.engine.placement import on_cpu

MAX_ROW = 4096  # features: a kernel's dot products would lose digits on longer rows, on which XLA is as fast


def runs_kernels(*arrays: jax.Array) -> bool:
    """Ask before importing a kernel: Numba takes a while to load, and a GPU never needs it."""
    refuse_forked_process()
    return on_cpu() and all(array.dtype == np.float32 for array in arrays)

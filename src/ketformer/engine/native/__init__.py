"""What a CPU kernel stands on: SIMD values for Numba, and calls from XLA on its thread pool."""

"""The classical layers of a transformer. On narrow rows, XLA spends far longer starting each operation than doing it,
so float32 on a CPU goes to kernels."""

from ketformer.engine.dense.layers import linear, normalised, product

__all__ = ["linear", "normalised", "product"]

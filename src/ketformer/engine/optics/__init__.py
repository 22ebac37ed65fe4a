"""Coherent light through linear optics. It stays coherent, so one amplitude a mode is exact: no Fock cutoff."""

from ketformer.engine.optics.clicks import metric

__all__ = ["metric"]

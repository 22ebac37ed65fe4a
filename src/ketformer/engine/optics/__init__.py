"""Coherent light through linear optics. It stays coherent, so one amplitude a mode is exact: there is no Fock cutoff."""

from ketformer.engine.optics.clicks import metric

__all__ = ["metric"]

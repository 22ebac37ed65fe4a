"""Quantum and photonic attention models. Names load on first use, so importing this package is instant."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ketformer.estimators.registry import MODELS

if TYPE_CHECKING:
    from ketformer import backends, circuit, interop, nn, training
    from ketformer import torch as torch
    from ketformer.data import Dataset, load_dataset
    from ketformer.estimators.eqsam import EQSAMClassifier, PairwiseClassifier
    from ketformer.estimators.model_file import load
    from ketformer.estimators.pgket import GKSAMClassifier, PGKETClassifier
    from ketformer.interop import circuits, cost
    from ketformer.reports import compare, reproduce
    from ketformer.studies import Study

__version__ = "0.3.0"
__all__ = [
    "Dataset",
    "EQSAMClassifier",
    "GKSAMClassifier",
    "PGKETClassifier",
    "PairwiseClassifier",
    "Study",
    "backends",
    "circuit",
    "circuits",
    "compare",
    "cost",
    "interop",
    "load",
    "load_dataset",
    "nn",
    "reproduce",
    "training",
]

_HOMES = {
    "Dataset": "data",
    "load_dataset": "data",
    "load": "estimators.model_file",
    "circuits": "interop",
    "cost": "interop",
    "compare": "reports",
    "reproduce": "reports",
    "Study": "studies",
    **{entry.class_name: f"estimators.{entry.module}" for entry in MODELS.values()},
}
__all__ += sorted(_HOMES.keys() - set(__all__))  # every model in the registry


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"ketformer.{_HOMES[name]}"), name)
    if name in __all__ or name == "torch":  # not in __all__: `import *` would need PyTorch, and then hide it
        return import_module(f"ketformer.{name}")
    raise AttributeError(f"module 'ketformer' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

"""Quantum and photonic attention models. Names load on first use, so importing this package is instant."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ketformer.estimators.registry import CLASSES

if TYPE_CHECKING:
    from ketformer import backends, circuit, data, diagnostics, interop, nn, tasks, training
    from ketformer import torch as torch
    from ketformer.data import Dataset, load_dataset
    from ketformer.diagnostics import diagnose
    from ketformer.estimators.loading import load
    from ketformer.estimators.named import ModuleClassifier, ModuleRegressor
    from ketformer.interop import circuits, cost
    from ketformer.reports import compare, reproduce
    from ketformer.studies import Study

__version__ = "0.3.0"
__all__ = [
    "Dataset",
    "ModuleClassifier",
    "ModuleRegressor",
    "Study",
    "backends",
    "circuit",
    "circuits",
    "compare",
    "cost",
    "data",
    "diagnose",
    "diagnostics",
    "interop",
    "load",
    "load_dataset",
    "nn",
    "reproduce",
    "tasks",
    "training",
]
__all__ += sorted(CLASSES)  # a classifier and a regressor for every model in the registry

_HOMES = {
    "Dataset": "data",
    "load_dataset": "data",
    "load": "estimators.loading",
    "ModuleClassifier": "estimators.named",
    "ModuleRegressor": "estimators.named",
    "circuits": "interop",
    "cost": "interop",
    "diagnose": "diagnostics",
    "compare": "reports",
    "reproduce": "reports",
    "Study": "studies",
}


def __getattr__(name: str) -> Any:
    if name in CLASSES:
        return import_module("ketformer.estimators.named").estimator_named(*CLASSES[name])
    if name in _HOMES:
        return getattr(import_module(f"ketformer.{_HOMES[name]}"), name)
    if name in __all__ or name == "torch":  # not in __all__: `import *` would need PyTorch, and then hide it
        return import_module(f"ketformer.{name}")
    raise AttributeError(f"module 'ketformer' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

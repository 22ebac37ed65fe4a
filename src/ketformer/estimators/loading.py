"""Open a model file of any released format."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ketformer.engine.forks import refuse_forked_process
from ketformer.estimators.estimator import Estimator
from ketformer.estimators.migration import migrated
from ketformer.estimators.model_file import FORMAT, FORMAT_VERSION, restore
from ketformer.estimators.named import OWN_MODULE, ModuleClassifier, ModuleRegressor, estimator_named
from ketformer.estimators.registry import MODELS
from ketformer.training import container


def load(path: str | os.PathLike, module: Callable[..., Any] | None = None) -> Estimator:
    """Read an estimator that `save` wrote. Nothing in the file is ever run, and it names no code to import.

    Args:
        module: for a `ModuleClassifier` or `ModuleRegressor`, the module that it was given.
    """
    refuse_forked_process()
    if not Path(path).is_file():
        raise FileNotFoundError(f"There is no model file at {path}.")
    problem = f"{path} is damaged, or is not a model file"
    try:
        header = container.read_header(path)
        version = int(header["format_version"]) if header.get("format") == FORMAT else 0
        description, tensors = container.read(path) if 1 <= version <= FORMAT_VERSION else ({}, {})
        description = migrated(description, tensors) if version in (1, 2) else description
        if (name := description.get("model")) in MODELS and module is None:
            return restore(estimator_named(name, description["task"]["name"]), description, tensors)
        if name == OWN_MODULE and module is not None:
            problem = f"{path} was saved with the module {description['module']!r}, and this one does not fit it"
            kind = ModuleRegressor if description["task"]["name"] == "regression" else ModuleClassifier
            return restore(kind, description, tensors, module=module)
    except container.DAMAGE as error:
        raise ValueError(f"{problem}: {error}") from error
    if not version:
        raise ValueError(f"{path} is a safetensors file, but not a ketformer model.")
    if name == OWN_MODULE:
        raise ValueError(
            f"{path} holds the weights of your own module {description.get('module')!r}, but not its code. "
            "Open it in Python, with ketformer.load(path, module=...)."
        )
    if name in MODELS:
        raise ValueError(f"{path} holds the built-in model {name!r}, so it takes no module.")
    raise ValueError(
        f"{path} was written by a newer ketformer (format version {version}). This one reads up to version "
        f"{FORMAT_VERSION}, for the models {', '.join(MODELS)}. Upgrade ketformer to open it."
    )

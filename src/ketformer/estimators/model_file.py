"""Write the model file, and rebuild an estimator from it. docs/model-file.md describes the format."""

import os
from dataclasses import asdict
from typing import Any

import equinox as eqx
import jax
import numpy as np
from numpy.typing import NDArray

from ketformer import backends
from ketformer.circuit import ParametricCircuit, as_parametric
from ketformer.data.tokenizers import stored
from ketformer.data.words import WordTokenizer
from ketformer.estimators.fitting import outline
from ketformer.estimators.settings import Settings
from ketformer.recipes.spec import Training
from ketformer.tasks import TASKS
from ketformer.training import History, container, in_chunks, outputs
from ketformer.training.fingerprint import digest

FORMAT, FORMAT_VERSION = "ketformer", 3

# Code and paths, which only training needs. A sampler may hold credentials, so `settings_of` leaves that out too.
_LEFT_OUT = ("optimizer", "callbacks", "checkpoint", "module")
_PLAIN_ATTRIBUTES = ("sizes", "seed", "reading", "label_column", "text_column", "brightest")
_OWN_CLASS = (
    "A model file holds no code, so it cannot hold {}. Pickle the estimator, or pass a module of your own to "
    "ModuleClassifier or ModuleRegressor."
)


def _is_weight(leaf: Any) -> bool:
    return eqx.is_array(leaf) or isinstance(leaf, jax.ShapeDtypeStruct)


def _named_weights(model: Any) -> dict[str, Any]:
    leaves = jax.tree.leaves_with_path(model)
    return {"model" + jax.tree_util.keystr(path): leaf for path, leaf in leaves if _is_weight(leaf)}


def _architecture(model: Any) -> str:
    """A digest of all but the weights' values."""
    return digest(jax.tree.map(lambda leaf: str(leaf.shape) if _is_weight(leaf) else leaf, model))


def _probe(estimator: Any) -> NDArray:
    """The module's outputs for fixed tokens. They show whether a user's code is still the code that was trained."""
    generator, tokenizer = np.random.RandomState(0), estimator.tokenizer_  # this generator's stream is frozen
    if isinstance(tokenizer, WordTokenizer):
        tokens = generator.randint(1, len(tokenizer.vocabulary) + 2, (4, tokenizer.token_shape[0])).astype(np.int32)
    else:
        tokens = generator.normal(0, 0.5, (4, *tokenizer.token_shape)).astype(estimator.dtype)
    with estimator.precision():
        return np.nan_to_num(in_chunks(outputs, estimator.model_, tokens), posinf=0, neginf=0)


def _to_json(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    try:
        return {"circuit": as_parametric(value).to_dict()}
    except (TypeError, ValueError):
        raise ValueError(_OWN_CLASS.format(f"the setting {value!r:.60}")) from None


def _from_json(values: dict[str, Any]) -> dict[str, Any]:
    def value_of(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return ParametricCircuit.from_dict(value["circuit"]) if value.keys() == {"circuit"} else _from_json(value)

    return {name: value_of(value) for name, value in values.items()}


def _settings(estimator: Any) -> dict[str, Any]:
    settings = {name: value for name, value in estimator.get_params(deep=False).items() if name not in _LEFT_OUT}
    settings |= {name: own for name, own in vars(estimator.recipe).items() if isinstance(own, ParametricCircuit)}
    if isinstance(estimator.random_state, np.random.RandomState):
        settings["random_state"] = None
    if isinstance(weights := settings.get("class_weight"), dict):  # JSON's keys are all strings
        settings["class_weight"] = list(weights.items())
    return settings | {"backend": backends.settings_of(estimator.backend)}


def save(estimator: Any, path: str | os.PathLike) -> None:
    if "model_name" not in vars(type(estimator)):
        raise ValueError(_OWN_CLASS.format(f"your own class {type(estimator).__name__}"))
    if _architecture(estimator.model_) != _architecture(
        outline(estimator.recipe, estimator.sizes_, estimator.tokenizer_)
    ):
        raise ValueError(_OWN_CLASS.format("a model_ that was changed in more than the values of its weights"))
    tensors = _named_weights(estimator.model_)
    if not all(np.isfinite(tensor).all() for tensor in tensors.values()):
        raise ValueError("The model's weights are not all finite numbers, so it could not be loaded again.")
    description = {
        "model": estimator.model_name,
        "tokenizer": stored.describe(estimator.tokenizer_, tensors),
        "settings": _settings(estimator),
        "task": {"name": estimator.task_.name, **estimator.task_.to_data()},
        **{name: getattr(estimator, f"{name}_") for name in (*_PLAIN_ATTRIBUTES, "sample_shape")},
        "feature_names": getattr(estimator, "feature_names_in_", None),
        "training": (training := getattr(estimator, "training_", None)) and asdict(training),
        "history": asdict(getattr(estimator, "history_", History())),
    }
    if hasattr(estimator, "module"):
        module = estimator.recipe.module_class
        description["module"], tensors["probe"] = getattr(module, "__name__", "a function"), _probe(estimator)
    container.write(path, {"format": FORMAT, "format_version": str(FORMAT_VERSION)}, description, tensors, _to_json)


def restore(kind: type[Settings], description: dict[str, Any], tensors: dict[str, NDArray], **own: Any) -> Any:
    """`own` holds the settings that are code, and so come from the caller."""
    settings, task = dict(description["settings"]), dict(description["task"])
    backend, weights = backends.from_settings(settings.pop("backend")), settings.get("class_weight")
    settings = _from_json(settings) | ({"class_weight": dict(weights)} if isinstance(weights, list) else {})
    estimator: Any = kind(**settings, **own, backend=backend)
    estimator.check_settings()
    vars(estimator).update({f"{name}_": description[name] for name in _PLAIN_ATTRIBUTES})
    estimator.sizes_, estimator.sample_shape_ = _from_json(estimator.sizes_), tuple(description["sample_shape"])
    if estimator.sample_shape_:
        estimator.n_features_in_ = estimator.sample_shape_[0]
    if description["feature_names"] is not None:
        estimator.feature_names_in_ = np.array(description["feature_names"], object)
    estimator.task_ = TASKS[task.pop("name")].from_data(task)
    estimator.training_ = description["training"] and Training(**description["training"])
    estimator.history_ = History(**description["history"])
    estimator.tokenizer_ = stored.restore(description["tokenizer"], tensors)
    if any(estimator.sizes_.get(name, count) != count for name, count in estimator.task_.head.items()):
        raise ValueError("its sizes contradict each other")
    if not all(np.isfinite(tensor).all() for tensor in tensors.values()):
        raise ValueError("its weights are not all finite numbers")
    estimator.model_ = _with_weights(outline(estimator.recipe, estimator.sizes_, estimator.tokenizer_), tensors)
    if own and not np.allclose(_probe(estimator), tensors["probe"], rtol=1e-3, atol=1e-3):
        raise ValueError("with the stored weights, it gives other outputs than it did when it was saved")
    return estimator


def _with_weights(empty: Any, tensors: dict[str, NDArray]) -> Any:
    expected = _named_weights(empty)
    if unlike := sorted(expected.keys() ^ {name for name in tensors if name.startswith("model")}):
        raise ValueError(f"only one of the file and the module has the weight {unlike[0]}")
    for name, leaf in expected.items():
        if (tensors[name].shape, tensors[name].dtype.kind) != (leaf.shape, leaf.dtype.kind):
            raise ValueError(f"{name} has the wrong shape or type")
    weights = (tensors[name] for name in expected)
    return jax.tree.map(lambda leaf: next(weights) if _is_weight(leaf) else leaf, empty)

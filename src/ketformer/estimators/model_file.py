"""The model file: safetensors, with JSON in its metadata. docs/model-file.md describes the format."""

import dataclasses
import hashlib
import json
import os
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from ketformer import backends
from ketformer.data.atomic import write_atomically
from ketformer.data.tokenizers import LinearTokenizer
from ketformer.data.words import WordTokenizer
from ketformer.estimators.classifier import Classifier
from ketformer.estimators.registry import MODELS, classifier_named
from ketformer.estimators.tokens import ReadyTokens, Tokenizer
from ketformer.training import History

FORMAT, FORMAT_VERSION = "ketformer", 2  # version 1 is version 2 without some tokenizers and settings
_SAVED_BACKENDS = {"Exact": backends.Exact, "Noisy": backends.Noisy}


def _checksum(description: str, tensors: dict[str, NDArray]) -> str:
    digest = hashlib.sha256(description.encode())
    for name in sorted(tensors):
        tensor = tensors[name]
        digest.update(json.dumps([name, tensor.dtype.str, tensor.shape]).encode() + tensor.tobytes())
    return digest.hexdigest()


def _named_weights(model: Any) -> dict[str, Any]:
    return {"model" + jax.tree_util.keystr(path): leaf for path, leaf in jax.tree.leaves_with_path(model)}


def _settings(estimator: Classifier) -> dict[str, Any]:
    """An optimiser and a random generator are code, and only training needs them, so they are left out.

    So is a Qiskit backend, whose sampler may hold credentials.
    """
    settings, backend = estimator.get_params(deep=False) | {"optimizer": None, "backend": None}, estimator.backend
    del settings["checkpoint"]  # a path on the machine that trained it
    if isinstance(estimator.random_state, np.random.RandomState):
        settings["random_state"] = None
    if backend is not None and type(backend) in _SAVED_BACKENDS.values():
        names = (field.name for field in dataclasses.fields(backend) if field.init)
        settings["backend"] = {"kind": type(backend).__name__, **{name: getattr(backend, name) for name in names}}
    return settings


def save(estimator: Classifier, path: str | os.PathLike) -> None:
    columns = getattr(estimator.tokenizer_, "columns", None)
    tokenizer = getattr(estimator.tokenizer_, "linear", estimator.tokenizer_)
    name = next((name for name in MODELS if MODELS[name].class_name == type(estimator).__name__), None)
    if name is None or (isinstance(tokenizer, ReadyTokens) and tokenizer.transformer is not None):
        raise ValueError(
            "A model file holds no code, so it cannot hold your own tokenizer or classifier class. "
            'Tokenize first and use tokenizer="passthrough", or pickle the estimator.'
        )
    if not all(isinstance(label, str | int | float) for label in estimator.classes_.tolist()):
        raise ValueError(
            f"A model file holds labels that are numbers or text, but these are {estimator.classes_.dtype}."
        )
    tensors = _named_weights(estimator.model_)
    if isinstance(tokenizer, LinearTokenizer):
        tensors |= {"tokenizer.mean": tokenizer.mean, "tokenizer.weights": tokenizer.weights}
        tensors |= {} if tokenizer.bounds is None else {"tokenizer.bounds": tokenizer.bounds}
    tensors = {name: np.asarray(tensor, order="C") for name, tensor in tensors.items()}
    description = {
        "model": name,
        "settings": _settings(estimator),
        "sizes": estimator.sizes_,
        "seed": estimator.seed_,
        "classes": estimator.classes_,
        "classes_dtype": estimator.classes_.dtype.str,
        "sample_shape": estimator.sample_shape_,
        "feature_names": getattr(estimator, "feature_names_in_", None),
        "columns": columns and [column._asdict() for column in columns],
        "label_column": estimator.label_column_,
        "text_column": estimator.text_column_,
        "brightest": estimator.brightest_,
        "token_shape": tokenizer.token_shape,
        "grid": tokenizer.grid if isinstance(tokenizer, LinearTokenizer) else None,
        "vocabulary": tokenizer.vocabulary if isinstance(tokenizer, WordTokenizer) else None,
        "history": dataclasses.asdict(estimator.history_),
    }
    text = json.dumps(description, default=lambda value: value.tolist())
    metadata = {"format": FORMAT, "format_version": str(FORMAT_VERSION), "description": text}
    write_atomically(path, safetensors.numpy.save(tensors, metadata | {"sha256": _checksum(text, tensors)}))


def _tokenizer(description: dict[str, Any], tensors: dict[str, NDArray]) -> Tokenizer:
    token_shape, grid = tuple(description["token_shape"]), description["grid"]
    if min(*token_shape, *(grid or [1])) < 1:
        raise ValueError("its sizes contradict each other")
    if vocabulary := description.get("vocabulary"):
        return WordTokenizer(tuple(vocabulary), token_shape)
    if grid is None:
        return ReadyTokens(token_shape)
    mean, weights, bounds = tensors["tokenizer.mean"], tensors["tokenizer.weights"], tensors.get("tokenizer.bounds")
    linear = LinearTokenizer(mean, weights, tuple(grid), token_shape, bounds)
    if (names := description["feature_names"]) is None:
        return linear
    from ketformer.data.tables.encoding import Column, TableTokenizer

    columns = [Column(**column) for column in description.get("columns") or ({"name": name} for name in names)]
    if sorted(column.name for column in columns) != sorted(names) or sum(c.width for c in columns) != mean.size:
        raise ValueError("its columns contradict its tokenizer")
    return TableTokenizer(names, columns, linear)


def _restore(description: dict[str, Any], tensors: dict[str, NDArray]) -> Classifier:
    settings = description["settings"]
    if backend := settings["backend"]:
        settings["backend"] = _SAVED_BACKENDS[backend.pop("kind")](**backend)
    estimator = classifier_named(description["model"])(**settings)
    estimator._validate_params()
    estimator.sizes_, estimator.seed_ = description["sizes"], description["seed"]
    estimator.classes_ = np.array(description["classes"], description["classes_dtype"])
    estimator.sample_shape_ = tuple(description["sample_shape"])
    if estimator.sample_shape_:
        estimator.n_features_in_ = estimator.sample_shape_[0]
    if description["feature_names"] is not None:
        estimator.feature_names_in_ = np.array(description["feature_names"], object)
    for name in "label_column", "text_column", "brightest":
        setattr(estimator, f"{name}_", description.get(name))
    estimator.history_ = History(**description["history"])
    estimator.tokenizer_ = _tokenizer(description, tensors)
    if len(estimator.classes_) != estimator.sizes_["n_classes"]:
        raise ValueError("its sizes contradict each other")
    if not all(tensor.dtype.kind == "f" and np.isfinite(tensor).all() for tensor in tensors.values()):
        raise ValueError("its weights are not all finite numbers")
    outline = estimator._outline()
    expected = _named_weights(outline)
    if wrong := [name for name, leaf in expected.items() if tensors[name].shape != leaf.shape]:
        raise ValueError(f"{wrong[0]} has the wrong shape")
    estimator.model_ = jax.tree.unflatten(jax.tree.structure(outline), [tensors[name] for name in expected])
    return estimator


def load(path: str | os.PathLike) -> Classifier:
    """Read a classifier that `save` wrote. Nothing in the file is ever run."""
    if not Path(path).is_file():
        raise FileNotFoundError(f"There is no model file at {path}.")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            is_ours = metadata.get("format") == FORMAT
            version = int(metadata["format_version"]) if is_ours else 0
            if 1 <= version <= FORMAT_VERSION:
                tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 - not a dict
                if _checksum(metadata["description"], tensors) != metadata["sha256"]:
                    raise ValueError("its checksum does not match")
                description = json.loads(metadata["description"])
                if description["model"] in MODELS:
                    return _restore(description, tensors)
    except (safetensors.SafetensorError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"{path} is damaged, or is not a model file: {error}") from error
    if not is_ours:
        raise ValueError(f"{path} is a safetensors file, but not a ketformer model.")
    raise ValueError(
        f"{path} was written by a newer ketformer (format version {version}). This one reads up to version "
        f"{FORMAT_VERSION}, for the models {', '.join(MODELS)}. Upgrade ketformer to open it."
    )

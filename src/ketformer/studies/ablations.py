"""Variants of a model that each remove one thing, to show whether it matters."""

from dataclasses import asdict
from typing import Any

import equinox as eqx
import jax
import numpy as np
from sklearn.preprocessing import FunctionTransformer

from ketformer.data import Dataset
from ketformer.data.targets import REGRESSION
from ketformer.estimators.estimator import Estimator
from ketformer.nn import OnWords
from ketformer.nn.circuit_weights import is_classical
from ketformer.recipes.spec import Summary
from ketformer.studies.entries import Settings
from ketformer.studies.features import Tokens
from ketformer.studies.network_estimators import network_for
from ketformer.studies.networks import Twin

TWIN, TWIN_LABEL = "twin", "classical twin"

_ABLATIONS: dict[str, Settings] = {
    "no entangling gates": {"entangle": False},
    "uniform attention": {"uniform_attention": True},
    "classical values": {"classical_values": True},
    "no circuits": {"uniform_attention": True, "classical_values": True},
    "frozen circuits": {"frozen_circuits": True},
}


def n_weights(module: Any) -> int:
    return sum(np.size(leaf) for leaf in jax.tree.leaves(module) if eqx.is_inexact_array(leaf))


def ablations_of(prepared: Estimator) -> dict[str, Settings]:
    """Those whose settings the model has, and does not use already."""
    current = prepared.get_params(deep=False)
    found = {
        name: changes
        for name, changes in _ABLATIONS.items()
        if all(current.get(setting, value) != value for setting, value in changes.items())
    }
    if len(set(jax.tree.leaves(is_classical(prepared.model_)))) < 2:  # nothing would be frozen, or nothing trained
        found.pop("frozen circuits", None)
    return found


def fit_twin(model: Estimator, data: Dataset, sized_for: Summary | None) -> Any:
    """Classical attention with the model's tokens and training, and about as many weights."""
    sized_for = sized_for or model.resolve(data.x_train, data.y_train).data
    tokens = Tokens(model, sized_for).fit(data.x_train, data.y_train)
    module, training = tokens.prepared_.model_, model.recipe.resolve(sized_for).training
    is_text = isinstance(module, OnWords)
    settings = asdict(training) | {"frozen_circuits": False, "random_state": model.random_state, "verbose": False}
    settings["module_settings"] = {"n_weights": n_weights(module.model if is_text else module), "is_text": is_text}
    if data.task != REGRESSION:
        settings["class_weight"] = model.get_params(deep=False)["class_weight"]
    twin = network_for(data.task)(Twin, **settings)
    if is_text:
        n_tokens, width = tokens.prepared_.tokenizer_.token_shape
        return twin.set_params(n_tokens=n_tokens, token_width=width).fit(data.x_train, data.y_train)
    return twin.set_params(tokenizer=FunctionTransformer(tokens.transform)).fit(data.x_train, data.y_train)

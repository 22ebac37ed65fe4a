"""Make a trained model more or less confident, by changing only the classical weights of its last step."""

import math
from operator import attrgetter
from typing import Any

import equinox as eqx

from ketformer.nn.dense import Affine
from ketformer.nn.heads import TargetScale
from ketformer.nn.transformer import TokenTransformer

_TOWARDS_OUTPUT = ("model", "readout", "head", "scale")  # the fields that can hold a module's last step


def _times(module: Any, factor: float, *names: str) -> Any:
    return eqx.tree_at(lambda own: [getattr(own, name) for name in names], module, replace_fn=lambda x: x * factor)


def sharpened(module: Any, factor: float) -> Any:
    """With its logits, or its targets, multiplied by `factor`."""
    if isinstance(module, TokenTransformer):
        return _times(module, factor, "head", "head_bias")
    if isinstance(module, Affine):
        return _times(module, factor, "weights", "bias")
    if isinstance(module, TargetScale):
        module = eqx.tree_at(lambda own: own.log_scale, module, module.log_scale + math.log(factor))
        return _times(module, factor, "offset")
    if getattr(module, "log_sharpness", None) is not None:
        return eqx.tree_at(lambda own: own.log_sharpness, module, module.log_sharpness + math.log(factor))
    for name in _TOWARDS_OUTPUT:
        if isinstance(part := getattr(module, name, None), eqx.Module):
            return eqx.tree_at(attrgetter(name), module, sharpened(part, factor))
    raise ValueError("calibrate=True needs a model that ends in a temperature, and this one has none.")

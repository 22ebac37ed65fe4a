"""Tell the weights of circuits from classical ones. A module names the first in its `circuit_weights`."""

from typing import Any

import equinox as eqx
import jax


def _has_circuits(node: Any) -> bool:
    return isinstance(node, eqx.Module) and hasattr(node, "circuit_weights")


def is_classical(model: Any) -> Any:
    """A mask shaped like `model`, which is False for the weights of its circuits."""
    if not _has_circuits(model):
        return jax.tree.map(lambda node: not _has_circuits(node) or is_classical(node), model, is_leaf=_has_circuits)

    def field_mask(path: Any, field: Any) -> Any:
        return jax.tree.map(lambda _: False, field) if path[0].name in model.circuit_weights else is_classical(field)

    return jax.tree.map_with_path(field_mask, model, is_leaf=lambda node: node is not model)

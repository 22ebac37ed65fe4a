"""A tokenizer as JSON and arrays, for the model file."""

from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ketformer.data.tokenizers.bounded import BoundedTokenizer
from ketformer.data.tokenizers.columns import ColumnTokenizer, FrameTokenizer
from ketformer.data.tokenizers.linear import LinearTokenizer
from ketformer.data.tokenizers.ready import ReadyTokens
from ketformer.data.tokenizers.scaling import ColumnScaling
from ketformer.data.tokenizers.series import SeriesTokenizer
from ketformer.data.words import WordTokenizer

# These names, and those of each class's fields, are part of the file format.
_KINDS: dict[str, type] = {
    "bounded": BoundedTokenizer,
    "columns": ColumnTokenizer,
    "frame": FrameTokenizer,
    "linear": LinearTokenizer,
    "ready": ReadyTokens,
    "scaling": ColumnScaling,
    "series": SeriesTokenizer,
    "words": WordTokenizer,
}
_NAMES = {kind: name for name, kind in _KINDS.items()}


def describe(part: Any, tensors: dict[str, NDArray], path: str = "tokenizer") -> Any:
    """Arrays go into `tensors`, under their paths."""
    if isinstance(part, np.ndarray):
        tensors[path] = part
        return {"kind": "tensor", "name": path}
    if path.endswith(".encoder"):
        description, arrays = part.describe()
        named = {name: describe(array, tensors, f"{path}.{name}") for name, array in arrays.items()}
        return {"kind": "encoder", "description": description, "arrays": named}
    if is_dataclass(part) and (name := _NAMES.get(type(part))):
        parts = {each.name: describe(getattr(part, each.name), tensors, f"{path}.{each.name}") for each in fields(part)}
        return {"kind": name, **parts}
    if part is None or isinstance(part, int | float | str | tuple):
        return part
    raise ValueError(
        "A model file holds no code, so it cannot hold your own tokenizer. "
        'Tokenize first and use tokenizer="passthrough", or pickle the estimator.'
    )


def restore(description: Any, tensors: dict[str, NDArray]) -> Any:
    if not isinstance(description, dict):
        return tuple(description) if isinstance(description, list) else description
    parts = dict(description)
    if (kind := parts.pop("kind")) == "tensor":
        return tensors[parts["name"]]
    if kind == "encoder":
        from ketformer.data.tables.encoding import TableEncoder  # it needs pandas

        arrays = {name: restore(array, tensors) for name, array in parts["arrays"].items()}
        return TableEncoder.restore(parts["description"], arrays)
    if min([*parts.get("token_shape", ()), *parts.get("grid", ()), 1]) < 1:
        raise ValueError("its sizes contradict each other")
    return _KINDS[kind](**{name: restore(part, tensors) for name, part in parts.items()})

"""Turn a model file of format 1 or 2 into one of format 3. Format 1 is format 2 without some of its entries."""

from typing import Any

from numpy.typing import NDArray


def _tensor(name: str) -> dict[str, str]:
    return {"kind": "tensor", "name": f"tokenizer.{name}"}


def _tokenizer(old: dict[str, Any], tensors: dict[str, NDArray]) -> tuple[str, dict[str, Any]]:
    """What the samples were read as, and the tokenizer's description."""
    shape = {"token_shape": old["token_shape"]}
    if old.get("vocabulary"):
        return "text", {"kind": "words", "vocabulary": old["vocabulary"], "splitting": "spaces", **shape}
    if old["grid"] is None:
        return "tokens", {"kind": "ready", **shape}
    tokenizer = {"kind": "linear", "mean": _tensor("mean"), "weights": _tensor("weights"), "grid": old["grid"], **shape}
    if "tokenizer.bounds" in tensors:
        tokenizer = {"kind": "bounded", "unbounded": tokenizer, "bounds": _tensor("bounds")}
    if old["feature_names"] is not None:
        columns = {"feature_names": old["feature_names"], "columns": old.get("columns")}
        encoder = {"kind": "encoder", "description": columns, "arrays": {"fill": _tensor("mean")}}
        tokenizer = {"kind": "frame", "encoder": encoder, "numbers": tokenizer}
    return "table" if len(old["sample_shape"]) == 1 else "image", tokenizer


def _settings(old: dict[str, Any]) -> dict[str, Any]:
    """EQSAM's `n_layers` and `trainable_scale` once also chose the paper's model. Name what they chose."""
    settings, sizes = old["settings"], old["sizes"]
    if old["model"] != "eqsam" or sizes.get("temperature"):
        return settings
    chosen = {name: sizes[name] for name in ("n_qubits", "n_tokens", "n_memories", "n_layers")}
    chosen |= {"free_memories": False, "temperature": False, "input_noise": 0.0}
    return settings | {name: value for name, value in chosen.items() if settings.get(name) is None}


def migrated(old: dict[str, Any], tensors: dict[str, NDArray]) -> dict[str, Any]:
    if old["sizes"].get("entangle") is False:  # it meant what `product_states` does now
        old = old | {part: old[part] | {"entangle": True, "product_states": True} for part in ("settings", "sizes")}
    if "n_modes" in old["sizes"] and old["sizes"].get("uniform_attention"):  # the decoder kept its softmax
        old = old | {part: old[part] | {"uniform_attention": "encoder"} for part in ("settings", "sizes")}
    reading, tokenizer = _tokenizer(old, tensors)
    task = {"name": "classification", "classes": old["classes"], "dtype": old["classes_dtype"], "logits": False}
    absent = dict.fromkeys(("label_column", "text_column", "brightest", "training"))
    return absent | old | {"settings": _settings(old), "task": task, "reading": reading, "tokenizer": tokenizer}

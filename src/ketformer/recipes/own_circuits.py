"""The settings that hold a user's circuits."""

from typing import Any

from ketformer.nn.own_circuits import as_ansatz, as_embedding, as_feed_forward

SETTINGS: dict[str, Any] = {"embedding": as_embedding, "ansatz": as_ansatz, "feed_forward": as_feed_forward}


def imported(settings: dict[str, Any]) -> dict[str, Any]:
    """The circuits among `settings` as data, and the `n_qubits` that the first of them implies where that is unset."""
    circuits = {
        name: convert(value)
        for name, convert in SETTINGS.items()
        if (value := settings.get(name)) is not None
        and not (name == "ansatz" and isinstance(value, str))  # QKSAN names its own
    }
    if circuits and settings.get("n_qubits", 0) is None:
        return circuits | {"n_qubits": next(iter(circuits.values())).n_qubits}
    return circuits

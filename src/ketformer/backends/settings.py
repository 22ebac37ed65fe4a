"""A backend's settings as plain data, for the model file."""

import dataclasses
from typing import Any

from ketformer.backends.backend import Backend
from ketformer.backends.device_noise import DeviceNoise
from ketformer.backends.exact import Exact
from ketformer.backends.noisy import Noisy
from ketformer.backends.simulator import NoiseModel

_KINDS: dict[str, type[Backend]] = {"Exact": Exact, "Noisy": Noisy}


def settings_of(backend: Backend | None) -> dict[str, Any] | None:
    """Data for `json.dumps`. A sampler may hold credentials, and a user's class is code, so those give None."""
    if backend is None or type(backend) not in _KINDS.values():
        return None
    settings: dict[str, Any] = {"kind": type(backend).__name__}
    for field in dataclasses.fields(backend):
        if field.init and (value := getattr(backend, field.name)) is not None:
            settings[field.name] = value.as_data() if isinstance(value, NoiseModel) else value
    return settings


def from_settings(settings: dict[str, Any] | None) -> Backend | None:
    """The backend that `settings_of` described."""
    if settings is None:
        return None
    arguments = dict(settings)
    if (kind := arguments.pop("kind", None)) not in _KINDS:
        raise ValueError(f"Unknown kind of backend {kind!r}. The kinds are: {', '.join(_KINDS)}.")
    if "device" in arguments:
        arguments["device"] = DeviceNoise(arguments["device"])
    return _KINDS[kind](**arguments)

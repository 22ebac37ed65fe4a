"""Any setting or estimator as JSON's types, so that a folder can tell whether a study is the one that it holds.

A description is never turned back into an object: reading a study runs no code.
"""

import contextlib
import dataclasses
import functools
import hashlib
import inspect
import json
import math
import sys
import sysconfig
from collections.abc import Mapping
from types import ModuleType
from typing import Any

import joblib
import numpy as np

from ketformer.circuit import ParametricCircuit, as_parametric

_LONGEST_SHOWN = 24  # characters of a value in a label
_LARGEST_LISTED = 1000  # entries of an array


def sha256(plain: Any) -> str:
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()


def given_parameters(estimator: Any) -> dict[str, Any]:
    """Those that differ from their defaults, and so do not change when a library gains a parameter."""
    defaults = {name: each.default for name, each in inspect.signature(type(estimator)).parameters.items()}
    return {
        name: value
        for name, value in estimator.get_params(deep=False).items()
        if value is not (default := defaults.get(name)) and not (np.isscalar(value) and repr(value) == repr(default))
    }


def _users_module(code: Any) -> ModuleType | None:
    """The module of a class or function, unless it is ours or an installed library's."""
    module = sys.modules.get(code.__module__)
    installed = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), sysconfig.get_path("platlib"))
    path = getattr(module, "__file__", None)
    is_library = path.startswith(installed) or "site-packages" in path if path else code.__module__ != "__main__"
    return None if is_library or code.__module__.partition(".")[0] == "ketformer" else module


def _describe_code(code: Any, modules: set[ModuleType]) -> dict[str, Any]:
    """The user's own code counts with its source, so that runs of two versions of it are never mixed."""
    described: dict[str, Any] = {"name": code.__qualname__}
    if module := _users_module(code):
        modules.add(module)
        with contextlib.suppress(OSError, TypeError):  # a class typed at a prompt has no source
            described["source"] = sha256(inspect.getsource(code))
        captured = [cell.cell_contents for cell in getattr(code, "__closure__", None) or ()]
        if captured := [value for value in captured if value is not code]:
            described["closure"] = describe(captured, modules)
    return described


def describe(value: Any, modules: set[ModuleType] | None = None) -> Any:
    """`modules` collects the user's own modules that `value` has code from."""
    modules = set() if modules is None else modules
    inner = functools.partial(describe, modules=modules)
    if isinstance(value, np.generic | np.ndarray) and value.size <= _LARGEST_LISTED:
        return inner(value.tolist())
    if value is None or isinstance(value, str | int | float):
        return repr(value) if isinstance(value, float) and not math.isfinite(value) else value
    if isinstance(value, Mapping):
        return {str(name): inner(each) for name, each in value.items()}
    if isinstance(value, list | tuple | range):
        return list(map(inner, value))
    if inspect.isclass(value) or inspect.isfunction(value):
        return _describe_code(value, modules)
    if isinstance(value, functools.partial):
        return inner([value.func, value.args, value.keywords])
    if isinstance(value, ParametricCircuit) or type(value).__module__.startswith("qiskit.circuit"):
        return {"circuit": sha256(as_parametric(value).to_dict())}  # Qiskit names and numbers its objects at random
    kind = _describe_code(type(value), modules)
    if hasattr(value, "get_params"):
        return kind | {"parameters": inner(given_parameters(value))}
    if dataclasses.is_dataclass(value):
        return kind | {"fields": {f.name: inner(getattr(value, f.name)) for f in dataclasses.fields(value) if f.repr}}
    with contextlib.suppress(Exception):  # what cannot be pickled is known by its type alone
        kind["hash"] = joblib.hash(value)
    return kind


def shown(value: Any) -> str:
    """For a label: the value if it is short, and otherwise its name or the start of its hash."""
    if isinstance(value, str) or (np.isscalar(value) or value is None):
        return str(value)
    if isinstance(value, list | tuple | Mapping) and len(str(value)) <= _LONGEST_SHOWN:
        return str(value)
    return getattr(value, "__name__", None) or f"#{sha256(describe(value))[:4]}"

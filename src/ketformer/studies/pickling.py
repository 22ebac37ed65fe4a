"""Pickle the user's own code by value, Equinox modules included.

cloudpickle makes an empty class and then fills it. Equinox registers a pytree as soon as its class is made, so that
module would have no weights. Here the class is made with its fields, and only its methods follow.
"""

import abc
import dataclasses
import inspect
import io
import threading
import uuid
import weakref
from types import ModuleType
from typing import Any

import cloudpickle
import equinox as eqx

_MADE_WITH_THE_CLASS = {"__dict__", "__weakref__", "_abc_impl", "__annotations__", "__abstractmethods__"}
_FIELD_ARGUMENTS = ("default", "default_factory", "init", "repr", "compare", "kw_only")

_registry_lock = threading.Lock()  # cloudpickle's list of modules is global
_sent = weakref.WeakKeyDictionary[type, str]()
_received: dict[str, type] = {}  # a worker makes each class once, and so compiles it once


def _with_fields(token: str, kind: type, name: str, bases: tuple, fields: dict[str, dict], has_init: bool) -> type:
    if token not in _received:
        namespace: dict[str, Any] = {field: dataclasses.field(**own) for field, own in fields.items()}
        namespace |= {"__init__": lambda self: None} if has_init else {}
        _received[token] = kind(name, bases, namespace | {"__annotations__": dict.fromkeys(fields, Any)})
    return _received[token]


def _fill(module_class: type, attributes: dict[str, Any]) -> None:
    for name, value in attributes.items():
        setattr(module_class, name, value)
    abc.update_abstractmethods(module_class)


def _reduced(module_class: Any) -> tuple:
    attributes = {
        name: value
        for name, value in vars(module_class).items()
        if name not in _MADE_WITH_THE_CLASS and not name.startswith("__dataclass")
    }
    if module_class.__dataclass_params__.init:  # it is generated again from the fields
        attributes.pop("__init__", None)
    fields = {
        field.name: {"metadata": dict(field.metadata)}
        | {name: value for name in _FIELD_ARGUMENTS if (value := getattr(field, name)) is not dataclasses.MISSING}
        for field in dataclasses.fields(module_class)
        if field.name in inspect.get_annotations(module_class)
    }
    outline = type(module_class), module_class.__name__, module_class.__bases__, fields, "__init__" in attributes
    return _with_fields, (_sent.setdefault(module_class, uuid.uuid4().hex), *outline), attributes, None, None, _fill


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        by_value = super().reducer_override(value)
        is_module_class = isinstance(value, type) and issubclass(value, eqx.Module)
        return _reduced(value) if is_module_class and by_value is not NotImplemented else by_value


def pickled(value: Any, own_modules: set[ModuleType]) -> bytes:
    """Code from `own_modules` and from `__main__` goes by value, and all other code by its name."""
    with _registry_lock:
        added = [each for each in own_modules if each.__name__ not in cloudpickle.list_registry_pickle_by_value()]
        try:
            for module in added:
                cloudpickle.register_pickle_by_value(module)
            _Pickler(content := io.BytesIO()).dump(value)
            return content.getvalue()
        finally:
            for module in added:
                cloudpickle.unregister_pickle_by_value(module)

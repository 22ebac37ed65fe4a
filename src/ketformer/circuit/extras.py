"""Optional packages, which are named with their extra when they are missing."""

from importlib import import_module
from types import ModuleType


def import_extra(name: str, extra: str) -> ModuleType:
    try:
        return import_module(name)
    except ImportError as error:
        raise ImportError(
            f'This needs {name}, from the extra "{extra}". In the source folder, run: pip install ".[{extra}]"'
        ) from error

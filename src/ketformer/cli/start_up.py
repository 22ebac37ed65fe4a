"""Keep a short run short."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def without_pandas() -> Iterator[None]:
    """scikit-learn imports pandas wherever it is installed, and makes no use of it. Only a table needs it, later."""
    modules: dict[str, Any] = sys.modules
    modules.setdefault("pandas", None)  # importing it then fails, as if it were not installed
    try:
        yield
    finally:
        if modules["pandas"] is None:
            del modules["pandas"]

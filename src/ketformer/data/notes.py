"""Tell the user what was decided about their data."""

import sys
from collections.abc import Iterable
from typing import Any

_QUOTED = 60


def tell(message: str) -> None:
    print(f"ketformer: {message}", file=sys.stderr, flush=True)


def quoted(value: Any) -> str:
    """Short, and without control characters that a terminal would obey."""
    return repr(value[:_QUOTED] + "..." * (len(value) > _QUOTED)) if isinstance(value, str) else str(value)


def listed(values: Iterable[Any], most: int = 12) -> str:
    values = list(values)
    rest = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(quoted, values[:most])) + rest

"""When two names are the same name, and in which order names come."""

import re
import unicodedata
from collections.abc import Mapping

_LONGEST_CODE = 2
_SLIP_RATIO = 5


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip()


def folded(value: str) -> str:
    """Without what differs by accident: letter case, full-width letters, spacing, a final period, 1.0 for 1."""
    words = unicodedata.normalize("NFKC", value).casefold().split()
    return re.sub(r"(?<=\w)\.$|(?<=\d)\.0+$", "", " ".join(words))


def column_key(name: str) -> str:
    """`Sepal length (cm)` and `sepal_length_cm` name one column."""
    return re.sub(r"(?<!^)[\s_.()\[\]-]+", "", folded(name))


def natural_order(name: str) -> list[str | int]:
    """A sort key that puts 2 before 10."""
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"([0-9]{1,18})", folded(name)))]


def usual_spellings(counts: Mapping[str, int]) -> dict[str, str]:
    """Map each value to its commonest spelling. Short codes, such as `Aa` and `AA`, differ if both are common."""
    commonest: dict[str, str] = {}
    spellings = {}
    for value in sorted(counts, key=lambda value: (-counts[value], value)):
        usual = commonest.setdefault(key := folded(value), value)
        is_code = len(value) <= _LONGEST_CODE and value.isalpha() and key not in ("no", "ok")
        spellings[value] = value if is_code and counts[value] * _SLIP_RATIO >= counts[usual] else usual
    return spellings

"""Numbers as people write them."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_MISSING = re.compile(r"(?i)|[-\u2013\u2014?.]+|n/?a|n\.a\.|<na>|-?nan|nat|null|none|missing|\\n|#+|#n/a|#[\w/]+[!?]")
_CURRENCY = re.compile(r"[$€£¥₹₩]")
_NEGATIVE = re.compile(r"\((.+)\)|(.+)-")
_UNIT = re.compile(r"(?<=[\d ])(?:%|°?[^\W\d][^\s\d]{0,7})$")
_WORDS = {"true": "1", "false": "0", "inf": "1e999", "-inf": "-1e999", "infinity": "1e999", "-infinity": "-1e999"}
_WRITTEN = r"[-+]?(?:(?:[1-9]\d{{0,2}}(?:[{1}]\d{{3}})+|\d+)(?:[{0}]\d*)?|[{0}]\d+)(?:e[-+]?\d+)?"
_GRAMMARS = {  # by the decimal mark: a number's pattern, and how to make it plain
    mark: (re.compile(_WRITTEN.format(mark, grouping)), str.maketrans(mark, ".", grouping))
    for mark, grouping in {".": ", '\u2019", ",": ". '\u2019"}.items()
}


def is_missing(text: str) -> bool:
    """What stands for no value among numbers or dates. Among words, `None` and `NA` are words."""
    return bool(_MISSING.fullmatch(text))


def _bare(text: str, units: Sequence[str]) -> str:
    text = unicodedata.normalize("NFKC", text).replace("\u2212", "-").lower()
    if negative := _NEGATIVE.fullmatch(text):
        text = "-" + (negative[1] or negative[2])
    for unit in units:
        text = text.removesuffix(unit).strip() if unit.isalpha() else text.replace(unit, "", 1).strip()
    return _WORDS.get(text, text)


def _units(texts: Sequence[str], column: str) -> list[str]:
    """One currency, and units that the column's name states. Any other could differ from file to file."""
    words = re.findall(r"%|°?[^\W\d_]+", unicodedata.normalize("NFKC", column).lower())
    currencies = set(_CURRENCY.findall("".join(texts)))
    is_share = not {"%", "pct", "percent", "percentage"}.isdisjoint(words)
    stated = ["%"] if is_share else words[1:][-1:]  # the last word, as in weight_kg
    return stated + (list(currencies) if len(currencies) == 1 else [])


def readings(texts: Sequence[str], column: str = "") -> dict[str, NDArray]:
    """For each decimal mark, the value of each text, or NaN where it is no number."""
    units = _units(texts, column)
    bare = [_bare(text, units) for text in texts]
    return {
        mark: np.array([float(text.translate(plain)) if pattern.fullmatch(text) else np.nan for text in bare])
        for mark, (pattern, plain) in _GRAMMARS.items()
    }


def are_numbers(texts: Sequence[str], column: str = "") -> NDArray:
    return ~np.isnan(np.fmax(*readings(texts, column).values()))


def are_quantities(texts: Sequence[str]) -> NDArray:
    """Numbers with any unit or currency."""
    return are_numbers([_UNIT.sub("", _CURRENCY.sub("", text)).strip() for text in texts])

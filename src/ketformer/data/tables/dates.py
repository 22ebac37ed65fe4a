"""Dates as people write them."""

import re
from collections.abc import Sequence

import pandas as pd

from ketformer.data.notes import quoted

_TIME = r"(?P<time>[T ,]+\d{1,2}:\d\d.*)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR_FIRST = re.compile(rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?{_TIME}")
_YEAR_LAST = re.compile(rf"^(\d\d?)[-/.](\d\d?)[-/.]((?:\d\d)?\d\d){_TIME}")
_NAMED_MONTH = re.compile(rf"(?:\d\d?[-. ]+{_MONTH}|{_MONTH} \d\d?)[-, ]+(?:\d\d)?\d\d{_TIME}", re.I)


def is_date(text: str) -> bool:
    return any(pattern.fullmatch(text) for pattern in (_YEAR_FIRST, _YEAR_LAST, _NAMED_MONTH))


def _year_first(match: re.Match, day_first: bool) -> str:
    day, month = (match[1], match[2]) if day_first else (match[2], match[1])
    century = "" if len(match[3]) == 4 else "19" if int(match[3]) >= 69 else "20"  # as POSIX has it
    return f"{century}{match[3]}-{month:0>2}-{day:0>2}{match['time'] or ''}"


def parse_dates(texts: Sequence[str], column: str) -> pd.Series:
    """In UTC, and NaT for what is no date. One day past the 12th settles the order of day and month for all."""
    matches = [_YEAR_LAST.fullmatch(text) for text in texts]
    uneven = [match for match in matches if match and int(match[1]) != int(match[2])]
    day_first = any(int(match[1]) > 12 or "." in match[0][:3] for match in uneven)  # nobody writes 1.31.2024
    if uneven and not day_first and not any(int(match[2]) > 12 for match in uneven):
        raise ValueError(
            f"The dates of column {quoted(column)}, such as {quoted(uneven[0][0])}, could start with the day or with "
            "the month. Write them like 2024-01-31."
        )
    spelled = pd.Series([text if is_date(text) else None for text in texts], dtype=object)
    spelled = spelled.str.replace(_YEAR_LAST, lambda match: _year_first(match, day_first), regex=True)
    dates = pd.to_datetime(spelled, format="ISO8601", errors="coerce", utc=True)
    if (rest := spelled[dates.isna()].dropna()).size:  # far slower, and it would swap a month of 13 with the day
        rest = rest[~rest.str.match(r"\d{4}\D(?:1[3-9]|[2-9]\d)")]
        dates = dates.astype("M8[us, UTC]").fillna(pd.to_datetime(rest, format="mixed", errors="coerce", utc=True))
    return dates.dt.tz_localize(None)

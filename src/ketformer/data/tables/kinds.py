"""Give a column its type: numbers, dates or categories. A cell that does not fit is refused, never dropped."""

import re
from collections import Counter
from collections.abc import Collection
from typing import NoReturn

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ketformer.data.notes import quoted
from ketformer.data.spelling import folded, tidy, usual_spellings
from ketformer.data.tables.dates import is_date, parse_dates
from ketformer.data.tables.numbers import are_numbers, are_quantities, is_missing, readings
from ketformer.data.targets import FEW, has_fractions

_NUMERIC = "biufm"  # kinds of dtype
_JUDGED = 1000  # distinct values that decide a column's type
_CODE = re.compile(r"[A-Z][^a-z]{0,30}\d[^a-z]{0,30}|[a-z]+[-_]?\d+|\d{4,}(?:[A-Z]{1,2}|-\d+)")
_OTHERWISE = "If the column holds names or codes, say so with --categorical, or in a frame with astype('category')."


def distinct(cells: pd.Series) -> tuple[NDArray, list[str]]:
    """Each row's place in a list of the column's texts. An empty cell is the text ''."""
    places, values = pd.factorize(cells, use_na_sentinel=False)
    pairs = zip(values.tolist(), values.isna(), strict=True)
    return places, ["" if is_empty else tidy(str(value)) for value, is_empty in pairs]


def _refuse(cells: pd.Series, wrong: NDArray, complaint: str) -> NoReturn:
    first, count = wrong.argmax(), wrong.sum()
    more = f" So do {count - 1:,} more rows." if count > 1 else ""
    where = f"Row {cells.index[first]} of column {quoted(str(cells.name))}"
    raise ValueError(f"{where} holds {quoted(cells.iloc[first])}, {complaint}{more}")


def _present(texts: list[str]) -> NDArray:
    return np.array([not is_missing(text) for text in texts], bool)


def decimal_marks(cells: pd.Series) -> set[str]:
    """The decimal mark, if only one fits all of the column's numbers."""
    if cells.dtype.kind in _NUMERIC:
        return {"."} if has_fractions(cells.to_numpy()) else set()
    texts = [text for text in distinct(cells.iloc[: 10 * _JUDGED])[1] if not is_missing(text)][:_JUDGED]
    marks = {mark for mark, values in readings(texts, str(cells.name)).items() if not np.isnan(values).any()}
    return marks if len(marks) == 1 else set()


def _parse_numbers(cells: pd.Series, marks: Collection[str]) -> NDArray:
    places, texts = distinct(cells)
    point, comma = (both := readings(texts, str(cells.name)))["."], both[","]
    lead = np.isnan(comma).sum() - np.isnan(point).sum()
    values = comma if lead < 0 or (lead == 0 and set(marks) == {","}) else point
    if (wrong := np.isnan(values) & _present(texts)).any():
        has_unit = are_quantities([text := texts[wrong.argmax()]])[0] and not are_numbers([text])[0]
        remedy = "Remove the unit, or end the column's name with it." if has_unit else "Correct or empty the cell."
        _refuse(cells, wrong[places], f"which is not a number like the column's others. {remedy}")
    is_settled = lead != 0 or len(marks) == 1 or not (marks or "," in "".join(texts))
    if not is_settled and (unclear := np.abs(point - comma) > 0).any():
        _refuse(cells, unclear[places], "whose mark may separate thousands or decimals. Write it like 1234 or 1.2340.")
    return values[places]


def as_numbers(cells: pd.Series, marks: Collection[str] = ()) -> pd.Series:
    """`marks` are the table's `decimal_marks`, which settle what 1,234 means."""
    cells = cells.dt.total_seconds() if cells.dtype.kind == "m" else cells
    values = cells.to_numpy(float, na_value=np.nan) if cells.dtype.kind in _NUMERIC else _parse_numbers(cells, marks)
    if np.isinf(values).any():
        _refuse(cells, np.isinf(values), "but a model cannot compute with infinity. Correct or empty the cell.")
    return cells if cells.dtype == float else pd.Series(values, cells.index, name=cells.name)


def as_dates(cells: pd.Series) -> pd.Series:
    if cells.dtype.kind == "M":
        return pd.to_datetime(cells, utc=True).dt.tz_localize(None)
    places, texts = distinct(cells)
    dates = parse_dates(texts, str(cells.name)).to_numpy()
    if (wrong := np.isnat(dates) & _present(texts)).any():
        _refuse(cells, wrong[places], "but the column is one of dates. Write it like 2024-01-31.")
    return pd.Series(dates[places], cells.index, name=cells.name)


def as_categories(cells: pd.Series) -> pd.Series:
    """Spellings of one word become one category."""
    places, texts = distinct(cells)
    spellings = usual_spellings(Counter(filter(None, np.array(texts, object)[places].tolist())))
    names = sorted(set(spellings.values()), key=lambda name: (folded(name), name))
    return pd.Series(pd.Categorical(list(map(spellings.get, texts)), names)[places], cells.index, name=cells.name)


def typed(cells: pd.Series, marks: Collection[str] = ()) -> pd.Series:
    """Text takes the type of most of its cells, or of most of its distinct values. Other types are kept."""
    if is_categorical(cells):
        return as_categories(cells)
    if cells.dtype.kind in _NUMERIC + "M":
        return as_dates(cells) if cells.dtype.kind == "M" else as_numbers(cells)
    places, texts = distinct(cells)
    judged = np.flatnonzero(_present(texts))
    judged = judged[:: 1 + len(judged) // _JUDGED]
    counts, texts = np.bincount(places)[judged], [texts[place] for place in judged]

    def mostly(are_such: NDArray) -> bool:
        return not texts or are_such.mean() > 0.5 or counts[are_such].sum() > counts.sum() / 2

    numeric = are_numbers(texts, str(cells.name))
    are_many = len(texts) > min(FEW, len(cells) / 2)  # a few, such as 36 months and 60 months, are categories
    are_codes = np.array([bool(_CODE.fullmatch(text)) for text in texts], bool)[~numeric]
    has_codes = are_codes.sum() > max(2, len(are_codes) / 2)  # tickets such as 17599 and PC 17599
    has_classes = not are_many and counts[~numeric].sum() >= max(5, counts.sum() / 20)  # 2, 4 and 5more
    try:
        if texts and mostly(np.array(list(map(is_date, texts)))):
            return as_dates(cells)
        if not (has_codes or has_classes) and (mostly(numeric) or (are_many and mostly(are_quantities(texts)))):
            return as_numbers(cells, marks)
    except ValueError as error:
        raise ValueError(f"{error} {_OTHERWISE}") from None
    return as_categories(cells)


def is_categorical(cells: pd.Series) -> bool:
    return isinstance(cells.dtype, pd.CategoricalDtype)


def mostly_differ(cells: pd.Series) -> bool:
    """Whether most values are distinct, as names, remarks and measurements are, and categories are not."""
    n_distinct, n_filled = cells.nunique(), cells.count()
    return n_distinct > max(FEW, n_filled / 2) or n_distinct == n_filled > FEW / 2

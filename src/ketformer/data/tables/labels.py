"""Choose a table's label column, and read its classes or measurements."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from ketformer.data.notes import listed, quoted, tell
from ketformer.data.tables.kinds import as_categories, as_numbers, distinct, mostly_differ
from ketformer.data.tables.numbers import are_numbers, is_missing, readings
from ketformer.data.tables.table import find_columns
from ketformer.data.targets import FEW, REGRESSION, has_fractions

USUAL_NAMES = ("label", "labels", "class", "target")

_WHOLE = re.compile(r"([-+]?(?:0|[1-9][0-9]{0,17}))(?:[.,]0+)?")
_WITH_EXPONENT = re.compile(r"[-+]?[0-9](\.[0-9]+)?e\+0?[0-9]", re.I)  # as numpy.savetxt writes


def _plain_if_whole(text: str) -> str:
    if _WITH_EXPONENT.fullmatch(text) and float(text).is_integer():
        return str(int(float(text)))
    return str(int(whole[1])) if (whole := _WHOLE.fullmatch(text)) else text


def _could_be_labels(cells: pd.Series) -> bool:
    most = min(FEW, len(cells) / 2) if cells.dtype.kind in "iuf" else len(cells) / 2
    return not has_fractions(cells.to_numpy()) and 2 <= cells.nunique() <= max(2, most)


def guess_label(cells: pd.DataFrame, task: str | None) -> str:
    """The one with a usual name, or else the only one with a few repeated values."""
    names = list(find_columns(cells.columns, USUAL_NAMES).values())
    names = names or [name for name in cells if task != REGRESSION and _could_be_labels(cells[name])]
    if len(names) > 1 and cells.shape[1] == 2:  # sentences that repeat are still sentences
        names = [name for name in names if not cells[name].astype(str).str.strip().str.contains(" ").all()] or names
    if len(names) != 1:
        choice = f"It could be {listed(names)}" if names else f"The columns are {listed(cells.columns)}"
        raise ValueError(f"Name the column of labels with --label, or in Python with label=. {choice}.")
    tell(f"the labels are in column {quoted(names[0])}.")
    return names[0]


def _are_measured(texts: list[str], column: str) -> bool:
    """Whether these are numbers with fractions, or more whole numbers than a few. 007 is a name."""
    point, comma = readings(texts[:1000], column).values()
    values = np.where(np.isnan(point), comma, point)
    are_many = len(texts) > FEW and not any(re.match(r"0\d", text) for text in texts)
    return np.isfinite(values).sum() > 0.8 * len(values) and (has_fractions(values) or are_many)


def read_labels(cells: pd.Series, marks: Collection[str], task: str | None) -> pd.Series:
    """The rows that have a label: floats if it is measured, integers if all are whole numbers, and otherwise text."""
    places, texts = distinct(cells)
    present = [text for text in texts if not is_missing(text)]
    if task == REGRESSION or (task is None and _are_measured(present, str(cells.name))):
        return as_numbers(cells, marks).dropna()
    if present and are_numbers(present[:FEW]).all():
        texts = ["" if is_missing(text) else text for text in texts]
    texts = list(map(_plain_if_whole, texts))
    labels = as_categories(pd.Series(np.array(texts, object)[places], cells.index, name=cells.name)).dropna()
    names = labels.cat.categories.tolist()
    if respelled := sorted(set(texts) - {"", *names}):
        tell(f"the labels {listed(respelled)} are taken for other spellings of their classes.")
    return labels.astype(object).map(int) if all(map(_WHOLE.fullmatch, names)) else labels.astype(object)


def check_classes(labels: pd.Series, task: str | None) -> None:
    """Refuse names that mostly differ, and a stray word among numbered classes."""
    column, counts = f"column {quoted(labels.name)}", labels.value_counts()
    if labels.empty:
        raise ValueError(f"The {column} holds no labels.")
    if labels.dtype.kind in "if":
        return
    if task is None and mostly_differ(labels):
        raise ValueError(f"The {column} has {len(counts):,} values in {len(labels):,} rows, so they are not classes.")
    are_numbered = are_numbers(counts.index.tolist())
    if are_numbered.any() and not are_numbered.all() and counts[~are_numbered].max() == 1 < counts.max():
        stray = counts.index[~are_numbered][0]
        raise ValueError(f"Row {(labels == stray).idxmax()} of {column} holds {quoted(stray)}, among numbered classes.")

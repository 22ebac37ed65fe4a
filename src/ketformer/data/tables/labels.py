"""Choose a table's label column, and read its classes."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ketformer.data.notes import listed, quoted, tell
from ketformer.data.tables.kinds import FEW, as_categories, distinct, has_fractions, mostly_differ
from ketformer.data.tables.numbers import are_numbers, is_missing, readings
from ketformer.data.tables.table import find_columns

USUAL_NAMES = ("label", "labels", "class", "target")

_WHOLE = re.compile(r"([-+]?(?:0|[1-9][0-9]{0,17}))(?:[.,]0+)?")
_WITH_EXPONENT = re.compile(r"[-+]?[0-9](\.[0-9]+)?e\+0?[0-9]", re.I)  # as numpy.savetxt writes


def _plain_if_whole(text: str) -> str:
    if _WITH_EXPONENT.fullmatch(text) and float(text).is_integer():
        return str(int(float(text)))
    return str(int(whole[1])) if (whole := _WHOLE.fullmatch(text)) else text


def _could_be_labels(cells: pd.Series) -> bool:
    most = min(FEW, len(cells) / 2) if cells.dtype.kind in "iuf" else len(cells) / 2
    return not has_fractions(cells) and 2 <= cells.nunique() <= max(2, most)


def guess_label(cells: pd.DataFrame) -> str:
    """The one with a usual name, or else the only one with a few repeated values."""
    names = list(find_columns(cells.columns, USUAL_NAMES).values())
    names = names or [name for name in cells if _could_be_labels(cells[name])]
    if len(names) > 1 and cells.shape[1] == 2:  # sentences that repeat are still sentences
        names = [name for name in names if not cells[name].astype(str).str.strip().str.contains(" ").all()] or names
    if len(names) != 1:
        choice = f"It could be {listed(names)}" if names else f"The columns are {listed(cells.columns)}"
        raise ValueError(f"Name the column of labels with --label, or in Python with label=. {choice}.")
    tell(f"the labels are in column {quoted(names[0])}.")
    return names[0]


def read_labels(cells: pd.Series) -> tuple[NDArray, NDArray]:
    """Which rows have a label, and those labels: integers if all are whole numbers, and otherwise text."""
    places, texts = distinct(cells)
    if (present := [text for text in texts[:FEW] if not is_missing(text)]) and are_numbers(present).all():
        texts = ["" if is_missing(text) else text for text in texts]
    texts = list(map(_plain_if_whole, texts))
    labels = as_categories(pd.Series(np.array(texts, object)[places]))
    names, codes = labels.cat.categories.tolist(), labels.cat.codes.to_numpy()
    if respelled := sorted(set(texts) - {"", *names}):
        tell(f"the labels {listed(respelled)} are taken for other spellings of their classes.")
    classes = np.array(list(map(int, names)) if all(map(_WHOLE.fullmatch, names)) else names)
    return codes >= 0, classes[codes[codes >= 0]]


def check_classes(labels: pd.Series) -> None:
    """Refuse measurements, and a stray word among numbered classes."""
    column = f"column {quoted(labels.name)}"
    if labels.empty:
        raise ValueError(f"The {column} holds no labels.")
    if labels.dtype.kind != "i" and mostly_differ(labels):
        raise ValueError(
            f"The {column} has {labels.nunique():,} different values in {len(labels):,} rows, so they are not classes."
        )
    counts = labels.astype(str).value_counts()
    are_numbered = np.isfinite(np.fmax(*readings(counts.index.tolist()).values()))
    if are_numbered.any() and not are_numbered.all() and counts[~are_numbered].max() == 1 < counts.max():
        stray = counts.index[~are_numbered][0]
        raise ValueError(
            f"Row {(labels == stray).idxmax()} of {column} holds {quoted(stray)}, but the other labels are numbers."
        )

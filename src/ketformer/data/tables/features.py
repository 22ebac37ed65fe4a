"""Choose the columns that a model can learn from."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ketformer.data.notes import listed, tell
from ketformer.data.spelling import column_key
from ketformer.data.tables.kinds import as_categories, distinct, has_fractions, is_categorical, mostly_differ, typed
from ketformer.data.tables.labels import USUAL_NAMES
from ketformer.data.tables.table import Table

_IDENTIFIER = re.compile(r"(?i:(.*[\W_])?(id|uuid|index|idx)|no\.?|nr\.?|#|row|unnamed: \d+)|.*[a-z]I[dD]")


def as_sentences(cells: pd.Series) -> NDArray:
    places, texts = distinct(cells)
    return np.array(texts, object)[places]


def n_spaces(cells: pd.Series) -> float:
    """In the average cell of the first rows."""
    return float(np.mean([text.count(" ") for text in as_sentences(cells.iloc[:1000])]))


def _numbers_rows(cells: pd.Series, table: Table) -> bool:
    """Where rows were ever sorted by class, their numbers would give the label away."""
    if not table.has_header:
        return cells.dtype.kind in "iuf" and len(cells) > 2 and bool((np.diff(cells) == 1).all())
    is_index = cells.name == table.nameless_first or bool(_IDENTIFIER.fullmatch(str(cells.name)))
    return is_index and cells.is_unique and not has_fractions(cells)


def _repeats_labels(cells: pd.Series, labels: pd.Series) -> bool:
    """As `species_id` repeats `species`. A column with an unrelated name may just be a perfect feature."""
    own, theirs = column_key(str(cells.name)), column_key(str(labels.name))
    is_related = own.startswith(theirs) or theirs.startswith(own) or own in USUAL_NAMES
    return is_related and np.array_equal(pd.factorize(cells)[0], pd.factorize(labels)[0])


def choose_features(table: Table, labels: pd.Series, categorical: list[str]) -> pd.DataFrame | pd.Series:
    """Typed columns, or the column of sentences where that is all that the table has."""
    features: dict[str, pd.Series] = {}
    reasons = "never vary", "only number the rows", "repeat the labels", "are free text or names"
    left_out: dict[str, list[str]] = {reason: [] for reason in reasons}
    constant, identifiers, copies, free_text = left_out.values()
    for name, cells in table.cells.items():
        if name not in categorical and _numbers_rows(cells, table):
            identifiers.append(name)
            continue
        column = as_categories(cells) if name in categorical else typed(cells, table.marks)
        if column.count() == 0 or (column == column.iloc[0]).all():
            constant.append(name)
        elif _repeats_labels(column, labels):
            copies.append(name)
        elif is_categorical(column) and name not in categorical and mostly_differ(column):
            free_text.append(name)
        else:
            features[name] = column
    words = free_text + [name for name in features if is_categorical(features[name]) and name not in categorical]
    sentences = [name for name in words if n_spaces(table.cells[name]) >= 1] or free_text
    is_text = len(sentences) == 1 and features.keys() <= set(sentences)
    for reason, names in left_out.items():
        if names := [name for name in names if not (is_text and name in sentences)]:
            tell(f"leaving out columns that {reason}: {listed(names)}.")
    if is_text:
        return table.cells[sentences[0]]
    advice = "To learn from one column of text, leave out the others with --ignore." if free_text else ""
    if not features:
        raise ValueError(f"No column is left to learn from. {advice}".rstrip())
    if set(sentences) & set(free_text):
        tell(advice[0].lower() + advice[1:])
    if names := [name for name in features if is_categorical(features[name])]:
        tell(f"reading columns as categories: {listed(names, len(names))}.")
    tell_empty_cells(frame := pd.DataFrame(features))
    return frame


def tell_empty_cells(frame: pd.DataFrame) -> None:
    if len(names := frame.columns[frame.isna().any()]):
        tell(f"some cells have no value in {listed(names)}. Their rows are kept.")


def holds_sentences(cells: pd.Series) -> bool:
    is_text = not is_categorical(cells) and is_categorical(typed(cells))
    return is_text and (n_spaces(cells) >= 1 or mostly_differ(cells))

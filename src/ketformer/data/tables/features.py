"""Choose the columns that a model can learn from."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ketformer.data.notes import listed, tell
from ketformer.data.spelling import column_key
from ketformer.data.tables.kinds import as_categories, distinct, is_categorical, mostly_differ, typed
from ketformer.data.tables.labels import USUAL_NAMES
from ketformer.data.tables.table import Table
from ketformer.data.targets import FEW, has_fractions
from ketformer.data.topics import have_topics

_IDENTIFIER = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|index|idx|(row|id|serial|code|case|record)[ _]?(number|num|no\.?))"
    r"|no\.?|nr\.?|#|row|unnamed: \d+|__index_level_\d+__)|.*[a-z]I[dD]"
)


def as_sentences(cells: pd.Series) -> NDArray:
    places, texts = distinct(cells)
    return np.array(texts, object)[places]


def is_wordy(cells: pd.Series) -> bool:
    return sum(text.count(" ") - 1 for text in as_sentences(cells.head(1000)) if text) >= 0


def holds_sentences(cells: pd.Series) -> bool:
    """Whether a column that stands alone is read as text: its cells have several words, or mostly differ."""
    is_text = not is_categorical(cells) and is_categorical(typed(cells))
    return is_text and (is_wordy(cells) or mostly_differ(cells) or holds_text(cells))


def holds_text(cells: pd.Series) -> bool:
    """Whether a column beside others is read as text: it is too varied for categories, and is not names or codes."""
    texts, differ = list(filter(None, distinct(cells)[1])), mostly_differ(cells)
    return not is_categorical(cells) and (differ or len(texts) > FEW) and have_topics(texts, differ)


def _are_sample_codes(values: NDArray, table: Table) -> bool:
    """Without a name to go by: whole numbers, about one for each distinct row, that rise, fill a range or are long."""
    n_codes = len(np.unique(values))
    if n_codes <= FEW or not values.min() >= 0 or n_codes < 0.9 * (~table.cells.iloc[:, :FEW].duplicated()).sum():
        return False
    are_long = np.mean((values >= 100_000) & (values % 10 != 0)) > 0.7  # and not round, as prices are
    return bool(are_long or np.ptp(values) < 2 * n_codes or np.mean(np.diff(values) >= 0) > 0.75)


def _numbers_rows(cells: pd.Series, table: Table) -> bool:
    """Whether the column only numbers the rows. If they were ever sorted by class, it would leak the label."""
    is_first = cells.name == table.cells.columns[0] and cells.name in table.unnamed
    values = cells.to_numpy()
    if table.has_header:
        is_index = (is_first or bool(_IDENTIFIER.fullmatch(str(cells.name)))) and not has_fractions(values)
        return is_index and (cells.is_unique or cells.nunique() > max(FEW, len(cells) / 10))
    are_whole = values.dtype.kind == "f" and len(values) > 2 and not has_fractions(values)
    return are_whole and ((np.diff(values) == 1).all() or (is_first and _are_sample_codes(values, table)))


def _repeats_labels(cells: pd.Series, labels: pd.Series) -> bool:
    """As `species_id` repeats `species`. A column with an unrelated name may just be a perfect feature."""
    own, theirs = column_key(str(cells.name)), column_key(str(labels.name))
    is_related = own.startswith(theirs) or theirs.startswith(own) or own in USUAL_NAMES
    return is_related and np.array_equal(pd.factorize(cells)[0], pd.factorize(labels)[0])


def choose_features(table: Table, labels: pd.Series, categorical: list[str]) -> pd.DataFrame | pd.Series:
    """Typed columns, or the column of sentences where that is all that the table has."""
    features: dict[str, pd.Series] = {}
    reasons = "never vary", "only identify the rows", "hold stray cells", "repeat the labels", "are names or codes"
    left_out: dict[str, list[str]] = {reason: [] for reason in reasons}
    constant, identifiers, strays, copies, codes = left_out.values()
    for name, cells in table.cells.drop(columns=labels.name).items():
        if name in categorical:
            features[name] = as_categories(cells)
        elif _numbers_rows(cells, table):
            identifiers.append(name)
        elif table.has_header and cells.count() < len(cells) / 10 and (name in table.unnamed or "Unnamed: " in name):
            strays.append(name)
        elif pd.unique(column := typed(cells, table.marks)).size == 1:
            constant.append(name)
        elif _repeats_labels(column, labels):
            copies.append(name)
        elif is_categorical(column) and holds_text(cells):
            features[name] = cells
        elif is_categorical(column) and mostly_differ(column):
            codes.append(name)
        else:
            features[name] = column
    only = list(features or codes)  # a lone column of names has its letters to learn from
    is_text = len(only) == 1 and only[0] not in categorical and holds_sentences(table.cells[only[0]])
    for reason, names in left_out.items():
        if names and not (is_text and names == only):
            tell(f"leaving out columns that {reason}: {listed(names)}.")
    if is_text:
        return table.cells[only[0]]
    if not features:
        raise ValueError("No column is left to learn from. To keep one of names or codes, use --categorical.")
    for kind, dtypes in ("text", ("object", "str", "string")), ("categories", ("category",)):
        if names := [name for name, cells in features.items() if cells.dtype.name in dtypes]:
            tell(f"reading columns as {kind}: {listed(names, 100)}.")
    tell_empty_cells(frame := pd.DataFrame(features))
    return frame


def tell_empty_cells(frame: pd.DataFrame) -> None:
    if len(names := frame.columns[frame.isna().any()]):
        tell(f"some cells have no value in {listed(names)}. Their rows are kept.")

"""A frame's columns as numbers: fitted on training rows, and matched by name ever after."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ketformer.data.frames import ORDER_IS_ACCIDENTAL, Samples, is_frame
from ketformer.data.notes import listed, quoted, tell
from ketformer.data.spelling import column_key, folded, natural_order
from ketformer.data.tables.kinds import as_dates, as_numbers, distinct, is_categorical, mostly_differ, typed
from ketformer.data.tables.numbers import are_numbers
from ketformer.data.tokenizers import LinearTokenizer

MAX_CATEGORIES = 256  # of a column; the rarest beyond these count as unknown

_CHUNK_VALUES, _MAX_FIT_VALUES = 2**22, 2**24
_DAY = np.timedelta64(1, "D")


class Column(NamedTuple):
    name: str
    kind: Literal["number", "date", "category"] = "number"
    categories: Sequence[str] = ()  # with "" if training cells were empty
    marks_empty: bool = False  # a number or date comes with a feature that says whether it was there

    @property
    def width(self) -> int:
        """One feature tells two categories apart."""
        return len(self.categories) - (len(self.categories) == 2) if self.kind == "category" else 1 + self.marks_empty

    def conformed(self, cells: pd.Series, marks: Collection[str] = ()) -> pd.Series:
        return (
            cells if self.kind == "category" else as_dates(cells) if self.kind == "date" else as_numbers(cells, marks)
        )

    def values(self, cells: pd.Series) -> NDArray:
        """A number for each row: its value, its day or its category's place. NaN is empty or unknown."""
        if self.kind == "number" and cells.dtype == float and not np.isinf(plain := cells.to_numpy()).any():
            return plain
        cells = self.conformed(cells)
        if self.kind != "category":
            return cells.to_numpy() if self.kind == "number" else (cells.to_numpy() - np.datetime64(0, "D")) / _DAY
        exact = {name: place for place, name in enumerate(self.categories)}
        alike = {folded(name): place for name, place in exact.items()}
        rows, texts = distinct(cells)
        return np.array([exact.get(text, alike.get(folded(text), np.nan)) for text in texts], float)[rows]

    def features(self, values: NDArray) -> NDArray:
        if self.kind == "category":
            return np.where(np.isnan(values)[:, None], np.nan, values[:, None] == np.arange(self.width))
        return np.stack([values, np.isnan(values)], 1) if self.marks_empty else values[:, None]

    def tell_unknown(self, cells: pd.Series) -> None:
        if self.categories and len(unknown := cells[np.isnan(self.values(cells))].dropna()):
            values = listed(unknown.unique())
            tell(f"{len(unknown):,} rows of {quoted(self.name)} count as average, as training had no {values}.")


def _fit_column(given: pd.Series) -> Column:
    cells, name = typed(given), str(given.name)
    if not is_categorical(cells):
        return Column(name, "date" if cells.dtype.kind == "M" else "number", marks_empty=bool(cells.hasnans))
    if not is_categorical(given) and mostly_differ(cells):
        tell(f"leaving out column {quoted(name)}, which is free text or names.")
        return Column(name, "category")
    if not is_categorical(given) and are_numbers(cells.cat.categories.tolist()).any():
        tell(f"reading column {quoted(name)} as categories, although it also holds numbers.")
    counts = cells.value_counts(sort=False)
    commonest = set(counts[counts > 0].nlargest(MAX_CATEGORIES).index)
    return Column(name, "category", [""] * cells.hasnans + [each for each in counts.index if each in commonest])


def _features(columns: Sequence[Column], values: NDArray) -> NDArray:
    if all(column.kind != "category" and not column.marks_empty for column in columns):
        return values
    return np.hstack([column.features(own) for column, own in zip(columns, values.T, strict=True)])


def _values(columns: Sequence[Column], frame: pd.DataFrame) -> NDArray:
    names = [column.name for column in columns]
    if all(column.kind == "number" for column in columns) and all(dtype.kind in "biuf" for dtype in frame.dtypes):
        whole = frame if frame.columns.tolist() == names else frame[names]
        if not np.isinf(values := whole.to_numpy(float, na_value=np.nan)).any():  # else below, which names the cell
            return values
    return np.stack([column.values(frame[column.name]) for column in columns]).T


@dataclass(frozen=True, eq=False)
class TableTokenizer:
    """Encodes `columns` and hands the features to `linear`. What is empty or unknown counts as the training mean."""

    names: Sequence[str]  # as the training frame had them, and as an array must
    columns: Sequence[Column]
    linear: LinearTokenizer

    @property
    def token_shape(self) -> tuple[int, int]:
        return self.linear.token_shape

    def transform(self, samples: Samples, dtype: type = np.float32) -> NDArray:
        values = _values(self.columns, samples if is_frame(samples) else pd.DataFrame(samples, columns=self.names))
        tokens: NDArray = np.empty((len(values), *self.token_shape), dtype)
        step = max(64, _CHUNK_VALUES // self.linear.mean.size)
        for start in range(0, len(values), step):
            features = _features(self.columns, values[start : start + step])
            features = np.where(np.isnan(features), self.linear.mean, features)
            tokens[start : start + step] = self.linear.transform(features, dtype)
        return tokens


def fit_table(frame: pd.DataFrame, fit_linear: Callable[[NDArray], LinearTokenizer]) -> TableTokenizer:
    columns = [_fit_column(cells) for _, cells in frame.items()]
    if frame.attrs.get(ORDER_IS_ACCIDENTAL):
        columns.sort(key=lambda column: natural_order(column_key(column.name)))
    if not (width := sum(column.width for column in columns)):
        raise ValueError("X has no column to learn from.")
    rows = frame
    if width > len(columns) and len(frame) > (most := max(1000, _MAX_FIT_VALUES // width)):
        rows = frame.sample(most, random_state=0)
    features = _features(columns, _values(columns, rows))
    if (empty := np.isnan(features)).any():
        features = np.where(empty, np.nansum(features, 0) / np.maximum(1, (~empty).sum(0)), features)
    return TableTokenizer(frame.columns.tolist(), columns, fit_linear(features))

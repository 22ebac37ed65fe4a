"""A frame as a matrix of numbers: fitted on training rows without their labels, and matched by name ever after."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ketformer.data.frames import Samples, is_frame
from ketformer.data.notes import listed, quoted, tell
from ketformer.data.spelling import column_key, folded, natural_order
from ketformer.data.tables.features import as_sentences, holds_text
from ketformer.data.tables.kinds import as_dates, as_numbers, distinct, is_categorical, mostly_differ, typed
from ketformer.data.topics import fit_topics
from ketformer.data.words import WordTokenizer

MAX_CATEGORIES = 256  # of a column; the rarest beyond these count as unknown

_CHUNK_VALUES = 2**22


class Column(NamedTuple):
    name: str
    kind: Literal["number", "date", "category", "text"] = "number"
    categories: Sequence[str] = ()  # with "" if training cells were empty
    marks_empty: bool = False  # a number or date comes with a feature that says whether it was there
    words: Any = None  # of a text, the description of its `WordTokenizer`
    topics: Any = None  # and each word's weight in each of its features

    @property
    def width(self) -> int:
        """The number of features. Two categories need only one."""
        if self.kind == "category":
            return len(self.categories) - (len(self.categories) == 2)
        return len(self.topics[0]) if self.kind == "text" else 1 + self.marks_empty

    def conformed(self, cells: pd.Series, marks: Collection[str] = ()) -> pd.Series:
        return as_numbers(cells, marks) if self.kind == "number" else as_dates(cells) if self.kind == "date" else cells

    def values(self, cells: pd.Series) -> NDArray:
        """For each row its number, its day, its category's place or its topics. NaN is empty or unknown."""
        if self.kind == "text":
            return WordTokenizer.restore(self.words).bags(as_sentences(cells)) @ np.asarray(self.topics)
        if self.kind != "category":
            values = self.conformed(cells).to_numpy()[:, None]
            return values if self.kind == "number" else (values - np.datetime64(0, "D")) / np.timedelta64(1, "D")
        exact = {name: place for place, name in enumerate(self.categories)}
        alike = {folded(name): place for name, place in exact.items()}
        rows, texts = distinct(cells)
        return np.array([exact.get(text, alike.get(folded(text), np.nan)) for text in texts], float)[rows, None]

    def features(self, values: NDArray) -> NDArray:
        if self.kind == "category":
            return np.where(np.isnan(values), np.nan, values == np.arange(self.width))
        return np.hstack([values, np.isnan(values)]) if self.marks_empty else values

    def tell_unknown(self, cells: pd.Series) -> None:
        if self.categories and len(unknown := cells[np.isnan(self.values(cells)[:, 0])].dropna()):
            values = listed(unknown.unique())
            tell(f"{len(unknown):,} rows of {quoted(self.name)} count as average, as training had no {values}.")


def _fit_column(given: pd.Series) -> Column:
    cells, name = typed(given), str(given.name)
    if not is_categorical(cells):
        return Column(name, "date" if cells.dtype.kind == "M" else "number", marks_empty=bool(cells.hasnans))
    if holds_text(given):
        words, topics = fit_topics(as_sentences(given).tolist())
        return Column(name, "text", words=words.describe(), topics=topics)
    if not is_categorical(given) and mostly_differ(cells):
        tell(f"leaving out column {quoted(name)}, which holds names or codes.")
        return Column(name, "category")
    counts = cells.value_counts(sort=False)
    commonest = set(counts[counts > 0].nlargest(MAX_CATEGORIES).index)
    return Column(name, "category", [""] * cells.hasnans + [each for each in counts.index if each in commonest])


@dataclass(frozen=True, eq=False)
class TableEncoder:
    """Categories are one-hot, dates are days and a text is its topics. What is empty or unknown becomes `fill`."""

    names: Sequence[str]  # as the training frame had them, and as an array must
    columns: Sequence[Column]  # in the order of the features
    fill: NDArray  # each feature's training mean

    @classmethod
    def fit(cls, frame: pd.DataFrame) -> Self:
        """Features follow the columns' names, so that the order of the columns changes no result."""
        columns = [_fit_column(cells) for _, cells in frame.items()]
        columns.sort(key=lambda column: (natural_order(column_key(column.name)), column.name))
        if not (width := sum(column.width for column in columns)):
            raise ValueError("X has no column to learn from.")
        unfilled = cls(frame.columns.tolist(), columns, np.full(width, np.nan))
        totals, counts = np.sum([(np.nansum(x, 0), np.isfinite(x).sum(0)) for x in unfilled.chunks(frame)], 0)
        return replace(unfilled, fill=totals / np.maximum(counts, 1))

    def chunks(self, samples: Samples) -> Iterator[NDArray]:
        """The features, some rows at a time, since one-hot columns can take far more memory than their frame."""
        frame = samples if is_frame(samples) else pd.DataFrame(samples, columns=self.names)
        is_plain = len(self.fill) == len(self.columns) and all(column.kind == "number" for column in self.columns)
        if is_plain and all(dtype.kind in "biuf" for dtype in frame.dtypes):
            numbers = frame[[column.name for column in self.columns]].to_numpy(float, na_value=np.nan)
            if not np.isinf(numbers).any():  # else below, which names the cell
                yield np.where(np.isnan(numbers), self.fill, numbers)
                return
        values = [(column, column.values(frame[column.name])) for column in self.columns]
        step = max(1024, _CHUNK_VALUES // len(self.fill))
        for start in range(0, len(frame), step):
            features = np.hstack([column.features(own[start : start + step]) for column, own in values])
            yield np.where(np.isnan(features), self.fill, features)

    def transform(self, samples: Samples) -> NDArray:
        return np.vstack(list(self.chunks(samples)))

    def describe(self) -> tuple[dict[str, Any], dict[str, NDArray]]:
        """What a model file stores: JSON, and arrays of floats."""
        topics = {f"topics.{at}": column.topics for at, column in enumerate(self.columns) if column.kind == "text"}
        columns = [{key: value for key, value in each._asdict().items() if key != "topics"} for each in self.columns]
        return {"feature_names": list(self.names), "columns": columns}, {"fill": self.fill, **topics}

    @classmethod
    def restore(cls, description: Mapping[str, Any], arrays: Mapping[str, NDArray]) -> Self:
        """From `describe`'s result, or from a description of format 1 or 2 with the tokenizer's mean as `fill`."""
        names = description["feature_names"]
        described = description.get("columns") or [{"name": name} for name in names]
        columns = [Column(**column, topics=arrays.get(f"topics.{at}")) for at, column in enumerate(described)]
        if sorted(c.name for c in columns) != sorted(names) or (sum(c.width for c in columns),) != arrays["fill"].shape:
            raise ValueError("its columns contradict its tokenizer")
        return cls(names, columns, arrays["fill"])

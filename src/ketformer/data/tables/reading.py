"""A table file as samples and labels."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ketformer.data import limits
from ketformer.data.frames import Samples, is_frame
from ketformer.data.notes import listed, quoted, tell
from ketformer.data.parts import Part
from ketformer.data.tables.delimited import read_lines
from ketformer.data.tables.encoding import Column
from ketformer.data.tables.features import as_sentences, choose_features, is_wordy, tell_empty_cells
from ketformer.data.tables.labels import USUAL_NAMES, check_classes, guess_label, read_labels
from ketformer.data.tables.table import Table, find_columns, read_table, require_columns

_HAS_LABEL = re.compile(r'[,;|](?:"?[\w-]+"?| \d+)$|^(?:\S+  |-?\d+ |__label__|"?[\w-]+"?[,;|]\S)')


def read_for_training(
    path: Path, label: str | None, ignore: Sequence[str], categorical: Sequence[str], task: str | None = None
) -> Part:
    named = [*(USUAL_NAMES if label is None else [label]), *categorical]
    table = read_table(path, [*named, *ignore], named)
    if len(names := table.cells.columns.tolist()) < 2:
        raise ValueError("It has one column. Separate the columns with commas, semicolons, tabs, bars or spaces.")
    cells = table.cells.drop(columns=require_columns(names, ignore))
    label = guess_label(cells, task) if label is None else require_columns(cells.columns.tolist(), [label])[0]
    check_classes(column := read_labels(cells[label], table.marks, task), task)
    if not (has_label := cells.index.isin(column.index)).all():
        tell(f"leaving out {(~has_label).sum():,} rows with no label: {listed(cells.index[~has_label])}.")
    samples = choose_features(table._replace(cells=cells[has_label]), column, require_columns(names, categorical))
    part = Part(samples, np.array(column.tolist()), label_column=label, places=np.flatnonzero(has_label))
    return part if is_frame(samples) else part._replace(samples=as_sentences(samples), text_column=samples.name)


def _with_labels(samples: Samples, table: Table, labels: Sequence[str], task: str | None) -> Part:
    if not labels or (known := read_labels(table.cells[labels[-1]], table.marks, task)).empty:
        return Part(samples)
    return Part(samples, known.astype(object).reindex(table.cells.index, fill_value="").to_numpy())


def read_columns(path: Path, columns: Sequence[Column], label: str | None, task: str | None = None) -> Part:
    """The columns that a model was trained on, wherever they stand. Every row is kept, in its order."""
    names, labels = [column.name for column in columns if column.width], [label] if label else []
    as_text = [column.name for column in columns if column.kind in ("category", "text")]
    table = read_table(path, names, as_text + labels, splits_words=len(names) > 1 or columns[0].kind == "number")
    found = dict(zip(names, require_columns(table.cells.columns.tolist(), names), strict=True))
    samples = {}
    for column in columns:
        cells = table.cells[found[column.name]] if column.width else pd.Series(np.nan, table.cells.index)
        samples[column.name] = column.conformed(cells, table.marks)
        column.tell_unknown(cells)
    tell_empty_cells((frame := pd.DataFrame(samples))[names])
    return _with_labels(frame, table, list(find_columns(table.cells.columns, labels).values()), task)


def read_unnamed_columns(path: Path, count: int, label: str | None, task: str) -> Part:
    """For a model that was trained on an array, and so knows its columns by their places."""
    table = read_table(path, named := [*USUAL_NAMES, *([label] if label else [])], named)
    cells = table.cells.drop(columns=(labels := list(find_columns(table.cells.columns, named).values())))
    if cells.shape[1] != count:
        raise ValueError(f"It has {cells.shape[1]:,} columns, but the model takes {count:,}, and knows no names.")
    samples = np.stack([Column(name).conformed(cells[name], table.marks) for name in cells], 1)
    return _with_labels(samples, table, labels, task)


def read_sentences(path: Path, label: str | None, text_column: str | None = None, task: str | None = None) -> Part:
    """The column that the model was trained on, or else a table's one column of sentences, or a .txt file's lines."""
    limits.TABLE_BYTES.check(path.stat().st_size)
    if path.suffix.lower() == ".txt" and (text := "\n".join(read_lines(path)).rstrip()) and "\t" not in text:
        lines = pd.Series(text.split("\n"))
        if lines.map(_HAS_LABEL.search).notna().mean() <= 0.5:
            return Part(as_sentences(lines))
    named = [label] if label else list(USUAL_NAMES)
    table = read_table(path, [*named, text_column or "text"], named, splits_words=False)
    # Without a header, the labels' column number may be that of the only column.
    labels = list(find_columns(table.cells.columns, named).values()) if table.cells.shape[1] > 1 else []
    if not (texts := [name for name, cells in table.cells.items() if cells.dtype.kind == "O" and name not in labels]):
        raise ValueError(f"The model takes text, but none of these columns holds any: {listed(table.cells.columns)}.")
    by_name = list(find_columns(texts, [text_column or "text"]).values())
    if len(chosen := by_name or [name for name in texts if is_wordy(table.cells[name])] or texts) > 1:
        raise ValueError(f"Several columns hold text: {listed(chosen)}. Name one {quoted(text_column or 'text')}.")
    if len(texts) > 1 and not (by_name and table.has_header):
        tell(f"the texts are in column {quoted(chosen[0])}.")
    return _with_labels(as_sentences(table.cells[chosen[0]]), table, labels, task)

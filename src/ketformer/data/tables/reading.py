"""A table file as samples and labels."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ketformer.data import limits
from ketformer.data.frames import is_frame
from ketformer.data.notes import listed, quoted, tell
from ketformer.data.parts import Part
from ketformer.data.tables.encoding import Column
from ketformer.data.tables.features import as_sentences, choose_features, n_spaces, tell_empty_cells
from ketformer.data.tables.kinds import as_numbers, has_fractions, mostly_differ
from ketformer.data.tables.labels import USUAL_NAMES, check_classes, guess_label, read_labels
from ketformer.data.tables.numbers import are_numbers
from ketformer.data.tables.table import find_columns, read_table, require_columns
from ketformer.data.targets import CLASSIFICATION

_LABEL_AT_END = re.compile(r'[,;|](?:"?[\w-]+"?| \d+)$')


def read_for_training(
    path: Path, label: str | None, ignore: Sequence[str], categorical: Sequence[str], task: str | None = None
) -> Part:
    named = [*(USUAL_NAMES if label is None else [label]), *categorical]
    table = read_table(path, [*named, *ignore], named)
    names = table.cells.columns.tolist()
    if len(names) < 2:
        raise ValueError("It has one column. A table parts its columns with commas, semicolons, tabs or bars.")
    cells = table.cells.drop(columns=require_columns(names, ignore))
    label = guess_label(cells) if label is None else require_columns(cells.columns.tolist(), [label])[0]
    has_label, labels = read_labels(cells[label])
    if task != CLASSIFICATION and (task or are_numbers(list(map(str, labels[:1000])), label).mean() > 0.5):
        values = as_numbers(cells[label], table.marks)
        if task or has_fractions(values) or mostly_differ(values):
            has_label, labels = values.notna().to_numpy(), values.dropna().to_numpy()
    places = np.flatnonzero(has_label)
    if not has_label.all():
        tell(f"leaving out {(~has_label).sum():,} rows with no label: {listed(cells.index[~has_label])}.")
        cells = cells[has_label]
    column = pd.Series(labels, cells.index, name=label)
    if labels.dtype.kind != "f":
        check_classes(column)
    table = table._replace(cells=cells.drop(columns=label))
    samples = choose_features(table, column, require_columns(names, categorical))
    if not is_frame(samples):
        return Part(as_sentences(samples), labels, places=places, label_column=label, text_column=samples.name)
    return Part(samples, labels, places=places, label_column=label)


def _with_labels(samples: pd.DataFrame | np.ndarray, cells: pd.DataFrame, label: str | None) -> Part:
    if label is None or cells[label].isna().all():
        return Part(samples)
    has_label, known = read_labels(cells[label])
    labels = np.full(len(cells), "", object)
    labels[has_label] = known
    return Part(samples, labels)


def read_columns(path: Path, columns: Sequence[Column], label: str | None) -> Part:
    """The columns that a model was trained on, wherever they stand. Every row is kept, in its order."""
    names = [column.name for column in columns if column.width]
    as_text = [column.name for column in columns if column.kind == "category"] + ([label] if label else [])
    table = read_table(path, names, as_text)
    found = dict(zip(names, require_columns(table.cells.columns.tolist(), names), strict=True))
    samples = {}
    for column in columns:
        cells = table.cells[found[column.name]] if column.width else pd.Series(np.nan, table.cells.index)
        samples[column.name] = column.conformed(cells, table.marks)
        column.tell_unknown(cells)
    frame = pd.DataFrame(samples)
    tell_empty_cells(frame[names])
    return _with_labels(frame, table.cells, label and find_columns(table.cells.columns, [label]).get(label))


def read_unnamed_columns(path: Path, count: int) -> Part:
    """For a model that was trained on an array, and so knows its columns by their places."""
    table = read_table(path, USUAL_NAMES, USUAL_NAMES)
    labels = list(find_columns(table.cells.columns, USUAL_NAMES).values())
    cells = table.cells.drop(columns=labels)
    if cells.shape[1] != count:
        raise ValueError(f"It has {cells.shape[1]:,} columns, but the model takes {count:,}, and knows no names.")
    samples = np.stack([Column(name).conformed(cells[name], table.marks) for name in cells], 1)
    return _with_labels(samples, table.cells, next(iter(labels), None))


def _bare_lines(path: Path) -> list[str] | None:
    """The lines of a .txt file that has nothing beside its sentences."""
    if path.suffix.lower() != ".txt":
        return None
    limits.TABLE_BYTES.check(path.stat().st_size)
    lines = (text := path.read_text("utf-8-sig").rstrip()).split("\n")
    is_table = "\t" in text or sum(bool(_LABEL_AT_END.search(line)) for line in lines) > len(lines) / 2
    return lines if text and not is_table else None


def read_sentences(path: Path, label: str | None, text_column: str | None = None) -> Part:
    """The column that the model was trained on, or else a table's one column of sentences, or a .txt file's lines."""
    if lines := _bare_lines(path):
        return Part(as_sentences(pd.Series(lines)))
    named = [label] if label else list(USUAL_NAMES)
    table = read_table(path, [*named, text_column or "text"], named)
    labels = list(find_columns(table.cells.columns, named).values())
    texts = [name for name, cells in table.cells.items() if cells.dtype.kind == "O" and name not in labels]
    if not texts and not table.has_header:  # the labels' column number may be that of the only column
        texts, labels = [name for name in labels if n_spaces(table.cells[name])], []
    if not texts:
        raise ValueError(f"The model takes text, but none of these columns holds any: {listed(table.cells.columns)}.")
    by_name = find_columns(texts, [text_column]) if text_column and table.has_header else {}
    if len(wordy := list(by_name.values()) or [name for name in texts if n_spaces(table.cells[name]) >= 1]) > 1:
        advice = f"Name the right one {quoted(text_column)}" if text_column else "Keep only one of them"
        raise ValueError(f"Several columns hold text: {listed(wordy)}. {advice}.")
    column = wordy[0] if wordy else max(texts, key=lambda name: n_spaces(table.cells[name]))
    if len(texts) > 1 and not by_name:
        tell(f"the texts are in column {quoted(column)}.")
    return _with_labels(as_sentences(table.cells[column]), table.cells, labels[-1] if labels else None)

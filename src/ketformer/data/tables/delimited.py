"""Read cells from CSV, TSV and labelled text."""

import csv
import re
import warnings
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from ketformer.data import limits
from ketformer.data.notes import quoted, tell
from ketformer.data.tables.sheet import HEAD_ROWS, Sheet

_SEPARATORS = "\t;|,"  # a tie goes to the first, since commas also stand in numbers and sentences
_LONGEST_LINE = 10_000_000
_LONE_QUOTE = re.compile(r'(?:^|\t) *"(?!(?:[^"\t]|"")*+"(?:\t|$))')  # opens a cell that no quote closes
_ALL_QUOTED = re.compile(r'"[^"\t]*"(?:\t"[^"\t]*")+\n?')

Dialect = dict[str, Any]


def _open(path: Path) -> TextIO:
    return path.open(encoding="utf-8-sig")


def _lines(file: TextIO) -> Iterator[str]:
    for number, line in enumerate(iter(partial(file.readline, _LONGEST_LINE), ""), 1):
        if "\0" in line:  # pandas would end the cell there
            raise ValueError(f"Line {number} holds a NUL character, so the file is damaged, or is not UTF-8 text.")
        if len(line) == _LONGEST_LINE:
            raise ValueError(f"Line {number} is past the limit of {_LONGEST_LINE:,} characters.")
        yield line


def _width(row: list[str]) -> int:
    return len(row) if any(map(str.strip, row)) else 0


def _commonest(widths: Iterable[int]) -> tuple[int, float]:
    """With its share of the rows that are not empty."""
    counts = Counter(filter(None, widths)) or Counter([1])
    width = max(counts, key=lambda width: (counts[width], width))
    return width, counts[width] / counts.total()


def _rows(lines: Iterable[str], dialect: Dialect, strict: bool) -> Iterator[list[str]]:
    number = 0
    try:
        for row in csv.reader(lines, strict=strict, **dialect):
            number += 1
            yield row
    except csv.Error as error:
        raise ValueError(f"Row {number + 1} has a quote that is not closed, or too long a cell: {error}.") from error


def _dialect(path: Path) -> Dialect:
    """The separator that gives the first rows the most even width."""
    with _open(path) as file:
        head = list(islice(_lines(file), HEAD_ROWS))

    def evenness(dialect: Dialect) -> tuple[bool, float]:
        width, share = _commonest(map(_width, _rows(head, dialect, strict=False)))
        return width > 1, share

    usual = {"skipinitialspace": True, "quoting": csv.QUOTE_MINIMAL}
    best = max((usual | {"delimiter": separator} for separator in _SEPARATORS), key=evenness)
    # Sentences are written between tabs as they are, with quotes that open nothing.
    literal = usual | {"delimiter": "\t", "quoting": csv.QUOTE_NONE}
    if evenness(literal) < evenness(best) or any(map(_ALL_QUOTED.fullmatch, head)):
        return best
    with _open(path) as file:
        if not any('"' in line and _LONE_QUOTE.search(line) for line in _lines(file)):
            return best
        file.seek(0)
        widths = [line.count("\t") for line in _lines(file) if line.strip()]
    is_even = len(set(widths[widths.index(max(widths)) :])) == 1  # else the quotes hold tabs or line breaks
    return literal if is_even else best


def _body(path: Path, dialect: Dialect, skipped: int, n_named: int, as_text: Collection[int]) -> pd.DataFrame:
    # pandas pads short rows and lets a stray quote swallow others, both in silence, so the rows are counted first.
    with _open(path) as file:
        widths, widest = [], 1
        for row in islice(_rows(_lines(file), dialect, strict=True), skipped, None):
            widths.append(_width(row))
            widest = max(widest, len(row))
        limits.COLUMNS.check(widest)
        expected = max(n_named, _commonest(widths)[0])
        file.seek(0)
        if len(odd := np.flatnonzero(~np.isin(widths, (0, expected)))):
            row = next(islice(_rows(file, dialect, strict=True), skipped + odd[0], None))
            raise ValueError(
                f"The table has {expected} columns, but row {skipped + odd[0] + 1} has {len(row)}: "
                f"{quoted(dialect['delimiter'].join(row))}. Complete or remove it, and quote cells that hold a "
                f"{dialect['delimiter']!r}."
            )
        if not any(widths):
            return pd.DataFrame()
        if (n_extra := sum(1 for _ in file) - skipped - len(widths)) > 0:
            tell(f"{n_extra:,} lines are not rows, as they go on with a quoted cell of the line before.")
        file.seek(0)
        deque(islice(_rows(_lines(file), dialect, strict=True), skipped), maxlen=0)
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):  # mended below
            frame = pd.read_csv(
                file,
                names=range(widest),
                index_col=False,
                dtype=dict.fromkeys(as_text, object),
                keep_default_na=False,
                na_values=[""],
                skip_blank_lines=False,
                **dialect,
            )
    frame.index = pd.RangeIndex(skipped + 1, skipped + 1 + len(widths))
    for column in frame.select_dtypes(exclude="number").columns.difference(list(as_text)):
        frame[column] = frame[column].map(str, na_action="ignore")  # each chunk of rows got a type of its own
    return frame


def read_delimited(path: Path) -> Sheet:
    dialect = _dialect(path)
    with _open(path) as file:
        head = []
        for row in islice(_rows(_lines(file), dialect, strict=False), HEAD_ROWS):
            limits.COLUMNS.check(len(row))
            head.append(list(map(str.strip, row)))
    return Sheet(head, partial(_body, path, dialect))

"""A table file as rows under column names."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ketformer.data import limits
from ketformer.data.notes import listed, quoted, tell
from ketformer.data.spelling import column_key
from ketformer.data.suffixes import RECORDS, WORKBOOKS
from ketformer.data.tables.delimited import read_delimited
from ketformer.data.tables.header import find_header
from ketformer.data.tables.kinds import decimal_marks
from ketformer.data.tables.records import read_records
from ketformer.data.tables.workbook import read_workbook

_TOTAL = re.compile(r"(grand |sub-?)?totals?:?|sum:?|average:?|mean:?", re.I)
_TEXT = np.dtypes.StringDType()  # a quarter of the memory of Python's strings


class Table(NamedTuple):
    cells: pd.DataFrame  # numbers or text, indexed by the file's row numbers
    marks: set[str]  # of decimals
    has_header: bool
    unnamed: Collection[str]  # these columns are called by their number, from 1


def find_columns(names: Iterable[str], wanted: Iterable[str]) -> dict[str, str]:
    """For each wanted name that is there, the column of that name, or else the only one that is spelled like it."""
    names, wanted, alike = set(names), list(wanted), defaultdict(list)
    for name in names.difference(wanted):
        alike[column_key(name)].append(name)
    found = {name: [name] if name in names else alike.pop(column_key(name), []) for name in wanted}
    return {name: matches[0] for name, matches in found.items() if len(matches) == 1}


def require_columns(names: Collection[str], wanted: Collection[str]) -> list[str]:
    found = find_columns(names, wanted)
    if missing := [name for name in wanted if name not in found]:
        raise ValueError(f"The table has no column {listed(missing)}. Its columns are {listed(names)}.")
    return [found[name] for name in wanted]


def _filled_rows(rows: Iterable[list[str]], first: int, width: int, numbers: list[int]) -> Iterator[list[str]]:
    """Adds to `numbers` the number of each row that it yields."""
    for number, row in enumerate(rows, first):
        if any(map(str.strip, row)):
            if len(row) != width:
                raise ValueError(
                    f"The table has {width} columns, but row {number} has {len(row)}: {listed(row, 6)}. "
                    "Complete or remove it, and quote cells that hold a separator."
                )
            numbers.append(number)
            yield row


def _numbers_or_text(texts: NDArray, is_text: bool) -> NDArray:
    """A shortcut for plain numbers. `typed` reads all others."""
    with suppress(ValueError):
        if not is_text and (np.strings.find(texts, "_") < 0).all():  # Python reads 2024_01 as a number
            return np.where((texts == "") | (texts == "NA") | (texts == "?"), "nan", texts).astype(float)
    return np.where(texts == "", None, texts.astype(object))  # type: ignore[call-overload]


def _under_header(rows: Iterator[list[str]], expected: Collection[str], as_text: Collection[str]) -> Table:
    head = [list(map(str.strip, row)) for row in islice(rows, 200)]
    limits.COLUMNS.check(max(map(len, head), default=0))
    n_skipped, header = find_header(head, expected)
    widths = Counter(len(row) for row in head[n_skipped:] if any(row))
    width = max([*(at + 1 for at, name in enumerate(header) if name), *(each for each, _ in widths.most_common(1))])
    numbers: list[int] = []
    body = _filled_rows(chain(head[n_skipped:], rows), n_skipped + 1, width, numbers)
    chunks = iter(lambda: list(islice(body, 1 + 2**16 // width)), [])
    grid = np.concatenate([np.empty((0, width), _TEXT), *(np.strings.strip(np.array(each, _TEXT)) for each in chunks)])
    if numbers and len(empty := np.setdiff1d(np.arange(n_skipped + 1, numbers[-1]), numbers)):
        tell(f"skipping empty rows: {listed(empty)}.")
    if header and (grid[:, len(header) :] != "").any():
        raise ValueError(f"Row {n_skipped} names {len(header)} columns, but the rows below it have more.")
    header += [""] * width
    kept = [place for place in range(width) if header[place] or (grid[:, place] != "").any()]
    names = {place: header[place] or str(place + 1) for place in kept}
    as_text = set(find_columns(names.values(), as_text).values())
    for _ in range(2):
        columns = {place: _numbers_or_text(grid[:, place], name in as_text) for place, name in names.items()}
        cells = pd.DataFrame(columns, np.array(numbers, int)).set_axis(list(names.values()), axis=1)
        if len(marks := set().union(*(decimal_marks(column) for _, column in cells.items()))) < 2:
            break
        as_text = set(names.values())  # beside decimal commas, 1.234 may be a thousand
    return Table(cells, marks, any(header), {name for place, name in names.items() if not header[place]})


def read_table(path: Path, expected: Collection[str], as_text: Collection[str], splits_words: bool = True) -> Table:
    """`expected` names help to find the header. Columns named in `as_text` keep their spelling, as 007 does.

    Without `splits_words` a single space separates no columns, as the file may be one column of text.
    """
    limits.TABLE_BYTES.check(path.stat().st_size)
    if (suffix := path.suffix.lower()) in RECORDS:
        table = Table((cells := read_records(path)).set_axis(cells.index + 1), set(), True, ())
    else:
        rows = read_workbook(path) if suffix in WORKBOOKS else read_delimited(path, splits_words)
        table = _under_header(rows, expected, as_text)
    if (cells := table.cells).empty:
        raise ValueError("It has no rows of data.")
    if repeated := [name for name, count in Counter(cells.columns).items() if count > 1]:
        raise ValueError(f"Several columns are named {listed(repeated)}. Give each a name of its own.")
    for name, first in cells.iloc[-1].dropna().head(1).items():
        if min(cells.shape) > 1 and _TOTAL.fullmatch(str(first)) and (cells[name] == first).sum() == 1:
            raise ValueError(f"Row {cells.index[-1]} starts with {quoted(first)}, so it sums up the others. Remove it.")
    return table

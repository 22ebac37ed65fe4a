"""A table file as rows under column names."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from ketformer.data import limits
from ketformer.data.notes import listed, quoted, tell
from ketformer.data.spelling import column_key
from ketformer.data.tables.delimited import read_delimited
from ketformer.data.tables.header import find_header
from ketformer.data.tables.kinds import decimal_marks
from ketformer.data.tables.sheet import Sheet

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

_TOTAL = re.compile(r"(grand |sub-?)?totals?:?|sum:?|average:?|mean:?", re.I)


class Table(NamedTuple):
    cells: pd.DataFrame  # indexed by the file's row numbers
    marks: set[str]  # of decimals
    has_header: bool  # a column without a name is called by its number, from 1
    nameless_first: str | None  # a first column that the header does not name, as with pandas' index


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


def _sheet(path: Path) -> Sheet:
    limits.TABLE_BYTES.check(path.stat().st_size)
    if path.suffix.lower() not in WORKBOOKS:
        return read_delimited(path)
    from ketformer.data.tables.workbook import read_workbook

    return read_workbook(path)


def _without_empty_rows(cells: pd.DataFrame) -> pd.DataFrame:
    suspects = cells.select_dtypes("number").isna().all(axis=1)
    text = cells.select_dtypes(exclude="number")
    for place in text:
        suspects[suspects] = text[place][suspects].fillna("").astype(str).str.strip().eq("").to_numpy()
    if suspects.all():
        raise ValueError("It has no rows of data.")
    empty, last = cells.index[suspects], cells.index[~suspects][-1]
    if len(between := empty[empty < last]):
        tell(f"skipping empty rows: {listed(between)}.")
    return cells[~suspects] if len(empty) else cells


def _refuse_totals(cells: pd.DataFrame) -> None:
    last = cells.iloc[-1].dropna()
    name, first = last.index[0], str(last.iloc[0]).strip()
    if len(cells) > 2 and cells.shape[1] > 1 and _TOTAL.fullmatch(first) and (cells[name] == last.iloc[0]).sum() == 1:
        raise ValueError(f"Row {cells.index[-1]} starts with {quoted(first)}, so it sums up the others. Remove it.")


def read_table(path: Path, expected: Collection[str], as_text: Collection[str]) -> Table:
    """`expected` names help to find the header. Columns named in `as_text` keep their spelling, as 007 does."""
    sheet = _sheet(path)
    n_skipped, header = find_header(sheet.head, expected)
    n_named = max((place + 1 for place, name in enumerate(header) if name), default=0)
    names = [name or str(place + 1) for place, name in enumerate(header or [""] * max(map(len, sheet.head)))]
    text_names = set(find_columns(names, as_text).values())
    cells = sheet.body(n_skipped, n_named, {place for place, name in enumerate(names) if name in text_names})
    cells = _without_empty_rows(cells)
    if header and cells.iloc[:, len(header) :].notna().any(axis=None):
        raise ValueError(f"Row {n_skipped} names {len(header)} columns, but the rows below it have more.")
    is_named = [place < len(header) and bool(header[place]) for place in cells]
    kept = cells.columns[cells.notna().any().to_numpy() | is_named]
    marks = decimal_marks(cells.rename(columns=dict(enumerate(names))))
    if marks >= {",", "."} and path.suffix.lower() not in WORKBOOKS:
        cells = sheet.body(n_skipped, n_named, range(len(names))).loc[cells.index]  # 1.234 may be a thousand
        marks = decimal_marks(cells.rename(columns=dict(enumerate(names))))
    cells = cells[kept].set_axis([names[place] for place in kept], axis=1)
    if repeated := [name for name, count in Counter(cells.columns).items() if count > 1]:
        raise ValueError(f"Several columns are named {listed(repeated)}. Give each a name of its own.")
    _refuse_totals(cells)
    return Table(cells, marks, bool(header), names[kept[0]] if header and not is_named[kept[0]] else None)

"""Find the row that names a table's columns, if it has one."""

import re
from collections.abc import Collection

from ketformer.data.notes import listed, tell
from ketformer.data.spelling import column_key, folded, tidy
from ketformer.data.tables.dates import is_date
from ketformer.data.tables.numbers import are_numbers, are_quantities, is_missing

_SEARCHED_ROWS = 30
_JUDGED_COLUMNS = 50  # from each end

Rows = list[list[str]]


def _column(rows: Rows, place: int) -> list[str]:
    return [row[place] for row in rows if place < len(row) and not is_missing(row[place])]


def _n_known(row: list[str], below: Rows, keys: Collection[str]) -> int:
    """Count the row's expected names. One that recurs in its column, such as `y`, is a value and not a name."""
    places = [place for place, cell in enumerate(row) if column_key(cell) in keys][:_JUDGED_COLUMNS]
    return sum(_column(below, place).count(row[place]) < 2 for place in places)


def _is_header(row: list[str], below: Rows) -> bool:
    """Names stand out from the cells below them, and values are like them."""
    digits = [cell for cell in row if cell.isdigit()]
    if digits == list(map(str, range(len(digits)))) and len(digits) >= max(3, len(row) - 2):  # as pandas names them
        return True
    unlike = repeated = numeric = 0
    for place in sorted({*range(len(row))[:_JUDGED_COLUMNS], *range(len(row))[-_JUDGED_COLUMNS:]}):
        if is_missing(cell := row[place]):
            continue
        others = [folded(other) for other in _column(below, place)]
        are_values = are_quantities([cell, *others]) | [is_date(text) for text in (cell, *others)]
        numeric += are_values[0]
        is_sentence = " " in cell and (cell.endswith((".", "!")) or (len(row) == 1 and cell.count(" ") > 1))
        if is_sentence or folded(cell) in others:
            repeated += 1
        elif others and are_values[1:].mean() > 0.5:
            unlike += not are_values[0]
        elif others:
            unlike += len(set(others)) <= len(others) / 2
    return unlike > repeated or not (numeric or repeated)


def _is_unit(cell: str, others: list[str]) -> bool:
    """A dash, or a word such as kg or m2 above numbers."""
    is_word = not (is_missing(cell) or re.search(r"(?<![^\W\d])[0-9]", cell) or are_numbers([cell])[0])
    return not cell.strip("-\u2013\u2014") or (is_word and bool(others) and bool(are_numbers(others).all()))


def find_header(head: Rows, expected: Collection[str]) -> tuple[int, list[str]]:
    """How many rows come before the data, and the names, if any. A row with `expected` names is the header."""
    filled = [number for number, row in enumerate(head) if any(row)]
    if not filled:
        raise ValueError("It is empty.")
    width = max(map(len, head))
    rows = [head[number] + [""] * (width - len(head[number])) for number in filled]
    late = rows[len(rows) // 2 :]
    dense = [place for place, cells in enumerate(zip(*late, strict=True)) if sum(map(bool, cells)) > len(late) / 2]
    keys = {column_key(name) for name in expected if not name.isdigit()}
    wide = [at for at, row in enumerate(rows[:_SEARCHED_ROWS]) if sum(map(bool, row)) > len(dense) / 2]
    scores = {at: _n_known(rows[at], rows[at + 1 :], keys) for at in wide}
    # The first column may be an index, which has no name.
    at = next((at for at in wide if all(rows[at][place] for place in dense[1:])), 0)
    if any(scores.values()):
        at = max(scores, key=scores.__getitem__)
    if any(scores.values()) or _is_header(head[filled[at]], rows[at + 1 :]):
        names, n_skipped = list(map(tidy, head[filled[at]])), filled[at] + 1
        if not any(scores.values()):
            tell(f"row {n_skipped} is taken for the column names: {listed(names)}.")
        if (below := rows[at + 2 :]) and all(_is_unit(cell, _column(below, n)) for n, cell in enumerate(rows[at + 1])):
            n_skipped = filled[at + 1] + 1
            tell(f"skipping row {n_skipped}, which holds only units or dashes: {listed(filter(None, rows[at + 1]))}.")
    else:
        # A title is too short, or is a lone cell above an empty row.
        is_apart = [sum(map(bool, head[n])) == 1 < len(dense) and n + 1 not in filled for n in filled]
        at = next((at for at, n in enumerate(filled) if len(head[n]) > max(dense, default=0) and not is_apart[at]), 0)
        names, n_skipped = [], filled[at]
    if at:
        tell(f"skipping the text above the table: {listed(' '.join(filter(None, row)) for row in rows[:at])}.")
    return n_skipped, names

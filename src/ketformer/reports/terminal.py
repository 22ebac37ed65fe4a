"""Print a summary. A table that is too wide is cut into parts, so that no figure is wrapped or lost."""

import sys
from collections.abc import Iterator

import rich.box
import rich.table
from rich.console import Console
from rich.text import Text

from ketformer.reports.summary import Summary
from ketformer.reports.table import Table, printable

_WIDTH_IN_A_FILE = 160


def _drawn(table: Table, groups: list[list[list[str]]], widths: dict[int, int]) -> rich.table.Table:
    drawn = rich.table.Table(box=rich.box.HORIZONTALS, show_edge=False, padding=(0, 0, 0, 1), pad_edge=False)
    for place, width in widths.items():
        name, is_name = Text(printable(table.header[place])), place < table.n_names
        drawn.add_column(name, justify="left" if is_name else "right", overflow="fold", max_width=width)
    for group in groups:
        for row in group:
            drawn.add_row(*(Text(printable(row[place])) for place in widths))
        drawn.add_section()
    return drawn


def _parts(table: Table, room: int) -> Iterator[Text | rich.table.Table]:
    def fit(widths: list[int]) -> bool:
        return len(table.parts(widths, room)) == 1

    widths = table.widths(wrapped=not fit(table.widths(wrapped=False)))
    has_headings = table.n_names > 1 and not fit(widths)  # the first name goes above its rows
    parts = table.parts(widths, room, first=int(has_headings))
    for groups in [[group] for group in table.groups()] if has_headings else [table.groups()]:
        if has_headings:
            yield Text(printable(groups[0][0][0]), "underline")
        for part in parts:
            yield _drawn(table, groups, {place: widths[place] for place in part})
            yield Text()


def print_summary(summary: Summary, width: int | None = None) -> None:
    console = Console(width=width or (None if sys.stdout.isatty() else _WIDTH_IN_A_FILE))
    for table in summary.tables:
        if not table.is_detail:
            for part in (Text(table.title, "bold"), Text(table.note, "dim"), *_parts(table, console.width)):
                console.print(part)
    for line in summary.findings:
        console.print(Text(printable(line)), soft_wrap=True)
    for line in summary.cautions:
        console.print(Text(f"Note: {printable(line)}", "yellow"), soft_wrap=True)

"""A table of text, and its forms in Markdown and LaTeX. Each escapes what it must."""

import re
import textwrap
from dataclasses import dataclass, field

from rich.cells import cell_len

MISSING = "-"

_GAP = 2  # characters between columns
# What fits on a page of LaTeX's article class, in \footnotesize and in \scriptsize.
_LATEX_WIDTH, _LATEX_SMALL_WIDTH, _LATEX_ROWS = 84, 100, 42

_LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # at the start of a row, these two would be arguments of the line break before them
    "*": "{*}",
    "±": r"$\pm$",
    "²": "$^2$",
    "“": "``",
    "”": "''",
}


def printable(text: str) -> str:
    """One line, with nothing in it that a terminal would obey."""
    return "".join(character if character.isprintable() else " " for character in text)


def latex_text(text: str) -> str:
    return printable(text).translate(str.maketrans(_LATEX))


def _latex_cell(text: str) -> str:
    return re.sub(r"(^|[ (])-(?=\d)", r"\1$-$", latex_text(text))


def _latex_header(text: str, width: int, is_name: bool) -> str:
    lines = r"\\".join(map(latex_text, textwrap.wrap(text, width, break_long_words=False)))
    return (
        rf"\begin{{tabular}}[b]{{@{{}}{'l' if is_name else 'r'}@{{}}}}{lines}\end{{tabular}}"
        if r"\\" in lines
        else lines
    )


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&$~]", r"\\\g<0>", printable(text))


@dataclass
class Table:
    """The first `n_names` columns name a row, and the rest are figures. `note` says how to read them."""

    title: str
    note: str
    header: list[str]
    n_names: int
    rows: list[list[str]] = field(default_factory=list)
    is_detail: bool = False  # left out of the terminal, and folded away in the page

    def groups(self) -> list[list[list[str]]]:
        """Runs of rows with the same first name, which only the first of them shows."""
        groups: list[list[list[str]]] = []
        for row in self.rows:
            if self.n_names > 1 and groups and groups[-1][0][0] == row[0]:
                groups[-1].append(["", *row[1:]])
            else:
                groups.append([row])
        return groups if self.n_names > 1 else [self.rows]

    def widths(self, *, wrapped: bool) -> list[int]:
        """In characters. A `wrapped` header needs only the room of its longest word."""
        columns = zip(self.header, *self.rows, strict=True)
        return [max(map(cell_len, [*(name.split() if wrapped else [name]), *cells])) for name, *cells in columns]

    def parts(self, widths: list[int], room: int, first: int = 0) -> list[list[int]]:
        """The columns from `first` on, in groups that fit in `room`. Each repeats the columns of names."""
        names = list(range(first, self.n_names))
        parts = [[*names, self.n_names]]
        for place in range(self.n_names + 1, len(widths)):
            if sum(widths[each] + _GAP for each in parts[-1]) + widths[place] > room:
                parts.append(list(names))
            parts[-1].append(place)
        return parts

    def as_markdown(self) -> str:
        def line(cells: list[str]) -> str:
            return f"| {' | '.join(map(markdown_text, cells))} |"

        rule = "|---" * self.n_names + "|--:" * (len(self.header) - self.n_names) + "|"
        rows = [line(row) for group in self.groups() for row in group]
        heading = f"### {markdown_text(self.title)}"
        return "\n".join([heading, "", markdown_text(self.note), "", line(self.header), rule, *rows, ""])

    def _latex_body(self, places: list[int]) -> list[str]:
        """A group's first name is a heading above its rows, so a long one does not widen the table."""
        lines = []
        for group in self.groups():
            heading = rf"\multicolumn{{{len(places) + 1}}}{{@{{}}l}}{{\emph{{{latex_text(group[0][0])}}}}} \\"
            rows = ("& " + " & ".join(_latex_cell(row[place]) for place in places) + r" \\" for row in group)
            lines.append(r"\midrule" + "\n" + (heading + "\n") * (self.n_names > 1) + next(rows))
            lines += rows
        return lines

    def as_latex(self) -> str:
        """A table that is too wide or too long for a page continues in further tables."""
        widths, first, tables = self.widths(wrapped=True), int(self.n_names > 1), list[str]()
        for places in self.parts(widths, _LATEX_SMALL_WIDTH, first):
            is_narrow = sum(widths[place] + _GAP for place in places) <= _LATEX_WIDTH
            columns = "".join("l" if place < self.n_names else "r" for place in places)
            header = " & ".join(_latex_header(self.header[at], widths[at], at < self.n_names) for at in places)
            body = self._latex_body(places)
            for start in range(0, len(body), _LATEX_ROWS):
                caption = f"{self.title}, continued." if tables else f"{self.title}. {self.note}"
                rows = "\n".join(body[start : start + _LATEX_ROWS]).removeprefix("\\midrule\n")
                lines = [
                    r"\begin{table}[htbp]",
                    r"\setlength{\belowcaptionskip}{4pt}",
                    rf"\caption{{{latex_text(caption)}}}",
                    rf"\centering\{'footnotesize' if is_narrow else 'scriptsize'}\setlength{{\tabcolsep}}{{4pt}}",
                    rf"\begin{{tabular}}{{@{{}}l@{{}}{columns}@{{}}}}",
                    *(r"\toprule", rf"& {header} \\", r"\midrule", rows, r"\bottomrule"),
                    *(r"\end{tabular}", r"\end{table}", ""),
                ]
                tables.append("\n".join(lines))
        return "\n".join(tables)

"""A table of text, and its forms in Markdown and LaTeX. Each escapes what it must."""

import re
from dataclasses import dataclass, field

MISSING = "-"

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
    "“": "``",
    "”": "''",
}


def printable(text: str) -> str:
    """One line, with nothing in it that a terminal would obey."""
    return "".join(character if character.isprintable() else " " for character in text)


def latex_text(text: str) -> str:
    return printable(text).translate(str.maketrans(_LATEX))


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
    is_detail: bool = False  # left out of the terminal

    def groups(self) -> list[list[list[str]]]:
        """Runs of rows with the same first name, which only the first of them shows."""
        groups: list[list[list[str]]] = []
        for row in self.rows:
            if self.n_names > 1 and groups and groups[-1][0][0] == row[0]:
                groups[-1].append(["", *row[1:]])
            else:
                groups.append([row])
        return groups if self.n_names > 1 else [self.rows]

    def as_markdown(self) -> str:
        def line(cells: list[str]) -> str:
            return f"| {' | '.join(map(markdown_text, cells))} |"

        rule = "|---" * self.n_names + "|--:" * (len(self.header) - self.n_names) + "|"
        rows = [line(row) for group in self.groups() for row in group]
        heading = f"### {markdown_text(self.title)}"
        return "\n".join([heading, "", markdown_text(self.note), "", line(self.header), rule, *rows, ""])

    def as_latex(self) -> str:
        def line(cells: list[str]) -> str:
            return " & ".join(map(latex_text, cells)) + r" \\"

        return "\n".join(
            [
                r"\begin{table}",
                r"\centering\footnotesize",
                rf"\caption{{{latex_text(self.title)}. {latex_text(self.note)}}}",
                rf"\begin{{tabular}}{{{'l' * self.n_names}{'r' * (len(self.header) - self.n_names)}}}",
                r"\toprule",
                line(self.header),
                *(text for group in self.groups() for text in (r"\midrule", *map(line, group))),
                r"\bottomrule",
                r"\end{tabular}",
                r"\end{table}",
                "",
            ]
        )

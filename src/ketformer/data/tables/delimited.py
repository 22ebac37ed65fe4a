"""Read rows from CSV, TSV, columns aligned by spaces, and labelled text."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from charset_normalizer import from_path

from ketformer.data.notes import tell

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# Separators and quotes, weighted by how seldom they stand inside cells, as commas do in numbers and sentences.
_DIALECTS = {("\t", ""): 1.9, ("\t", '"'): 1.9, (";", '"'): 1.35, ("|", '"'): 1.0, (",", '"'): 1.0}
_LONE_QUOTE = re.compile(r'(?:^|\t) *"(?!(?:[^"\t]|"")*+"(?:\t|$))')  # opens a cell that no quote closes
_GAP_IN_NUMBERS = re.compile(r" *[\d.-]+ {2,}[\d.-]")
_BETWEEN_GAPS, _BETWEEN_SPACES = re.compile(r'"[^"]*"|\S+(?: \S+)*'), re.compile(r'"[^"]*"|\S+')
_LABEL_OR_REST = re.compile(r"^(?:\S+(?=  )|-?\d+|__label__\S+)(?= .*[^\W\d])|\S.*")


def read_lines(path: Path) -> list[str]:
    # Judging one byte, and leniently, takes the first encoding that fits. Otherwise odd UTF-8 passes for cp1252.
    found = from_path(path, steps=1, chunk_size=1, threshold=99, cp_isolation=_ENCODINGS, preemptive_behaviour=False)
    if (text := found.best()) is None or "\0" in str(text):
        raise ValueError("It holds NUL or other bytes that are not UTF-8, UTF-16 or Windows-1252 text.")
    if text.encoding == "cp1252":
        tell("the file is not UTF-8, so it is read as Windows-1252.")
    return str(text).replace("\r\n", "\n").replace("\r", "\n").split("\n")


def _commonest(widths: list[int]) -> tuple[float, int]:
    """The fraction of rows that have the commonest width, and that width."""
    return max(((count / len(widths), width) for width, count in Counter(widths).items()), default=(1, 1))


def _aligned(lines: list[str], splits_words: bool) -> Iterator[list[str]] | None:
    """Rows whose cells stand between spaces, or between wider gaps, or that are a label and then a sentence."""
    lines = [lines[0].removeprefix("# "), *lines[1:]]  # as numpy.savetxt marks its header
    head = [line for line in lines[:1000] if line.strip()]
    patterns = [_BETWEEN_SPACES] * splits_words + [_BETWEEN_GAPS, _LABEL_OR_REST]
    widths = {each: _commonest([len(each.findall(line)) for line in head]) for each in patterns}
    if not (fitting := [each for each in patterns if widths[each][0] >= 0.8 and widths[each][1] > 1]):
        return None
    widest = max(widths[each][1] for each in fitting)  # a label and a sentence come last, as any row passes for them
    best = max(fitting, key=lambda each: (each is not _LABEL_OR_REST or widest == 2, widths[each][0]))
    rows = ([cell[1:-1] if cell[0] == '"' == cell[-1] else cell for cell in best.findall(line)] for line in lines)
    is_header = not re.search(r"(?<!\S)[\d.-]+(?!\S)", lines[0])  # R and pandas leave the index without a name there
    return ([""] * (at == 0 and is_header and len(row) == widths[best][1] - 1 > 1) + row for at, row in enumerate(rows))


def _parsed(lines: list[str], separator: str) -> Iterator[list[str]]:
    # Sentences are written between tabs as they are, with quotes that open nothing.
    if is_literal := separator == "\t" and any('"' in line and _LONE_QUOTE.search(line) for line in lines):
        tabs = [line.count("\t") for line in lines if line.strip()]
        is_literal = len(set(tabs[tabs.index(max(tabs)) :])) == 1 and max(tabs) > 0  # else quotes span tabs or lines
    quote, ended = None if is_literal else '"', (line + "\n" for line in lines)
    rows, number = csv.reader(ended, delimiter=separator, quotechar=quote, skipinitialspace=True, strict=True), 0
    try:
        for number, row in enumerate(rows, 1):  # noqa: B007
            yield row
    except csv.Error as error:
        raise ValueError(f"Row {number + 1} has a quote that is not closed, or too long a cell: {error}.") from error
    if number < len(lines):
        tell(f"{len(lines) - number:,} lines are not rows, as they continue a quoted cell of the line before.")


def read_delimited(path: Path, splits_words: bool) -> Iterator[list[str]]:
    from clevercsv.detect_pattern import pattern_score
    from clevercsv.dialect import SimpleDialect

    sample = "\n".join((lines := read_lines(path))[:200])[:100_000]
    separator = max(_DIALECTS, key=lambda each: _DIALECTS[each] * pattern_score(sample, SimpleDialect(*each, "")))[0]
    width = _commonest([len(row) for row in csv.reader(sample.split("\n"), delimiter=separator) if row])[1]
    has_gaps = separator == "\t" and all(_GAP_IN_NUMBERS.match(line) for line in lines[1:9])
    return ((width == 1 or has_gaps) and _aligned(lines, splits_words)) or _parsed(lines, separator)

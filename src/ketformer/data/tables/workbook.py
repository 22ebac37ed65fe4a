"""Read rows from Excel and OpenDocument workbooks. Formulas are not run: their stored results are read."""

import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from ketformer.data import limits
from ketformer.data.notes import listed, quoted, tell


def _text(cell: Any) -> str:
    """A fourth decimal keeps a number from looking like thousands."""
    text = str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
    return text + "0" if isinstance(cell, float) and text[-4:-3] == "." else text


def read_workbook(path: Path) -> Iterator[list[str]]:
    """The visible sheet with the most cells, since others tend to be notes on it."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            limits.TABLE_BYTES.check(sum(member.file_size for member in archive.infolist()), "Unpacked, it")
    try:
        with CalamineWorkbook.from_path(path) as workbook:
            shown = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
            names = [sheet.name for sheet in workbook.sheets_metadata if (sheet.typ, sheet.visible) == shown]
            has_merges = path.suffix.lower() != ".ods"  # calamine cannot list those of OpenDocument
            sheets = [workbook.get_sheet_by_name(name, load_merged_cells=has_merges) for name in names]
            sheets = [sheet for sheet in sheets if sheet.end is not None]
            if not sheets:
                raise ValueError("It has no visible sheet with cells.")
            sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
            limits.WORKBOOK_CELLS.check((sheet.total_height + 1) * (sheet.total_width + 1), "Its sheet")
            rows = sheet.to_python(skip_empty_area=False)
            for (top, left), (bottom, _) in sheet.merged_cell_ranges if has_merges else []:
                for row in rows[top + 1 : bottom + 1]:  # a cell that spans rows is stored in the first
                    row[left : left + 1] = rows[top][left : left + 1]
    except CalamineError as error:
        raise ValueError(f"It is damaged, locked or too large, or is not a workbook: {error}") from error
    if others := [other.name for other in sheets if other is not sheet]:
        tell(f"reading the largest sheet, {quoted(sheet.name)}, and not {listed(others)}.")
    return (list(map(_text, row)) for row in rows)

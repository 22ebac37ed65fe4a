"""The most that we read. docs/data.md states these."""

from typing import NamedTuple


class Limit(NamedTuple):
    most: int
    unit: str

    def check(self, amount: int, subject: str = "It") -> None:
        if amount > self.most:
            raise ValueError(f"{subject} has {amount:,} {self.unit}, and the limit is {self.most:,}.")


TABLE_BYTES = Limit(500_000_000, "bytes")
TABLE_CELLS = Limit(250_000_000, "cells")  # as many as the largest CSV file can hold
WORKBOOK_CELLS = Limit(20_000_000, "cells")
COLUMNS = Limit(50_000, "columns")
ARRAY_BYTES = Limit(2_000_000_000, "bytes of samples")
PIXELS = Limit(120_000_000, "pixels")
CLASSES = Limit(1000, "classes")
TOKENS = Limit(65_536, "tokens")


def check_table(n_rows: int, n_columns: int) -> None:
    COLUMNS.check(n_columns)
    TABLE_CELLS.check(n_rows * n_columns)

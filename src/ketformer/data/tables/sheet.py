"""A file's cells, before anything is known about them."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import pandas as pd

HEAD_ROWS = 200


class Sheet(NamedTuple):
    head: list[list[str]]  # the first rows, as text without outer spaces
    # Given the rows to skip, the columns that every row must have, and those to leave as text: the other rows, by
    # their number in the file. Each column holds numbers or text, and NaN where a cell is empty.
    body: Callable[[int, int, Collection[int]], pd.DataFrame]

"""Read the formats that name their own columns: Parquet, JSON Lines and ARFF."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from pandas.api.types import is_list_like

from ketformer.data import limits
from ketformer.data.suffixes import ARFF, JSON
from ketformer.data.tables.delimited import read_lines

_ARFF_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[{}]|%.*|[^\s,{}%]+""")
_BETWEEN_RECORDS = re.compile(r"(?<=\})(?=[ \t]*\n\s*\{)")


def _leaves(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Nested fields are named like user.age and vector.0. A list of words is a text."""
    if isinstance(value, list) and value and all(isinstance(each, str) for each in value):
        yield name, " ".join(value)
    elif isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(each, f"{name}.{key}" if name else str(key))
    elif value is not None:
        yield name, value


def _flattened(records: list[Any]) -> pd.DataFrame:
    rows = [dict(_leaves(record)) for record in records]
    limits.check_table(len(rows), len(set().union(*rows)))
    return pd.DataFrame(rows)


def _read_parquet(path: Path) -> pd.DataFrame:
    from pyarrow import ArrowException, parquet, types

    try:
        with parquet.ParquetFile(path) as file:
            limits.check_table(file.metadata.num_rows, file.metadata.num_columns)
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            limits.ARRAY_BYTES.check(sum(group.total_byte_size for group in groups), "Unpacked, it")
            table = file.read()
    except (ArrowException, OSError) as error:
        raise ValueError(f"It is damaged, or is not a Parquet file: {error}") from error
    is_nested = any(map(types.is_nested, table.schema.types))
    return _flattened(table.to_pylist()) if is_nested else table.to_pandas(ignore_metadata=True)


def _unquoted(token: str) -> str:
    return re.sub(r"\\(.)", r"\1", re.sub(r"(?<!\\)\\[nrt]", " ", token[1:-1])) if token[0] in "'\"" else token


def _read_arff(lines: list[str]) -> pd.DataFrame:
    names, nominal, zeros, rows = (list[Any]() for _ in range(4))
    for number, line in enumerate(lines, 1):
        raw = [token for token in _ARFF_TOKEN.findall(line) if token[0] != "%"]
        tokens = [None if each == "?" else _unquoted(each) for each in raw]
        if len(raw) > 2 and raw[0].lower() == "@attribute" and not rows:
            names.append(tokens[1])
            nominal += tokens[1:2] * (raw[2] == "{")
            zeros.append(tokens[3] if raw[2] == "{" and raw[3:] else "0")  # what a sparse row leaves out
        elif raw[:1] + raw[-1:] == ["{", "}"] and len(raw) % 2 == 0:
            rows.append(row := zeros.copy())
            for place, value in zip(raw[1:-1:2], tokens[2:-1:2], strict=True):
                if not place.isdecimal() or int(place) >= len(names):
                    raise ValueError(f"Line {number} names attribute {place}, but there are {len(names)}, from 0.")
                row[int(place)] = value
        elif raw and raw[0][0] != "@":
            if len(raw) != len(names):
                raise ValueError(f"It declares {len(names)} attributes, but line {number} has {len(raw)} values.")
            rows.append(tokens)
        limits.check_table(len(lines) - len(names), len(names))
    return pd.DataFrame(rows, columns=names, dtype=object).astype(dict.fromkeys(nominal, "category"))


def read_records(path: Path) -> pd.DataFrame:
    """JSON is an array of records, a record on each line, or one object of columns or "data", as pandas writes it."""
    if (suffix := path.suffix.lower()) not in JSON:
        return _read_arff(read_lines(path)) if suffix in ARFF else _read_parquet(path)
    text = "\n".join(read_lines(path)).strip()
    try:
        rows = json.loads(text if text[:1] == "[" else f"[{_BETWEEN_RECORDS.sub(',', text)}]")
        if (suffix, text[:1], len(rows)) == (".json", "{", 1) and all(map(is_list_like, rows[0].values())):
            rows = pd.DataFrame(rows[0].get("data", rows[0]), columns=rows[0].get("columns")).to_dict("records")
        return _flattened(rows)
    except (json.JSONDecodeError, RecursionError, TypeError) as error:
        raise ValueError(f"It is not a table in JSON or JSON Lines: {error}.") from error

"""The endings of table files that are not delimited text."""

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET, ARFF, JSON = (".parquet", ".pq"), (".arff",), (".jsonl", ".ndjson", ".json")
RECORDS = (*PARQUET, *ARFF, *JSON)  # these name their own columns

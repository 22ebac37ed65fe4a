"""The study folder: JSON only, each file written whole. docs/studies.md describes the format."""

import hashlib
import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

from ketformer.data.atomic import check_writable, write_atomically
from ketformer.studies.results import Entrant, Record, Results
from ketformer.studies.splits import DataRecord
from ketformer.studies.study import Study, plain

FORMAT, FORMAT_VERSION = "ketformer-study", 1
REPORT_FILES = ("results.csv", "confusion.csv", "tables.tex", "tables.md", "report.html")

_MANIFEST, _RUNS = "study.json", "runs"


def _sha256(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _first_difference(stored: Any, wanted: Any, where: str) -> str | None:
    if isinstance(stored, list) and isinstance(wanted, list) and len(stored) == len(wanted):
        stored, wanted = dict(enumerate(stored)), dict(enumerate(wanted))
    if isinstance(stored, dict) and isinstance(wanted, dict):
        inner = (_first_difference(stored.get(key), wanted.get(key), f"{where}.{key}") for key in stored | wanted)
        return next(filter(None, inner), None)
    return None if stored == wanted else f"{where} is {stored!r:.60} there, and {wanted!r:.60} here"


class Store:
    """An existing study folder."""

    def __init__(self, folder: str | os.PathLike) -> None:
        self.folder = Path(folder)
        if not (path := self.folder / _MANIFEST).is_file():
            raise FileNotFoundError(f"{folder} is not a study folder: it has no {_MANIFEST}.")
        try:
            manifest = json.loads(path.read_bytes())
            if manifest["format"] != FORMAT:
                raise ValueError("it has another format")
            if (version := int(manifest["format_version"])) <= FORMAT_VERSION:
                self.id, self.study = manifest["id"], Study(**manifest["study"])
                self.data = {task.label: DataRecord(**manifest["data"][task.label]) for task in self.study.tasks}
                self.entrants = [Entrant(**entrant) for entrant in manifest["entrants"]]
                return
        except (ValueError, LookupError, TypeError) as error:
            raise ValueError(f"{path} is damaged, or is not a ketformer study: {error}") from error
        raise ValueError(
            f"{folder} was written by a newer ketformer (format version {version}), and this one reads up to version "
            f"{FORMAT_VERSION}. Upgrade ketformer to open it."
        )

    @classmethod
    def claim(cls, folder: Path, study: Study, data: dict[str, DataRecord], entrants: list[Entrant]) -> Self:
        """Start the study in `folder`, or resume it there. A folder that holds anything else of ours is refused."""
        content = {
            "study": study.describe(),
            "data": {label: asdict(record) for label, record in data.items()},
            "entrants": list(map(asdict, entrants)),
        }
        if not (folder / _MANIFEST).exists():
            if taken := [name for name in (_RUNS, *REPORT_FILES) if os.path.lexists(folder / name)]:
                raise FileExistsError(f"{folder} holds no study, and its {taken[0]} is in the way. Use another folder.")
            folder.mkdir(parents=True, exist_ok=True)
            manifest = {"format": FORMAT, "format_version": FORMAT_VERSION, "id": _sha256(plain(content)), **content}
            write_atomically(folder / _MANIFEST, json.dumps(manifest, indent=1).encode())
        store = cls(folder)
        difference = _first_difference(store.study.describe(), content["study"], "study") or _first_difference(
            list(map(asdict, store.entrants)), content["entrants"], "entrants"
        )
        if difference:
            raise ValueError(f"{folder} holds a study with other settings: {difference}. Use another folder.")
        if changed := [label for label, record in data.items() if record.sha256 != store.data[label].sha256]:
            raise ValueError(f"{folder} holds a study on other data: {changed[0]} has changed. Use another folder.")
        (folder / _RUNS).mkdir(exist_ok=True)
        for name in REPORT_FILES:
            check_writable(folder / name)
        return store

    def _path(self, task: str, label: str, seed: int) -> Path:
        """No name of the user's reaches the file system, and a run copied in from another study is never read."""
        return self.folder / _RUNS / f"{_sha256([self.id, task, label, seed])[:20]}.json"

    def save(self, record: Record) -> None:
        content = json.dumps({"sha256": _sha256(vars(record)), "run": vars(record)})
        write_atomically(self._path(record.task, record.label, record.seed), content.encode())

    def load(self, task: str, label: str, seed: int) -> Record | None:
        """None for a run that is missing or damaged, which is then run again."""
        try:
            content = json.loads(self._path(task, label, seed).read_bytes())
            return Record(**content["run"]) if content["sha256"] == _sha256(content["run"]) else None
        except (FileNotFoundError, ValueError, LookupError, TypeError):
            return None

    def results(self) -> Results:
        study = self.study
        cells = ((task.label, entrant.label) for task in study.tasks for entrant in self.entrants)
        records = [record for cell in cells for seed in study.seeds if (record := self.load(*cell, seed))]
        return Results(self.folder, study, self.data, self.entrants, records)


def open_results(folder: str | os.PathLike) -> Results:
    """Read what a study has finished so far. It needs no data set, and runs nothing from the folder."""
    return Store(folder).results()

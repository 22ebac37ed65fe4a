"""The study folder: JSON and arrays only, each file written whole. docs/studies.md describes the format."""

import hashlib
import json
import os
import re
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.numpy

from ketformer.data.atomic import check_writable, write_atomically
from ketformer.studies.description import sha256
from ketformer.studies.predictions import Predictions
from ketformer.studies.results import Entrant, Record, Results
from ketformer.studies.splits import DataRecord
from ketformer.studies.study import Study

FORMAT, FORMAT_VERSION = "ketformer-study", 2
REPORT_FILES = ("results.csv", "predictions.csv", "confusion.csv", "tables.tex", "tables.md", "report.html")
FIGURES = "figures"

_MANIFEST, _RUNS, _MODELS = "study.json", "runs", "models"
_LONGEST_SLUG = 40


def slug(name: str) -> str:
    """A name of the user's as a harmless part of a file's name."""
    return "-".join(re.findall(r"[a-z0-9]+", name.lower()))[-_LONGEST_SLUG:].strip("-")


def _first_difference(stored: Any, wanted: Any, where: str) -> str | None:
    if isinstance(stored, list) and isinstance(wanted, list) and len(stored) == len(wanted):
        stored, wanted = dict(enumerate(stored)), dict(enumerate(wanted))
    if isinstance(stored, dict) and isinstance(wanted, dict):
        inner = (_first_difference(stored.get(key), wanted.get(key), f"{where}.{key}") for key in stored | wanted)
        return next(filter(None, inner), None)
    return None if stored == wanted else f"{where} is {stored!r:.60} there, and {wanted!r:.60} here"


def _from_version_1(run: dict[str, Any]) -> Record:
    """It kept four scores, and a confusion matrix from which two more follow."""
    scores = {
        f"test_{name}": value for name, value in Predictions.from_confusion(run["confusion"]).measure_all().items()
    }
    for name in ("train_accuracy", "test_accuracy", "train_loss", "test_loss"):
        if (value := run.pop(name)) is not None:
            scores[name.replace("loss", "log_loss")] = value
    return Record(**run, fold=0, scores=scores)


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
            self.version = int(manifest["format_version"])
            if self.version <= FORMAT_VERSION:
                self.id, self.study = manifest["id"], Study(**manifest["study"])
                self.data = {case.label: DataRecord(**manifest["data"][case.label]) for case in self.study.cases()}
                self.entrants = [Entrant(**entrant) for entrant in manifest["entrants"]]
                return
        except (ValueError, LookupError, TypeError) as error:
            raise ValueError(f"{path} is damaged, or is not a ketformer study: {error}") from error
        raise ValueError(
            f"{folder} was written by a newer ketformer (format version {self.version}), and this one reads up to "
            f"version {FORMAT_VERSION}. Upgrade ketformer to open it."
        )

    @classmethod
    def existing(cls, folder: Path) -> Self | None:
        return cls(folder) if (folder / _MANIFEST).exists() else None

    @classmethod
    def start(cls, folder: Path, study: Study, data: dict[str, DataRecord], entrants: list[Entrant]) -> Self:
        if taken := [name for name in (_RUNS, _MODELS, FIGURES, *REPORT_FILES) if os.path.lexists(folder / name)]:
            raise FileExistsError(f"{folder} holds no study, and its {taken[0]} is in the way. Use another folder.")
        content = {
            "study": study.describe(),
            "data": {label: asdict(record) for label, record in data.items()},
            "entrants": list(map(asdict, entrants)),
        }
        manifest = {"format": FORMAT, "format_version": FORMAT_VERSION, "id": sha256(content), **content}
        folder.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / _MANIFEST, json.dumps(manifest, indent=1).encode())
        return cls(folder)

    def claim(self, study: Study, data: dict[str, DataRecord], entrants: list[Entrant]) -> None:
        """Check that the folder holds this very study, and that its runs and report can be written."""
        difference = _first_difference(self.study.describe(), study.describe(), "study") or _first_difference(
            list(map(asdict, self.entrants)), list(map(asdict, entrants)), "entrants"
        )
        if difference:
            raise ValueError(f"{self.folder} holds a study with other settings: {difference}. Use another folder.")
        if changed := [label for label, record in data.items() if record.sha256 != self.data[label].sha256]:
            raise ValueError(
                f"{self.folder} holds a study on other data: {changed[0]} has changed. Use another folder."
            )
        (self.folder / _RUNS).mkdir(exist_ok=True)
        for name in REPORT_FILES:
            check_writable(self.folder / name)

    def _path(self, task: str, label: str, seed: int, fold: int) -> Path:
        """A run that is copied in from another study is never read."""
        key = [self.id, task, label, seed, *([fold] if self.version > 1 else [])]
        return self.folder / _RUNS / f"{sha256(key)[:20]}.json"

    def _model_file(self, record: Record) -> str:
        fold = f"-fold{record.fold}" if self.data[record.task].n_folds > 1 else ""
        unique = self._path(record.task, record.label, record.seed, record.fold).stem[:8]
        return f"{_MODELS}/{slug(record.task)}_{slug(record.label)}_seed{record.seed}{fold}_{unique}.safetensors"

    def save(self, record: Record, model: bytes | None = None) -> None:
        """The run's JSON comes last, so a run that has one is whole."""
        path = self._path(record.task, record.label, record.seed, record.fold)
        if model is not None:
            (self.folder / _MODELS).mkdir(exist_ok=True)
            write_atomically(self.folder / self._model_file(record), model)
        run = {name: value for name, value in vars(record).items() if name != "model_file"}
        arrays = safetensors.numpy.save({k: np.ascontiguousarray(v) for k, v in run["predictions"].arrays().items()})
        write_atomically(path.with_suffix(".safetensors"), arrays)
        run["predictions"] = hashlib.sha256(arrays).hexdigest()
        write_atomically(path, json.dumps({"sha256": sha256(run), "run": run}).encode())

    def load(self, task: str, label: str, seed: int, fold: int) -> Record | None:
        """None for a run that is missing or damaged, which is then run again."""
        path = self._path(task, label, seed, fold)
        try:
            content = json.loads(path.read_bytes())
            if content["sha256"] != sha256(run := content["run"]):
                return None
            if "scores" not in run:
                return _from_version_1(run)
            if (
                hashlib.sha256(arrays := path.with_suffix(".safetensors").read_bytes()).hexdigest()
                != run["predictions"]
            ):
                return None
            record = Record(**run | {"predictions": Predictions(**safetensors.numpy.load(arrays))})
        except (FileNotFoundError, ValueError, LookupError, TypeError, safetensors.SafetensorError):
            return None
        return replace(
            record, model_file=name if (self.folder / (name := self._model_file(record))).is_file() else None
        )

    def results(self) -> Results:
        results = Results(self.folder, self.study, self.data, self.entrants, [], format_version=self.version)
        for task, data in self.data.items():
            for entrant in results.entrants_on(task):
                runs = ((task, entrant.label, seed, fold) for seed in self.study.seeds for fold in range(data.n_folds))
                results.records += filter(None, (self.load(*run) for run in runs))
        return results


def open_results(folder: str | os.PathLike) -> Results:
    """Read what a study has finished so far. It needs no data set, and runs nothing from the folder."""
    return Store(folder).results()

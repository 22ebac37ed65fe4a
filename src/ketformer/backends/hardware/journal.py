"""The ids and counts of one call's jobs, kept on disk until the call ends, so that no job is paid for twice."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import platformdirs
from numpy.typing import NDArray

from ketformer.backends.hardware.plan import Part

_TABLES = """
    create table if not exists jobs (round text, id text, parts text);
    create table if not exists counts (round text, task integer, rows blob, counts blob);
    create table if not exists seeds (seed integer);
    create index if not exists by_round on counts (round);
"""


def jobs_folder() -> Path:
    return Path(os.environ.get("KETFORMER_JOBS") or platformdirs.user_state_path("ketformer") / "jobs").expanduser()


class Journal:
    """Entries belong to a round: experiments that run together, named by a digest of their circuits and angles."""

    def __init__(self, path: Path | None) -> None:
        self.path, self._database = path, sqlite3.connect(path or ":memory:")
        self._database.executescript(_TABLES)

    def close(self) -> None:
        self._database.close()

    @property
    def is_empty(self) -> bool:
        query = "select 1 from jobs union all select 1 from counts union all select 1 from seeds limit 1"
        return not self._database.execute(query).fetchone()

    def first_seed(self, seed: int) -> int:
        """The first seed that this journal was ever given."""
        with self._database:
            self._database.execute("insert into seeds values (?)", (seed,))
        return self._database.execute("select seed from seeds order by rowid").fetchone()[0]

    def submitted(self, name: str, job_id: str, parts: list[Part]) -> None:
        described = json.dumps([(part.task, np.asarray(part.rows).tolist(), part.copies) for part in parts])
        with self._database:
            self._database.execute("insert into jobs values (?, ?, ?)", (name, job_id, described))

    def unfinished(self, name: str) -> list[tuple[str, list[Part]]]:
        jobs = self._database.execute("select id, parts from jobs where round = ?", (name,))
        return [(job_id, [Part(*part) for part in json.loads(parts)]) for job_id, parts in jobs]

    def finished(self, name: str, job_id: str, results: list[tuple[Part, NDArray]]) -> None:
        """A failed job is finished too, with no results."""
        with self._database:
            self._database.execute("delete from jobs where round = ? and id = ?", (name, job_id))
            for part, counts in results:
                entry = name, part.task, np.asarray(part.rows, "<i8").tobytes(), counts.astype("<f8").tobytes()
                self._database.execute("insert into counts values (?, ?, ?, ?)", entry)

    def counts(self, name: str) -> Iterator[tuple[int, NDArray, NDArray]]:
        """Tasks, rows and their counts, newest first."""
        query = "select task, rows, counts from counts where round = ? order by rowid desc"
        for task, rows, counts in self._database.execute(query, (name,)):
            indices = np.frombuffer(rows, "<i8")
            yield task, indices, np.frombuffer(counts, "<f8").reshape(len(indices), -1)

    def forget(self, name: str) -> None:
        with self._database:
            self._database.execute("delete from counts where round = ?", (name,))


@contextmanager
def journal_for(call: str | None) -> Iterator[Journal]:
    """It outlives a call that fails. Without a name for the call it stays in memory."""
    path = None if call is None else jobs_folder() / f"{call}.sqlite"
    try:
        if path:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        journal = Journal(path)
    except (OSError, sqlite3.Error) as error:
        raise OSError(
            f"Nothing was sent, because the jobs' results cannot be kept in {path}: {error}. "
            "Delete that file if it is damaged, or set KETFORMER_JOBS to a folder that can be written."
        ) from error
    is_spent = False
    try:
        with closing(journal):
            try:
                yield journal
            except BaseException:
                is_spent = journal.is_empty
                raise
        is_spent = True
    finally:
        if path and is_spent:
            path.unlink(missing_ok=True)

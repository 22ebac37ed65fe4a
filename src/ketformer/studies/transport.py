"""Send a run to a worker. The user's own code goes with it, so a cluster needs no copy of the user's files."""

import pickle
from dataclasses import replace
from types import ModuleType

from ketformer.data import Dataset
from ketformer.studies.description import describe
from ketformer.studies.pickling import pickled
from ketformer.studies.results import Failure
from ketformer.studies.runs import Outcome, Run, execute
from ketformer.studies.splits import Split


def packed(run: Run, split: Split) -> tuple[bytes, Failure]:
    """The run without its data set, and what to answer if a worker cannot unpack it."""
    describe(run.model, own := set[ModuleType]())
    try:
        return pickled((run, split.train, split.test), own), run.failed("")
    except Exception as error:
        raise ValueError(f"{run.label} cannot be sent to a worker, so run it with jobs=1: {error}") from error


def execute_packed(content: bytes, failure: Failure, data: Dataset) -> Outcome:
    try:
        run, train, test = pickle.loads(content)
    except Exception as error:
        return replace(failure, message=f"A worker could not load its estimator. {type(error).__name__}: {error}")
    return execute(run, Split(data, train, test))

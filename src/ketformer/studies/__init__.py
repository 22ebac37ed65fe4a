"""Grids of runs: stated as data, run on every core or on a cluster, and stored so that they resume."""

from ketformer.studies.entries import Model, Task
from ketformer.studies.results import Results
from ketformer.studies.runner import run_study
from ketformer.studies.store import open_results
from ketformer.studies.study import Study

__all__ = ["Model", "Results", "Study", "Task", "open_results", "run_study"]

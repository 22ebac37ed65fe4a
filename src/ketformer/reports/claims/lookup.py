"""Find a stored study's rows by what they are, since their labels depend on its settings."""

from collections.abc import Iterable

from ketformer.reports.table import Table
from ketformer.reports.verdicts import Comparison, Pair
from ketformer.studies import Model, Results

PaperReport = tuple[list[Table], dict[Pair, Comparison], list[str]]  # and the findings

NEAR = 1.0  # points of accuracy


def baselines_of(results: Results, label: str) -> dict[str, str]:
    """The labels of the baselines on this model's features, by their names."""
    features = next(entrant.features for entrant in results.entrants if entrant.label == label)
    return {each.name: each.label for each in results.entrants if each.is_baseline and each.features == features}


def svm_of(results: Results, label: str) -> str:
    return baselines_of(results, label)["svm"]


def present(results: Results, models: Iterable[Model]) -> list[str]:
    """A stored study may lack some of a paper's models."""
    return [model.label for model in models if any(model.label == entrant.label for entrant in results.entrants)]


def on_every_task(results: Results, one: str, other: str) -> list[Pair]:
    return [((task, one), (task, other)) for task in results.data]

"""Options that several commands share."""

import ast
import re
from pathlib import Path
from typing import Annotated, Any

import typer

import ketformer as kf

Task = Annotated[
    str | None,
    typer.Option(metavar="classification|regression", help="By default, fractional labels mean regression."),
]
Label = Annotated[str | None, typer.Option(metavar="COLUMN", help="A table's column of labels.")]
Ignore = Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Leave this column out. Repeatable.")]
Categorical = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="Read this column as categories. Repeatable.")
]
Classes = Annotated[str | None, typer.Option(metavar="0,1,2", help="Keep these classes only.")]
TrainPerClass = Annotated[int | None, typer.Option(min=1, metavar="N", help="Draw N training samples of each class.")]
TestPerClass = Annotated[int | None, typer.Option(min=1, metavar="N", help="Draw N test samples of each class.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="Seeds every random choice.")]
Epochs = Annotated[int | None, typer.Option(min=1, metavar="N", help="Passes over the training data.")]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL_FILE", help="A file from `ketformer train --out`.")]

StudyFolder = Annotated[Path, typer.Option(metavar="DIR", help="Holds the runs and the report. A study resumes there.")]
Seeds = Annotated[int | None, typer.Option(min=1, metavar="N", help="Repeat with seeds 0 to N - 1.")]
SharedSettings = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="For every model that has it. Repeatable.")
]
Validation = Annotated[bool, typer.Option("--validation", help="Score on held-out training data, not on test data.")]
Jobs = Annotated[int | None, typer.Option(min=1, metavar="N", help="Runs at a time. By default, one for each core.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's cluster.")]


def parse_classes(text: str | None) -> list[int | str] | None:
    """Whole numbers or names, with commas between."""
    labels = [] if text is None else [label.strip() for label in text.split(",")]
    return [int(label) if re.fullmatch(r"0|-?[1-9][0-9]*", label) else label for label in labels] or None


def parse_settings(assignments: list[str], option: str = "--set") -> dict[str, Any]:
    """Read NAME=VALUE, where a value is a number, true, false, none, a word, or a .qasm file with a circuit."""
    settings = {}
    for assignment in assignments:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise ValueError(f"{option} takes NAME=VALUE, such as n_qubits=4 or shots=100, but got {assignment!r}.")
        try:
            value = ast.literal_eval(text.capitalize())
        except (ValueError, SyntaxError, TypeError):
            value = text
        if text.lower().endswith(".qasm"):
            value = kf.circuit.from_qasm(Path(text).read_text(encoding="utf-8-sig"))
        settings[name.replace("-", "_")] = value
    return settings

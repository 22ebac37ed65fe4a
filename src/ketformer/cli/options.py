"""Options that several commands share."""

import ast
from typing import Annotated, Any

import typer

Classes = Annotated[str | None, typer.Option(metavar="0,1,2", help="Keep these classes only.")]
TrainPerClass = Annotated[int | None, typer.Option(min=1, metavar="N", help="Draw N training samples of each class.")]
TestPerClass = Annotated[int | None, typer.Option(min=1, metavar="N", help="Draw N test samples of each class.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="Seeds every random choice.")]


def parse_classes(text: str | None) -> list[int] | None:
    try:
        return None if text is None else [int(label) for label in text.split(",")]
    except ValueError:
        raise ValueError(
            f"--classes takes whole numbers with commas between, such as 0,1,2, but got {text!r}."
        ) from None


def parse_settings(assignments: list[str]) -> dict[str, Any]:
    """Read NAME=VALUE, where a value is a number, true, false, none or a word."""
    settings = {}
    for assignment in assignments:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise ValueError(f"--set takes NAME=VALUE, such as n_qubits=4, but got {assignment!r}.")
        try:
            value = ast.literal_eval(text.capitalize())
        except (ValueError, SyntaxError):
            value = text
        settings[name.replace("-", "_")] = value
    return settings

"""The command line: it parses, calls and prints. Commands import the library only when they run."""

import atexit
import gc
import sys

import typer

from ketformer.cli.models import models
from ketformer.cli.predict import predict
from ketformer.cli.train import train

app = typer.Typer(
    help="Quantum and photonic attention models.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (train, predict, models):
    app.command()(command)


def run_command(arguments: list[str]) -> None:
    try:
        app(arguments, prog_name="ketformer")
    except (ValueError, OSError, MemoryError, FloatingPointError, ImportError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)


def main() -> None:
    # Importing and tracing make many objects that all live on. Scanning them would take a tenth of a short run.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    run_command(sys.argv[1:])

"""The command line: it parses, calls and prints. Commands import the library only when they run."""

import atexit
import gc
import io
import pkgutil
import sys
from importlib import import_module

import typer

app = typer.Typer(
    help="Quantum and photonic attention models.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for module in pkgutil.iter_modules(__path__):  # a command is the function that is named like its file
    if command := getattr(import_module(f"{__name__}.{module.name}"), module.name, None):
        app.command()(command)


def run_command(arguments: list[str]) -> None:
    try:
        app(arguments, prog_name="ketformer")
    except (ValueError, OSError, MemoryError, FloatingPointError, ImportError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
    except RuntimeError as error:
        if "RESOURCE_EXHAUSTED" not in str(error):  # XLA's word for a lack of memory
            raise
        print(f"Error: The model does not fit in memory. Use fewer qubits or tokens. {error}", file=sys.stderr)
        sys.exit(1)


def main() -> None:
    # Importing and tracing make many objects that all live on. Scanning them would take a tenth of a short run.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # labels are in any script, and our readers take UTF-8
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    run_command(sys.argv[1:])

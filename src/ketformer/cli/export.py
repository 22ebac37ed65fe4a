import sys
from pathlib import Path
from typing import Annotated

import typer

from ketformer.cli.options import ModelFile
from ketformer.cli.samples import DATA_HELP, Count, OverlapTest, first_samples, load_model


def export(
    model_file: ModelFile,
    data: Annotated[str, typer.Argument(metavar="DATA", help=DATA_HELP)],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
    count: Count = 8,
    overlap_test: OverlapTest = None,
) -> None:
    """Write the circuits that predict DATA: OpenQASM 3 or a photonic program, with a manifest."""
    from ketformer.interop import files

    estimator = load_model(model_file, overlap_test)
    samples, total = first_samples(data, estimator, count)
    manifest = files.export(estimator, samples, out)
    n_files = sum(len(step["circuits"]) for step in manifest["steps"])
    print(f"Wrote {n_files:,} circuit files and {out / files.MANIFEST}.")
    if total > count:
        print(f"They are for the first {count:,} of {total:,} samples; --samples sets that.", file=sys.stderr)

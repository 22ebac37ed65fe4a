"""Whole commands, the first time and again. The CPU kernels are compiled already, as they are after any first use."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import duration


def timed(arguments, **variables):
    own = {name: value for name, value in os.environ.items() if "CACHE" not in name or not name.startswith("JAX_")}
    began = time.perf_counter()
    command = [sys.executable, "-m", "ketformer", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True, env=own | variables)
    return time.perf_counter() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["eqsam", "pgket"])
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "model.safetensors"
        for model in arguments.models:
            for command in ["train", model, "--classes", "3,5,8", "--out", file], ["predict", file, "digits"]:
                timed(command)
                rounds = [
                    (timed(command, JAX_ENABLE_COMPILATION_CACHE="false"), timed(command))
                    for _ in range(arguments.rounds)
                ]
                first, again = map(statistics.median, zip(*rounds, strict=True))
                print(f"{command[0]} {model}: {duration(first)} with compiling, {duration(again)} from the cache")


if __name__ == "__main__":
    main()

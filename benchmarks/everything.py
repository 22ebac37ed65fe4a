"""Time every public feature at a usual size and at ten times that. Growth near 10 is linear, and less is overhead.

Each feature runs in a process of its own, whose peak memory counts the interpreter, the libraries and the data.
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, redirect_stderr

from features import FEATURES
from harness import duration

GROWTH = 10
SECONDS = 0.5  # of repeats, for each size
ROW = "| {:<19} | {:>17} | {:>9} | {:>9} | {:>6} | {:>9} | {:>9} |"


def median_seconds(job):
    """The first run compiles and fills caches, and is not timed."""
    job()
    times = []
    while sum(times) < SECONDS:
        began = time.perf_counter()
        job()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def peak_memory():
    kilobytes = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return f"{kilobytes * 1024 / 1e6:,.0f} MB"


def measure(name):
    prepare, usual, unit = FEATURES[name]
    seconds, peaks = [], []
    for size in (usual, GROWTH * usual) if usual else (None,):
        with tempfile.TemporaryDirectory() as folder, chdir(folder), open(os.devnull, "w") as nowhere:
            with redirect_stderr(nowhere):
                seconds.append(median_seconds(prepare(size)))
            peaks.append(peak_memory())
    if usual:
        return ROW.format(name, f"{usual:,} {unit}", *map(duration, seconds), f"{seconds[1] / seconds[0]:.1f}", *peaks)
    return ROW.format(name, "", duration(*seconds), "", "", *peaks, "")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", default=[""], help=f"any of these, or how they start: {', '.join(FEATURES)}"
    )
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        return print(measure(arguments.measure), flush=True)
    if unknown := [start for start in arguments.names if not any(name.startswith(start) for name in FEATURES)]:
        parser.error(f"no feature starts with {unknown[0]!r}")
    print(ROW.format("Feature", "Usual size", "Time", "Ten times", "Growth", "Memory", "Ten times"))
    print(ROW.format("---", *["--:"] * 6), flush=True)
    chosen = [name for name in FEATURES if name.startswith(tuple(arguments.names))]
    failed = [name for name in chosen if subprocess.run([sys.executable, __file__, "--measure", name]).returncode]
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()

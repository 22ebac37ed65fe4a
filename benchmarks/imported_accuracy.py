"""Imported circuits beside their own libraries: every ansatz, feature map and template, and seeded random circuits.

Ours run in float32 on the default engine. Each line gives the largest error in an amplitude and in a gradient.
"""

import argparse
import sys
import warnings
from functools import partial

from harness import HERE

sys.path.insert(0, str(HERE.parent / "tests"))
import library_circuits as circuits

TOLERANCE = 1e-5


def cases(n_random):
    for name, build in circuits.qiskit_library().items():
        yield f"Qiskit {name}", lambda build=build: circuits.qiskit_errors(build())
    for name, arguments in circuits.pennylane_library().items():
        yield f"PennyLane {name}", partial(circuits.pennylane_errors, *arguments)
    for seed in range(n_random):
        yield f"Qiskit random {seed}", partial(circuits.qiskit_errors, circuits.random_qiskit(seed), seed=seed)
        yield (
            f"PennyLane random {seed}",
            partial(circuits.pennylane_errors, *circuits.random_pennylane(seed), seed=seed),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--random", type=int, default=25, help="random circuits of each library")
    parser.add_argument("--only", default="", help="run the cases whose name has this text")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # Qiskit's classes are deprecated
    found = []
    for name, measure in cases(arguments.random):
        if arguments.only not in name:
            continue
        try:
            found.append(measure())
            print(f"{name}: {found[-1][0]:.1e}, {found[-1][1]:.1e}", flush=True)
        except ValueError as error:
            print(f"{name}: refused. {error}", flush=True)
    amplitude, gradient = map(max, zip(*found, strict=True))
    print(f"The worst of {len(found)} circuits: {amplitude:.1e} in an amplitude, {gradient:.1e} in a gradient")
    sys.exit(not all(error <= TOLERANCE for pair in found for error in pair))


if __name__ == "__main__":
    main()

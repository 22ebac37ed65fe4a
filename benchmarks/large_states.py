"""The value and gradient of circuits of 16 qubits and more, beside PennyLane Lightning and Qulacs, in one run.

Times are for each circuit. The peers run a batch's circuits one after another, so they are timed on its first.
Memory is all that XLA allocates for our call, in state vectors of complex64.
"""

import argparse
import sys

import numpy as np
from harness import HERE, interpreter, race, report, serve
from large_problem import Problem

PEERS = {"lightning": "pennylane", "qulacs": "qulacs"}  # and their environments


def job(problem):
    import itertools

    import jax

    from ketformer.backends import EXACT
    from ketformer.circuit import Circuit, Gate, Slot, cnot, prepare, templates

    slots = map(Slot, itertools.count())
    gates = (cnot(*on) if name == "CNOT" else Gate(name.lower(), on, next(slots)) for name, on in problem.gates())
    circuit = templates.rotations(problem.qubits, "ry").then(Circuit(problem.qubits, gates))

    def loss(weights, features, shares):
        return EXACT.expectations(prepare(circuit, features, weights), ["Z"])[:, 0] @ shares

    # The shares pick the first circuit, for comparison. They are an argument, so all circuits still run both ways.
    arguments = problem.weights(), problem.features(), np.eye(problem.batch, dtype=np.float32)[0]
    step = jax.jit(jax.value_and_grad(loss)).lower(*arguments).compile()
    n_states = step.memory_analysis().temp_size_in_bytes / (8 << problem.qubits)
    repeats = max(1, 2**20 // (problem.batch << problem.qubits))

    def run():
        for _ in range(repeats):
            value, gradient = jax.block_until_ready(step(*arguments))
        return repeats * problem.batch, ([float(value), *gradient.tolist()], n_states)

    return run


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "sizes", nargs="*", default=["16", "18", "20", "22", "16,8", "16,32", "20,8", "20,32"], help="QUBITS[,BATCH]"
    )
    parser.add_argument("--peers", nargs="+", default=list(PEERS), choices=list(PEERS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--contestant", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    names = arguments.sizes
    if arguments.contestant:
        return serve({name: job(Problem.parse(name)) for name in names})
    commands = {"ketformer": [sys.executable, __file__, *names, "--contestant"]}
    for peer in arguments.peers:
        commands[peer] = [interpreter(PEERS[peer]), "-P", HERE / "peers/large.py", peer, *names]
    seconds, values = race(commands, names, rounds=arguments.rounds)
    for name in names:
        problem, (ours, n_states) = Problem.parse(name), values[name].pop("ketformer")
        errors = {peer: np.abs(np.subtract(ours, theirs)).max() for peer, theirs in values[name].items()}
        report(f"{problem.qubits} qubits, batch {problem.batch}", seconds[name])
        print(f"  {n_states:.1f} states; largest difference from", ", ".join(f"{k} {v:.0e}" for k, v in errors.items()))
        assert all(error < (2e-5 if peer == "qulacs" else 1e-2) for peer, error in errors.items()), "Values differ."


if __name__ == "__main__":
    main()

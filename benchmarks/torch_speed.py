"""A training step of the wrapped EQSAM layer, beside the same layer on PennyLane's torch interface."""

import argparse
import json
import sys

import numpy as np
from eqsam_problem import Problem
from harness import HERE, ROUNDS, interpreter, race, report


def contestant(problem):
    import jax
    import torch
    from torch_training import serve_training

    import ketformer as kf

    sizes = {"n_qubits": problem.qubits, "n_memories": problem.memories, "n_tokens": problem.tokens}
    model = kf.nn.EQSAM(**sizes, n_layers=problem.layers, n_classes=3, trainable_scale=False, key=jax.random.key(0))
    layer, weights = kf.torch.wrap(model), {name: torch.tensor(own) for name, own in problem.weights().items()}
    weights["query.weights"] = weights.pop("query")
    weights["key.weights"], weights["value.weights"] = weights.pop("memory").chunk(2)
    weights["key.uploads"], weights["value.uploads"] = weights.pop("upload").chunk(2)
    layer.load_state_dict(weights)
    serve_training(layer, problem)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", default=["4", "8", "12"], help="QUBITS[,BATCH[,TOKENS[,MEMORIES]]]")
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    parser.add_argument("--contestant", type=Problem.parse, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.contestant:
        return contestant(arguments.contestant)
    peer = [interpreter("pennylane-torch"), "-P", HERE / "peers/eqsam_torch.py"]
    for problem in (Problem(*map(int, size.split(","))) for size in arguments.sizes):
        commands = {f"PennyLane, {way}": [*peer, way, json.dumps(problem)] for way in ("apart", "together")}
        commands["ketformer"] = [sys.executable, __file__, "--contestant", json.dumps(problem)]
        seconds, values = race(commands, ["train"], rounds=arguments.rounds)
        print(f"{problem}\n  the first three losses, the last, and the length of the tokens' last gradient:")
        for name, own in values["train"].items():
            print(f"    {name}: {np.round(own, 5)}")
            np.testing.assert_allclose(own, values["train"]["ketformer"], rtol=1e-3)
        report("  training step", seconds["train"])


if __name__ == "__main__":
    main()

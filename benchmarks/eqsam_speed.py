"""EQSAM's training step and prediction beside PennyLane and TensorCircuit-NG, in one run.

Ours are timed through `fit` and `predict`, checks and shuffling included; the peers' are bare compiled loops.
"""

import argparse
import json
import sys

import numpy as np
from eqsam_problem import Problem
from harness import HERE, interpreter, race, report, serve

PEERS = ("pennylane", "tensorcircuit")


def first_losses(problem, module):
    """The losses of the peers' first two steps, from the peers' weights: the second checks gradients and Adam."""
    import equinox as eqx

    import ketformer as kf

    weights, (tokens, labels) = problem.weights(), problem.data()
    model = eqx.tree_at(
        lambda m: (
            m.query.weights,
            m.key.weights,
            m.value.weights,
            m.key.uploads,
            m.value.uploads,
            m.pooling,
            m.feed_forward,
        ),
        module,
        (
            weights["query"],
            *np.split(weights["memory"], 2),
            *np.split(weights["upload"], 2),
            weights["pooling"],
            weights["feed_forward"],
        ),
    )
    losses = []
    for batch in (slice(problem.batch), slice(problem.batch, 2 * problem.batch)):
        model, history = kf.training.train(
            model, tokens[batch], labels[batch], epochs=1, batch_size=problem.batch, schedule="constant", progress=False
        )
        losses += history.loss
    return losses


def contestant(problem):
    import ketformer as kf

    (tokens, labels), samples = problem.data(), problem.data(problem.n_predictions)[0]
    epochs = max(4, 2 ** (11 - problem.qubits))
    classifier = kf.EQSAMClassifier(
        n_qubits=problem.qubits,
        n_memories=problem.memories,
        n_layers=problem.layers,
        preset="paper",
        tokenizer="passthrough",
        epochs=epochs,
        batch_size=problem.batch,
        verbose=False,
    )
    losses = first_losses(problem, classifier.fit(tokens, labels).model_)

    def train():
        classifier.fit(tokens, labels)
        return epochs * problem.steps_per_epoch, losses

    serve({"train": train, "predict": lambda: (len(classifier.predict(samples)), None)})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", default=["4", "8", "12"], help="QUBITS[,BATCH[,TOKENS[,MEMORIES]]]")
    parser.add_argument("--peers", nargs="+", default=PEERS, choices=PEERS)
    parser.add_argument("--contestant", type=Problem.parse, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.contestant:
        return contestant(arguments.contestant)
    for size in arguments.sizes:
        problem = Problem(*map(int, size.split(",")))
        commands = {"ketformer": [sys.executable, __file__, "--contestant", json.dumps(problem)]}
        for peer in arguments.peers:
            commands[peer] = [interpreter(peer), "-P", HERE / "peers/eqsam.py", peer, json.dumps(problem)]
        seconds, values = race(commands, ["train", "predict"])
        print(f"{problem}\n  first two losses: {values['train']}")
        np.testing.assert_allclose(np.ptp(list(values["train"].values()), axis=0), 0, atol=1e-4)
        report("  training step", seconds["train"])
        report("  prediction, a sample", seconds["predict"])


if __name__ == "__main__":
    main()

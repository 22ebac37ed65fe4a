"""QCNN, QSANN and Quixer beside PennyLane and TensorCircuit-NG, in one run.

Ours are timed through `fit` and `predict`, checks and shuffling included; the peers' are bare compiled loops.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import HERE, interpreter, race, report, serve

PEERS = ("pennylane", "tensorcircuit")
N_STEPS, N_PREDICTIONS, EPOCHS = 16, 8192, 200  # the default epochs for this many samples

# name: model, batch, the shape of a sample's tokens, settings
CASES = {
    "qcnn": ("qcnn", 32, (1, 8), {}),
    "qcnn-batch-200": ("qcnn", 200, (1, 8), {}),
    "qsann": ("qsann", 32, (4, 12), {}),
    "qsann-32-words": ("qsann", 32, (32, 12), {}),
    "quixer": ("quixer", 32, (4, 8), {}),
    "quixer-8-qubits": ("quixer", 32, (4, 4), {"n_qubits": 8}),
    "quixer-32-words": ("quixer", 32, (32, 8), {}),
}


def contestant(case, file):
    """It also writes the problem for the peers, which start later."""
    import jax

    from ketformer.estimators.named import estimator_named
    from ketformer.training import train

    (name, batch, shape, settings), rng = CASES[case], np.random.default_rng(0)
    tokens, samples = (rng.random((count, *shape), np.float32) for count in (N_STEPS * batch, N_PREDICTIONS))
    labels = rng.integers(2, size=len(tokens))
    classifier = estimator_named(name)(tokenizer="passthrough", batch_size=batch, verbose=False, **settings)
    model = classifier.set_params(epochs=1, random_state=0).fit(tokens, labels).model_
    weights = {jax.tree_util.keystr(path): leaf for path, leaf in jax.tree.leaves_with_path(model)}
    np.savez(file, batch=batch, tokens=tokens, labels=labels, samples=samples, **weights)
    losses = []  # of the peers' first two steps: the second checks gradients and Adam
    for own in slice(batch), slice(batch, 2 * batch):
        model, history = train(model, tokens[own], labels[own], epochs=1, batch_size=batch, progress=False)
        losses += history.loss

    def fit():
        classifier.set_params(epochs=EPOCHS).fit(tokens, labels)
        return EPOCHS * N_STEPS, losses

    serve({"train": fit, "predict": lambda: (len(classifier.predict(samples)), None)})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--peers", nargs="+", default=PEERS, choices=PEERS)
    parser.add_argument("--contestant", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.contestant:
        return contestant(*arguments.contestant)
    for case in arguments.cases:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder) / "problem.npz"
            commands = {"ketformer": [sys.executable, __file__, "--contestant", case, file]}
            for peer in arguments.peers:
                commands[peer] = [interpreter(peer), "-P", HERE / "peers/comparison.py", peer, CASES[case][0], file]
            seconds, values = race(commands, ["train", "predict"], rounds=5)
        print(f"{case}\n  first two losses: {values['train']}")
        np.testing.assert_allclose(np.ptp(list(values["train"].values()), axis=0), 0, atol=2e-3)
        report("  training step", seconds["train"])
        report("  prediction, a sample", seconds["predict"])


if __name__ == "__main__":
    main()

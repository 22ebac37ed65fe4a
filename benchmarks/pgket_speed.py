"""PGKET's training step and prediction beside hand-written PyTorch and DeepQuantum, on an equal architecture.

Ours are timed through `fit` and `predict`, with input noise and weight decay, which the peers skip. The share of the
machine's peak counts only the multiply-adds of the model's matrix products, and three times those for a training step.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import HERE, ROUNDS, interpreter, race, report, serve
from peak import multiply_adds_per_second

import ketformer as kf

N_CLASSES, TOKEN_WIDTH = 5, 4


def named_weights(model):
    (encoder,), (decoder,) = model.encoder, model.decoder
    optics, cross = encoder.attention, decoder.cross_attention
    return {
        "embedding": model.embedding,
        "positions": model.positions,
        "theta": optics.theta,
        "phi": optics.phi,
        "transmission": optics.transmission_logits,
        "log_gain": optics.log_gain,
        "value": optics.value,
        "hidden": encoder.feed_forward.weights,
        "bias": encoder.feed_forward.bias,
        "query": model.query[0],
        "self_value": decoder.masked_attention.value,
        "cross_query": cross.query,
        "cross_key": cross.key,
        "cross_value": cross.value,
        "decoder_hidden": decoder.feed_forward.weights,
        "decoder_bias": decoder.feed_forward.bias,
        "head": model.head,
        "head_bias": model.head_bias,
    }


def multiply_adds(n_modes, n_tokens):
    """In one sample's forward pass: embedding, metric, values and hidden layer, both attentions, and the decoder."""
    by_token = TOKEN_WIDTH + 3 * n_modes + 2 * n_tokens + 2
    return n_modes * (n_tokens * by_token + 2 * n_modes + N_CLASSES)


def contestant(size, path):
    """It starts first, and leaves its weights and a batch at `path` for the peers."""
    n_modes, batch, n_tokens = map(int, size.split(","))
    samples = np.random.default_rng(0).normal(size=(2**18 // n_tokens, n_tokens, TOKEN_WIDTH)).astype(np.float32)
    tokens, labels = samples[: 8 * batch], np.arange(8 * batch) % N_CLASSES
    epochs = max(25, 2**19 // (batch * n_tokens * n_modes))  # at least the 200 steps that PyTorch takes
    settings = {"n_modes": n_modes, "batch_size": batch, "input_noise": 0.15, "weight_decay": 0.5, "verbose": False}
    classifier = kf.PGKETClassifier(preset="paper", tokenizer="passthrough", epochs=1, **settings)
    model, first = classifier.fit(tokens, labels).model_, (tokens[:batch], labels[:batch])
    np.savez(path, **named_weights(model), tokens=first[0], labels=first[1], samples=samples)
    _, history = kf.training.train(model, *first, epochs=2, batch_size=batch, learning_rate=0.009, progress=False)

    def train():
        classifier.set_params(epochs=epochs).fit(tokens, labels)
        return 8 * epochs, history.loss

    serve({"train": train, "predict": lambda: (len(classifier.predict(samples)), None)})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", default=["16,32,4"], help="MODES,BATCH,TOKENS; modes are a power of two")
    parser.add_argument("--peers", nargs="+", default=["torch", "deepquantum"])
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    parser.add_argument("--contestant", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.contestant:
        return contestant(arguments.sizes[0], arguments.contestant)
    peak = multiply_adds_per_second()
    print(f"peak: {peak / 1e9:.0f} billion multiply-adds a second")
    for size in arguments.sizes:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "weights.npz"
            commands = {"ketformer": [sys.executable, __file__, size, "--contestant", path]}
            commands |= {
                peer: [interpreter("torch"), "-P", HERE / "peers/pgket.py", peer, path] for peer in arguments.peers
            }
            seconds, values = race(commands, ["train", "predict"], rounds=arguments.rounds)
        print(f"modes, batch, tokens = {size}\n  first two losses: {values['train']}")
        np.testing.assert_allclose(values["train"]["torch"], values["train"]["ketformer"], atol=1e-3)
        for peer in arguments.peers:
            for job, title in {"train": "  training step", "predict": "  prediction, a sample"}.items():
                report(title, {name: seconds[job][name] for name in ("ketformer", peer)})
        n_modes, batch, n_tokens = map(int, size.split(","))
        least = multiply_adds(n_modes, n_tokens) / peak
        shares = 3 * batch * least / seconds["train"]["ketformer"], least / seconds["predict"]["ketformer"]
        print("  share of the peak: {:.0%} in training, {:.0%} in prediction".format(*shares))


if __name__ == "__main__":
    main()

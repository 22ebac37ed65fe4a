"""How time and memory grow: with tokens (drawn to docs/images/tokens.png), with depth, and with samples to predict."""

import resource
import subprocess
import sys
import time

import numpy as np
from harness import HERE, duration

import ketformer as kf


def random_tokens(n_samples, n_tokens, n_qubits):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n_samples, n_tokens, n_qubits)).astype(np.float32), np.arange(n_samples) % 3


def step_seconds(model, n_tokens):
    data, epochs = random_tokens(64, n_tokens, 4), 1
    classifier = model(tokenizer="passthrough", preset="paper", epochs=1, verbose=False).fit(*data)
    while True:
        began = time.perf_counter()
        classifier.set_params(epochs=epochs).fit(*data)
        if (seconds := time.perf_counter() - began) > 0.7:
            return seconds / (2 * epochs)
        epochs *= 3


def plot_tokens():
    import matplotlib.pyplot as plt

    counts = 2 ** np.arange(2, 11)
    figure, axes = plt.subplots(figsize=(6, 3.8), layout="constrained")
    for label, model in {"EQSAM, 4 memories": kf.EQSAMClassifier, "pairwise": kf.PairwiseClassifier}.items():
        seconds = np.array([step_seconds(model, count) for count in counts])
        power = np.polyfit(np.log(counts[-3:]), np.log(seconds[-3:]), 1)[0]
        print(f"{label}: {', '.join(map(duration, seconds))}; from 256 tokens on, time grows as tokens^{power:.2f}")
        axes.loglog(counts, 1e3 * seconds, "o-", label=f"{label}: slope {power:.1f} from 256 on")
    axes.set(xlabel="tokens", ylabel="training step (ms)", title="4 qubits, 3 layers, batch 32")
    axes.set_xticks(counts, counts)
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(HERE.parent / "docs/images/tokens.png", dpi=130)


def train_deep(n_layers):
    kf.EQSAMClassifier(
        tokenizer="passthrough", preset="paper", n_qubits=14, n_layers=n_layers, epochs=1, verbose=False
    ).fit(*random_tokens(32, 4, 14))


def predict_many(n_images):
    images = np.random.default_rng(0).integers(256, size=(n_images, 28, 28), dtype=np.uint8)
    classifier = kf.EQSAMClassifier(preset="paper", n_qubits=8, epochs=1, verbose=False).fit(
        images[:600], np.arange(600) % 3
    )
    classifier.predict(images[:8192])
    began = time.perf_counter()
    classifier.predict(images)
    print(f"{duration(time.perf_counter() - began)} for {images.nbytes / 1e6:.0f} MB of images,", end=" ")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        {"layers": train_deep, "images": predict_many}[sys.argv[1]](int(sys.argv[2]))
        print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:.0f} MB")
    else:
        for what, size in [
            ("layers", 1),
            ("layers", 32),
            ("images", 100_000),
            ("images", 1_000_000),
        ]:
            print(f"{size:,} {what}:", end=" ", flush=True)
            subprocess.run([sys.executable, __file__, what, str(size)], check=True)
        plot_tokens()

"""Teach the photonic transformer to sort sequences of 3 to 8 digits, and score it on sequences it never saw."""

import equinox as eqx
import jax
import numpy as np

import ketformer as kf

END, LENGTH = 10, 8


def make_sequences(count):
    """Distinct sequences, padded with -1, and their sorted versions, closed by END."""
    rng = np.random.default_rng(0)
    is_digit = np.arange(LENGTH) < rng.integers(3, LENGTH + 1, (count, 1))
    sources = rng.permutation(np.unique(np.where(is_digit, rng.integers(10, size=(count, LENGTH)), -1), axis=0))
    targets = np.sort(np.pad(np.where(sources < 0, END, sources), ((0, 0), (0, 1)), constant_values=END))
    return sources, np.where(np.cumsum(targets == END, 1) > 1, -1, targets)


def main():
    sources, targets = make_sequences(40_000)
    unseen, seen = slice(2000), slice(2000, None)
    model = kf.nn.PGKETSeq2Seq(n_symbols=11, n_modes=32, n_heads=2, key=jax.random.key(0))
    model, _ = kf.training.train(model, (sources[seen], targets[seen]), targets[seen], epochs=6, learning_rate=0.005)
    answers = eqx.filter_jit(model.generate)(sources[unseen], LENGTH + 1)
    right = np.mean(np.all((answers == targets[unseen]) | (targets[unseen] < 0), 1))
    print(f"{right:.2%} of {len(answers):,} unseen sequences sorted without a mistake")
    return right


if __name__ == "__main__":
    main()

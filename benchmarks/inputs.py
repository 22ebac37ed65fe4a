"""Generated samples and labels, of any size, for the features that everything.py times."""

import numpy as np


def images(count, side=28):
    """Three classes, each bright in its own rows."""
    labels = np.arange(count) % 3
    pixels = np.random.default_rng(0).integers(100, size=(count, side, side), dtype=np.uint8)
    for label in range(3):
        pixels[label::3, label * side // 3 : (label + 1) * side // 3] += 100
    return pixels, labels


def small_images(count):
    return images(count, side=8)


def table(count, columns=20):
    labels = np.arange(count) % 3
    return np.random.default_rng(0).normal(labels[:, None], size=(count, columns)).round(4), labels


def sentences(count):
    labels = np.arange(count) % 2
    words = np.random.default_rng(0).zipf(1.3, size=(count, 12)) % 5000 + labels[:, None]
    return [" ".join(f"word{number}" for number in row) for row in words.tolist()], labels


def wide_table(columns):
    return table(1000, columns)


def quantities(count):
    rows = table(count)[0]
    return rows, rows[:, :2] * rows[:, 2:4]


def several_labels(count):
    rows = table(count)[0]
    return rows, (rows[:, :4] > 1).astype(int)


def series(count, steps=48):
    labels = np.arange(count) % 3
    return np.random.default_rng(0).normal(labels[:, None, None], size=(count, steps, 3)) * [1, 50, 20], labels


def symbols(steps):
    """256 sequences of one-hot steps."""
    drawn = np.random.default_rng(0).integers(8, size=(256, steps))
    return drawn[..., None] == np.arange(8), drawn[:, 0] % 2

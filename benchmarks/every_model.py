"""Every model with its defaults: accuracy and hardware cost, or the time of a training step and of a prediction."""

import argparse
import time

import numpy as np
from harness import duration

import ketformer as kf
from ketformer.estimators.named import estimator_named
from ketformer.estimators.registry import MODELS

SEEDS = range(3)
REVIEWS = ("yelp", "imdb", "amazon")


def seconds(call):
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def accuracy(name, data):
    models = [estimator_named(name)(random_state=seed, verbose=False).fit(data.x_train, data.y_train) for seed in SEEDS]
    return models[0], f"{100 * np.mean([model.score(data.x_test, data.y_test) for model in models]):.1f}"


def on_images(names):
    binary, digits = kf.load_dataset("mnist", classes=[0, 1], train_per_class=512), kf.load_dataset("digits")
    yield "Model", "MNIST 0, 1", "digits", "Qubits", "CNOTs", "Circuits"
    for name in names:
        (model, score), digits_score = accuracy(name, binary), accuracy(name, digits)[1]
        cost = kf.cost(model, binary.x_test[:32]) if model.recipe.noises else None
        counts = (cost.qubits, cost.two_qubit_gates, cost.circuits_per_prediction) if cost else [None] * 3
        yield f"`{name}`", score, digits_score, *("" if count is None else f"{count:,}" for count in counts)


def on_text(names):
    reviews = [kf.load_dataset(data) for data in REVIEWS]
    yield "Model", *REVIEWS
    for name in (name for name in names if MODELS[name].takes_text):
        yield f"`{name}`", *(accuracy(name, data)[1] for data in reviews)


def times(name, data):
    """`fit` continues with the same sizes and tokenizer, for about a third of a second after it has compiled."""
    model = estimator_named(name)(batch_size=32, warm_start=True, random_state=0, verbose=False)
    model.prepare(data.x_train, data.y_train)
    samples, labels = data.x_train[:512], data.y_train[:512]

    def step(epochs):
        return seconds(lambda: model.set_params(epochs=epochs).fit(samples, labels)) / (16 * epochs)

    epochs = max(4, round(0.02 / min(step(1), step(4))))
    training = min(step(epochs), step(epochs))
    many = np.concatenate([samples] * 16)
    prediction = min(seconds(lambda: model.predict(many)) for _ in range(3)) / len(many)
    return duration(training), duration(prediction)


def speed(names):
    digits = kf.load_dataset("digits")
    yield "Model", "Training step", "Prediction"
    for name in names:
        yield f"`{name}`", *times(name, digits)


def main():
    tables = {"images": on_images, "text": on_text, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("models", nargs="*", default=list(MODELS))
    arguments = parser.parse_args()
    for row in tables[arguments.table](arguments.models):
        print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()

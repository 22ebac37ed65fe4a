"""Every model with its defaults: accuracy, hardware cost, and the time of a training step and of a prediction."""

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
    models = [
        estimator_named(name)(random_state=seed, verbose=False).fit(data.x_train, data.y_train) for seed in SEEDS
    ]
    return models[0], f"{100 * np.mean([model.score(data.x_test, data.y_test) for model in models]):.1f}"


def speed(model, samples, labels):
    """`fit` goes on with the same sizes and tokenizer, for about a third of a second after it has compiled."""
    model, samples, labels = model.set_params(batch_size=32, warm_start=True), samples[:512], labels[:512]

    def step(epochs):
        return seconds(lambda: model.set_params(epochs=epochs).fit(samples, labels)) / (16 * epochs)

    epochs = max(4, round(0.02 / min(step(4), step(4))))
    training = min(step(epochs), step(epochs))
    many = np.concatenate([samples] * 16)
    prediction = min(seconds(lambda: model.predict(many)) for _ in range(4)) / len(many)
    return duration(training), duration(prediction)


def on_images(names):
    binary, digits = kf.load_dataset("mnist", classes=[0, 1], train_per_class=512), kf.load_dataset("digits")
    yield "Model", "MNIST 0, 1", "digits", "Qubits", "CNOTs", "Circuits", "Step", "Prediction", "Step, 10 classes"
    for name in names:
        (model, score), (of_ten, digits_score) = accuracy(name, binary), accuracy(name, digits)
        cost = kf.cost(model, binary.x_test[:32]) if model.noises else None
        counts = (cost.qubits, cost.two_qubit_gates, cost.circuits_per_prediction) if cost else [None] * 3
        times = *speed(model, binary.x_train, binary.y_train), speed(of_ten, digits.x_train, digits.y_train)[0]
        yield f"`{name}`", score, digits_score, *("" if count is None else f"{count:,}" for count in counts), *times


def on_text(names):
    reviews = [kf.load_dataset(data) for data in REVIEWS]
    yield "Model", *REVIEWS, "Step", "Prediction"
    for name in (name for name in names if MODELS[name].takes_text):
        models, scores = zip(*(accuracy(name, data) for data in reviews), strict=True)
        yield f"`{name}`", *scores, *speed(models[0], reviews[0].x_train, reviews[0].y_train)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["images", "text"])
    parser.add_argument("models", nargs="*", default=list(MODELS))
    arguments = parser.parse_args()
    for row in (on_images if arguments.kind == "images" else on_text)(arguments.models):
        print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()

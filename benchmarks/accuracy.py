"""Last-epoch test accuracy of the defaults, beside their controls and classical models on the same features.

It prints the tables of docs/accuracy.md. Name some of them to run those alone.
"""

import argparse
import time
from functools import partial

import numpy as np
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.model_selection import train_test_split

import ketformer as kf
from ketformer.data import Dataset
from ketformer.studies.baselines import fit_baseline
from ketformer.studies.papers import eqsam

SEEDS, PAPER_SEEDS = range(3), range(10)
SHOTS = 1000, 10_000, 100_000
FULL = "mnist", "fashion-mnist"
SMALL = "pathmnist", "dermamnist", "retinamnist", "bloodmnist", "organamnist", "cifar10"
MODELS = {
    "EQSAM": (kf.EQSAMClassifier, {"entangle": False}),
    "PGKET": (kf.PGKETClassifier, {"uniform_attention": True}),
}
LARGER = {
    "mnist": {"n_qubits": 10, "n_tokens": 4, "epochs": 12, "learning_rate": 0.02, "input_noise": 0.17},
    "fashion-mnist": {"n_tokens": 16, "epochs": 14, "learning_rate": 0.02, "input_noise": 0.03},
}
COLUMNS = "model", "control", "logistic regression", "SVM", "calibration error", "seconds"


def tables():
    for name, load in {"iris": load_iris, "breast cancer": load_breast_cancer}.items():
        X, y = load(return_X_y=True)
        x_train, x_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
        yield Dataset(name, x_train, y_train, x_test, y_test)
    data = kf.load_dataset("digits")
    yield Dataset("digits", data.x_train.reshape(-1, 64), data.y_train, data.x_test.reshape(-1, 64), data.y_test)


def calibration_error(confidence, is_right, n_bins=15):
    """The gap between confidence and accuracy in equal bins of confidence, weighted by their samples."""
    bins = np.minimum(confidence * n_bins, n_bins - 1).astype(int)
    return np.abs(np.bincount(bins, confidence - is_right)).sum() / len(bins)


def accuracy(model, data):
    return 100 * model.score(data.x_test, data.y_test)


def measured(model, data):
    """Fit, and return the accuracy, the calibration error and the fit's seconds."""
    began = time.perf_counter()
    model.fit(data.x_train, data.y_train)
    seconds, chances = time.perf_counter() - began, model.predict_proba(data.x_test)
    is_right = model.classes_[chances.argmax(1)] == data.y_test
    return 100 * is_right.mean(), calibration_error(chances.max(1), is_right), seconds


def compared(name, data, seeds):
    """`COLUMNS` as means over the seeds, and the first seed's model. The baselines draw no random numbers."""
    classifier, control = MODELS[name]
    models = [classifier(random_state=seed, verbose=False) for seed in seeds]
    own, *rest = np.mean([measured(model, data) for model in models], 0)
    controlled = np.mean([measured(clone(model).set_params(**control), data)[0] for model in models])
    baselines = (fit_baseline(kind, data, seed=0, features_of=models[0]) for kind in ("logistic", "svm"))
    return [own, controlled, *(accuracy(baseline, data) for baseline in baselines), *rest], models[0]


def print_row(label, row, formats=(".2f", ".2f", ".2f", ".2f", ".3f", ".0f")):
    print(f"| {label} | {' | '.join(map(format, row, formats))} |", flush=True)


def print_hardware(model, data):
    print(f"    {model.sizes_}\n    {kf.cost(model, data.x_test[:32])}")
    for shots in SHOTS:
        print(f"    {shots:,} shots: {accuracy(model.set_params(backend=kf.backends.Noisy(shots=shots)), data):.2f}")


def defaults(data_sets, on_hardware=()):
    print_row("", COLUMNS, [""] * len(COLUMNS))
    for name in MODELS:
        rows = []
        for data in data_sets:
            row, model = compared(name, data, SEEDS)
            rows.append(row)
            print_row(f"{name}, {data.name}", row)
            if data.name in on_hardware:
                print_hardware(model, data)
        print_row(f"{name}, mean", np.mean(rows, 0))


def paper():
    """Each seed draws its own 512 training and 128 test images a class."""
    print_row("", COLUMNS, [""] * len(COLUMNS))
    rows = []
    for label, (name, n_classes) in eqsam.TASKS.items():
        draw = partial(kf.load_dataset(name).draw, classes=range(n_classes), train_per_class=512, test_per_class=128)
        own, models = zip(*(compared("EQSAM", draw(random_state=seed), [seed]) for seed in PAPER_SEEDS), strict=True)
        rows.append(own)
        print_row(label, np.mean(own, 0))
    print_row("mean", np.mean(rows, (0, 1)))
    print(f"    standard error of the mean: {np.mean(rows, 0)[:, 0].std(ddof=1) / len(PAPER_SEEDS) ** 0.5:.2f}")
    print_hardware(models[0], draw(random_state=PAPER_SEEDS[0]))


def larger():
    print_row("", ("model", *COLUMNS[-2:]), [""] * 3)
    for name, settings in LARGER.items():
        data = kf.load_dataset(name)
        models = [kf.EQSAMClassifier(**settings, random_state=seed, verbose=False) for seed in SEEDS]
        print_row(f"{name}, {settings}", np.mean([measured(model, data) for model in models], 0), (".2f", ".3f", ".0f"))
        print_hardware(models[0], data)


PARTS = {
    "full": lambda: defaults([*map(kf.load_dataset, FULL)], on_hardware=FULL),
    "paper": paper,
    "small": lambda: defaults([*map(kf.load_dataset, SMALL), *tables()], on_hardware=("iris", "digits")),
    "text": lambda: defaults([*map(kf.load_dataset, ("yelp", "imdb", "amazon"))]),
    "larger": larger,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parts = parser.parse_args().parts
    if unknown := set(parts) - PARTS.keys():
        parser.error(f"unknown parts {sorted(unknown)}; the parts are: {', '.join(PARTS)}")
    for part in parts or PARTS:
        print(f"\n{part}")
        PARTS[part]()

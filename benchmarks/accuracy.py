"""Last-epoch test scores of the defaults, beside their ablations and classical models on the same features.

It prints the tables of docs/accuracy.md that are about images and text. Name some of them to run those alone.
"""

import argparse
import time
from functools import partial

import numpy as np
from sklearn.base import clone

import ketformer as kf
from ketformer.studies.baselines import fit_baseline
from ketformer.studies.papers import eqsam
from ketformer.tasks import Classification

PAPER_SEEDS = range(10)
SHOTS = 1000, 10_000, 100_000
DATA = {
    "full": ("mnist", "fashion-mnist"),
    "small": ("pathmnist", "dermamnist", "retinamnist", "bloodmnist", "organamnist", "cifar10", "digits"),
    "text": ("yelp", "imdb", "amazon"),
}
COSTED = "mnist", "fashion-mnist", "digits"
MODELS = {
    "EQSAM": (kf.EQSAMClassifier, {"entangle": False}),
    "PGKET": (kf.PGKETClassifier, {"uniform_attention": True}),
}
COLUMNS = {
    "Model": ".2f",
    "Ablation": ".2f",
    "Logistic": ".2f",
    "SVM": ".2f",
    "Log loss": ".3f",
    "Logistic's": ".3f",
    "ECE": ".3f",
    "Logistic's ECE": ".3f",
    "Seconds": ".0f",
}


def accuracy(model, data):
    return 100 * model.score(data.x_test, data.y_test)


def scores(model, data):
    found = Classification.of(data.y_train).measure(data.y_test, model.predict_proba(data.x_test))
    return 100 * found["accuracy"], found["log_loss"], found["calibration_error"]


def fitted_scores(model, data):
    began = time.perf_counter()
    model.fit(data.x_train, data.y_train)
    seconds = time.perf_counter() - began
    return *scores(model, data), seconds


def compared(name, data, seeds, left_out):
    """`COLUMNS` as means over the seeds, and the first seed's model. The baselines draw no random numbers."""
    classifier, ablation = MODELS[name]
    models = [classifier(random_state=seed, verbose=False) for seed in seeds]
    by_seed = np.array([fitted_scores(model, data) for model in models])
    own, loss, error, seconds = by_seed.mean(0)
    if len(models) > 1:
        print(f"    by seed: {by_seed[:, 0].round(2)}, in {by_seed[:, -1].round()} s", flush=True)
    ablated, svm, logistic = np.nan, np.nan, [np.nan] * 3
    if "ablations" not in left_out:
        repeated = models if len(data.y_train) < 10_000 else models[:1]
        ablated = np.mean([fitted_scores(clone(model).set_params(**ablation), data)[0] for model in repeated])
    if "baselines" not in left_out:
        baseline = partial(fit_baseline, data=data, seed=0, features_of=models[0])
        logistic, svm = scores(baseline("logistic"), data), accuracy(baseline("svm"), data)
    return [own, ablated, logistic[0], svm, loss, logistic[1], error, logistic[2], seconds], models[0]


def print_row(label, row):
    cells = ("" if np.isnan(value) else format(value, spec) for value, spec in zip(row, COLUMNS.values(), strict=True))
    print(f"| {label} | {' | '.join(cells)} |", flush=True)


def print_cost(model, data):
    print(f"    {model.sizes_}\n    {kf.cost(model, data.x_test[:32])}")
    for shots in SHOTS:
        print(f"    {shots:,} shots: {accuracy(model.set_params(backend=kf.backends.Noisy(shots=shots)), data):.2f}")


def defaults(data_names, n_seeds, left_out):
    for name in MODELS:
        rows = []
        for data in map(kf.load_dataset, data_names):
            row, model = compared(name, data, range(n_seeds), left_out)
            rows.append(row)
            print_row(f"{name}, {data.name}", row)
            if data.name in COSTED and "costs" not in left_out:
                print_cost(model, data)
        print_row(f"{name}, mean", np.mean(rows, 0))


def paper(left_out):
    """Each seed draws its own 512 training and 128 test images a class."""
    rows = []
    for label, (name, n_classes) in eqsam.TASKS.items():
        draw = partial(kf.load_dataset(name).draw, classes=range(n_classes), train_per_class=512, test_per_class=128)
        runs = (compared("EQSAM", draw(random_state=seed), [seed], left_out) for seed in PAPER_SEEDS)
        own, models = zip(*runs, strict=True)
        rows.append(own)
        print_row(label, np.mean(own, 0))
    print_row("mean", np.mean(rows, (0, 1)))
    print(f"    standard error of the mean: {np.mean(rows, 0)[:, 0].std(ddof=1) / len(PAPER_SEEDS) ** 0.5:.2f}")
    if "costs" not in left_out:
        print_cost(models[0], draw(random_state=PAPER_SEEDS[0]))


if __name__ == "__main__":
    known = [*DATA, "paper"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(known)}, or the name of a data set")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--without", nargs="+", default=[], choices=["ablations", "baselines", "costs"])
    arguments = parser.parse_args()
    for part in arguments.parts or known:
        print(f"\n| {part} | {' | '.join(COLUMNS)} |")
        if part == "paper":
            paper(arguments.without)
        else:
            defaults(DATA.get(part, [part]), arguments.seeds, arguments.without)

"""The defaults on tables, by cross-validation, beside linear models and gradient boosting on the raw columns.

It prints the tables of docs/accuracy.md that are about tables. The files are looked for in $KETFORMER_DATA/tables.
"""

import argparse
import os
from contextlib import redirect_stderr
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn import datasets
from sklearn.base import is_classifier
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import balanced_accuracy_score, log_loss, r2_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ketformer as kf
from ketformer.data.splits import fold_numbers
from ketformer.studies.features import RawMatrix

N_FOLDS = 5
FILES = {  # each with its column of labels
    "Bank marketing": ("bank-additional.csv", "y"),
    "Breast cancer, original": ("breast-cancer-wisconsin.data", "11"),
    "Cleveland heart": ("cleveland-with-header.data", "(num) (the predicted attribute)"),
    "German credit": ("credit-g.arff", "class"),
    "E. coli": ("ecoli.data", "9"),
    "Pima diabetes": ("pima.csv", "9"),
}
BUNDLED = {
    "Iris": datasets.load_iris,
    "Wine": datasets.load_wine,
    "Breast cancer, diagnostic": datasets.load_breast_cancer,
    "Digits": datasets.load_digits,
}


def labelled_tables():
    for name, (file, label) in FILES.items():
        path = Path(os.environ.get("KETFORMER_DATA", "")) / "tables" / file
        if not path.exists():
            print(f"{name} is left out: there is no {path}.")
            continue
        with redirect_stderr(StringIO()):
            data = kf.load_dataset(path, label=label)
        yield name, pd.concat([data.x_train, data.x_test]), np.concatenate([data.y_train, data.y_test])
    for name, load in BUNDLED.items():
        yield name, *load(return_X_y=True)


def contestants(kind, linear, boosting, **settings):
    ours = {name: getattr(kf, name + kind)(random_state=0, verbose=False, **settings) for name in ("EQSAM", "PGKET")}
    return ours | {
        "Linear": make_pipeline(RawMatrix(), StandardScaler(), linear.set_params(**settings)),
        "Boosting": make_pipeline(RawMatrix(), boosting.set_params(random_state=0, **settings)),
    }


def classifiers(**settings):
    return contestants("Classifier", LogisticRegression(max_iter=1000), HistGradientBoostingClassifier(), **settings)


def held_out_answers(model, X, y):
    folds = PredefinedSplit(fold_numbers(X, y if is_classifier(model) else None, N_FOLDS))
    return cross_val_predict(model, X, y, cv=folds, method="predict_proba" if is_classifier(model) else "predict")


def print_row(label, *cells):
    print(f"| {' | '.join([label, *cells])} |", flush=True)


def classification():
    models, losses, accuracies = classifiers(), [], []
    print_row("Log loss, then accuracy", *models, *models)
    for name, X, y in labelled_tables():
        answers = [held_out_answers(model, X, y) for model in models.values()]
        losses.append([log_loss(y, each) for each in answers])
        accuracies.append([100 * np.mean(np.unique(y)[each.argmax(1)] == y) for each in answers])
        print_row(name, *map("{:.3f}".format, losses[-1]), *map("{:.1f}".format, accuracies[-1]))
    ratios = np.array(losses) / np.array(losses)[:, [list(models).index("Linear")]]
    print_row("Mean", *map("{:.2f}".format, gmean(ratios)), *map("{:.2f}".format, np.mean(accuracies, 0)))
    print_row("Worst", *map("{:.2f}".format, ratios.max(0)))


def regression():
    models = contestants("Regressor", Ridge(), HistGradientBoostingRegressor())
    problems = {
        "Diabetes": datasets.load_diabetes(return_X_y=True),
        "Friedman 1": datasets.make_friedman1(2000, noise=0.5, random_state=0),
    }
    print_row("R²", *models)
    for name, (X, y) in problems.items():
        print_row(name, *(f"{r2_score(y, held_out_answers(model, X, y)):.3f}" for model in models.values()))


def unbalanced():
    X, y = datasets.make_classification(4000, n_informative=5, n_clusters_per_class=1, weights=[0.95], random_state=0)
    print_row("Balanced accuracy", *classifiers())
    for weight in (None, "balanced"):
        answers = (held_out_answers(model, X, y) for model in classifiers(class_weight=weight).values())
        scores = (100 * balanced_accuracy_score(y, each.argmax(1)) for each in answers)
        print_row(f"`class_weight={weight!r}`", *map("{:.1f}".format, scores))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (classification, regression, unbalanced)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts)
    chosen = parser.parse_args().part
    for part in [chosen] if chosen else parts:
        parts[part]()

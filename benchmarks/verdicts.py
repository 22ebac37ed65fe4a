"""How often a study's verdicts and intervals are right: `python benchmarks/verdicts.py [simulated|folds]`.

"simulated" draws predictions whose true accuracy is known. "folds" trains quick estimators on tables with random
labels, where the folds' overlapping training sets matter. Both go through the code that reports use.
"""

import sys
from itertools import product

import numpy as np
from scipy.stats import norm
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.tree import ExtraTreeClassifier

from ketformer.data.splits import fold_numbers
from ketformer.studies.predictions import Predictions
from ketformer.studies.statistics import SIGNIFICANCE, difference, estimate, holm

PAIRS = [(0, 1), *product((0, 1), range(2, 6))]  # two models, with each other and with four baselines
ACCURACY, GAP = 0.8, 0.05
# Of the variance of a sample's difficulty: common to all models, a model's own, and a seed's own.
# Two models then disagree on 14 % of the samples, and two seeds of one model on 10 %.
SHARES = np.array([0.8, 0.1, 0.1])


def simulated_scores(generator, accuracies, n_samples, n_seeds, luck, positives=0.5, metric="accuracy"):
    """For each model, its score by seed. `luck` is the standard deviation of a training's own accuracy."""
    truth, common = (generator.random(n_samples) < positives).astype(int), generator.standard_normal(n_samples)
    models, weights = [], np.sqrt(SHARES)
    for accuracy in accuracies:
        own, by_seed = generator.standard_normal(n_samples), generator.standard_normal((n_seeds, n_samples))
        spread = luck / norm.pdf(norm.ppf(accuracy))
        skill = norm.ppf(accuracy) * np.hypot(1, spread) + spread * generator.standard_normal((n_seeds, 1))
        is_right = weights[0] * common + weights[1] * own + weights[2] * by_seed < skill
        predictions = (Predictions(truth, np.where(each, truth, 1 - truth), np.arange(n_samples)) for each in is_right)
        models.append({seed: each.score(metric) for seed, each in enumerate(predictions)})
    return models


def judged(models, pairs, truth):
    """For equally good models: whether any verdict is false, and the shares of intervals that cover the truth."""
    gaps = [difference(models[one], models[other]) for one, other in pairs]
    means = [estimate(list(model.values()), 1) for model in models]
    is_false = min(holm([gap.p_value for gap in gaps])) < SIGNIFICANCE
    return is_false, np.mean([m.low <= truth <= m.high for m in means]), np.mean([g.low <= 0 <= g.high for g in gaps])


def error_rates(n_studies, **design):
    generator = np.random.default_rng(0)
    studies = (simulated_scores(generator, [ACCURACY] * 6, **design) for _ in range(n_studies))
    return np.mean([judged(models, PAIRS, ACCURACY) for models in studies], 0)


def power(n_studies, **design):
    """How often the first model is found better than a baseline that is `GAP` worse."""
    generator, found = np.random.default_rng(1), []
    for _ in range(n_studies):
        models = simulated_scores(generator, [ACCURACY + GAP] + [ACCURACY] * 5, **design)
        gaps = [difference(models[one], models[other]) for one, other in PAIRS]
        found.append(gaps[1].value > 0 and holm([gap.p_value for gap in gaps])[1] < SIGNIFICANCE)
    return np.mean(found)


def print_row(label, shares):
    print(f"| {label} | {' | '.join(f'{100 * share:.1f}' for share in shares)} |", flush=True)


def simulated():
    print("| Test samples, seeds, luck of training | False verdict | Mean covered | Difference covered | Gap found |")
    designs = [(1000, 5, 0.01), (1000, 5, 0), (1000, 5, 0.02), (1000, 10, 0.02), (1000, 3, 0.01), (75, 5, 0.01)]
    for n_samples, n_seeds, luck in designs:
        design = {"n_samples": n_samples, "n_seeds": n_seeds, "luck": luck}
        print_row(f"{n_samples:,}, {n_seeds}, {100 * luck:g}", [*error_rates(1000, **design), power(400, **design)])
    design = {"n_samples": 1000, "n_seeds": 5, "luck": 0.01, "positives": 0.05, "metric": "balanced_accuracy"}
    print_row("1,000 with 5 % positives, 5, 1", [*error_rates(1000, **design), power(400, **design)])


def cross_validated(estimator, samples, labels, numbers):
    folds = []
    for fold in range(numbers.max() + 1):
        test = numbers == fold
        predicted = estimator.fit(samples[~test], labels[~test]).predict(samples[test])
        folds.append(Predictions(labels[test], predicted, np.flatnonzero(test)))
    return Predictions.of_folds(folds).score("balanced_accuracy")


def folds(n_studies=200, n_samples=200, n_seeds=5):
    generator, outcomes = np.random.default_rng(0), []
    estimators = [
        *(KNeighborsClassifier(1), ExtraTreeClassifier(random_state=np.random.RandomState(0))),
        *(LinearDiscriminantAnalysis(), SVC(), GaussianNB()),
    ]
    pairs = [pair for pair in PAIRS if max(pair) < len(estimators)]
    for _ in range(n_studies):
        samples, labels = generator.standard_normal((n_samples, 8)), generator.integers(2, size=n_samples)
        numbers = [fold_numbers(samples, labels, 5, seed) for seed in range(n_seeds)]
        models = [{s: cross_validated(e, samples, labels, own) for s, own in enumerate(numbers)} for e in estimators]
        outcomes.append(judged(models, pairs, 0.5))
    print_row(f"{n_samples} rows with random labels, 5 folds, {n_seeds} seeds", np.mean(outcomes, 0))


if __name__ == "__main__":
    for part in sys.argv[1:] or ["simulated", "folds"]:
        {"simulated": simulated, "folds": folds}[part]()

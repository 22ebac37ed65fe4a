import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from ketformer.studies.influence import SENSITIVITIES
from ketformer.studies.predictions import Predictions
from ketformer.studies.statistics import difference, estimate, holm
from ketformer.tasks import TASKS

SIMULATION = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "verdicts.py"))


def with_errors(n_samples, wrong, n_seeds=5):
    truth = np.arange(n_samples) % 2
    predicted = np.where(np.isin(np.arange(n_samples), wrong), 1 - truth, truth)
    return dict.fromkeys(range(n_seeds), Predictions(truth, predicted, np.arange(n_samples)).score("accuracy"))


def test_equally_good_models_rarely_get_a_verdict_and_intervals_cover_the_truth():
    false_verdicts, *coverage = SIMULATION["error_rates"](200, n_samples=300, n_seeds=5, luck=0.02)
    assert false_verdicts <= 0.05
    assert min(coverage) >= 0.93


def test_five_points_on_a_thousand_samples_are_found():
    assert SIMULATION["power"](50, n_samples=1000, n_seeds=5, luck=0.01) >= 0.8


def test_a_perfect_score_has_the_exact_binomial_interval():
    found = estimate(list(with_errors(75, []).values()), 1)
    assert found[1:] == pytest.approx(tuple(stats.binomtest(75, 75).proportion_ci()))


@pytest.mark.parametrize("n_wrong", [1, 3, 5, 7, 12])
def test_a_few_samples_decide_only_where_the_exact_mcnemar_test_does(n_wrong):
    gap = difference(with_errors(75, []), with_errors(75, range(n_wrong)))
    assert (gap.p_value < 0.05) == (stats.binomtest(0, n_wrong).pvalue < 0.05)


def test_seeds_with_test_samples_of_their_own_give_students_paired_interval():
    generator, values = np.random.default_rng(0), {}
    for name, errors in (("one", [1, 3, 2, 5]), ("other", [2, 2, 6, 7])):
        own = (np.arange(500)[:, None], generator.normal(size=(4, 500, 1)) / 100 + np.reshape(errors, (4, 1, 1)))
        runs = (Predictions(0.0 * own[0], each, own[0][:, 0] + 500 * seed) for seed, each in enumerate(own[1]))
        values[name] = {seed: run.score("mae") for seed, run in enumerate(runs)}
    expected = stats.ttest_rel(*([score.value for score in scores.values()] for scores in values.values()))
    gap = difference(*values.values())
    assert gap[1:] == pytest.approx((*expected.confidence_interval(), expected.pvalue), rel=1e-3)


def test_one_training_gives_no_p_value_but_one_seed_of_folds_gives_the_corrected_t_test():
    assert difference(with_errors(75, [], 1), with_errors(75, range(30), 1)).p_value is None
    errors, noise = np.array([1.0, 4, 2, 6, 3]), np.random.default_rng(0).normal(size=(400, 1)) / 100
    folds = [Predictions(0 * noise, error + noise - noise.mean(), np.arange(400)) for error in errors]
    perfect = Predictions.of_folds([Predictions(noise, noise, np.arange(400))] * 5).score("mae")
    gap = difference({0: Predictions.of_folds(folds).score("mae")}, {0: perfect})
    t = errors.mean() / np.sqrt(errors.var(ddof=1) * (1 / 5 + 1 / 4))
    assert gap.p_value == pytest.approx(2 * stats.t.sf(t, 4), rel=0.01)


def test_holm_steps_down():
    assert holm([0.03, 0.01, 0.04, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def random_predictions(kind, generator, n=150):
    if kind == "regression":
        return Predictions(truth := generator.normal(size=(n, 2)), truth + generator.normal(size=(n, 2)))
    if kind == "multi-label":
        probabilities = generator.random((n, 3))
        return Predictions(generator.random((n, 3)) < probabilities**2, probabilities > 0.5, None, probabilities)
    probabilities = generator.dirichlet(np.arange(1, kind + 1), n)
    truth = generator.multinomial(1, probabilities).argmax(1)
    return Predictions(truth, probabilities.argmax(1), None, probabilities)


@pytest.mark.parametrize("kind", [2, 3, "multi-label", "regression"])
def test_influences_are_the_jackknife_values_of_the_tasks_own_metrics(kind):
    whole = random_predictions(kind, np.random.default_rng(0))
    arrays = whole.arrays().items()
    left = [Predictions(**{name: np.delete(array, row, 0) for name, array in arrays}) for row in range(150)]
    for metric in TASKS[whole.task].metrics.keys() & SENSITIVITIES.keys():
        without = np.array([each.measure(metric) for each in left])
        expected, found = without.mean() - without, whole.score(metric).influence
        assert np.linalg.norm(found - expected) < 0.06 * np.linalg.norm(expected), metric

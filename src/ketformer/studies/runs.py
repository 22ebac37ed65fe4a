"""One run: tune, train and score one model on one split. This is all that a worker does."""

import dataclasses
import platform
import time
import warnings
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import ThreadpoolController

from ketformer.backends import Noisy
from ketformer.data import Dataset
from ketformer.data.frames import take
from ketformer.estimators.classifier import Classifier
from ketformer.estimators.registry import classifier_named
from ketformer.interop import cost
from ketformer.studies.baselines import BASELINES, baseline_pipeline
from ketformer.studies.results import Failure, Record
from ketformer.studies.splits import with_pixel_noise
from ketformer.studies.study import Model, plain
from ketformer.studies.tuning import DEFAULT_SEARCH, best_settings, candidates

_SAMPLES_FOR_DETAILS = 32  # of each class for attention maps, and in all for hardware cost
_LARGEST_ATTENTION_MAP = 64 * 64

_thread_pools = cache(ThreadpoolController)


@dataclass
class Run:
    task: str
    label: str
    seed: int
    model: Model  # with all of its settings for this task
    baseline: str | None  # train this on the model's features, in place of the model
    pixel_noise: float
    tune: int
    wants_attention: bool
    wants_cost: bool

    def failed(self, message: str) -> Failure:
        return Failure(self.task, self.label, self.seed, message)


def build(model: Model, seed: int) -> Classifier:
    backend = Noisy(**model.noise) if model.noise else None
    return classifier_named(model.name)(**model.settings, backend=backend, random_state=seed, verbose=False)


@cache
def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("ketformer", "jax", "numba", "numpy", "scikit-learn")}
    machine = f"{platform.system()} {platform.machine()}, {jax.devices()[0].device_kind}"
    return {**libraries, "python": platform.python_version(), "machine": machine}


def _search(run: Run, estimator: Any) -> dict[str, Any]:
    if run.baseline:
        return {f"{run.baseline}__{name}": values for name, values in BASELINES[run.baseline].search.items()}
    free = estimator.get_params().keys() - run.model.settings.keys()
    return run.model.search or {name: values for name, values in DEFAULT_SEARCH.items() if name in free}


def _score(estimator: Any, samples: NDArray, labels: NDArray) -> tuple[float, float | None, NDArray]:
    """Accuracy, cross-entropy and the confusion matrix, all from one pass, since shots differ between passes."""
    classes = estimator.classes_
    truth, loss = np.searchsorted(classes, labels), None
    if hasattr(estimator, "predict_proba"):
        chances = estimator.predict_proba(samples).astype(float)
        predicted = chances.argmax(1)
        loss = float(-np.log(np.maximum(chances[np.arange(len(truth)), truth], np.finfo(np.float32).tiny)).mean())
    else:
        predicted = np.searchsorted(classes, estimator.predict(samples))
    confusion = np.bincount(truth * len(classes) + predicted, minlength=len(classes) ** 2).reshape(len(classes), -1)
    return float(np.mean(predicted == truth)), loss, confusion


def _mean_attention(classifier: Classifier, split: Dataset) -> list | None:
    chosen = [np.flatnonzero(split.y_test == label)[:_SAMPLES_FOR_DETAILS] for label in classifier.classes_]
    n_tokens = classifier.tokenizer_.token_shape[0]
    if not hasattr(classifier, "attention") or n_tokens**2 > _LARGEST_ATTENTION_MAP or not all(map(len, chosen)):
        return None
    maps = classifier.attention(take(split.x_test, np.concatenate(chosen))).astype(float)
    return [own.mean(0).round(4).tolist() for own in np.split(maps, np.cumsum(list(map(len, chosen)))[:-1])]


def _add_details(record: Record, run: Run, classifier: Classifier, split: Dataset) -> None:
    """What a baseline does not have."""
    history = classifier.history_
    record.settings, record.noise = plain(run.model.settings | record.tuned | classifier.sizes_), run.model.noise
    record.curves = {"train_accuracy": history.accuracy, "train_loss": history.loss}
    if classifier.patience is None:  # under shots each pass differs, so end on the one that is reported
        record.curves["test_accuracy"] = [*history.validation_accuracy[:-1], record.test_accuracy]
        record.curves["test_loss"] = history.validation_loss
    if run.wants_attention:
        record.attention = _mean_attention(classifier, split)
    if run.wants_cost:
        try:
            record.cost = plain(dataclasses.asdict(cost(classifier, split.x_test[:_SAMPLES_FOR_DETAILS])))
        except (ImportError, ValueError, MemoryError) as error:  # the scores stand without it
            record.why_no_cost = str(error)


def _measure(run: Run, split: Dataset) -> Record:
    classifier = build(run.model, run.seed)
    estimator = baseline_pipeline(run.baseline, classifier, run.seed) if run.baseline else classifier
    tuned = {}
    if run.tune:
        options = candidates(_search(run, estimator), run.tune, run.seed)
        tuned = best_settings(estimator, options, split.x_train, split.y_train, run.seed)
        estimator.set_params(**tuned)

    # Early stopping would choose an epoch by whatever it watches, so it must not watch the test split.
    watches_test = not run.baseline and classifier.patience is None
    watched: dict[str, Any] = {"validation_data": (split.x_test, split.y_test)} if watches_test else {}
    began = time.perf_counter()
    estimator.fit(split.x_train, split.y_train, **watched)
    seconds = time.perf_counter() - began

    train_accuracy, train_loss, _ = _score(estimator, split.x_train, split.y_train)
    test_accuracy, test_loss, confusion = _score(estimator, split.x_test, split.y_test)
    record = Record(
        task=run.task,
        label=run.label,
        seed=run.seed,
        tuned={name.rpartition("__")[2]: value for name, value in tuned.items()},
        train_accuracy=train_accuracy,
        test_accuracy=test_accuracy,
        train_loss=train_loss,
        test_loss=test_loss,
        n_parameters=(
            int(BASELINES[run.baseline].n_parameters(estimator[-1]))
            if run.baseline
            else sum(np.size(leaf) for leaf in jax.tree.leaves(classifier.model_))
        ),
        fit_seconds=round(seconds, 3),
        confusion=confusion.tolist(),
        versions=_versions(),
    )
    if not run.baseline:
        _add_details(record, run, classifier, split)
    return record


def execute(run: Run, split: Dataset) -> Record | Failure:
    """BLAS gets one thread, because its sums depend on their number, and workers fill the cores already."""
    try:
        with _thread_pools().limit(limits=1), warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # a baseline has a fixed budget, as a model has
            return _measure(run, with_pixel_noise(split, run.pixel_noise, run.seed))
    except Exception as error:  # the other runs go on
        return run.failed(f"{type(error).__name__}: {error}")

"""One run: tune, train and score one estimator on one split. This is all that a worker does."""

import json
import platform
import time
import warnings
from dataclasses import dataclass
from functools import cache, partial
from importlib.metadata import version
from typing import Any, NamedTuple

import jax
import numpy as np
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import ThreadpoolController

from ketformer.data import Dataset
from ketformer.data.targets import CLASSIFICATION
from ketformer.estimators.estimator import Estimator
from ketformer.recipes.spec import Summary
from ketformer.studies import details
from ketformer.studies.ablations import TWIN, fit_twin
from ketformer.studies.baselines import BASELINES, fit_baseline
from ketformer.studies.description import describe
from ketformer.studies.entries import Model, Settings
from ketformer.studies.features import with_readable_samples
from ketformer.studies.models import build, noises_of, own_settings
from ketformer.studies.predictions import predict
from ketformer.studies.results import Failure, Record
from ketformer.studies.splits import DataRecord, Split, with_pixel_noise
from ketformer.studies.tuning import DEFAULT_SEARCH, best_settings, candidates
from ketformer.tasks import TASKS, Classification

_thread_pools = cache(ThreadpoolController)


@dataclass(kw_only=True)
class Run:
    task: str
    label: str
    seed: int
    fold: int
    model: Model | None  # with all of its settings for this task; None for a baseline on the raw data
    stand_in: str | None  # a baseline or the twin, to train in place of the model
    matched: Settings  # what a baseline takes over from the models: their class weights and augmentation
    data: DataRecord
    pixel_noise: float
    tune: int
    wants_attention: bool
    wants_cost: bool
    wants_model: bool = False

    @property
    def place(self) -> tuple[str, int, int]:
        """Its key among the splits."""
        return self.task, self.seed, self.fold

    @property
    def recipe(self) -> str:
        """The same for runs that train the same thing, whatever their labels and samples."""
        model = self.model and [self.model.name, self.model.estimator, self.model.settings, self.model.noise]
        return json.dumps(describe([model, self.stand_in, self.matched]), sort_keys=True)

    def failed(self, message: str) -> Failure:
        return Failure(self.task, self.label, self.seed, message, self.fold if self.data.n_folds > 1 else None)


class Finished(NamedTuple):
    record: Record
    model_file: bytes | None = None


Outcome = Finished | Failure


@cache
def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("ketformer", "jax", "numba", "numpy", "scikit-learn")}
    machine = f"{platform.system()} {platform.machine()}, {jax.devices()[0].device_kind}"
    return {**libraries, "python": platform.python_version(), "machine": machine}


def _search(run: Run, model: Any) -> dict[str, Any]:
    if run.model is None or run.stand_in in BASELINES:
        return BASELINES[str(run.stand_in)].search
    default = DEFAULT_SEARCH if isinstance(model, Estimator) else {}
    return run.model.search or {name: values for name, values in default.items() if name not in own_settings(run.model)}


def _can_watch_test(estimator: Estimator, data: Dataset) -> bool:
    """Early stopping and callbacks could choose an epoch by what they watch, so they never see the test split."""
    knows_every_class = data.task != CLASSIFICATION or np.isin(data.y_test, data.y_train).all()
    return estimator.recipe.patience is None and not estimator.callbacks and bool(knows_every_class)


def _fit(run: Run, whole: Dataset, sized_for: Summary | None, tuned: Settings, data: Dataset) -> Any:
    """`data` is `whole`, or in tuning a fold of it. `sized_for` gives a fold the sizes that `whole` will get."""
    model: Any = run.model and build(run.model, data.task, run.seed)
    if run.stand_in in BASELINES:
        like: dict[str, Any] = {"features_of": model, "sized_for": sized_for, "whole": whole} | run.matched
        return fit_baseline(run.stand_in, data, seed=run.seed, tuned=tuned, **like)
    model.set_params(**tuned)
    if run.stand_in == TWIN:
        return fit_twin(model, data, sized_for)
    if not isinstance(model, Estimator):
        (model := with_readable_samples(model, data.x_train)).fit(data.x_train, data.y_train)
        return model
    watched = (data.x_test, data.y_test) if data is whole and _can_watch_test(model, data) else None
    return model.fit(data.x_train, data.y_train, validation_data=watched, sized_for=sized_for)


def _measure(run: Run, data: Dataset) -> Finished:
    tuned: Settings = {}
    if run.tune:
        model = run.model and build(run.model, data.task, run.seed)
        sized_for = model.resolve(data.x_train, data.y_train).data if isinstance(model, Estimator) else None
        options = candidates(_search(run, model), run.tune, run.seed)
        tuned = best_settings(partial(_fit, run, data, sized_for), options, data, run.data.metric, run.seed)
    began = time.perf_counter()
    fitted = _fit(run, data, None, tuned, data)
    seconds = time.perf_counter() - began

    is_single = data.task == CLASSIFICATION
    task = Classification(np.array(run.data.classes)) if is_single else TASKS[data.task].of(data.y_train)
    train = predict(fitted, data.x_train, data.y_train, task)
    test = predict(fitted, data.x_test, data.y_test, task, data.test_rows)
    record = Record(
        task=run.task,
        label=run.label,
        seed=run.seed,
        fold=run.fold,
        tuned=describe(tuned),
        scores={
            f"{name}_{k}": v for name, own in (("train", train), ("test", test)) for k, v in own.measure_all().items()
        },
        n_parameters=details.n_parameters(fitted),
        fit_seconds=round(seconds, 3),
        confusion=test.confusion(len(run.data.classes)).tolist() if is_single else None,
        versions=_versions(),
        predictions=test,
    )
    if run.model is None or run.stand_in:
        record.matched = describe(run.matched)
        return Finished(record)
    record.settings, record.noise = describe(run.model.settings | tuned), describe(run.model.noise)
    if not isinstance(fitted, Estimator):
        record.why_no_model = "only ketformer's estimators have a model file." if run.wants_model else None
        return Finished(record)
    details.add_training(record, fitted)
    if run.wants_attention and is_single:
        record.attention = details.mean_attention(fitted, data, run.data.classes)
    if run.wants_cost and noises_of(fitted):
        details.add_cost(record, fitted, data)
    return Finished(record, details.model_file(record, fitted) if run.wants_model else None)


def execute(run: Run, split: Split) -> Outcome:
    """BLAS gets one thread, because its sums depend on their number, and workers fill the cores already."""
    try:
        with _thread_pools().limit(limits=1), warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # a baseline has a fixed budget, as a model has
            return _measure(run, with_pixel_noise(split.dataset(), run.pixel_noise, run.seed))
    except Exception as error:  # the other runs continue
        return run.failed(f"{type(error).__name__}: {error}")

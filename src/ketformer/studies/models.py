"""Make a study's models into estimators, and check their settings before anything runs."""

import dataclasses
from dataclasses import replace
from typing import Any

from sklearn.base import clone, is_classifier, is_regressor

from ketformer.backends import Backend, Exact, Noisy
from ketformer.data.targets import REGRESSION
from ketformer.estimators.estimator import Estimator
from ketformer.estimators.named import estimator_named
from ketformer.studies.baselines import BASELINES
from ketformer.studies.description import given_parameters
from ketformer.studies.entries import Model
from ketformer.studies.study import SWEPT_IN_THE_DATA, Case, Study

_NOISES = [field.name for field in dataclasses.fields(Noisy) if field.repr]
_SET_BY_THE_STUDY = {"random_state", "verbose", "backend", "warm_start", "checkpoint"}


def _unconfigured(model: Model, task: str) -> Any:
    if model.estimator is None:
        if model.name in BASELINES:
            raise ValueError(f"Every study includes the baselines, so leave {model.name!r} out of its models.")
        return estimator_named(model.name, task)()
    if isinstance(model.estimator, dict):
        raise ValueError(f"{model.label} is only described in a stored study. To resume, pass the estimator again.")
    is_wrong = is_classifier if task == REGRESSION else is_regressor
    if hasattr(model.estimator, "__sklearn_tags__") and is_wrong(model.estimator):
        raise ValueError(f"{model.label} cannot do {task}.")
    return clone(model.estimator)


def build(model: Model, task: str, seed: int) -> Any:
    """The seed replaces every `random_state`, so that the seeds show the luck of training."""
    estimator = _unconfigured(model, task).set_params(**model.settings)
    if isinstance(estimator, Estimator):
        estimator.set_params(
            verbose=False, checkpoint=None, **({"backend": Noisy(**model.noise)} if model.noise else {})
        )
    return estimator.set_params(
        **{name: seed for name in estimator.get_params() if name.split("__")[-1] == "random_state"}
    )


def _settings_of(estimator: Any) -> list[str]:
    return [name for name in estimator.get_params() if name not in _SET_BY_THE_STUDY]


def _takes(estimator: Any, setting: str) -> bool:
    return setting in _settings_of(estimator) or (
        setting.startswith("module__") and hasattr(estimator, "module_settings")
    )


def noises_of(estimator: Any) -> frozenset[str]:
    """Empty for a classical model."""
    return estimator.recipe_class.noises if isinstance(estimator, Estimator) else frozenset()


def own_settings(model: Model) -> set[str]:
    """The names of those that the user chose."""
    return model.settings.keys() | ({} if model.estimator is None else given_parameters(model.estimator)).keys()


def on_case(study: Study, model: Model, case: Case, task: str) -> Model:
    """The model with all of its settings and noise for one task, and one value of a sweep."""
    estimator, own = _unconfigured(model, task), own_settings(model)
    settings = {name: value for name, value in study.settings.items() if _takes(estimator, name) and name not in own}
    settings, noise = settings | model.settings | case.task.settings.get(model.label, {}), model.noise
    if case.swept in _NOISES and noises_of(estimator):
        noise = noise | {case.swept: case.value}
    elif case.swept and _takes(estimator, case.swept):
        settings[case.swept] = case.value
    return replace(model, settings=settings, noise=noise)


def _check_model(study: Study, model: Model, task: str) -> None:
    estimator = _unconfigured(model, task)
    if unknown := [name for name in model.settings | model.search if not _takes(estimator, name)]:
        known = ", ".join(_settings_of(estimator))
        raise ValueError(f"{model.name} has no setting {unknown[0]!r} in a study. It has: {known}.")
    if unknown := [name for name in model.noise if name not in _NOISES]:
        raise ValueError(f"There is no noise named {unknown[0]!r}. The kinds are: {', '.join(_NOISES)}.")
    if model.search and not study.tune:
        raise ValueError(f"{model.label} has a search, so the study needs `tune`: how many candidates to try.")
    if any(
        isinstance(each, Backend) and not isinstance(each, Exact | Noisy) for each in estimator.get_params().values()
    ):
        raise ValueError(f"{model.label} would spend device time in every run. Study it under Noisy.from_device.")
    try:
        if ignored := sorted(Noisy(**model.noise).noises - noises_of(estimator)):
            raise ValueError(f"it runs no circuit that {ignored[0]} could change, so it would look immune.")
        for tried in [{}, *({name: value} for name, values in model.search.items() for value in values)]:
            if isinstance(candidate := build(model, task, 0).set_params(**tried), Estimator):
                candidate.check_settings()
    except (TypeError, ValueError) as error:
        raise ValueError(f"{model.label}: {error}") from error


def check_models(study: Study, tasks: dict[str, str]) -> None:
    """Refuse a wrong name or value now, and not in every run. `tasks` gives each case's kind of task."""
    estimators = [_unconfigured(model, task) for model in study.models for task in set(tasks.values())]
    swept = [name for name in study.sweep if name not in SWEPT_IN_THE_DATA]
    for name in [*study.settings, *swept]:
        is_noise = name in swept and name in _NOISES
        if not any(noises_of(each) if is_noise else _takes(each, name) for each in estimators):
            raise ValueError(f"No model of the study takes the setting {name!r}.")
    for case in study.cases():
        for model in study.models:
            _check_model(study, on_case(study, model, case, tasks[case.label]), tasks[case.label])

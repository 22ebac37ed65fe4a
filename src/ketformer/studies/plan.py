"""Check a study against its models and data, and list its runs with their controls and baselines."""

import dataclasses
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np
from sklearn.utils import check_array
from sklearn.utils.multiclass import check_classification_targets

from ketformer.backends import Noisy
from ketformer.data import Dataset
from ketformer.data.frames import is_frame
from ketformer.data.words import as_texts, is_text
from ketformer.estimators.classifier import Classifier
from ketformer.estimators.inputs import named
from ketformer.estimators.registry import classifier_named
from ketformer.studies.baselines import BASELINES
from ketformer.studies.results import Entrant, Record
from ketformer.studies.runs import Run, build
from ketformer.studies.splits import Splits
from ketformer.studies.study import Model, Study, Task, require_distinct
from ketformer.studies.tuning import N_FOLDS

CONTROLS = {"no entangling gates": ("entangle", False), "uniform attention": ("uniform_attention", True)}

_SET_BY_THE_STUDY = {"random_state", "verbose", "backend", "optimizer", "warm_start", "checkpoint"}
_SAMPLES_TO_COMPARE = 64


def _known_settings(model: Model) -> dict[str, Any]:
    if model.name in BASELINES:
        raise ValueError(f"Every study includes the baselines, so leave {model.name!r} out of its models.")
    defaults = classifier_named(model.name)().get_params()
    return {name: value for name, value in defaults.items() if name not in _SET_BY_THE_STUDY}


def _on_task(study: Study, model: Model, task: Task) -> Model:
    known = _known_settings(model)
    shared = {name: value for name, value in study.settings.items() if name in known}
    return replace(model, settings=shared | model.settings | task.settings.get(model.label, {}))


def check_models(study: Study) -> None:
    """Refuse a wrong name or value now, and not in every run."""
    if unused := sorted(study.settings.keys() - {name for model in study.models for name in _known_settings(model)}):
        raise ValueError(f"No model of the study takes the setting {unused[0]!r}.")
    kinds_of_noise = [field.name for field in dataclasses.fields(Noisy) if field.repr]
    for model in (_on_task(study, model, task) for model in study.models for task in study.tasks):
        if unknown := sorted((model.settings | model.search).keys() - (known := _known_settings(model)).keys()):
            raise ValueError(f"{model.name} has no setting {unknown[0]!r} in a study. It has: {', '.join(known)}.")
        if unknown := sorted(model.noise.keys() - set(kinds_of_noise)):
            raise ValueError(f"There is no noise named {unknown[0]!r}. The kinds are: {', '.join(kinds_of_noise)}.")
        if model.search and not study.tune:
            raise ValueError(f"{model.label} has a search, so the study needs `tune`: how many candidates to try.")
        for tried in [{}, *({name: value} for name, values in model.search.items() for value in values)]:
            try:
                build(model, 0).set_params(**tried)._validate_params()
            except (TypeError, ValueError) as error:
                raise ValueError(f"{model.label}: {error}") from error
        if ignored := sorted(Noisy(**model.noise).noises - classifier_named(model.name).noises):
            raise ValueError(f"{model.name} runs no circuit that {ignored[0]} could change, so it would look immune.")


def _check_split(study: Study, task: Task, split: Dataset) -> None:
    try:
        check_classification_targets(split.y_train)
        check: Any = as_texts if is_text(split.x_train) else partial(check_array, allow_nd=True)
        if task.pixel_noise and check is as_texts:
            raise ValueError("texts have no pixels to add noise to.")
        if is_frame(split.x_train) and not task.pixel_noise:  # the tokenizer checks its cells
            check = named
        shapes = {check(samples).shape[1:] for samples in (split.x_train, split.x_test)}
        if len(shapes) > 1:
            raise ValueError(f"training and test samples differ in shape: {sorted(shapes)}.")
        if study.tune and np.unique(split.y_train, return_counts=True)[1].min() < N_FOLDS:
            raise ValueError(f"tuning needs at least {N_FOLDS} training samples of each class.")
    except ValueError as error:
        raise ValueError(f"{task.label}: {error}") from error


def _with_sizes(model: Model, split: Dataset) -> Classifier:
    """Untrained, but with its tokenizer. Sizes that contradict the data must not get as far as claiming the folder."""
    classifier = build(model, 0)
    classifier.classes_ = np.unique(split.y_train)
    try:
        classifier._choose_sizes(split.x_train)
        classifier._outline()
    except ValueError as error:
        raise ValueError(f"{model.label}: {error}") from error
    return classifier


def check_resumable(stored: Iterable[tuple[Run, Record]], splits: Splits) -> None:
    """Defaults change between releases, and one row of a table must not mix two models."""
    examples = {(run.task, run.label): (run, record) for run, record in stored if not run.baseline}
    for run, record in examples.values():
        if (release := record.versions["ketformer"]) != version("ketformer"):
            model = replace(run.model, settings=run.model.settings | record.tuned)
            sizes = _with_sizes(model, splits[run.task, run.seed]).sizes_
            if changed := [name for name, size in sizes.items() if record.settings.get(name, False) != size]:
                raise ValueError(
                    f"The stored runs of {run.label} are from ketformer {release}, which chose another {changed[0]}. "
                    "Finish the study with that release, or start it in another folder."
                )


def _feature_owners(study: Study, splits: Splits) -> dict[str, str]:
    """For each model, the first one whose features on every task are the same, but for their scale."""
    examples: dict[str, list] = {model.label: [] for model in study.models}
    for task in study.tasks:
        split = splits[task.label, study.seeds[0]]
        _check_split(study, task, split)
        for model in study.models:
            tokenizer = _with_sizes(_on_task(study, model, task), split).tokenizer_
            tokens = tokenizer.transform(split.x_train[:_SAMPLES_TO_COMPARE]).ravel()
            examples[model.label].append(tokens / (np.abs(tokens).max() or 1))

    def are_alike(one: str, other: str) -> bool:
        pairs = zip(examples[one], examples[other], strict=True)
        return all(a.shape == b.shape and np.allclose(a, b, atol=1e-5) for a, b in pairs)

    return {label: next(other for other in examples if are_alike(label, other)) for label in examples}


def plan(study: Study, splits: Splits) -> tuple[list[Entrant], list[Run]]:
    owners = _feature_owners(study, splits)
    lineup: list[tuple[Entrant, Model, dict[str, Any]]] = []  # with the model it stems from, and what it changes
    for model in study.models:
        lineup.append((Entrant(model.label, model.name, owners[model.label]), model, {}))
        current = _known_settings(model) | _on_task(study, model, study.tasks[0]).settings
        for control, (setting, value) in CONTROLS.items() if study.controls else ():
            if current.get(setting, value) != value:
                entrant = Entrant(f"{model.label}, {control}", model.name, owners[model.label], model.label)
                lineup.append((entrant, model, {setting: value}))
    with_own_features = [model for model in study.models if owners[model.label] == model.label]
    for model in with_own_features:
        suffix = f", features of {model.label}" if len(with_own_features) > 1 else ""
        for name, baseline in BASELINES.items():
            lineup.append((Entrant(baseline.label + suffix, name, model.label, is_baseline=True), model, {}))
    require_distinct(entrant.label for entrant, *_ in lineup)

    runs: list[Run] = []
    for task in study.tasks:
        for entrant, model, changes in lineup:
            model = _on_task(study, model, task)
            for seed in study.seeds:
                is_example = seed == study.seeds[0] and not entrant.is_baseline
                run = Run(
                    task=task.label,
                    label=entrant.label,
                    seed=seed,
                    model=replace(model, settings=model.settings | changes),
                    baseline=entrant.name if entrant.is_baseline else None,
                    pixel_noise=task.pixel_noise,
                    tune=study.tune,
                    wants_attention=is_example,
                    wants_cost=is_example and study.hardware_cost,
                )
                runs.append(run)
    return [entrant for entrant, *_ in lineup], runs

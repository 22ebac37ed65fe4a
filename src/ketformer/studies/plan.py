"""Check a study against its data, and list its runs with their ablations and baselines."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_array

from ketformer.data import Dataset
from ketformer.data.frames import is_frame, take
from ketformer.data.words import as_texts, is_text
from ketformer.estimators.estimator import Estimator
from ketformer.studies.ablations import TWIN, TWIN_LABEL, ablations_of, n_weights
from ketformer.studies.baselines import BASELINES, feature_baselines, raw_baseline
from ketformer.studies.description import describe
from ketformer.studies.entries import Model, Settings, require_distinct
from ketformer.studies.models import build, check_models, noises_of, on_case
from ketformer.studies.results import RAW, Entrant, Record
from ketformer.studies.runs import Run
from ketformer.studies.splits import DataRecord, Splits, strata_of
from ketformer.studies.study import Case, Study
from ketformer.studies.tuning import N_FOLDS
from ketformer.tasks import TASKS

_SAMPLES_TO_COMPARE = 64


class _Probe(NamedTuple):
    """What preparing a model on one task showed. Estimators that are not ours have none."""

    tokens: np.ndarray  # of a few samples, scaled to a largest value of 1
    class_weight: Any
    image_shift: float
    ablations: dict[str, Settings]
    is_quantum: bool


class _Row(NamedTuple):
    entrant: Entrant
    model: Model  # that it stems from
    changes: Settings
    stand_in: str | None = None


def _check_split(study: Study, case: Case, data: Dataset) -> None:
    try:
        TASKS[data.task].of(data.y_train)
        check: Any = as_texts if is_text(data.x_train) else partial(check_array, allow_nd=True)
        if case.task.pixel_noise and check is as_texts:
            raise ValueError("texts have no pixels to add noise to.")
        is_table = is_frame(data.x_train) and not case.task.pixel_noise  # the tokenizer checks its cells
        shapes = {(samples if is_table else check(samples)).shape[1:] for samples in (data.x_train, data.x_test)}
        if len(shapes) > 1:
            raise ValueError(f"training and test samples differ in shape: {sorted(shapes)}.")
        if study.tune and (strata := strata_of(data)) is not None and min(np.unique_counts(strata).counts) < N_FOLDS:
            raise ValueError(f"tuning needs at least {N_FOLDS} training samples of each class.")
    except ValueError as error:
        raise ValueError(f"{case.label}: {error}") from error


def _probe(study: Study, model: Model, data: Dataset) -> _Probe | None:
    """Sizes that contradict the data must not get as far as claiming the folder."""
    if not isinstance(estimator := build(model, data.task, 0), Estimator):
        return None
    try:
        tokens = estimator.prepare(data.x_train, data.y_train).tokenize(take(data.x_train, slice(_SAMPLES_TO_COMPARE)))
    except ValueError as error:
        raise ValueError(f"{model.label}: {error}") from error
    return _Probe(
        tokens=tokens.ravel() / (np.abs(tokens).max() or 1),
        class_weight=getattr(estimator, "class_weight", None),
        image_shift=estimator.resolve(data.x_train, data.y_train).training.image_shift,
        ablations=ablations_of(estimator) if study.controls else {},
        is_quantum=bool(noises_of(estimator)),
    )


def _feature_owners(probes: dict[str, list[_Probe]]) -> dict[str, str]:
    """For each model, the first one whose features on every task are the same, but for their scale."""

    def are_alike(a: _Probe, b: _Probe) -> bool:
        is_same_shape = a.tokens.shape == b.tokens.shape and a.class_weight == b.class_weight
        return is_same_shape and np.allclose(a.tokens, b.tokens, atol=1e-5)

    return {
        label: next(other for other in probes if all(map(are_alike, own, probes[other])))
        for label, own in probes.items()
    }


def _rows(study: Study, examples: dict[str, Dataset], probes: dict[str, list[_Probe]]) -> Iterator[_Row]:
    owners = _feature_owners(probes)

    def baselines(names: dict[str, list[str]], model: Model, features: str, suffix: str = "") -> Iterator[_Row]:
        for name, baseline in BASELINES.items():
            if tasks := [task for task, own in names.items() if name in own]:
                where = tasks if len(tasks) < len(names) else None
                yield _Row(Entrant(baseline.label + suffix, name, features, None, True, where), model, {}, name)

    for model in study.models:
        name, features = getattr(model.estimator, "model_name", model.name), owners.get(model.label, RAW)
        yield _Row(Entrant(model.label, name, features), model, {})
        if study.controls and model.label in probes:
            for ablation, changes in probes[model.label][0].ablations.items():
                yield _Row(Entrant(f"{model.label}, {ablation}", name, features, model.label), model, changes)
            if probes[model.label][0].is_quantum:
                yield _Row(Entrant(f"{model.label}, {TWIN_LABEL}", TWIN, features, model.label), model, {}, TWIN)
    with_own_features = [model for model in study.models if owners.get(model.label) == model.label]
    for model in with_own_features:
        suffix = f", features of {model.label}" if len(with_own_features) > 1 else ""
        names = {task: feature_baselines(data.task) for task, data in examples.items()}
        yield from baselines(names, model, model.label, suffix)
    if study.raw_baselines:
        yield from baselines({task: [raw_baseline(data)] for task, data in examples.items()}, study.models[0], RAW)


def _matched(row: _Row, probes: dict[str, _Probe]) -> Settings:
    """A baseline on the raw data stands against every model, so it gets each aid that any of them has."""
    if not row.entrant.is_baseline:
        return {}
    models = list(probes.values()) if row.entrant.features == RAW else [probes[row.model.label]]
    found = {"class_weight": next((each.class_weight for each in models if each.class_weight), None)}
    if row.stand_in == "cnn":
        found["image_shift"] = max((each.image_shift for each in models), default=0)
    return {name: value for name, value in found.items() if value}


def _runs(study: Study, row: _Row, case: Case, data: DataRecord, matched: Settings) -> Iterator[Run]:
    model = on_case(study, row.model, case, data.task)
    model = replace(model, settings=model.settings | row.changes, noise={} if row.stand_in else model.noise)
    for seed in study.seeds:
        for fold in range(data.n_folds):
            is_example = (seed, fold) == (study.seeds[0], 0) and not row.stand_in
            yield Run(
                task=case.label,
                label=row.entrant.label,
                seed=seed,
                fold=fold,
                model=None if row.entrant.is_baseline and row.entrant.features == RAW else model,
                stand_in=row.stand_in,
                matched=matched,
                data=data,
                pixel_noise=case.task.pixel_noise,
                tune=study.tune,
                wants_attention=is_example,
                wants_cost=is_example and study.hardware_cost,
            )


def plan(study: Study, splits: Splits, data: dict[str, DataRecord]) -> tuple[list[Entrant], list[Run]]:
    check_models(study, {label: record.task for label, record in data.items()})
    examples, probes, cases = {}, dict[str, list[_Probe]](), study.cases()
    for case in cases:
        example = examples[case.label] = splits[case.label, study.seeds[0], 0].dataset()
        _check_split(study, case, example)
        for model in study.models:
            if probe := _probe(study, on_case(study, model, case, example.task), example):
                probes.setdefault(model.label, []).append(probe)
    rows = list(_rows(study, examples, probes))
    require_distinct(row.entrant.label for row in rows)
    runs: list[Run] = []
    for place, case in enumerate(cases):
        on_this_case = {label: own[place] for label, own in probes.items()}
        for row in rows:
            if case.label in (row.entrant.tasks or [case.label]):
                runs += _runs(study, row, case, data[case.label], _matched(row, on_this_case))
    return [row.entrant for row in rows], runs


def check_resumable(stored: Iterable[tuple[Run, Record]], splits: Splits) -> None:
    """Defaults change between releases, and one row of a table must not mix two models."""
    examples = {(run.task, run.label): (run, record) for run, record in stored if record.settings}
    for run, record in examples.values():
        if run.model and (release := record.versions["ketformer"]) != version("ketformer"):
            data = splits[run.task, run.seed, run.fold].dataset()
            if not isinstance(estimator := build(run.model, data.task, 0).set_params(**record.tuned), Estimator):
                continue
            sizes = describe(estimator.prepare(data.x_train, data.y_train).sizes_)
            changed = [name for name, size in sizes.items() if (record.settings.get(name) or None) != (size or None)]
            if changed := changed + ["number of weights"] * (n_weights(estimator.model_) != record.n_parameters):
                raise ValueError(
                    f"The stored runs of {run.label} are from ketformer {release}, which chose another {changed[0]}. "
                    "Finish the study with that release, or start it in another folder."
                )

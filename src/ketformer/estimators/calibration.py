"""Choose the input noise and the temperature by cross-validation on the training samples.

Noise keeps a small table from being learned by heart, and the right amount differs from table to table. Whatever the
amount, a model is then too sure or too unsure of new samples, by a factor that held-out samples reveal.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar

from ketformer.data.splits import fold_numbers
from ketformer.data.tokenizers.features import Tokenizer
from ketformer.estimators.examples import Labelled
from ketformer.estimators.fitting import Trainer
from ketformer.training.objective import Objective, examples, tally_outputs

_FOLDS = 5
_ENOUGH_HELD_OUT = 400  # samples; no more folds are trained than hold about this many
_PRIOR_SPREAD = 0.5  # of the factor's logarithm. Without a prior, samples that are all right would make it infinite.


class Calibration(NamedTuple):
    loss: float
    input_noise: float
    sharpness: float


def _folds(data: Labelled, strata: NDArray | None, seed: int) -> Iterator[tuple[Labelled, Labelled]]:
    numbers = fold_numbers(data.samples, strata, _FOLDS, seed)
    for fold in range(int(np.clip(round(_ENOUGH_HELD_OUT * _FOLDS / len(numbers)), 1, _FOLDS))):
        parts = data.rows(numbers != fold), data.rows(numbers == fold)
        if all(part.weights.any() for part in parts):
            yield parts


def _best_sharpness(objective: Objective, outputs: NDArray, targets: NDArray, weights: NDArray) -> tuple[float, float]:
    """The penalised loss, and the factor on the outputs that gives it."""
    held_out = examples(outputs, targets, weights)

    def loss(logarithm: float) -> float:
        summed = tally_outputs(objective, outputs * math.exp(logarithm), held_out)[0]
        return summed + (logarithm / _PRIOR_SPREAD) ** 2 / 2

    best = minimize_scalar(loss, bounds=(-4, 2), options={"xatol": 1e-3})
    return best.fun, math.exp(best.x)


def calibrated(
    trainer: Trainer, module: Any, data: Labelled, tokenizer_for: Callable[[Labelled], Tokenizer]
) -> Calibration:
    """Train `module` on folds of `data`, with each noise from the largest down. Only exact simulation is used."""
    folds, trainers = [], []
    for parts in _folds(data, trainer.task.strata(data.targets), trainer.seed):
        tokenizer = tokenizer_for(parts[0])
        folds.append([part.examples(tokenizer, trainer.settings.dtype) for part in parts])
        trainers.append(trainer.augmenting(parts[0], tokenizer))
    targets, weights = (np.concatenate([held[index] for _, held in folds]) for index in (1, 2))

    def result(noise: float) -> Calibration:
        pilots = (replace(own, training=replace(own.training, input_noise=noise)) for own in trainers)
        outputs = np.concatenate([own.held_out_outputs(module, *fold) for own, fold in zip(pilots, folds, strict=True)])
        loss, sharpness = _best_sharpness(Objective(trainer.task.loss_of_scores), outputs, targets, weights)
        return Calibration(loss, noise, sharpness)

    best = Calibration(math.inf, 0.0, 1.0)
    for noise in sorted(np.atleast_1d(trainer.training.input_noise).tolist(), reverse=True):
        if (tried := result(noise)).loss >= best.loss:
            break  # less noise has begun to overfit
        best = tried
    return best

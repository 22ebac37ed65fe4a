"""Epochs, validation and early stopping around the compiled steps."""

import time
from typing import Any, Literal, get_args

import equinox as eqx
import jax
import numpy as np
import optax
from numpy.typing import NDArray

from ketformer.backends import EXACT, Backend
from ketformer.training import spsa, steps
from ketformer.training.batches import IGNORED, Batches
from ketformer.training.history import History
from ketformer.training.inference import in_chunks, log_probabilities, output_shape
from ketformer.training.progress import progress_bar
from ketformer.training.resources import compile_for, shaped

Schedule = Literal["cosine", "constant"]
SCHEDULES = get_args(Schedule)

_CALL_SECONDS = 0.2  # between looks at the progress bar and at Ctrl-C


def _check_finite(epoch: int, *arrays: Any) -> None:
    if not all(np.isfinite(array).all() for array in arrays):
        raise FloatingPointError(
            f"The loss stopped being finite in epoch {epoch}. Lower the learning rate, or scale the inputs down."
        )


def _check_labels(labels: NDArray, outputs: tuple[int, ...]) -> None:
    if labels.shape[1:] != outputs[:-1]:
        raise ValueError(f"The model gives each sample {outputs} log-probabilities, but the labels are {labels.shape}.")
    if labels.dtype.kind not in "biu" or not IGNORED <= labels.min() <= labels.max() < outputs[-1]:
        raise ValueError(f"Labels are whole numbers from 0 to {outputs[-1] - 1}, or {IGNORED} for padding.")


def train(
    model: Any,
    inputs: Any,
    labels: NDArray,
    *,
    epochs: int,
    batch_size: int = 32,
    learning_rate: float = 0.01,
    schedule: Schedule = "cosine",
    weight_decay: float = 0.0,
    input_noise: float = 0.0,
    optimizer: optax.GradientTransformation | None = None,
    backend: Backend = EXACT,
    seed: int = 0,
    validation: tuple[Any, NDArray] | None = None,
    patience: int | None = None,
    progress: bool | None = None,
) -> tuple[Any, History]:
    """Minimise the cross-entropy of `model(inputs, backend)`, an Equinox module that returns log-probabilities.

    Args:
        inputs: a pytree of arrays whose first axis counts samples.
        labels: class indices, shaped like the model's output without its last axis. -1 marks padding.
        schedule: "cosine" lowers Adam's `learning_rate` to 0 over the run.
        weight_decay: AdamW's, on weights with two or more axes.
        input_noise: the standard deviation of Gaussian noise, drawn afresh for each batch's float inputs.
        optimizer: replaces Adam, with its `learning_rate`, `schedule` and `weight_decay`.
        backend: how measurements are made. One that is not differentiable is trained on by SPSA.
        validation: inputs and labels to score after each epoch.
        patience: stop after this many epochs without a lower validation loss, and return the best epoch's model.
        progress: show a bar. By default, only terminals and notebooks get one.
    """
    if schedule not in SCHEDULES:
        raise ValueError(f"Unknown schedule {schedule!r}. The schedules are: {', '.join(SCHEDULES)}.")
    if patience is not None and validation is None:
        raise ValueError("Early stopping needs validation data.")
    if any(len(array) != len(labels) for array in jax.tree.leaves(inputs)) or len(labels) == 0:
        raise ValueError(f"Expected one input for each of the {len(labels)} labels, and at least one.")
    if min(epochs, batch_size) < 1:
        raise ValueError(f"epochs and batch_size must be at least 1, but got {epochs} and {batch_size}.")
    epochs, batches = int(epochs), Batches(inputs, np.asarray(labels), int(batch_size), seed, input_noise)
    outputs = output_shape(model, shaped(inputs, batches.batch_size))[1:]
    for own in [labels] if validation is None else [labels, validation[1]]:
        _check_labels(np.asarray(own), outputs)
    n_total, dtype = epochs * batches.per_epoch, jax.dtypes.canonicalize_dtype(float)

    def work(first: int, n_steps: int) -> steps.Work:
        numbers = first + np.arange(batches.capacity)
        decay = (1 + np.cos(np.pi * numbers / n_total)) / 2 if schedule == "cosine" else np.ones(len(numbers))
        seeds = np.stack([np.full_like(numbers, seed), numbers], 1).astype(np.uint32)
        rates = (learning_rate * decay).astype(dtype)
        return steps.Work(*batches.take(n_steps), rates, seeds, np.array(weight_decay, dtype), np.uint32(n_steps))

    history, best_model, done, n_steps = History(), model, 0, 1
    unfinished_epoch = np.zeros((0, 3))
    with spsa.announced(model, inputs, batches, epochs, validation, backend), progress_bar(epochs, progress) as show:
        state = compile_for(steps.start, model, optimizer)(model, optimizer)
        if backend.differentiable:
            advance = compile_for(steps.advance, model, state, optimizer, backend, work(0, 0))
        else:
            advance = spsa.advance
        while done < n_total:
            stop = n_total if validation is None else (history.epochs + 1) * batches.per_epoch
            n_steps, began = min(n_steps, batches.capacity, stop - done), time.perf_counter()
            weights, state, tallies = advance(model, state, optimizer, backend, work(done, n_steps))
            model, tallies = (
                eqx.combine(weights, model),
                np.concatenate([unfinished_epoch, np.asarray(tallies)[:n_steps]]),
            )
            done, n_steps = done + n_steps, max(1, int(n_steps * _CALL_SECONDS / (time.perf_counter() - began)))
            _check_finite(1 + history.epochs + int(np.isfinite(tallies[:, 0]).argmin()) // batches.per_epoch, tallies)

            finished, unfinished_epoch = np.split(tallies, [len(tallies) - len(tallies) % batches.per_epoch])
            loss, right, count = finished.reshape(-1, batches.per_epoch, 3).sum(1).T
            history.loss += (loss / count).tolist()
            history.accuracy += (right / count).tolist()
            if validation is not None and len(finished):
                answers = in_chunks(log_probabilities, model, validation[0], backend, seed + history.epochs)
                loss, right, count = steps.tally(answers, validation[1], np)
                history.validation_loss.append(float(loss / count))
                history.validation_accuracy.append(float(right / count))
                epochs_since_best = history.epochs - 1 - np.argmin(history.validation_loss)
                best_model = model if epochs_since_best == 0 else best_model
                n_total = done if epochs_since_best == patience else n_total
            show(done / batches.per_epoch, history.summary())
    model = model if patience is None else best_model
    _check_finite(history.epochs, *jax.tree.leaves(eqx.filter(model, eqx.is_inexact_array)))
    return model, history

"""Epochs, validation and early stopping around the compiled steps."""

import os
import time
from contextlib import nullcontext
from typing import Any, Literal, get_args

import equinox as eqx
import jax
import numpy as np
import optax
from numpy.typing import NDArray

from ketformer.backends import EXACT, Backend
from ketformer.training import spsa, steps
from ketformer.training.batches import IGNORED, Batches
from ketformer.training.checkpoint import checkpointed
from ketformer.training.fingerprint import digest, optimizer_digest
from ketformer.training.history import History
from ketformer.training.inference import in_chunks, log_probabilities, output_shape
from ketformer.training.progress import progress_bar
from ketformer.training.resources import compile_for, shaped
from ketformer.training.run import Run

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
    checkpoint: str | os.PathLike | None = None,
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
        checkpoint: a file that keeps the run every few seconds, at Ctrl-C and at the end. If it exists, training goes
            on from it to the result of an unbroken run. A file from other data or settings is refused.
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

    def identity() -> dict[str, Any]:
        """All that the result depends on."""
        return {
            "data": digest(inputs, np.asarray(labels, np.int32)),
            "validation data": digest(validation),
            "model": digest(model),
            "optimizer": optimizer_digest(optimizer, model),
            "backend": digest(repr(backend), jax.tree.leaves(backend)),
            "dtype": dtype.name,
            "epochs": epochs,
            "batch_size": batches.batch_size,
            "learning_rate": float(learning_rate),
            "schedule": schedule,
            "weight_decay": float(weight_decay),
            "input_noise": float(input_noise),
            "patience": patience and int(patience),
            "seed": int(seed),
        }

    run = Run(model, model, compile_for(steps.start, model, optimizer)(model, optimizer), batches, n_total)
    with (
        nullcontext(lambda: None) if checkpoint is None else checkpointed(checkpoint, run, identity()) as between_steps,
        spsa.announced(run, inputs, validation, backend),
        progress_bar(epochs, progress) as show,
    ):
        advance, n_steps = spsa.advance, 1
        if run.steps_done:
            show(run.steps_done / batches.per_epoch, "resumed")
        if backend.differentiable and run.steps_done < run.last_step:
            advance = compile_for(steps.advance, model, run.state, optimizer, backend, work(0, 0))
        while (done := run.steps_done) < run.last_step:
            stop = run.last_step if validation is None else (run.history.epochs + 1) * batches.per_epoch
            n_steps, began = min(n_steps, batches.capacity, stop - done), time.perf_counter()
            weights, run.state, tallies = advance(run.model, run.state, optimizer, backend, work(done, n_steps))
            run.model, tallies = eqx.combine(weights, run.model), np.asarray(tallies)[:n_steps]
            n_steps = max(1, int(n_steps * _CALL_SECONDS / (time.perf_counter() - began)))
            _check_finite(1 + (done + int(np.isfinite(tallies[:, 0]).argmin())) // batches.per_epoch, tallies)
            if run.record(tallies) and validation is not None:
                answers = in_chunks(log_probabilities, run.model, validation[0], backend, seed + run.history.epochs)
                run.record_validation(*steps.tally(answers, validation[1], np), patience)
            between_steps()
            show(run.steps_done / batches.per_epoch, run.history.summary())
    trained = run.model if patience is None else run.best_model
    _check_finite(run.history.epochs, *jax.tree.leaves(eqx.filter(trained, eqx.is_inexact_array)))
    return trained, run.history

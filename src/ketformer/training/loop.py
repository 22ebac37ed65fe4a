"""Epochs, validation, callbacks and early stopping around the compiled steps."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any, Literal, get_args

import equinox as eqx
import jax
import numpy as np
import optax

from ketformer.backends import EXACT, Backend
from ketformer.tasks.classification import cross_entropy, is_right
from ketformer.tasks.task import PerSample
from ketformer.training import host_steps, steps
from ketformer.training.batches import Augment, Batches
from ketformer.training.checkpoint import checkpointed
from ketformer.training.fingerprint import digest, optimizer_digest, program_digest
from ketformer.training.history import History
from ketformer.training.inference import in_chunks, output_outline, outputs
from ketformer.training.objective import Examples, Objective, examples, tally_outputs
from ketformer.training.progress import progress_bar
from ketformer.training.resources import compile_for, shaped
from ketformer.training.state import TrainingState

Schedule = Literal["cosine", "constant"]
Callback = Callable[[Any, History], bool | None]

_CALL_SECONDS = 0.2  # between looks at the progress bar and at Ctrl-C


def _check_finite(epoch: int, *arrays: Any) -> None:
    if not all(np.isfinite(array).all() for array in arrays):
        raise FloatingPointError(
            f"The loss stopped being finite in epoch {epoch}. Lower the learning rate, or scale the inputs down."
        )


def _labelled(log_probabilities: Any, inputs: Any, labels: Any, sample_weight: Any = None) -> Examples:
    if np.shape(labels)[1:] != (shape := log_probabilities.shape[1:])[:-1]:
        raise ValueError(f"The model gives each sample {shape} outputs, but the labels are {np.shape(labels)}.")
    return examples(inputs, labels, sample_weight, n_classes=shape[-1])


def train(
    model: Any,
    inputs: Any,
    labels: Any,
    *,
    epochs: int,
    loss: PerSample | None = None,
    accuracy: PerSample | None = None,
    sample_weight: Any = None,
    trainable: Callable[[Any], Any] | None = None,
    batch_size: int = 32,
    learning_rate: float = 0.01,
    schedule: Schedule = "cosine",
    weight_decay: float = 0.0,
    input_noise: float = 0.0,
    augment: Augment | None = None,
    optimizer: optax.GradientTransformation | None = None,
    backend: Backend = EXACT,
    seed: int = 0,
    validation: tuple[Any, ...] | None = None,
    patience: int | None = None,
    callbacks: Sequence[Callback] = (),
    progress: bool | None = None,
    checkpoint: str | os.PathLike | None = None,
) -> tuple[Any, History]:
    """Minimise the mean loss of `model(inputs, backend)`, an Equinox module. Return the trained model and its history.

    Args:
        inputs: a pytree of arrays whose first axis counts samples.
        labels: the targets that `loss` takes. For the default loss, class indices, with -1 for padding.
        loss: `loss(outputs, targets)` gives a value for each sample of a batch, in JAX. By default it is the
            cross-entropy of log-probabilities.
        accuracy: called like `loss`, it says which answers are right, for the history.
        sample_weight: how much each sample's loss counts.
        trainable: from the model to a mask of the weights that may change, as `equinox.partition` takes it.
        schedule: "cosine" lowers Adam's `learning_rate` to 0 over the run.
        weight_decay: AdamW's, on weights with two or more axes.
        input_noise: the standard deviation of Gaussian noise, drawn afresh for each batch's float inputs.
        augment: `augment(rows, generator)` draws afresh the inputs of the samples with those indices, for each batch.
            `kf.data.RandomShifts` is one.
        optimizer: replaces Adam, with its `learning_rate`, `schedule` and `weight_decay`.
        backend: how measurements are made. Its `gradient` says how gradients are found.
        validation: inputs, labels and perhaps sample weights, to score after each epoch.
        patience: stop after this many epochs without a lower validation loss, and return the best epoch's model.
        callbacks: each is called as `callback(model, history)` after every epoch, and returns True to stop training.
        progress: show a bar. By default, only terminals and notebooks get one.
        checkpoint: a file that keeps the run every few seconds, at Ctrl-C and at the end. If it exists, training
            resumes from it, to the result of an unbroken run. A file from other data or settings is refused.
    """
    if schedule not in get_args(Schedule):
        raise ValueError(f"Unknown schedule {schedule!r}. The schedules are: {', '.join(get_args(Schedule))}.")
    if patience is not None and validation is None:
        raise ValueError("Early stopping needs validation data.")
    if min(epochs, batch_size) < 1:
        raise ValueError(f"epochs and batch_size must be at least 1, but got {epochs} and {batch_size}.")
    epochs, batch_size = int(epochs), max(1, min(int(batch_size), len(jax.tree.leaves(inputs)[0])))
    outline = output_outline(model, shaped(inputs, batch_size))
    objective = Objective(loss, accuracy, trainable) if loss else Objective(cross_entropy, is_right, trainable)
    as_examples: Any = examples if loss else lambda *data: _labelled(outline, *data)
    data, held_out = as_examples(inputs, labels, sample_weight), as_examples(*validation) if validation else None
    batches, initial_weights = Batches(data, batch_size, seed, input_noise, augment), objective.split(model)[0]
    if not jax.tree.leaves(initial_weights):
        raise ValueError("The model has no weights to train.")
    n_total, dtype = epochs * batches.per_epoch, jax.dtypes.canonicalize_dtype(float)

    def work(first: int, n_steps: int) -> steps.Work:
        numbers = first + np.arange(batches.capacity)
        decay = (1 + np.cos(np.pi * numbers / n_total)) / 2 if schedule == "cosine" else np.ones(len(numbers))
        seeds = np.stack([np.full_like(numbers, seed), numbers], 1).astype(np.uint32)
        rates = (learning_rate * decay).astype(dtype)
        return steps.Work(batches.take(n_steps), rates, seeds, np.array(weight_decay, dtype), np.uint32(n_steps))

    def identity() -> dict[str, Any]:
        """All that the result depends on."""
        return {
            "data": digest(data.inputs, data.targets),
            "sample_weight": digest(data.weights),
            "validation data": digest(held_out),
            "model": digest(model),
            "loss": program_digest(objective.tally, *shaped((outline, *data[1:]), 2)),
            "trainable": digest(trainable and jax.tree.leaves(trainable(model))),
            "optimizer": optimizer_digest(optimizer, initial_weights),
            "backend": digest(repr(backend), jax.tree.leaves(backend)),
            "dtype": dtype.name,
            "epochs": epochs,
            "batch_size": batch_size,
            "learning_rate": float(learning_rate),
            "schedule": schedule,
            "weight_decay": float(weight_decay),
            "input_noise": float(input_noise),
            "augment": augment and digest(augment(np.arange(256) % len(data.weights), np.random.default_rng(0))),
            "patience": patience and int(patience),
            "seed": int(seed),
        }

    def end_epoch() -> None:
        if held_out:
            answers = in_chunks(outputs, run.model, held_out.inputs, backend, seed + run.history.epochs)
            total_loss, right, count = tally_outputs(objective, answers, held_out).tolist()
            run.record_validation(total_loss, right, count, patience)
        stops = [callback(run.model, run.history) for callback in callbacks]
        if any(stop is True or stop is np.True_ for stop in stops):  # a logger may return anything
            run.last_step = run.steps_done

    optimizer_state = compile_for(steps.start, initial_weights, optimizer)(initial_weights, optimizer)
    run = TrainingState(model, model, optimizer_state, batches, n_total, objective.accuracy is not None)
    with (
        nullcontext(lambda: None) if checkpoint is None else checkpointed(checkpoint, run, identity()) as between_steps,
        backend.spending(host_steps.workloads(run, data, held_out, objective, backend), (model, data)),
        progress_bar(epochs, progress) as show,
    ):
        advance, n_steps, fixed = host_steps.advance, 1, (optimizer, objective, backend)
        if run.steps_done:
            show(run.steps_done / batches.per_epoch, "resumed")
        if backend.gradient == "adjoint" and run.steps_done < run.last_step:
            advance = compile_for(steps.advance, model, run.optimizer_state, *fixed, work(0, 0))
        while (done := run.steps_done) < run.last_step:
            stop = (run.history.epochs + 1) * batches.per_epoch if held_out or callbacks else run.last_step
            n_steps, began = min(n_steps, batches.capacity, stop - done), time.perf_counter()
            weights, run.optimizer_state, tallies = advance(run.model, run.optimizer_state, *fixed, work(done, n_steps))
            run.model, tallies = eqx.combine(weights, run.model), np.asarray(tallies)[:n_steps]
            n_steps = max(1, int(n_steps * _CALL_SECONDS / (time.perf_counter() - began)))
            _check_finite(1 + (done + int(np.isfinite(tallies[:, 0]).argmin())) // batches.per_epoch, tallies)
            if run.record(tallies):
                end_epoch()
            between_steps()
            show(run.steps_done / batches.per_epoch, run.history.summary())
    trained = run.model if patience is None else run.best_model
    _check_finite(run.history.epochs, *jax.tree.leaves(eqx.filter(trained, eqx.is_inexact_array)))
    return trained, run.history

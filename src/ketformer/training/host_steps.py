"""Training steps that return to the host between batches, for backends that give no adjoint gradient."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import equinox as eqx
import jax
import numpy as np
import optax
from jax.flatten_util import ravel_pytree
from jaxtyping import Array
from numpy.typing import NDArray

from ketformer.backends import Backend
from ketformer.backends.backend import Workload
from ketformer.training import steps
from ketformer.training.inference import outputs
from ketformer.training.objective import Examples, Objective
from ketformer.training.resources import compile_for, shaped
from ketformer.training.state import TrainingState

_PERTURBATION = 0.05  # of every weight: enough to stand out of shot noise, and small beside an angle's period


def _gradient(model: Any, objective: Objective, backend: Backend, batch: Examples, seed: Array) -> tuple[Array, Array]:
    """The gradient for the flat weights, and the batch's tally. Under SPSA, that is the mean over its two models."""
    flat, loss = steps.flat_loss(model, objective, backend)
    if backend.gradient != "spsa":
        return jax.grad(loss, has_aux=True)(flat, batch, seed)
    keys = jax.random.split(jax.random.wrap_key_data(seed, impl="threefry2x32"), 3)
    change, seeds = _PERTURBATION * jax.random.rademacher(keys[0], flat.shape, flat.dtype), jax.random.key_data(keys)
    (above, first), (below, second) = loss(flat + change, batch, seeds[1]), loss(flat - change, batch, seeds[2])
    return (above - below) / (2 * change), (first + second) / 2


def workloads(
    run: TrainingState, data: Examples, validation: Examples | None, objective: Objective, backend: Backend
) -> Iterator[Workload]:
    """What the rest of a run will measure, unless it stops early."""
    size, per_epoch = run.batches.batch_size, run.batches.per_epoch
    epochs = run.last_step // per_epoch - run.history.epochs
    sizes = Counter({size: run.last_step - run.steps_done - epochs})
    sizes[len(data.weights) - (per_epoch - 1) * size] += epochs  # an epoch's last batch may be short
    for own, times in (+sizes).items():
        yield Workload(times, _gradient, (run.model, objective, backend, shaped(data, own), np.zeros(2, np.uint32)))
    if validation and epochs:
        yield Workload(epochs, outputs, (run.model, validation.inputs, backend))


def advance(
    model: Any, state: optax.OptState, optimizer: Any, objective: Objective, backend: Backend, work: steps.Work
) -> tuple[Any, optax.OptState, NDArray]:
    """`steps.advance`, one step at a time."""
    weights, fixed = objective.split(model)
    flat, unravel = ravel_pytree(weights)
    tallies = np.zeros((int(np.asarray(work.n_steps)), 3))
    for index in range(len(tallies)):
        batch, rate, seed = jax.tree.map(lambda rows, index=index: np.asarray(rows[index]), work[:3])
        counted = (batch.weights > 0).reshape(len(batch.weights), -1).any(1)  # padding is not worth a circuit
        if counted.any():
            batch = jax.tree.map(lambda array, counted=counted: array[counted], batch)
            model = eqx.combine(unravel(flat), fixed)
            gradient, tallies[index] = backend.call(_gradient, model, objective, backend, batch, seed)
            arguments = weights, flat, gradient, state, optimizer, rate, work.weight_decay
            flat, state = compile_for(steps.update, *arguments)(*arguments)
    return unravel(flat), state, tallies

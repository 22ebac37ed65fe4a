"""Training steps without derivatives, by simultaneous perturbation (SPSA): two predictions of each batch."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import equinox as eqx
import jax
import numpy as np
import optax
from jax.flatten_util import ravel_pytree
from numpy.typing import NDArray

from ketformer.backends import Backend, Qiskit
from ketformer.training import hardware, steps
from ketformer.training.inference import in_chunks, log_probabilities
from ketformer.training.objective import Examples, Objective, tally_outputs
from ketformer.training.resources import compile_for
from ketformer.training.state import TrainingState

_NUDGE = 0.05  # of every weight: enough to stand out of shot noise, and small beside an angle's period


def announced(run: TrainingState, inputs: Any, validation: Examples | None, backend: Backend) -> AbstractContextManager:
    """On a sampler, say first what the rest of the run will send."""
    if not isinstance(backend, Qiskit):
        return nullcontext()
    batch_size, epochs = run.batches.batch_size, run.last_step // run.batches.per_epoch - run.history.epochs
    sizes = hardware.part_sizes(len(jax.tree.leaves(inputs)[0]), batch_size)
    calls = [(2 * times * epochs, inputs, size) for size, times in sizes.items()]
    calls += [(-2 * len(run.unfinished_epoch), inputs, batch_size)]  # a resumed run has sent these
    calls += [] if validation is None else [(epochs, validation[0], len(validation.weights))]
    counts = (n * hardware.count_circuits(log_probabilities, run.model, x, size, backend) for n, x, size in calls if n)
    return backend.announced(sum(counts), bar=False)


def advance(
    model: Any, state: optax.OptState, optimizer: Any, objective: Objective, backend: Backend, work: steps.Work
) -> tuple[Any, optax.OptState, NDArray]:
    """`steps.advance`, on the host. A step's tally is the mean over its two nudged models."""
    weights, fixed = objective.split(model)
    flat, unravel = ravel_pytree(weights)
    tallies = []
    for index in range(int(np.asarray(work.n_steps))):
        batch, rate, seed = jax.tree.map(lambda rows, index=index: np.asarray(rows[index]), work[:3])
        counted = (batch.weights > 0).reshape(len(batch.weights), -1).any(1)  # padding is not worth a circuit
        if not counted.any():
            tallies.append(np.zeros(3))
            continue
        batch = jax.tree.map(lambda array, counted=counted: array[counted], batch)
        generator = np.random.default_rng(seed)
        nudge, sides = generator.choice([-_NUDGE, _NUDGE], len(flat)).astype(flat.dtype), []
        for nudged in (flat + nudge, flat - nudge):
            answers = in_chunks(
                log_probabilities,
                eqx.combine(unravel(nudged), fixed),
                batch.inputs,
                backend,
                int(generator.integers(2**31)),
            )
            sides.append(tally_outputs(objective, answers, batch))
        tallies.append(np.mean(sides, 0))
        gradient = float((sides[0][0] - sides[1][0]) / sides[0][2]) / (2 * nudge)
        arguments = weights, flat, gradient, state, optimizer, rate, work.weight_decay
        flat, state = compile_for(steps.update, *arguments)(*arguments)
    return unravel(flat), state, np.array(tallies)

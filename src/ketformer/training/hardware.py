"""Ask a model about samples on a Qiskit sampler, and pay for no circuit that is not needed.

Jobs are sent between compiled calls, never from inside one, so that errors and Ctrl-C arrive as they are. The
compiled call maps the outcomes of all experiments to their angles and to the answer. It runs again after each
experiment, whose outcomes can set the angles of later ones.
"""

from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from ketformer.backends import Qiskit
from ketformer.backends.lowering import Executor, Protocol
from ketformer.backends.lowering.recorder import Transcript
from ketformer.training.resources import compile_for, shaped, signature

CHUNK = 64  # samples that share one run of the circuits that do not depend on a sample


class _Replayed(Executor):
    transcript: Callable = eqx.field(static=True)
    known: Any

    def run(self, protocol: Protocol) -> jax.Array:
        experiments, shares, *_ = self.transcript()
        experiments.append(experiment := protocol.experiment())
        shares.append(jnp.zeros(experiment.result_shape) if self.known is None else self.known[len(shares)])
        return shares[-1]


def _replay(question: Callable, model: Any, inputs: Any, backend: Qiskit, shares: Any) -> Transcript:
    transcript = Transcript([], [], [], None)
    replayed = eqx.tree_at(lambda old: old.executor, backend, _Replayed(backend.shots, lambda: transcript, shares))
    return transcript._replace(answer=question(model, inputs, replayed))


@lru_cache(maxsize=128)
def _outline(structure: Any, leaves: tuple[Any, ...], x64: bool) -> Transcript:
    return eqx.filter_eval_shape(_replay, *jax.tree.unflatten(structure, leaves), None)


def _planned(question: Callable, model: Any, inputs: Any, n_samples: int, backend: Qiskit) -> Transcript:
    """What `n_samples` samples like `inputs` would run, with shapes in place of arrays."""
    return _outline(*signature((question, model, shaped(inputs, n_samples), backend)), jax.enable_x64.value)


def part_sizes(total: int, size: int) -> Counter[int]:
    return Counter(min(size, total - start) for start in range(0, total, size))


def count_circuits(question: Callable, model: Any, inputs: Any, n_samples: int, backend: Qiskit) -> int:
    """The circuits that `ask` would send. It fails here, before any job, if one does not fit the device."""
    total = 0
    for size, times in part_sizes(n_samples, CHUNK).items():
        for experiment in _planned(question, model, inputs, size, backend).experiments:
            backend.check(experiment)
            total += times * experiment.n_circuits
    return total


def _ask_chunk(question: Callable, model: Any, inputs: Any, backend: Qiskit) -> NDArray:
    planned = _planned(question, model, inputs, len(jax.tree.leaves(inputs)[0]), backend)
    shares = [np.zeros(share.shape, share.dtype) for share in planned.shares]
    arguments = question, model, inputs, backend
    replay = compile_for(_replay, *arguments, shares)
    for number, empty in enumerate(shares):
        experiment = jax.device_get(replay(*arguments, shares).experiments[number])
        shares[number] = (backend.counts(experiment) / backend.shots).astype(empty.dtype)
    return np.asarray(replay(*arguments, shares).answer)


def chunks(inputs: Any) -> list[Any]:
    starts = range(0, len(jax.tree.leaves(inputs)[0]), CHUNK)
    return [jax.tree.map(lambda array, start=start: array[start : start + CHUNK], inputs) for start in starts]


def ask(question: Callable, model: Any, inputs: Any, backend: Qiskit) -> NDArray:
    with backend.announced(count_circuits(question, model, inputs, len(jax.tree.leaves(inputs)[0]), backend)):
        return np.concatenate([_ask_chunk(question, model, chunk, backend) for chunk in chunks(inputs)])

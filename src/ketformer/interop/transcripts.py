"""Record what a model runs to predict, while exact simulation supplies the outcomes."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from ketformer.backends import Noisy
from ketformer.backends.hardware.translation import gate_angles
from ketformer.backends.lowering import Experiment, Lowering, OverlapMethod
from ketformer.backends.lowering.recorder import Transcript, record
from ketformer.circuit import Circuit
from ketformer.data.words import WordTokenizer
from ketformer.estimators.estimator import Estimator
from ketformer.estimators.samples import checked_samples
from ketformer.training import outputs
from ketformer.training.resources import compile_for

_BATCH = 64


@dataclass(frozen=True, eq=False)
class BoundCircuit:
    """One circuit of an experiment, with its angles: `angles` has an entry for each gate that reads a slot."""

    basis: str
    index: tuple[int, ...]
    circuit: Circuit
    angles: NDArray


def runs(experiment: Experiment) -> Iterator[BoundCircuit]:
    """In the order that a sampler gets them."""
    rows = experiment.angle_rows()
    for basis in experiment.bases:
        circuit = experiment.in_basis(basis)
        for index, angles in zip(np.ndindex(experiment.shape), gate_angles(circuit, rows), strict=True):
            yield BoundCircuit(basis, index, circuit, angles)


def model_inputs(model: Any, X: Any) -> Any:
    """What the module reads: a fitted estimator's tokens of `X`, or for a bare module, `X` itself."""
    if isinstance(model, Estimator):
        return model.tokenize(X)
    if not callable(model):
        raise TypeError(f"Expected a fitted ketformer estimator or a module, but got {type(model).__name__}.")
    inputs = jax.tree.map(np.asarray, X, is_leaf=lambda node: isinstance(node, list))
    if not all(array.ndim and len(array) for array in jax.tree.leaves(inputs)):
        raise ValueError("X needs a first axis with at least one sample.")
    return inputs


def predicted_inputs(model: Any, X: Any) -> Any:
    """All that `predict` runs the module on. That is `model_inputs`, but a long text has several windows."""
    if isinstance(tokenizer := getattr(model, "tokenizer_", None), WordTokenizer):
        return tokenizer.windows(checked_samples(model, X))[0]
    return model_inputs(model, X)


def module_of(model: Any) -> Any:
    return model.model_ if isinstance(model, Estimator) else model


def overlap_test_of(model: Any) -> OverlapMethod:
    backend = model.backend if isinstance(model, Estimator) else None
    return backend.overlap_test if isinstance(backend, Noisy | Lowering) else "inverse"


def precision_of(model: Any) -> AbstractContextManager:
    return model.precision() if isinstance(model, Estimator) else nullcontext()


def transcribe(model: Any, inputs: Any) -> Transcript:
    """An estimator's backend decides the overlap test, and nothing else."""
    arguments = outputs, module_of(model), inputs, overlap_test_of(model)
    with precision_of(model):
        return jax.device_get(compile_for(record, *arguments)(*arguments))


def in_batches(model: Any, inputs: Any) -> Iterator[Transcript]:
    """A few samples at a time, so that memory stays bounded."""
    for start in range(0, len(jax.tree.leaves(inputs)[0]), _BATCH):
        yield transcribe(model, jax.tree.map(lambda array, start=start: array[start : start + _BATCH], inputs))


def require_circuits(model: Any, transcript: Transcript) -> None:
    if not transcript.experiments and not transcript.scorings:
        raise ValueError(f"This {type(model).__name__} is classical: it runs no circuits.")

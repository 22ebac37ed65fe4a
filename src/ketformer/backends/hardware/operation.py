"""Running an experiment on a sampler, as an operation that JAX can trace, map and differentiate.

Everything that reaches a sampler passes through it. It takes an experiment's blocks of angles, all of one rank, and
gives shares shaped (*shape, bases, outcomes).
"""

from dataclasses import replace
from functools import partial
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jaxtyping import Array

from ketformer.backends.hardware.connection import Connection
from ketformer.backends.hardware.translation import gate_angles, slots, with_own_slots
from ketformer.backends.lowering import Executor, Experiment, Protocol, Shares
from ketformer.engine.qubits.basis_gates import in_basis_gates

SAMPLE = Primitive("sample")  # its `layout` is the experiment without its angles


class OnSampler(Executor):
    """Without a `connection` it can only be traced, which is enough to estimate a cost."""

    connection: Connection | None = eqx.field(default=None, static=True)
    shifts_parameters: bool = eqx.field(default=False, static=True)

    def run(self, protocol: Protocol) -> Shares:
        experiment = protocol.experiment()
        rank = len(experiment.shape) + 1
        blocks = (jnp.expand_dims(block, range(rank - block.ndim)) for block in experiment.angles)
        shares = SAMPLE.bind(*blocks, layout=replace(experiment, angles=()), executor=self)
        return jnp.moveaxis(shares, (-2, -1), (0, 1))


def _outline(*blocks: Any, layout: Experiment, executor: OnSampler) -> Any:
    shape = (*replace(layout, angles=blocks).shape, len(layout.bases), layout.n_outcomes)
    return jax.core.ShapedArray(shape, jnp.result_type(float, *(block.dtype for block in blocks)))


def _on_host(*blocks: Any, layout: Experiment, executor: OnSampler) -> np.ndarray:
    assert executor.connection is not None
    (shares,) = executor.connection.run([replace(layout, angles=tuple(map(np.asarray, blocks)))])  # type: ignore[arg-type]
    return shares.astype(_outline(*blocks, layout=layout, executor=executor).dtype)


def _from_compiled_code(*blocks: Array, **settings: Any) -> Array:
    return jax.pure_callback(partial(_on_host, **settings), _outline(*blocks, **settings), *blocks)


def _mapped(_: Any, blocks: list[Array], axes: list[int | None], **settings: Any) -> tuple[Array, int | None]:
    if all(axis is None for axis in axes):  # circuits that do not depend on the mapped input run once
        return SAMPLE.bind(*blocks, **settings), None
    pairs = zip(blocks, axes, strict=True)
    moved = (own[None] if axis is None else jnp.moveaxis(own, axis, 0) for own, axis in pairs)
    return SAMPLE.bind(*moved, **settings), 0


def _parameter_shift(
    blocks: list[Array], tangents: list[Any], *, layout: Experiment, executor: OnSampler
) -> tuple[Array, Array]:
    """In basis gates every angle is that of a Pauli rotation, so df/dt = (f(t + pi/2) - f(t - pi/2)) / 2 exactly."""
    if not executor.shifts_parameters:
        raise ValueError('To differentiate through a sampler, use Qiskit(..., gradient="parameter-shift").')
    shares = SAMPLE.bind(*blocks, layout=layout, executor=executor)
    circuit, shape = in_basis_gates(layout.circuit), shares.shape[:-2]

    def by_gate(parts: list[Any]) -> Array:
        dense = (0.0 if isinstance(part, ad.Zero) else part for part in parts)
        rows = [jnp.broadcast_to(part, (*shape, own.shape[-1])) for part, own in zip(dense, blocks, strict=True)]
        return gate_angles(circuit, jnp.concatenate(rows, -1, shares.dtype)).astype(shares.dtype)

    is_varied = np.repeat([not isinstance(own, ad.Zero) for own in tangents], [own.shape[-1] for own in blocks])
    varied = np.flatnonzero([is_varied[slot.index] for slot in slots(circuit)])
    angles = by_gate(blocks)
    shifts = np.equal.outer(varied, np.arange(angles.shape[-1]))[:, None] * np.array([[np.pi / 2], [-np.pi / 2]])
    shifted = SAMPLE.bind(
        angles[..., None, None, :] + shifts.astype(angles.dtype),
        layout=replace(layout, circuit=with_own_slots(circuit)),
        executor=executor,
    )
    derivatives = (shifted[..., 0, :, :] - shifted[..., 1, :, :]) / 2
    # As under `Noisy`, an outcome that was never seen has no gradient. Its logarithm's would be unbounded.
    derivatives = jnp.where(shares[..., None, :, :] > 0, derivatives, 0)
    return shares, jnp.sum(derivatives * by_gate(tangents)[..., varied, None, None], -3)


SAMPLE.def_abstract_eval(_outline)
SAMPLE.def_impl(lambda *blocks, **settings: jnp.asarray(_on_host(*blocks, **settings)))
mlir.register_lowering(SAMPLE, mlir.lower_fun(_from_compiled_code, multiple_results=False), cacheable=False)
batching.fancy_primitive_batchers[SAMPLE] = _mapped
ad.primitive_jvps[SAMPLE] = _parameter_shift

"""A protocol's outcome probabilities, by algebra on state vectors. No ancilla is simulated where a formula exists."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Inexact

from ketformer.backends.lowering.experiment import Experiment, Shares
from ketformer.backends.lowering.preparation import is_post_selected, preparation
from ketformer.backends.lowering.protocols import HadamardTest, Measurement, OverlapTest, Protocol
from ketformer.circuit import from_amplitudes, prepare
from ketformer.circuit.stages import rewound, unwound
from ketformer.circuit.states import Combination, Polynomial
from ketformer.circuit.templates.multiplexing import index_wires
from ketformer.circuit.templates.preparation import magnitude, padded, root
from ketformer.engine.bit_flips import flip_bits
from ketformer.engine.qubits.amplitudes import inner, real_inner
from ketformer.engine.qubits.evolve import Engine
from ketformer.engine.qubits.measure import Unnormalised, UnnormalisedPolynomial, amplitudes, inner_products, measure
from ketformer.engine.qubits.observables import Outcomes
from ketformer.engine.qubits.subsystems import mixed_overlaps, reading_probabilities, resolved_overlaps

Rate = ArrayLike | None

_MAX_PROJECTED_QUBITS = 6  # up to here, projecting on a whole basis for each bra beats running its inverse on each ket


def _by_basis(measured: Float[Array, "*shape observables"], n_bases: int) -> Shares:
    *shape, count = measured.shape
    return jnp.moveaxis(measured, -1, 0).reshape(n_bases, count // n_bases, *shape)


def _one_wire(expectations: Float[Array, "bases *shape"], error: Rate) -> Shares:
    seen = expectations if error is None else expectations * jnp.asarray(1 - 2 * error, expectations.dtype)
    return jnp.stack([1 + seen, 1 - seen], 1) / 2


def with_readout_error(experiment: Experiment, readings: Float[Array, "bases readings *shape"], error: Rate) -> Shares:
    return experiment.kept(flip_bits(readings, [error] * len(experiment.measured), 1))


def _whole_circuit(experiment: Experiment, error: Rate, engine: Engine) -> Shares:
    readings = Outcomes(experiment.measured, experiment.measured_bases)
    measured = measure(prepare(experiment.circuit, *experiment.angles), readings, engine)
    return with_readout_error(experiment, _by_basis(measured, len(experiment.bases)), error)


def _branches(weights: Inexact[Array, "*shape terms"], error: Rate) -> Inexact[Array, "branches *shape terms"]:
    """The sums that an LCU leaves where its index is read as 0: the right one, and those that readout errors admit."""
    sizes, tiny = magnitude(weights), jnp.finfo(weights.dtype).eps ** 2
    if error is None:
        return (weights / (sizes.sum(-1, keepdims=True) + tiny))[None]
    *shape, count = weights.shape
    n_index, error = index_wires(count), jnp.asarray(error, sizes.dtype)
    branches, sizes = padded(weights / (sizes + tiny), n_index)[None], padded(sizes, n_index)
    for level in range(n_index):  # PREP's rotation of this bit, and its inverse, leave the bit as it was or flip it
        split = (*shape, 2**level, 2, 2 ** (n_index - level - 1))
        halves = sizes.reshape(split).sum(-1, keepdims=True)
        share = halves / (halves.sum(-2, keepdims=True) + tiny)
        flipped = root(share * jnp.flip(share, -2)) * np.array([[-1], [1]], np.int8)
        branches = branches.reshape(len(branches), *split)
        branches = jnp.concatenate([branches * share * jnp.sqrt(1 - error), branches * flipped * jnp.sqrt(error)])
    return branches.reshape(len(branches), *shape, 2**n_index)[..., :count]


def _measurement(protocol: Measurement, error: Rate, engine: Engine) -> Shares | None:
    (start, later), outcomes = unwound(protocol.state), Outcomes(protocol.wires, protocol.bases)
    if not is_post_selected(start):
        measured = measure(protocol.state, outcomes, engine)
    elif isinstance(start, Polynomial) and error is None:
        left = UnnormalisedPolynomial(start.terms, start.weights, start.coefficients)
        measured = measure(rewound(left, later), outcomes, engine)
    elif not isinstance(start, Combination) or is_post_selected(start.terms):
        return None
    else:
        weights = jnp.expand_dims(start.weights, range(len(protocol.state.shape) + 1 - start.weights.ndim))
        measured = measure(rewound(Unnormalised(start.terms, _branches(weights, error)), later), outcomes, engine)
        measured = measured.sum(0)
    return flip_bits(_by_basis(measured, len(protocol.bases)), [error] * len(protocol.wires), 1)


def _partial_overlap(test: OverlapTest, n_compared: int, error: Rate, engine: Engine) -> Shares:
    kets, bras = amplitudes(test.kets, engine), amplitudes(test.bras, engine)
    if not test.resolved:
        return _one_wire(mixed_overlaps(kets, bras, n_compared)[None], error)
    traces = resolved_overlaps(kets, bras, n_compared)
    either = (
        reading_probabilities(kets, n_compared)[..., None, :, None]
        * reading_probabilities(bras, n_compared)[..., None, :, None, :]
    )
    shares = jnp.stack([either + traces, either - traces], -3).reshape(*traces.shape[:-2], -1) / 2
    return flip_bits(_by_basis(shares, 1), [error] * index_wires(shares.shape[-1]), 1)


def _overlap(test: OverlapTest, error: Rate, engine: Engine) -> Shares | None:
    def squared(real: Array, imaginary: Array) -> Array:
        return real * real + imaginary * imaginary

    kets, bras, n = test.kets, test.bras, test.kets.n_qubits
    if is_post_selected(kets) or is_post_selected(bras):
        return None
    if test.n_compared is not None:
        return _partial_overlap(test, test.n_compared, error, engine)
    if test.swaps:
        return _one_wire(inner_products(kets, bras, squared, engine)[None], error)
    if error is None:
        zero = inner_products(kets, bras, squared, engine)
    elif len(bras.shape) == 1 and n <= _MAX_PROJECTED_QUBITS:  # any reading can be mistaken for all zeros
        readings, owners = np.divmod(np.arange(2**n * bras.shape[0]), bras.shape[0])
        circuit, blocks = preparation(bras).taking(owners)
        basis = from_amplitudes(np.eye(2**n, dtype=jnp.result_type(float, *blocks))[readings])
        shares = inner_products(kets, basis.then(circuit, *blocks), squared, engine).T
        rate, ones = jnp.asarray(error, shares.dtype), np.bitwise_count(np.arange(2**n))
        mistaken = (rate**ones * (1 - rate) ** (n - ones)).reshape(-1, *[1] * shares.ndim)
        zero = jnp.sum(mistaken * shares.reshape(2**n, bras.shape[0], *shares.shape[1:]), 0).T
    else:
        return None
    return jnp.stack([zero, 1 - zero])[None]


def _hadamard(test: HadamardTest, error: Rate, engine: Engine) -> Shares | None:
    if is_post_selected(test.kets) or is_post_selected(test.bras):
        return None
    kets = amplitudes(test.kets, engine)
    bras = kets if test.bras is test.kets else amplitudes(test.bras, engine)
    is_small = test.bases == ("X",) and kets.ndim == bras.ndim == 3
    parts = [real_inner(kets, bras)] if is_small else inner(kets, bras)
    return _one_wire(jnp.stack([parts["XY".index(basis)][..., test.rows, test.columns] for basis in test.bases]), error)


def ideal_shares(protocol: Protocol, error: Rate, engine: Engine) -> Shares:
    """With perfect gates and infinitely many shots. `error` is the readout error of each bit."""
    if isinstance(protocol, Measurement):
        shares = _measurement(protocol, error, engine)
    elif isinstance(protocol, OverlapTest):
        shares = _overlap(protocol, error, engine)
    else:
        shares = _hadamard(protocol, error, engine)
    return _whole_circuit(protocol.experiment(), error, engine) if shares is None else shares

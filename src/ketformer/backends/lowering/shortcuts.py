"""The chances of a test's outcomes, by algebra on state vectors: no ancilla is simulated where a formula exists."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Inexact

from ketformer.backends.lowering.experiment import Experiment
from ketformer.backends.lowering.preparation import is_post_selected, preparation, rewound, unwound
from ketformer.backends.lowering.tests import HadamardTest, Measurement, OverlapTest, Test
from ketformer.circuit import from_amplitudes, prepare
from ketformer.circuit.states import Combination, Polynomial
from ketformer.circuit.templates.multiplexing import index_wires
from ketformer.circuit.templates.preparation import magnitude, padded, root
from ketformer.engine.bit_flips import flip_bits
from ketformer.engine.qubits.amplitudes import inner, real_inner
from ketformer.engine.qubits.evolve import Engine
from ketformer.engine.qubits.measure import Unnormalised, UnnormalisedPolynomial, amplitudes, inner_products, measure
from ketformer.engine.qubits.observables import Outcomes
from ketformer.engine.qubits.subsystems import mixed_overlaps, reading_chances, resolved_overlaps

Chances = Float[Array, "bases outcomes *shape"]
Rate = ArrayLike | None

_MAX_PROJECTED_QUBITS = 6  # up to here, projecting on a whole basis for each bra beats running its inverse on each ket


def _by_basis(measured: Float[Array, "*shape observables"], n_bases: int) -> Chances:
    *shape, count = measured.shape
    return jnp.moveaxis(measured, -1, 0).reshape(n_bases, count // n_bases, *shape)


def _one_wire(expectations: Float[Array, "bases *shape"], misread: Rate) -> Chances:
    seen = expectations if misread is None else expectations * jnp.asarray(1 - 2 * misread, expectations.dtype)
    return jnp.stack([1 + seen, 1 - seen], 1) / 2


def misread_and_kept(experiment: Experiment, chances: Float[Array, "bases readings *shape"], misread: Rate) -> Chances:
    return experiment.kept(flip_bits(chances, [misread] * len(experiment.measured), 1))


def _whole_circuit(experiment: Experiment, misread: Rate, engine: Engine) -> Chances:
    readings = Outcomes(experiment.measured, experiment.measured_bases)
    measured = measure(prepare(experiment.circuit, *experiment.angles), readings, engine)
    return misread_and_kept(experiment, _by_basis(measured, len(experiment.bases)), misread)


def _branches(weights: Inexact[Array, "*shape terms"], misread: Rate) -> Inexact[Array, "branches *shape terms"]:
    """The sums that an LCU leaves where its index is read as 0: the right one, and those let in by a misread bit."""
    sizes, tiny = magnitude(weights), jnp.finfo(weights.dtype).eps ** 2
    if misread is None:
        return (weights / (sizes.sum(-1, keepdims=True) + tiny))[None]
    *shape, count = weights.shape
    n_index, misread = index_wires(count), jnp.asarray(misread, sizes.dtype)
    branches, sizes = padded(weights / (sizes + tiny), n_index)[None], padded(sizes, n_index)
    for level in range(n_index):  # PREP's rotation of this bit, and its inverse, leave the bit as it was or flip it
        split = (*shape, 2**level, 2, 2 ** (n_index - level - 1))
        halves = sizes.reshape(split).sum(-1, keepdims=True)
        share = halves / (halves.sum(-2, keepdims=True) + tiny)
        flipped = root(share * jnp.flip(share, -2)) * np.array([[-1], [1]], np.int8)
        branches = branches.reshape(len(branches), *split)
        branches = jnp.concatenate([branches * share * jnp.sqrt(1 - misread), branches * flipped * jnp.sqrt(misread)])
    return branches.reshape(len(branches), *shape, 2**n_index)[..., :count]


def _measurement(test: Measurement, misread: Rate, engine: Engine) -> Chances | None:
    (start, later), outcomes = unwound(test.state), Outcomes(test.wires, test.bases)
    if not is_post_selected(start):
        measured = measure(test.state, outcomes, engine)
    elif isinstance(start, Polynomial) and misread is None:
        left = UnnormalisedPolynomial(start.terms, start.weights, start.coefficients)
        measured = measure(rewound(left, later), outcomes, engine)
    elif not isinstance(start, Combination) or is_post_selected(start.terms):
        return None
    else:
        weights = jnp.expand_dims(start.weights, range(len(test.state.shape) + 1 - start.weights.ndim))
        measured = measure(rewound(Unnormalised(start.terms, _branches(weights, misread)), later), outcomes, engine)
        measured = measured.sum(0)
    return flip_bits(_by_basis(measured, len(test.bases)), [misread] * len(test.wires), 1)


def _partial_overlap(test: OverlapTest, n_compared: int, misread: Rate, engine: Engine) -> Chances:
    kets, bras = amplitudes(test.kets, engine), amplitudes(test.bras, engine)
    if not test.resolved:
        return _one_wire(mixed_overlaps(kets, bras, n_compared)[None], misread)
    traces = resolved_overlaps(kets, bras, n_compared)
    either = (
        reading_chances(kets, n_compared)[..., None, :, None] * reading_chances(bras, n_compared)[..., None, :, None, :]
    )
    chances = jnp.stack([either + traces, either - traces], -3).reshape(*traces.shape[:-2], -1) / 2
    return flip_bits(_by_basis(chances, 1), [misread] * index_wires(chances.shape[-1]), 1)


def _overlap(test: OverlapTest, misread: Rate, engine: Engine) -> Chances | None:
    def squared(real: Array, imaginary: Array) -> Array:
        return real * real + imaginary * imaginary

    kets, bras, n = test.kets, test.bras, test.kets.n_qubits
    if is_post_selected(kets) or is_post_selected(bras):
        return None
    if test.n_compared is not None:
        return _partial_overlap(test, test.n_compared, misread, engine)
    if test.swaps:
        return _one_wire(inner_products(kets, bras, squared, engine)[None], misread)
    if misread is None:
        zero = inner_products(kets, bras, squared, engine)
    elif len(bras.shape) == 1 and n <= _MAX_PROJECTED_QUBITS:  # any reading can be mistaken for all zeros
        readings, owners = np.divmod(np.arange(2**n * bras.shape[0]), bras.shape[0])
        circuit, blocks = preparation(bras).taking(owners)
        basis = from_amplitudes(np.eye(2**n, dtype=jnp.result_type(float, *blocks))[readings])
        chances = inner_products(kets, basis.then(circuit, *blocks), squared, engine).T
        rate, ones = jnp.asarray(misread, chances.dtype), np.bitwise_count(np.arange(2**n))
        mistaken = (rate**ones * (1 - rate) ** (n - ones)).reshape(-1, *[1] * chances.ndim)
        zero = jnp.sum(mistaken * chances.reshape(2**n, bras.shape[0], *chances.shape[1:]), 0).T
    else:
        return None
    return jnp.stack([zero, 1 - zero])[None]


def _hadamard(test: HadamardTest, misread: Rate, engine: Engine) -> Chances | None:
    if is_post_selected(test.kets) or is_post_selected(test.bras):
        return None
    kets = amplitudes(test.kets, engine)
    bras = kets if test.bras is test.kets else amplitudes(test.bras, engine)
    is_small = test.bases == ("X",) and kets.ndim == bras.ndim == 3
    parts = [real_inner(kets, bras)] if is_small else inner(kets, bras)
    return _one_wire(
        jnp.stack([parts["XY".index(basis)][..., test.rows, test.columns] for basis in test.bases]), misread
    )


def outcome_chances(test: Test, misread: Rate, engine: Engine) -> Chances:
    """The chance that a shot is kept and has each outcome, with perfect gates. Each bit is misread at a rate."""
    if isinstance(test, Measurement):
        chances = _measurement(test, misread, engine)
    elif isinstance(test, OverlapTest):
        chances = _overlap(test, misread, engine)
    else:
        chances = _hadamard(test, misread, engine)
    return _whole_circuit(test.experiment(), misread, engine) if chances is None else chances

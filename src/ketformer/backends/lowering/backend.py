"""The backend that works out a model's measurements from the outcomes of protocols."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Sequence

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Complex, Float, Inexact

from ketformer.backends.backend import Backend, check_pair, checked_outcomes, checked_paulis, checked_wires
from ketformer.backends.lowering.experiment import Shares
from ketformer.backends.lowering.preparation import is_post_selected, varies
from ketformer.backends.lowering.protocols import HadamardTest, Measurement, OverlapMethod, OverlapTest, Protocol
from ketformer.circuit import State
from ketformer.circuit.stages import rewound, unwound
from ketformer.circuit.states import Combination, Polynomial
from ketformer.circuit.templates.preparation import magnitude
from ketformer.engine.qubits.amplitudes import FUSED_TERMS, contract, inverse_root

_UNSEEN_COUNT = 0.25  # stands in for a count of 0 under a root or a division


def _product(left: Inexact[Array, "... rows terms"], right: Inexact[Array, "... terms columns"]) -> Array:
    if left.shape[-1] > FUSED_TERMS:
        return contract("...rt,...tc->...rc", left, right)
    return jnp.sum(left[..., None] * right[..., None, :, :], -2)


def _shared_bases(paulis: Sequence[str]) -> tuple[tuple[int, ...], tuple[str, ...], list[tuple[int, int]]]:
    """The wires to read, few bases that cover all strings, and for each string its basis and its mask of wires."""
    wires = sorted({wire for pauli in paulis for wire, letter in enumerate(pauli) if letter != "I"}) or [0]
    groups, places = list[dict[int, str]](), []
    for pauli in paulis:
        letters = {wire: letter for wire, letter in enumerate(pauli) if letter != "I"}
        fits = (all(group.get(wire, own) == own for wire, own in letters.items()) for group in groups)
        if (number := next((number for number, fit in enumerate(fits) if fit), len(groups))) == len(groups):
            groups.append({})
        groups[number] |= letters
        places.append((number, sum(1 << len(wires) - 1 - wires.index(wire) for wire in letters)))
    return tuple(wires), tuple("".join(group.get(wire, "Z") for wire in wires) for group in groups), places


class Executor(eqx.Module):
    """Runs protocols: on a simulator, on a sampler, or into a record."""

    shots: int | None = eqx.field(static=True)  # for each circuit; None gives exact probabilities

    @abstractmethod
    def run(self, protocol: Protocol) -> Shares: ...


class Lowering(Backend):
    """A backend that knows nothing but the outcomes of real circuits, which `executor` runs."""

    executor: Executor
    overlap_test: OverlapMethod = eqx.field(static=True)

    def expectations(self, state: State, paulis: Iterable[str]) -> Float[Array, "*shape paulis"]:
        if not (paulis := checked_paulis(state, paulis)):
            return jnp.zeros((*state.shape, 0))
        wires, bases, places = _shared_bases(paulis)
        shares = self._among_kept(Measurement(self.fold(state), wires, bases))
        outcomes = np.arange(shares.shape[1]).reshape(-1, *[1] * len(state.shape))
        signed = (
            jnp.where(np.bitwise_count(outcomes & mask) % 2, -shares[basis], shares[basis]) for basis, mask in places
        )
        return jnp.stack([terms.sum(0) for terms in signed], -1)

    def probabilities(self, state: State, wires: Iterable[int]) -> Float[Array, "*shape outcomes"]:
        if not (wires := checked_wires(state, wires)):
            return jnp.ones((*state.shape, 1))
        return jnp.moveaxis(self._among_kept(Measurement(self.fold(state), wires, ("Z" * len(wires),)))[0], 0, -1)

    def chances(self, state: State, outcomes: Iterable[int]) -> Float[Array, "*shape outcomes"]:
        if not (outcomes := checked_outcomes(state, outcomes)):
            return jnp.zeros((*state.shape, 0))
        whole = Measurement(self.fold(state), tuple(range(state.n_qubits)), ("Z" * state.n_qubits,), outcomes)
        return jnp.moveaxis(self._among_kept(whole)[0, np.array(outcomes)], 0, -1)

    def overlap(self, kets: State, bras: State) -> Float[Array, "... kets bras"]:
        check_pair(kets, bras)
        test = OverlapTest(self.fold(kets), self.fold(bras), self.overlap_test)
        zero, other = self._among_kept(test, if_none=0)[0]
        squared = zero - other if test.swaps else zero
        return jnp.sqrt(jnp.maximum(squared, self._resolution(jnp.finfo(squared.dtype).eps ** 2)))

    def inner(self, kets: State, bras: State) -> Complex[Array, "... kets bras"]:
        check_pair(kets, bras)
        kets, bras, grid = self.fold(kets), self.fold(bras), (kets.shape[-1], bras.shape[-1])
        parts = self._interference(
            HadamardTest(kets, bras, *np.divmod(np.arange(math.prod(grid)), grid[1]), ("X", "Y"))
        )
        products = lax.complex(*parts).reshape(*parts.shape[1:-1], *grid)
        return products * self._gain(kets)[..., None] * self._gain(bras)[..., None, :]

    def partial_overlap(self, kets: State, bras: State, n_compared: int, *, resolved: bool = False) -> Array:
        check_pair(kets, bras, n_compared)
        test = OverlapTest(self.fold(kets), self.fold(bras), "swap", n_compared, resolved)
        zero, one = jnp.split(self._among_kept(test, if_none=0)[0], 2)
        traces, n_readings = jnp.maximum(zero - one, 0), math.isqrt(len(zero))
        return jnp.moveaxis(traces, 0, -1).reshape(*zero.shape[1:], *[n_readings] * (2 * resolved))

    def kept_shots(self, state: State) -> Float[Array, "*shape"]:
        """How many shots of one run survive the post-selection that makes `state`. Without `shots`, their share."""
        kept = self.executor.run(Measurement(self.fold(state), (0,), ("Z",)))[0].sum(0)
        return kept if self.executor.shots is None else jnp.round(kept * self.executor.shots)

    def fold(self, state: State) -> State:
        """Rewrite sums of sums as one sum. The inner ones' norms come from Hadamard tests of their terms."""
        start, later = unwound(state)
        if not isinstance(start, Combination):
            return state
        terms = self.fold(start.terms)
        inner, between = unwound(terms)
        if not is_post_selected(terms):
            return rewound(Combination(terms, start.weights), later)
        if not isinstance(inner, Combination) or any(varies(block) for node in between for block in node.angles):
            # The inner LCUs stay, inside SELECT.
            return rewound(Combination(terms, start.weights * self._gain(terms)[..., None, :]), later)
        weights = _product(start.weights, inner.weights * self._inverse_norm(inner)[..., None])
        return rewound(Combination(inner.terms, weights), [*between, *later])

    def _resolution(self, without_shots: ArrayLike) -> ArrayLike:
        return without_shots if self.executor.shots is None else _UNSEEN_COUNT / self.executor.shots

    def _among_kept(self, protocol: Protocol, if_none: float | None = None) -> Shares:
        """Where no shot is kept, each outcome gets `if_none`; by default an equal share, as if fully mixed."""
        shares = self.executor.run(protocol)
        kept = shares.sum(1, keepdims=True)
        any_kept = kept > jnp.finfo(kept.dtype).eps ** 2
        fallback = 1 / shares.shape[1] if if_none is None else if_none
        return jnp.where(any_kept, shares / jnp.where(any_kept, kept, 1), fallback)

    def _interference(self, test: HadamardTest) -> Float[Array, "bases ... pairs"]:
        shares = self.executor.run(test)
        return shares[:, 0] - shares[:, 1]

    def _inverse_norm(self, sums: Combination) -> Float[Array, "*shape"]:
        terms, weights = sums.terms, sums.weights
        count, is_complex = weights.shape[-1], jnp.iscomplexobj(weights)
        is_unit = not is_post_selected(terms)  # then no term needs comparing with itself
        rows, columns = np.triu_indices(count, int(is_unit))
        lengths = jnp.sum(weights.real**2 + weights.imag**2, -1)
        squared = lengths * is_unit
        if len(rows):
            parts = self._interference(HadamardTest(terms, terms, rows, columns, ("X", "Y")[: 1 + is_complex]))
            pairs = (lax.complex(*parts) if is_complex else parts[0]) * (1 + (rows != columns)).astype(np.int8)
            places = np.full((count, count), len(rows))
            places[rows, columns] = np.arange(len(rows))
            upper = jnp.concatenate([pairs, jnp.zeros_like(pairs[..., :1])], -1)[..., places]
            squared += jnp.sum(_product(weights, upper) * weights.conj(), -1).real
        # A Gram matrix from counts need not be positive.
        return inverse_root(jnp.maximum(squared, self._resolution(jnp.finfo(squared.dtype).eps) * lengths))

    def _gain(self, state: State) -> Float[Array, "*shape"]:
        """One over the norm that the circuit of a folded state leaves it with."""
        start = unwound(state)[0]
        if isinstance(start, Polynomial):
            kept = self.executor.run(Measurement(start, (0,), ("Z",)))[0].sum(0)
            return jnp.atleast_1d(inverse_root(jnp.maximum(kept, self._resolution(0.0))))
        if not isinstance(start, Combination):
            return jnp.ones(1, np.int8)
        return magnitude(start.weights).sum(-1) * self._inverse_norm(start)

"""Expressibility and entanglement of the states that a model measures."""

from dataclasses import dataclass
from typing import Any

import equinox as eqx
import numpy as np
from jaxtyping import Array
from numpy.typing import ArrayLike, NDArray

from ketformer.backends import EXACT, Exact
from ketformer.circuit import State
from ketformer.diagnostics.ensemble import Ensemble, outputs_of

MAX_QUBITS = 20
EDGES = np.linspace(0, 1, 76)  # Sim, Johnson and Aspuru-Guzik's 75 bins


def meyer_wallach(amplitudes: ArrayLike) -> NDArray:
    """2 (1 - the mean purity of single qubits) of normalised states (..., 2 ** n): 0 for products, and at most 1."""
    states = np.asarray(amplitudes, complex)
    n_qubits, determinants = states.shape[-1].bit_length() - 1, np.zeros(states.shape[:-1])
    for wire in range(n_qubits):
        zero, one = np.moveaxis(states.reshape(*states.shape[:-1], 2**wire, 2, -1), -2, 0)
        p, q, coherence = (np.vecdot(*pair).sum(-1) for pair in [(zero, zero), (one, one), (zero, one)])
        determinants += (p * q).real - abs(coherence) ** 2  # the purity is 1 - 2 det(rho)
    return np.maximum(4 * determinants / n_qubits, 0)


def log_haar_shares(n_qubits: int) -> NDArray:
    """Of each bin of fidelities, for Haar-random states: P(F > f) = (1 - f) ** (2 ** n - 1)."""
    with np.errstate(divide="ignore"):
        tails = (2**n_qubits - 1) * np.log1p(-EDGES)
    return tails[:-1] + np.log(-np.expm1(np.diff(tails)))


@dataclass(frozen=True, eq=False)
class StateStatistics:
    """One of a model's states, over random weights and samples.

    Attributes:
        name: the measurement that takes the state, and its place there.
        fidelity_counts: the histogram of the fidelities between pairs of draws, in 75 equal bins.
        frame_potential: the mean squared fidelity over its value for Haar states, so 1 is a 2-design.
        entanglements: the Meyer-Wallach measure of each draw.
        own_entanglement: its mean over the samples at the model's own weights, if it has any.
    """

    name: str
    n_qubits: int
    fidelity_counts: NDArray
    frame_potential: float
    entanglements: NDArray
    own_entanglement: float | None

    @property
    def expressibility(self) -> float:
        """The Kullback-Leibler divergence of the fidelities from those of Haar states. Lower is more expressive."""
        seen = self.fidelity_counts > 0
        shares = self.fidelity_counts[seen] / self.fidelity_counts.sum()
        return float(shares @ (np.log(shares) - log_haar_shares(self.n_qubits)[seen]))

    @property
    def entanglement(self) -> float:
        return float(self.entanglements.mean())

    @property
    def haar_entanglement(self) -> float:
        return (2**self.n_qubits - 2) / (2**self.n_qubits + 1)


class _Watcher(Exact):
    """Notes each state that a model measures."""

    seen: list[tuple[str, State]] = eqx.field(static=True, default_factory=list)

    def _watch(self, method: str, *arguments: Any, **options: Any) -> Array:
        states = [argument for argument in arguments if isinstance(argument, State)]
        roles = [method] if len(states) == 1 else [f"{method} kets", f"{method} bras"]
        self.seen.extend(zip(roles, states, strict=True))
        return getattr(EXACT, method)(*arguments, **options)

    def expectations(self, state: State, paulis: Any) -> Array:
        return self._watch("expectations", state, paulis)

    def probabilities(self, state: State, wires: Any) -> Array:
        return self._watch("probabilities", state, wires)

    def chances(self, state: State, outcomes: Any) -> Array:
        return self._watch("chances", state, outcomes)

    def overlap(self, kets: State, bras: State) -> Array:
        return self._watch("overlap", kets, bras)

    def inner(self, kets: State, bras: State) -> Array:
        return self._watch("inner", kets, bras)

    def partial_overlap(self, kets: State, bras: State, n_compared: int, *, resolved: bool = False) -> Array:
        return self._watch("partial_overlap", kets, bras, n_compared, resolved=resolved)


def _measured(module: Any, weights: Array, sample: Array) -> list[tuple[str, State]]:
    outputs_of(module, weights, sample, watcher := _Watcher())
    return [(f"{number}: {name}", state) for number, (name, state) in enumerate(watcher.seen, 1)]


def measured_states(ensemble: Ensemble) -> dict[str, int]:
    """The name of each state, with its number of qubits."""
    found: dict[str, int] = {}
    ensemble.shapes(lambda *arguments: found.update((name, own.n_qubits) for name, own in _measured(*arguments)))
    return found


def _amplitudes(module: Any, weights: Array, sample: Array, choice: Array) -> dict[str, Array]:
    """Where a state stands for many, such as one for each token, `choice` picks among them."""
    states = {name: state for name, state in _measured(module, weights, sample) if state.n_qubits <= MAX_QUBITS}
    rows = {name: EXACT.amplitudes(state).reshape(-1, 2**state.n_qubits) for name, state in states.items()}
    return {name: own[choice % len(own)] for name, own in rows.items()}


def state_statistics(
    ensemble: Ensemble, qubits: dict[str, int], n_draws: int, rng: np.random.Generator, has_own_weights: bool
) -> list[StateStatistics]:
    """`qubits` is what `measured_states` gave, up to `MAX_QUBITS`. Fidelities are between the draws of each chunk."""
    counts = {name: np.zeros(len(EDGES) - 1, int) for name in qubits}
    squares = dict.fromkeys(qubits, 0.0)
    drawn: dict[str, list[float]] = {name: [] for name in qubits}
    own: dict[str, list[float]] = {name: [] for name in qubits}
    for weights, numbers in ensemble.chunks(n_draws, sum(2**n for n in qubits.values()), rng):
        rest = ensemble.inputs[numbers], rng.integers(2**30, size=len(numbers), dtype=np.int32)
        # A sample that meets itself would look like a lack of expressibility in a circuit with few weights.
        pairs = np.triu((numbers[:, None] != numbers) | (len(ensemble.inputs) == 1), 1)
        for name, states in ensemble.map(_amplitudes, (), weights, *rest).items():
            fidelities = np.minimum(abs(states @ states.conj().T)[pairs].astype(float) ** 2, 1)
            counts[name] += np.histogram(fidelities, EDGES)[0]
            squares[name] += fidelities @ fidelities
            drawn[name].extend(meyer_wallach(states))
        if has_own_weights:
            weights[:] = ensemble.weights
            for name, states in ensemble.map(_amplitudes, (), weights, *rest).items():
                own[name].extend(meyer_wallach(states))
    return [
        StateStatistics(
            name,
            n,
            counts[name],
            float(squares[name] / counts[name].sum() * 2**n * (2**n + 1) / 2),
            np.array(drawn[name]),
            float(np.mean(own[name])) if has_own_weights else None,
        )
        for name, n in qubits.items()
    ]

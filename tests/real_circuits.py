"""Small models, and Qiskit's own simulators as the source of every outcome."""

import equinox as eqx
import jax
import numpy as np
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, depolarizing_error

import ketformer as kf
from ketformer.backends.lowering import Executor, Lowering
from ketformer.interop.qiskit_circuits import as_qiskit
from ketformer.interop.transcripts import runs
from ketformer.training import log_probabilities


def random_model(n_memories, n_classes=3, n_qubits=2, n_tokens=2, n_layers=1, **more):
    """EQSAM, or with n_memories=None the pairwise model, with pooling weights of both signs; and two samples."""
    sizes = {"n_qubits": n_qubits, "n_tokens": n_tokens, "n_classes": n_classes, "n_layers": n_layers, **more}
    key = np.array([0, n_memories or 0], np.uint32)
    model = (
        kf.nn.Pairwise(**sizes, key=key) if n_memories is None else kf.nn.EQSAM(n_memories=n_memories, **sizes, key=key)
    )
    pooling = np.resize(np.float32([1, -0.5, 0.7]), n_tokens)
    tokens = np.random.default_rng(0).normal(size=(2, n_tokens, n_qubits)).astype(np.float32)
    return eqx.tree_at(lambda model: model.pooling, model, pooling), tokens


@eqx.filter_jit
def ask(model, inputs, backend, question=log_probabilities):
    return question(model, inputs, backend.bind(jax.random.key(0)))


def chances_on_aer(circuits, gate_error=0.0):
    """For each circuit, the exact chance of each value of its classical register."""
    noise = NoiseModel()
    if gate_error:
        noise.add_all_qubit_quantum_error(depolarizing_error(4 / 3 * gate_error, 1), ["rx", "ry", "rz", "h"])
        noise.add_all_qubit_quantum_error(depolarizing_error(16 / 15 * gate_error, 2), ["cx"])
    unmeasured = [circuit.remove_final_measurements(inplace=False) for circuit in circuits]
    for circuit, bare in zip(circuits, unmeasured, strict=True):
        reads = {circuit.find_bit(op.clbits[0]).index: op.qubits[0] for op in circuit.data if op.name == "measure"}
        bare.save_probabilities([reads[bit] for bit in sorted(reads)])
    method = "density_matrix" if gate_error else "statevector"
    result = AerSimulator(method=method, noise_model=noise, max_parallel_threads=1).run(unmeasured, shots=1).result()
    return [result.data(number)["probabilities"] for number in range(len(circuits))]


class OnAer(Executor):
    """Exact outcome probabilities from Aer's run of the real circuits."""

    gate_error: float = eqx.field(static=True)
    misread: float = eqx.field(static=True)

    def run(self, protocol):
        experiment = protocol.experiment()
        return jax.pure_callback(self.on_host, jax.ShapeDtypeStruct(experiment.result_shape, np.float32), experiment)

    def on_host(self, experiment):
        circuits = [as_qiskit(experiment, run) for run in runs(jax.tree.map(np.asarray, experiment))]
        chances = np.array(chances_on_aer(circuits, self.gate_error))
        readings = np.arange(chances.shape[1])
        wrong = np.bitwise_count(readings[:, None] ^ readings)
        chances = chances @ (self.misread**wrong * (1 - self.misread) ** (len(experiment.measured) - wrong))
        is_kept = readings < 2 ** len(experiment.wires)
        outcomes = np.eye(experiment.n_outcomes)[np.minimum(readings, experiment.n_outcomes - 1)] * is_kept[:, None]
        by_basis = (chances @ outcomes).reshape(len(experiment.bases), -1, experiment.n_outcomes)
        return by_basis.swapaxes(1, 2).reshape(experiment.result_shape).astype(np.float32)


def answered_by_aer(model, inputs, question=log_probabilities, overlap_test="inverse", gate_error=0.0, misread=0.0):
    """The output when every outcome, those that set later angles too, comes from Aer."""
    return ask(model, inputs, Lowering(OnAer(None, gate_error, misread), overlap_test), question)

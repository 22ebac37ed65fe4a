import json
import pickle

import jax
import numpy as np
import pytest
from oracles import finite_differences, random_circuit
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel
from qiskit_aer.primitives import SamplerV2
from qiskit_ibm_runtime.fake_provider import FakeGuadalupeV2, FakeManilaV2

from ketformer.backends import Noisy, Qiskit, from_settings, settings_of
from ketformer.backends.hardware.translation import gate_angles, routed
from ketformer.circuit import Circuit, prepare
from ketformer.engine.qubits.basis_gates import in_basis_gates

CIRCUIT = random_circuit(np.random.default_rng(3), 4, 10)
ANGLES, WIRES = np.random.default_rng(0).normal(size=(2, 5)), (2, 0, 3)


def on_aer(device, angles):
    """Exact probabilities in Aer's own model of the device, for the circuit as a sampler would get it."""
    circuit, noise = in_basis_gates(CIRCUIT), NoiseModel.from_backend(device)
    built = routed(circuit, WIRES, device)
    row = gate_angles(circuit, angles[None])[0]
    built = built.assign_parameters({parameter: row[parameter.index] for parameter in built.parameters})
    reads = {built.find_bit(op.clbits[0]).index: op.qubits[0] for op in built.data if op.name == "measure"}
    qubits = [built.find_bit(reads[bit]).index for bit in sorted(reads)]
    built.remove_final_measurements()
    built.save_probabilities(qubits)
    simulator = AerSimulator(method="density_matrix", noise_model=noise, max_parallel_threads=1)
    confusion = np.ones(1)
    for qubit in qubits:
        error = device.target["measure"][qubit,].error
        confusion = np.kron([[1 - error, error], [error, 1 - error]], confusion)
    return confusion @ simulator.run(built, shots=1).result().data()["probabilities"]


def made_up(*gates):
    device = GenericBackendV2(5, list(gates), coupling_map=[[0, 1], [2, 1], [2, 3], [3, 4]], seed=1)
    for qubit in device.target.qubit_properties:
        qubit.t1, qubit.t2 = qubit.t1 / 10, qubit.t2 / 20
    return device


@pytest.mark.parametrize(
    "make",
    [
        FakeGuadalupeV2,
        lambda: made_up("ecr", "rz", "sx", "x"),
        lambda: made_up("cz", "u"),
        lambda: made_up("rzz", "r", "rz"),
    ],
)
def test_probabilities_are_those_of_aers_model_of_the_device(make):
    device = make()
    ours = Noisy.from_device(device).probabilities(prepare(CIRCUIT, ANGLES), WIRES)
    np.testing.assert_allclose(ours[1], on_aer(device, ANGLES[1]), atol=1e-5)
    assert abs(ours - Noisy().probabilities(prepare(CIRCUIT, ANGLES), WIRES)).max() > 1e-3


def test_expectations_agree_with_a_sampler_of_the_device():
    device, state, paulis = FakeManilaV2(), prepare(CIRCUIT, ANGLES[0]), ["XIY", "ZZ"]
    sampled = Qiskit(SamplerV2.from_backend(device, seed=0), shots=20_000, target=device).expectations(state, paulis)
    np.testing.assert_allclose(Noisy.from_device(device).expectations(state, paulis), sampled, atol=0.025)


def test_gradients_agree_with_finite_differences():
    backend, probe = Noisy.from_device(FakeManilaV2()), np.random.default_rng(0).normal(size=(2, 8)).astype("f4")

    def value(angles):
        return (backend.probabilities(prepare(CIRCUIT, angles), WIRES) * probe).sum()

    with jax.enable_x64():
        expected = finite_differences(jax.jit(value), ANGLES)
    np.testing.assert_allclose(jax.jit(jax.grad(value))(ANGLES), expected, atol=1e-5)


def test_the_calibration_is_saved_as_plain_data_and_checked_when_read():
    backend = Noisy.from_device(FakeManilaV2(), shots=100)
    settings = json.loads(json.dumps(settings_of(backend)))
    assert from_settings(settings) == backend == pickle.loads(pickle.dumps(backend))
    assert "fake_manila" in repr(backend)
    assert len(repr(backend)) < 400
    settings["device"]["instructions"]["cx"][0][0] = [0, 5]
    with pytest.raises(ValueError, match=r"no qubits \[0, 5\]"):
        from_settings(settings)


def test_what_is_no_device_or_does_not_fit_on_it_is_refused():
    with pytest.raises(TypeError, match="BackendV2"):
        Noisy.from_device("ibm_kingston")
    with pytest.raises(ValueError, match="needs 6 qubits, but fake_manila has 5"):
        Noisy.from_device(FakeManilaV2()).probabilities(prepare(Circuit(6)), [0])

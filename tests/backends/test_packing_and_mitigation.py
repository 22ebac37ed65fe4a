import numpy as np
import pytest
from mock_samplers import Provider
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.transpiler import CouplingMap, InstructionProperties
from qiskit_aer.noise import NoiseModel, ReadoutError, depolarizing_error
from qiskit_aer.primitives import SamplerV2
from qiskit_ibm_runtime.fake_provider import FakeKingston

from ketformer.backends import EXACT, Qiskit
from ketformer.backends.hardware.device import Device
from ketformer.circuit import Circuit, Gate, Slot, cnot, combine, prepare

PAIR = Circuit(2, [Gate("ry", (0,), Slot(0)), cnot(0, 1), Gate("rx", (1,), Slot(1))])
ANGLES = np.random.default_rng(0).uniform(0, 3, (7, 2)).astype(np.float32)


def line(n_qubits):
    return GenericBackendV2(n_qubits, coupling_map=CouplingMap.from_line(n_qubits), seed=0)


def outcomes(backend):
    return backend.probabilities(prepare(PAIR, ANGLES), [1, 0])


def test_packed_and_unpacked_runs_agree():
    packed, unpacked = (Qiskit(Provider(), 8000, target=line(12), pack=pack) for pack in (None, False))
    for backend in packed, unpacked:
        np.testing.assert_allclose(backend.call(outcomes, backend), EXACT.call(outcomes, EXACT), atol=0.02)
    assert packed.sampler.sizes[1] <= 3 < unpacked.sampler.sizes[1] == 7
    assert packed.usage.billed_shots == packed.sampler.shots


@pytest.mark.parametrize("gates", [[cnot(0, 1), cnot(1, 2), cnot(2, 3)], [Gate("h", (wire,)) for wire in range(4)]])
def test_copies_sit_on_good_qubits_with_idle_ones_between(gates):
    chip = FakeKingston()
    route = Device(chip, "chip").route(Circuit(4, gates), (0, 1, 2, 3))
    owners = {qubit: number for number, region in enumerate(route.regions) for qubit in region.values()}
    assert len(owners) == 4 * len(route.regions) >= 4 * 16
    assert all(owners[a] == owners[b] for a, b in chip.coupling_map if {a, b} <= owners.keys())
    assert max(chip.target["measure"][(qubit,)].error for qubit in owners) < 0.15
    packed = route.built(len(route.regions), 3)
    for step in (step for step in packed.data if step.name != "barrier"):
        assert chip.target.instruction_supported(step.name, tuple(packed.find_bit(q).index for q in step.qubits))


def test_a_broken_coupler_is_left_out():
    chip = line(5)
    for pair in (3, 4), (4, 3):
        chip.target.update_instruction_properties("cx", pair, InstructionProperties(error=1.0))
    regions = Device(chip, "chip").route(PAIR, (0, 1)).regions
    assert {3, 4} not in [set(region.values()) for region in regions]


def test_readout_mitigation_inverts_each_qubits_own_errors():
    def measure(backend):  # plain outcomes, post-selected ones, and the inverse test's
        states = prepare(PAIR, ANGLES[:2])
        summed = backend.probabilities(combine(states, [[1, 0.5]]), [0])
        return [outcomes(backend).ravel(), summed.ravel(), backend.overlap(states, states).ravel() ** 2]

    noise = NoiseModel()
    for qubit in range(8):
        up, down = 0.03 + 0.01 * qubit, 0.16 - 0.02 * qubit
        noise.add_readout_error(ReadoutError([[1 - up, up], [down, 1 - down]]), [qubit])
    exact, errors = np.hstack(EXACT.call(measure, EXACT)), []
    for mitigate in False, True:
        backend = Qiskit(Provider(noise_model=noise), 10_000, target=line(8), mitigate_readout=mitigate)
        errors.append(np.abs(np.hstack(backend.call(measure, backend)) - exact).max())
        assert backend.usage.billed_shots == backend.sampler.shots
    assert errors[1] < 0.025 < 0.08 < errors[0]


def test_extrapolation_removes_most_of_the_gate_noise():
    noise = NoiseModel()
    noise.add_all_qubit_quantum_error(depolarizing_error(0.1, 2), ["cx"])

    def parity(factors):
        sampler = SamplerV2(seed=0, options={"backend_options": {"noise_model": noise}})
        return Qiskit(sampler, 40_000, noise_factors=factors).expectations(prepare(PAIR, np.float32([1, 0])), ["ZZ"])

    assert parity([1]) == pytest.approx(0.9, abs=0.01)
    assert parity([1, 3]) == pytest.approx(1.5 * 0.9 - 0.5 * 0.9**3, abs=0.012)

"""A fake device that can run packed circuits. Aer cannot hold 80 noisy qubits, so each copy is simulated alone.

Copies share no qubit, and a fake device has no crosstalk, so this changes nothing in their statistics.
"""

import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives import BaseSamplerV2, BitArray, DataBin, PrimitiveResult, SamplerPubResult
from qiskit.primitives.containers.sampler_pub import SamplerPub
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel
from qiskit_aer.noise.device import basic_device_gate_errors, basic_device_readout_errors


def _copy_on(register, steps):
    """The qubits that reach a register's measurements, and the steps on them."""
    qubits = {step.qubits[0] for step in steps if step.name == "measure" and step.clbits[0] in register}
    while more := {q for step in steps if qubits & set(step.qubits) for q in step.qubits} - qubits:
        qubits |= more
    return qubits, [step for step in steps if step.qubits[0] in qubits]


class _Finished:
    def __init__(self, number, result):
        self.job_id, self.result = lambda: str(number), lambda: result


class SplitSampler(BaseSamplerV2):
    def __init__(self, device, seed=0):
        self.backend, self._generator, self._n_jobs = device, np.random.default_rng(seed), 0
        self._gate_errors = basic_device_gate_errors(target=device.target)
        self._readout_errors = basic_device_readout_errors(target=device.target)

    def run(self, pubs, *, shots=None):
        self._n_jobs += 1
        return _Finished(self._n_jobs, PrimitiveResult([self._run(SamplerPub.coerce(pub, shots)) for pub in pubs]))

    def _noise(self, physical):
        noise = NoiseModel(["cz", "ecr", "cx", "rz", "sx", "x"])
        for name, qubits, error in self._gate_errors:
            if set(qubits) <= set(physical):
                noise.add_quantum_error(error, name, [physical.index(qubit) for qubit in qubits])
        for (qubit,), error in self._readout_errors:
            if qubit in physical:
                noise.add_readout_error(error, [physical.index(qubit)])
        return noise

    def _run(self, pub):
        circuit, registers = pub.circuit, {}
        steps = [step for step in circuit.data if step.name != "barrier"]
        values = dict(zip(circuit.parameters, pub.parameter_values.as_array().reshape(pub.size, -1).T, strict=True))
        for register in circuit.cregs:
            qubits, own = _copy_on(register, steps)
            small = QuantumCircuit(list(qubits), register)
            for step in own:
                small.append(step)
            noise = self._noise([circuit.find_bit(qubit).index for qubit in small.qubits])
            result = (
                AerSimulator(method="density_matrix", noise_model=noise, max_parallel_threads=1, fusion_enable=False)
                .run(
                    small,
                    parameter_binds=[{parameter: values[parameter] for parameter in small.parameters}],
                    shots=pub.shots,
                    seed_simulator=int(self._generator.integers(2**31)),
                )
                .result()
            )
            counts = [result.get_counts(row) for row in range(pub.size)]
            registers[register.name] = BitArray.from_counts(counts, len(register)).reshape(*pub.shape, pub.shots)
        return SamplerPubResult(DataBin(**registers, shape=pub.shape))

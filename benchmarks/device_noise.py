"""`Noisy.from_device` beside Aer's sampler for the same fake device, on compact-eqsam's two kinds of circuit."""

import statistics
import sys
import time

import jax
import numpy as np
from qiskit_aer.primitives import SamplerV2
from qiskit_ibm_runtime import fake_provider

import ketformer as kf
from ketformer.circuit import from_amplitudes, prepare

SHOTS, N_CIRCUITS = 2000, 128
MODEL = kf.nn.CompactEQSAM(n_tokens=1, width=12, n_classes=10, key=jax.random.key(0))
CIRCUITS = {
    "query": (MODEL.query_circuit.n_angles, lambda angles: prepare(MODEL.query_circuit, angles)),
    "output": (16, lambda pooled: from_amplitudes(pooled).then(MODEL.feed_forward_circuit, MODEL.feed_forward)),
}


def seconds(run, rounds):
    """The median wall-clock and processor time, after one run that routes and compiles."""
    times = []
    for _ in range(1 + rounds):
        began = time.perf_counter(), time.process_time()
        np.asarray(run())
        times.append((time.perf_counter() - began[0], time.process_time() - began[1]))
    return np.array([statistics.median(own) for own in zip(*times[1:], strict=True)])


def compare(device, width, state):
    def measure(backend, rows):
        return backend.probabilities(state(rows), range(4))

    def on_aer(shots):
        return kf.backends.Qiskit(SamplerV2.from_backend(device, seed=0), shots, target=device)

    rows, exact = (
        np.random.default_rng(0).normal(size=(N_CIRCUITS, width)).astype("f4"),
        kf.backends.Noisy.from_device(device),
    )
    sampled = np.asarray(measure(on_aer(200_000), rows[:4]))
    distances = [abs(measure(backend, rows[:4]) - sampled).sum(-1).max() / 2 for backend in (exact, kf.backends.EXACT)]
    noise, aer = kf.backends.Noisy.from_device(device, shots=SHOTS), on_aer(SHOTS)
    compiled = jax.jit(lambda rows: measure(noise.bind(jax.random.key(0)), rows))
    ours, theirs = seconds(lambda: compiled(rows), 9), seconds(lambda: measure(aer, rows), 1)
    return (
        f"total variation from 200,000 shots of Aer {distances[0]:.4f} (without noise {distances[1]:.4f}); "
        f"{N_CIRCUITS} circuits in {ours[0] * 1e3:.2f} ms, Aer {theirs[0]:.2f} s: {theirs[0] / ours[0]:.0f} times, "
        f"and {theirs[1] / ours[1]:.0f} times in processor time"
    )


for name in sys.argv[1:] or ["FakeKingston", "FakeSherbrooke"]:
    device = getattr(fake_provider, name)()
    for kind, circuit in CIRCUITS.items():
        print(f"{name}, {kind}: {compare(device, *circuit)}", flush=True)

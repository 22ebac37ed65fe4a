"""`Noisy.from_device` beside Aer's sampler for the same fake device, and what mitigation gains on that sampler.

The circuits are compact-eqsam's two kinds, with random weights.
"""

import argparse
import statistics
import time

import jax
import numpy as np
from compact_eqsam import MITIGATIONS
from qiskit_aer.primitives import SamplerV2
from qiskit_ibm_runtime import fake_provider

import ketformer as kf
from ketformer.circuit import from_amplitudes, prepare

SHOTS, N_CIRCUITS = 2000, 128
MODEL = kf.nn.CompactEQSAM(n_tokens=1, width=12, n_classes=10, n_layers=18, key=jax.random.key(0))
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


def total_variation(first, second):
    return np.abs(np.subtract(first, second)).sum(-1) / 2


def agreement(device, sampler, measure, rows):
    sampled = measure(kf.backends.Qiskit(sampler, 200_000, target=device), rows[:4])
    ours, exact = (
        total_variation(measure(backend, rows[:4]), sampled).max()
        for backend in (kf.backends.Noisy.from_device(device), kf.backends.EXACT)
    )
    return f"total variation from 200,000 shots of Aer {ours:.4f}, and without noise {exact:.4f}"


def speed(device, sampler, measure, rows):
    noise, aer = kf.backends.Noisy.from_device(device, shots=SHOTS), kf.backends.Qiskit(sampler, SHOTS, target=device)
    compiled = jax.jit(lambda rows: measure(noise.bind(jax.random.key(0)), rows))
    ours, theirs = seconds(lambda: compiled(rows), 9), seconds(lambda: measure(aer, rows), 1)
    return (
        f"{N_CIRCUITS} circuits in {ours[0] * 1e3:.2f} ms, Aer {theirs[0]:.2f} s: {theirs[0] / ours[0]:.0f} times, "
        f"and {theirs[1] / ours[1]:.0f} times in processor time"
    )


def mitigation(device, sampler, measure, rows):
    exact, found = measure(kf.backends.EXACT, rows[:4]), []
    for shots in SHOTS, 50_000:
        for name, settings in MITIGATIONS.items():
            sampled = measure(kf.backends.Qiskit(sampler, shots, target=device, **settings), rows[:4])
            found.append(f"{name}, {shots:,} shots: {total_variation(sampled, exact).mean():.3f}")
    return "mean total variation from the noiseless circuit: " + "; ".join(found)


def main():
    parts = {part.__name__: part for part in (agreement, speed, mitigation)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=f"any of {', '.join(parts)}")
    parser.add_argument("--device", default="FakeKingston")
    options = parser.parse_args()
    device = getattr(fake_provider, options.device)()
    sampler = SamplerV2.from_backend(device, seed=0)
    for part in options.parts:
        for kind, (width, state) in CIRCUITS.items():

            def measure(backend, rows, state=state):
                return backend.probabilities(state(rows), range(4))

            rows = np.random.default_rng(0).normal(size=(N_CIRCUITS, width)).astype("f4")
            print(f"{kind}: {parts[part](device, sampler, measure, rows)}", flush=True)


if __name__ == "__main__":
    main()

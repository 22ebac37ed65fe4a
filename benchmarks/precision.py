"""The error of float32 against float64 in every long sum, values and gradients, at the largest sizes.

It needs about 12 GB of memory at 24 qubits. `python benchmarks/precision.py 20` stops at 20.
"""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from long_sums import MEASUREMENTS, attention_error, batch_error, dense_error, density_error, qubit_error

TOLERANCE = 2e-5

n_qubits = int(sys.argv[1]) if sys.argv[1:] else 24
cases = [
    *((f"{name}, {n_qubits} qubits", qubit_error, name, n_qubits) for name in MEASUREMENTS),
    (f"overlaps on the XLA path, {n_qubits - 4} qubits", qubit_error, "overlaps", n_qubits - 4, "xla"),
    (f"shared angles, {2 ** (n_qubits - 1):,} circuits", batch_error, 2 ** (n_qubits - 1)),
    (f"gate noise, {n_qubits // 2 - 2} qubits", density_error, n_qubits // 2 - 2),
    *(
        (f"attention, {shape[0]:,} x {shape[1]:,}", attention_error, *shape)
        for few in (1, 12)
        for shape in [(few, 2**20), (2**20, few + 1)]
    ),
    *(
        (f"dense layers, {shape[0]:,} x {shape[1]:,}", dense_error, *shape)
        for shape in [(2**22, 3), (8, 1365), (8, 4096)]
    ),
]
errors = []
for title, error, *arguments in cases:
    errors.append(error(*arguments))
    print(f"{title}: {errors[-1]:.1e}", flush=True)
sys.exit(None if all(error < TOLERANCE for error in errors) else f"An error is over {TOLERANCE:g}.")

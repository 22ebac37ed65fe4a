"""Fit compact-eqsam under a fake IBM device's noise, print its cost, and confirm its test accuracy on Aer.

Aer runs the circuits packed, on the qubits that the real device would use.
"""

import argparse
import json
import math
import os
import tempfile
import time
from pathlib import Path

from qiskit_ibm_runtime import fake_provider
from split_sampler import SplitSampler

import ketformer as kf

MITIGATIONS = {
    "none": {},
    "readout": {"mitigate_readout": True},
    "readout+zne": {"mitigate_readout": True, "noise_factors": (1, 3)},
}


def fitted(data, device, options):
    if options.model_file and options.model_file.exists():
        return kf.load(options.model_file)
    noisy = kf.backends.Noisy
    noise = noisy(shots=options.shots) if options.shots_only else noisy.from_device(device, shots=options.shots)
    began, cpu = time.perf_counter(), time.process_time()
    model = kf.CompactEQSAMClassifier(backend=noise, random_state=0, **options.settings).fit(data.x_train, data.y_train)
    print(f"fit: {time.perf_counter() - began:.0f} s, and {time.process_time() - cpu:.0f} s of processor time")
    if options.model_file:
        model.save(options.model_file)
    return model


def confirm(model, data, device, options):
    x, y, shots = data.x_test[: options.images], data.y_test[: options.images], options.shots
    model.set_params(backend=kf.backends.Noisy.from_device(device, shots=shots))
    whole, ours = model.score(data.x_test, data.y_test), model.predict(x)
    print(f"{device.name}, from_device: {whole:.2%}, and {(ours == y).mean():.1%} of the first {len(y)}", flush=True)
    for name in options.mitigation:
        model.set_params(
            backend=kf.backends.Qiskit(SplitSampler(device), shots, max_shots=math.inf, **MITIGATIONS[name])
        )
        cost = kf.cost(model, data.x_test[:500], device=device, shots=shots)
        with tempfile.TemporaryDirectory() as os.environ["KETFORMER_JOBS"]:
            on_aer = model.predict(x)
        print(
            f"  Aer, mitigation {name}: {(on_aer == y).mean():.1%}, the same class for {(ours == on_aer).mean():.1%}. "
            f"500 images take {cost.qpu_seconds / 60:.1f} minutes: {cost}",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", default="mnist")
    parser.add_argument("--device", default="FakeKingston", help="to fit for")
    parser.add_argument("--shots-only", action="store_true", help="fit under shots alone, not the device's noise")
    parser.add_argument("--settings", type=json.loads, default={}, help="""such as '{"entangle": false}'""")
    parser.add_argument("--shots", type=int, default=2000)
    parser.add_argument("--model-file", type=Path, help="load the model from here if it exists, and else save it")
    parser.add_argument("--aer", nargs="*", default=[], metavar="DEVICE", help="also run the real circuits on these")
    parser.add_argument("--images", type=int, default=300, help="the first test images, to run on Aer")
    parser.add_argument("--mitigation", nargs="*", choices=MITIGATIONS, default=["none"])
    options = parser.parse_args()
    data = kf.load_dataset(options.data)
    model = fitted(data, getattr(fake_provider, options.device)(), options)
    print(f"{options.data}, under the noise of its fit: {model.score(data.x_test, data.y_test):.2%}", flush=True)
    for name in options.aer:
        confirm(model, data, getattr(fake_provider, name)(), options)


if __name__ == "__main__":
    main()

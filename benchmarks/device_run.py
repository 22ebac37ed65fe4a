"""Ten-class compact-eqsam on a fake IBM device, packed as on a real one: its cost, and what mitigation gains."""

import argparse
import math
import os
import tempfile

import numpy as np
from qiskit_ibm_runtime import fake_provider
from split_sampler import SplitSampler

import ketformer as kf

MITIGATIONS = {
    "none": {},
    "readout": {"mitigate_readout": True},
    "readout+zne": {"mitigate_readout": True, "noise_factors": (1, 3)},
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", nargs="?", default="FakeKingston")
    parser.add_argument("--data", default="mnist")
    parser.add_argument("--shots", type=int, default=2000)
    parser.add_argument("--images", type=int, default=300, help="the first test images, to run on Aer")
    parser.add_argument("--mitigation", nargs="*", choices=MITIGATIONS, default=["none"])
    parser.add_argument("--unaware", action="store_true", help="train under shots alone, not the device's noise")
    parser.add_argument("--model-file", help="load the model from here if it exists, and else save it")
    options = parser.parse_args()
    device, data = getattr(fake_provider, options.device)(), kf.load_dataset(options.data)
    if options.model_file and os.path.exists(options.model_file):
        model = kf.load(options.model_file)
    else:
        noisy = kf.backends.Noisy
        noise = noisy(shots=options.shots) if options.unaware else noisy.from_device(device, shots=options.shots)
        model = kf.CompactEQSAMClassifier(backend=noise, random_state=0).fit(data.x_train, data.y_train)
        if options.model_file:
            model.save(options.model_file)
    x, y = data.x_test[: options.images], data.y_test[: options.images]
    print(kf.cost(model, data.x_test[:500], device=device, shots=options.shots))
    print(f"{len(y)} images, on the backend that it was trained on: {model.score(x, y):.1%}", flush=True)
    for name in options.mitigation:
        backend = kf.backends.Qiskit(SplitSampler(device), options.shots, max_shots=math.inf, **MITIGATIONS[name])
        minutes = kf.cost(model.set_params(backend=backend), data.x_test[:500], device=device, shots=options.shots)
        with tempfile.TemporaryDirectory() as os.environ["KETFORMER_JOBS"]:
            accuracy = np.mean(model.predict(x) == y)
        print(f"mitigation {name}: {accuracy:.1%}; 500 images take {minutes.qpu_seconds / 60:.1f} minutes", flush=True)


if __name__ == "__main__":
    main()

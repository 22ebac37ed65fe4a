"""What a trained model keeps of its accuracy on Aer's sampler, and on a fake IBM device with its noise model."""

import argparse

import numpy as np
from noise_problem import trained
from qiskit_aer.primitives import SamplerV2

import ketformer as kf


def sampler_for(device):
    if device == "aer":
        return SamplerV2(seed=0)
    from qiskit_ibm_runtime import fake_provider

    return SamplerV2.from_backend(getattr(fake_provider, device)(), seed=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", nargs="?", default="aer", help="aer, or a fake device's class, such as FakeTorino")
    parser.add_argument("--shots", type=int, default=8192)
    parser.add_argument("--test-per-class", type=int, default=128)
    arguments = parser.parse_args()
    model, data = trained(test_per_class=arguments.test_per_class)
    exact = model.predict(data.x_test)
    backend = kf.backends.Qiskit(sampler_for(arguments.device), shots=arguments.shots)
    measured = model.set_params(backend=backend).predict(data.x_test)
    print(
        f"{arguments.device}, {len(exact)} images, {arguments.shots} shots: "
        f"accuracy {np.mean(measured == data.y_test):.1%} (exact: {np.mean(exact == data.y_test):.1%}), "
        f"the exact class on {np.mean(measured == exact):.1%}"
    )


if __name__ == "__main__":
    main()

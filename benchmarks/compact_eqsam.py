"""Fit compact-eqsam with its defaults under a fake device's noise, and confirm its test accuracy on Aer.

A fit takes about two minutes, and so does each device of --aer.
"""

import argparse
import time
from pathlib import Path

from qiskit_aer.primitives import SamplerV2
from qiskit_ibm_runtime import fake_provider

import ketformer as kf

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", nargs="?", default="mnist")
parser.add_argument("--device", default="FakeKingston", help="to fit for")
parser.add_argument("--aer", nargs="*", default=[], metavar="DEVICE", help="also run the real circuits on these")
parser.add_argument("--images", type=int, default=300, help="the first test images, to run on Aer")
parser.add_argument("--shots", type=int, default=2000)
parser.add_argument("--model-file", type=Path, help="load the model from here if it exists, and else save it")
options = parser.parse_args()

data = kf.load_dataset(options.data)
if options.model_file and options.model_file.exists():
    model = kf.load(options.model_file)
else:
    noise = kf.backends.Noisy.from_device(getattr(fake_provider, options.device)(), shots=options.shots)
    began, cpu = time.perf_counter(), time.process_time()
    model = kf.CompactEQSAMClassifier(backend=noise, random_state=0).fit(data.x_train, data.y_train)
    print(f"fit: {time.perf_counter() - began:.0f} s, and {time.process_time() - cpu:.0f} s of processor time")
    if options.model_file:
        model.save(options.model_file)
print(
    f"{options.data}, under the noise that it was fitted for: {model.score(data.x_test, data.y_test):.2%}", flush=True
)

x, y = data.x_test[: options.images], data.y_test[: options.images]
for name in options.aer:
    device = getattr(fake_provider, name)()
    model.set_params(backend=kf.backends.Noisy.from_device(device, shots=options.shots))
    whole, ours = model.score(data.x_test, data.y_test), model.predict(x)
    on_aer = model.set_params(
        backend=kf.backends.Qiskit(SamplerV2.from_backend(device, seed=0), options.shots, target=device)
    ).predict(x)
    print(
        f"{name}: from_device {whole:.2%} of all test images. Of the first {len(y)}: from_device "
        f"{(ours == y).mean():.1%}, Aer {(on_aer == y).mean():.1%}, the same class for {(ours == on_aer).mean():.1%}",
        flush=True,
    )

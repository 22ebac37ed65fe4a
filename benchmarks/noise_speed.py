"""A training step under each kind of noise beside an exact one, and prediction under gate noise beside Aer.

Ours are timed through `fit` and `predict`. Aer gets the same circuits ready-made, and runs its density-matrix method.
The part "digits" times the first two steps of the default model for ten digits under gate noise, and gives its memory.
"""

import argparse
import resource
import sys
import time
from functools import partial

import numpy as np
from eqsam_problem import Problem
from harness import duration, race, report, serve

import ketformer as kf

GATE_ERROR = 1e-3
NOISES = {
    "exact": {},
    "depolarizing": {"depolarizing": 0.1},
    "16 shots": {"shots": 16},
    "1,024 shots": {"shots": 1024},
    "readout error": {"readout_error": 0.02},
    "all three": {"shots": 1024, "depolarizing": 0.1, "readout_error": 0.02},
    "gate error": {"gate_error": GATE_ERROR},
}


def classifier(problem, **settings):
    return kf.EQSAMClassifier(
        n_memories=problem.memories, n_layers=problem.layers, tokenizer="passthrough", random_state=0, **settings
    )


def training(problem, noise, epochs):
    model = classifier(
        problem, epochs=-(-epochs // 32) if "gate_error" in noise else epochs, backend=kf.backends.Noisy(**noise)
    )
    return model.fit(*problem.data()).epochs * problem.steps_per_epoch, None


def on_aer(model, samples):
    """Return a function that simulates all of the circuits that predict `samples`."""
    from qiskit_aer import AerSimulator
    from qiskit_aer.noise import NoiseModel, depolarizing_error

    noise = NoiseModel()
    noise.add_all_qubit_quantum_error(depolarizing_error(4 / 3 * GATE_ERROR, 1), ["rx", "ry", "rz", "h"])
    noise.add_all_qubit_quantum_error(depolarizing_error(16 / 15 * GATE_ERROR, 2), ["cx"])
    simulator = AerSimulator(method="density_matrix", noise_model=noise, precision="single", max_parallel_experiments=0)
    circuits = [circuit.remove_final_measurements(inplace=False) for circuit in kf.circuits(model, samples)]
    for circuit in circuits:
        circuit.save_probabilities()
    return lambda: simulator.run(circuits, shots=1).result().data(0)["probabilities"]


def ten_digits():
    data, backend = kf.load_dataset("digits"), kf.backends.Noisy(gate_error=GATE_ERROR)
    model = kf.EQSAMClassifier(random_state=0).prepare(data.x_train, data.y_train)
    for which in ("first step, with compiling", "second step"):
        began = time.perf_counter()
        kf.training.train(model.model_, model.tokenize(data.x_train[:32]), data.y_train[:32], epochs=1, backend=backend)
        seconds, peak = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(f"ten digits under gate noise, {which}: {duration(seconds)}, and {peak:.2f} GB at most", flush=True)


def contestant(name, problem, arguments):
    if name == "steps":
        return serve({job: partial(training, problem, noise, arguments.epochs) for job, noise in NOISES.items()})
    model, samples = classifier(problem, epochs=1).fit(*problem.data()), problem.data(arguments.samples)[0]
    model.set_params(backend=kf.backends.Noisy(gate_error=GATE_ERROR))
    predict = on_aer(model, samples) if name == "aer" else partial(model.predict, samples)
    serve({"predict": lambda: (len(samples), int(np.size(predict())))})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["digits", "steps", "aer"], help="any of digits, steps and aer")
    parser.add_argument("--epochs", type=int, default=128)
    parser.add_argument("--samples", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--contestant", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.contestant:
        return contestant(arguments.contestant, Problem(), arguments)

    def commands(*names):
        return {name: [sys.executable, __file__, *sys.argv[1:], "--contestant", name] for name in names}

    if "digits" in arguments.parts:
        ten_digits()
    if "steps" in arguments.parts:
        seconds = {
            job: own["steps"] for job, own in race(commands("steps"), NOISES, rounds=arguments.rounds)[0].items()
        }
        for job, own in seconds.items():
            print(f"training step, {job}: {duration(own)}: {own / seconds['exact']:.1f} times exact", flush=True)
    if "aer" in arguments.parts:
        seconds = race(commands("ketformer", "aer"), ["predict"], rounds=arguments.rounds)[0]
        report("prediction under gate noise, a sample", seconds["predict"])


if __name__ == "__main__":
    main()

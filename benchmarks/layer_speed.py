"""A `CircuitLayer` training step on imported circuits, beside the peers and beside the same circuits written natively.

Ours are timed through `kf.training.train`, checks and shuffling included; the peers' are bare compiled loops.
"""

import argparse
import sys
import warnings

import numpy as np
from harness import HERE, duration, interpreter, race, report, serve
from layer_problem import ANSATZES, BATCH, LAYERS, LEARNING_RATE, QISKIT_SAMPLES, STEPS_PER_EPOCH, Problem

QISKIT = "qiskit-machine-learning"
PEERS = ("pennylane", "tensorcircuit", QISKIT)


def imported(problem):
    import ketformer as kf

    n = problem.qubits
    if problem.ansatz == "efficient_su2":
        from qiskit.circuit.library import efficient_su2, z_feature_map

        return kf.circuit.from_qiskit(z_feature_map(n, reps=1).compose(efficient_su2(n, reps=LAYERS)))
    with warnings.catch_warnings(action="ignore"):  # about its JAX interface, which importing does not use
        import pennylane as qml

    def function(x, weights):
        qml.AngleEmbedding(x, range(n))
        qml.StronglyEntanglingLayers(weights, range(n))

    return kf.circuit.from_pennylane(function, {"weights": (LAYERS, n, 3)}, n_features=n)


def native(problem):
    from ketformer.circuit import Circuit, Gate, Slot, cnot

    n, gates = problem.qubits, []
    slots = np.array([Slot(index) for index in range(n + len(problem.weights()))])
    for axes, wires, angles in problem.gates(slots[:n], slots[n:]):
        if axes == "cnot":
            gates.append(cnot(*wires))
        else:
            gates += [Gate(f"r{axis}", (wires,), angle) for axis, angle in zip(axes, angles, strict=True)]
    return Circuit(n, gates)


def layer_of(circuit, problem):
    import equinox as eqx
    import jax

    import ketformer as kf

    mean_z = {"I" * wire + "Z": 1 / problem.qubits for wire in range(problem.qubits)}
    layer = kf.nn.CircuitLayer(circuit, [mean_z], n_features=problem.qubits, key=jax.random.key(0))
    return eqx.tree_at(lambda layer: layer.weights, layer, problem.weights())


def squared_error(outputs, targets):
    return ((outputs - targets) ** 2).sum(-1)


def job(build, problem):
    import ketformer as kf

    def trained(layer, features, targets, epochs):
        options = {"batch_size": BATCH, "learning_rate": LEARNING_RATE, "schedule": "constant", "progress": False}
        return kf.training.train(layer, features, targets, epochs=epochs, loss=squared_error, **options)

    model = layer = layer_of(build(problem), problem)
    (features, targets), epochs, losses = problem.data(), max(8, 2 ** (15 - problem.qubits)), []
    for batch in slice(BATCH), slice(BATCH, 2 * BATCH):  # the second loss checks the gradient and Adam
        model, history = trained(model, features[batch], targets[batch], 1)
        losses += history.loss

    def train():
        trained(layer, features, targets, epochs)
        return epochs * STEPS_PER_EPOCH, losses

    return train


def first_gradient(problem):
    import equinox as eqx

    features, targets = (array[:QISKIT_SAMPLES] for array in problem.data())
    gradient = eqx.filter_jit(eqx.filter_grad(lambda layer: squared_error(layer(features), targets).mean()))
    return gradient(layer_of(imported(problem), problem)).weights


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", default=["4", "8", "12"], help="numbers of qubits")
    parser.add_argument("--ansatzes", nargs="+", default=ANSATZES, choices=ANSATZES)
    parser.add_argument("--peers", nargs="*", default=PEERS, choices=PEERS)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--contestant", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.contestant:
        build = native if arguments.contestant == "native" else imported
        return serve({name: job(build, Problem.parse(name)) for name in arguments.sizes})
    names = [f"{ansatz}:{size}" for size in arguments.sizes for ansatz in arguments.ansatzes]
    commands = {own: [sys.executable, __file__, *names, "--contestant", own] for own in ("ketformer", "native")}
    for peer in arguments.peers:
        script = [HERE / "peers/layer_qiskit.py"] if peer == QISKIT else [HERE / "peers/layer.py", peer]
        commands[peer] = [interpreter(peer), "-P", *script, *names]
    seconds, values = race(commands, names, rounds=arguments.rounds)
    for name in names:
        times, ours = seconds[name], seconds[name]["ketformer"]
        own = times.pop("native")
        print(f"{name}: imported {duration(ours)}, native {duration(own)}: {ours / own:.2f} of its time")
        if slow := times.pop(QISKIT, None):
            np.testing.assert_allclose(values[name].pop(QISKIT), first_gradient(Problem.parse(name)), atol=1e-5)
            print(f"  {QISKIT}, on {QISKIT_SAMPLES} of {BATCH} samples: {duration(slow)}: over {slow / ours:.0f} times")
        np.testing.assert_allclose(np.ptp(list(values[name].values()), axis=0), 0, atol=1e-4)
        if len(times) > 1:
            report("  training step", times)


if __name__ == "__main__":
    main()

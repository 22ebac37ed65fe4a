"""A circuit layer's training step on PennyLane or TensorCircuit-NG: layer.py PEER PROBLEM...

This is the peers' best case: JAX, jit, vmap, a whole epoch in one `lax.scan`, each run of rotations as one gate, and
the observable read from the state vector.
"""

import sys

import jax
import jax.numpy as jnp
import numpy as np
import optax
from harness import serve
from layer_problem import BATCH, LEARNING_RATE, STEPS_PER_EPOCH, Problem


def euler(axes, angles):
    """The angles of Rz, Ry and Rz."""
    return (0.0, *angles) if axes == "yz" else tuple(angles)


def pennylane(problem):
    import pennylane as qml

    @qml.qnode(qml.device("default.qubit", wires=problem.qubits), interface="jax", diff_method="backprop")
    def state(x, weights):
        for axes, wires, angles in problem.gates(x, weights):
            if axes == "cnot":
                qml.CNOT(wires)
            elif axes == "x":
                qml.RX(*angles, wires)
            else:
                qml.Rot(*euler(axes, angles), wires)
        return qml.state()

    return state


def tensorcircuit(problem):
    import tensorcircuit as tc

    tc.set_backend("jax")

    def state(x, weights):
        circuit = tc.Circuit(problem.qubits)
        for axes, wires, angles in problem.gates(x, weights):
            if axes == "cnot":
                circuit.cnot(*wires)
            elif axes == "x":
                circuit.rx(wires, theta=angles[0])
            else:
                first, middle, last = euler(axes, angles)
                circuit.u(wires, theta=middle, phi=last, lbd=first)
        return circuit.state()

    # Its default order of contraction suits a chain of CNOTs. On a large ring, it is far slower than gate by gate.
    is_large_ring = problem.ansatz == "StronglyEntanglingLayers" and problem.qubits > 8
    return tc.set_function_contractor("plain-experimental")(state) if is_large_ring else state


def job(peer, problem):
    state, adam = {"pennylane": pennylane, "tensorcircuit": tensorcircuit}[peer](problem), optax.adam(LEARNING_RATE)
    mean_z = np.array([1 - 2 * index.bit_count() / problem.qubits for index in range(2**problem.qubits)], np.float32)

    def step(carry, batch):
        def loss(weights):
            states = jax.vmap(state, (0, None))(batch[0], weights)
            return jnp.mean(((states.real**2 + states.imag**2) @ mean_z - batch[1][:, 0]) ** 2)

        value, gradient = jax.value_and_grad(loss)(carry[0])
        update, optimizer_state = adam.update(gradient, carry[1])
        return (carry[0] + update, optimizer_state), value

    batches = [jnp.asarray(array).reshape(STEPS_PER_EPOCH, BATCH, -1) for array in problem.data()]
    start = jnp.asarray(problem.weights()), adam.init(problem.weights())
    epochs = max(1, 2 ** (8 - problem.qubits))
    epoch = jax.jit(lambda carry, *batches: jax.lax.scan(step, carry, batches))

    def train():
        losses = [np.asarray(epoch(start, *batches)[1]) for _ in range(epochs)]
        return epochs * STEPS_PER_EPOCH, losses[0][:2].tolist()

    return train


if __name__ == "__main__":
    # Compiling takes minutes and is never timed, so it is kept in the peer's own environment for the next run.
    jax.config.update("jax_compilation_cache_dir", f"{sys.prefix}/jax-cache")
    serve({name: job(sys.argv[1], Problem.parse(name)) for name in sys.argv[2:]})

"""EQSAM as an expert would write it on PennyLane or TensorCircuit-NG: eqsam.py PEER PROBLEM [EPOCHS].

This is the peers' best case: JAX, jit, vmap, a whole epoch in one `lax.scan`, overlaps and sums taken on state
vectors with no ancillas, and memories prepared once a step. With EPOCHS, it trains and exits.
"""

import sys
from itertools import combinations

import jax
import jax.numpy as jnp
import numpy as np
import optax
from eqsam_problem import Problem
from harness import serve
from jax.flatten_util import ravel_pytree


def embedding_gates(x, weights):
    n = len(x)
    upload = [("rx", (wire,), x[wire]) for wire in range(n)]
    layer = [*(("rzz", pair) for pair in combinations(range(n), 2)), *(("ry", (wire,)) for wire in range(n))]
    yield from upload
    for angles in weights.reshape(-1, len(layer)):
        yield from ((*gate, angles[k]) for k, gate in enumerate(layer))
        yield from upload


def feed_forward_gates(n, weights):
    yield from (("cnot", (wire, wire + 1), None) for wire in range(n - 1))
    yield from ((name, (w,), weights[3 * w + k]) for w in range(n) for k, name in enumerate(("rz", "ry", "rz")))


def tensorcircuit(n):
    import tensorcircuit as tc

    tc.set_backend("jax")

    def build(gates, state=None):
        circuit = tc.Circuit(n, inputs=state)
        for name, wires, angle in gates:
            getattr(circuit, name)(*wires, **({} if angle is None else {"theta": angle}))
        return circuit

    def read_out(state, weights):
        circuit = build(feed_forward_gates(n, weights), state)
        return [circuit.expectation_ps(**{pauli: [0]}).real for pauli in "xyz"]

    return lambda x, weights: build(embedding_gates(x, weights)).state(), read_out


def pennylane(n):
    import pennylane as qml

    qnode = qml.qnode(qml.device("default.qubit", wires=n), interface="jax", diff_method="backprop")
    classes = {"rx": qml.RX, "ry": qml.RY, "rz": qml.RZ, "rzz": qml.IsingZZ, "cnot": qml.CNOT}

    def apply(gates):
        for name, wires, angle in gates:
            classes[name](*(() if angle is None else (angle,)), wires=wires)

    @qnode
    def embed(x, weights):
        apply(embedding_gates(x, weights))
        return qml.state()

    @qnode
    def read_out(state, weights):
        qml.StatePrep(state, range(n))
        apply(feed_forward_gates(n, weights))
        return [qml.expval(pauli(0)) for pauli in (qml.X, qml.Y, qml.Z)]

    return embed, read_out


def main(peer, problem, epochs=None):
    problem = Problem.parse(problem)
    embed, read_out = {"pennylane": pennylane, "tensorcircuit": tensorcircuit}[peer](problem.qubits)
    flat, unravel = ravel_pytree(problem.weights())
    adam = optax.adam(0.01)

    def probabilities(flat, tokens):
        weights = unravel(flat)
        queries = jax.vmap(embed, (0, None))(tokens.reshape(-1, problem.qubits), weights["query"])
        keys, values = jnp.split(jax.vmap(embed)(weights["upload"], weights["memory"]), 2)
        inner = queries.reshape(*tokens.shape[:2], -1) @ keys.conj().T
        local = jnp.sqrt(inner.real**2 + inner.imag**2 + 1e-12) @ values
        pooled = jnp.einsum("j,bjd->bd", weights["pooling"], local / jnp.linalg.norm(local, axis=-1, keepdims=True))
        pooled /= jnp.linalg.norm(pooled, axis=-1, keepdims=True)
        scores = 1 + jnp.stack(jax.vmap(read_out, (0, None))(pooled, weights["feed_forward"]), 1)
        return scores / scores.sum(1, keepdims=True)

    def step(carry, batch):
        def loss(flat):
            return -(jnp.log(probabilities(flat, batch[0])) * batch[1]).sum(1).mean()

        value, gradient = jax.value_and_grad(loss)(carry[0])
        update, state = adam.update(gradient, carry[1])
        return (carry[0] + update, state), value

    tokens, labels = problem.data()
    batches = [jnp.asarray(a).reshape(-1, problem.batch, *a.shape[1:]) for a in (tokens, jax.nn.one_hot(labels, 3))]
    epoch, start = jax.jit(lambda carry, *batches: jax.lax.scan(step, carry, batches)), (flat, adam.init(flat))
    if epochs:
        for _ in range(int(epochs)):
            start, _ = epoch(start, *batches)
        return jax.block_until_ready(start)

    def train():
        return problem.steps_per_epoch, np.asarray(epoch(start, *batches)[1])[:2].tolist()

    # Chunks whose states stay in the cache are the peers' fastest way to predict.
    samples = jnp.asarray(problem.data(problem.n_predictions)[0])
    chunks = samples.reshape(-1, max(32, 2 ** (14 - problem.qubits)), *samples.shape[1:])
    infer = jax.jit(lambda flat, chunks: jax.lax.map(lambda chunk: probabilities(flat, chunk).argmax(1), chunks))
    serve({"train": train, "predict": lambda: (np.asarray(infer(flat, chunks)).size, None)})


if __name__ == "__main__":
    main(*sys.argv[1:])

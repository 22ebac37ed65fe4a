"""QCNN, QSANN and Quixer as an expert would write them on PennyLane or TensorCircuit-NG: comparison.py PEER MODEL FILE.

This is the peers' best case: JAX, jit, vmap, a whole epoch in one `lax.scan`, and sums taken on state vectors with no
ancillas. FILE holds the data and ketformer's initial weights.
"""

import sys

import jax
import jax.numpy as jnp
import numpy as np
import optax
from harness import serve
from jax.flatten_util import ravel_pytree

# A gate is (name, wires, *angles). Each peer turns gates and an initial state into a state or Pauli expectations.


def tensorcircuit(n, gates, paulis=None, state=None):
    import tensorcircuit as tc

    tc.set_backend("jax")
    circuit = tc.Circuit(n, inputs=state)
    for name, wires, *angles in gates:
        getattr(circuit, name)(*wires, **dict(zip(("theta", "phi", "lbd"), angles, strict=False)))
    if paulis is None:
        return circuit.state()
    return jnp.stack([circuit.expectation_ps(**{letter: [wire]}).real for letter, wire in paulis])


def pennylane(n, gates, paulis=None, state=None):
    import pennylane as qml

    @qml.qnode(qml.device("default.qubit", wires=n), interface="jax", diff_method="backprop")
    def run():
        if state is not None:
            qml.StatePrep(state, range(n))
        for name, wires, *angles in gates:
            getattr(qml, {"u": "U3"}.get(name, name.upper()))(*angles, wires=wires)
        return qml.state() if paulis is None else [qml.expval(getattr(qml, p.upper())(wire)) for p, wire in paulis]

    return run() if paulis is None else jnp.stack(run())


def qcnn(run, weights, tokens):
    convolved = (
        [(0, 7), (0, 1), (2, 3), (4, 5), (6, 7), (1, 2), (3, 4), (5, 6)],
        [(0, 6), (0, 2), (4, 6), (2, 4)],
        [(0, 4)],
    )
    pooled = [(1, 0), (3, 2), (5, 4), (7, 6)], [(2, 0), (6, 4)], [(0, 4)]
    gates, angles = [("ry", (wire,), np.pi * tokens[0, wire]) for wire in range(8)], weights[".weights"][0]
    for stage in range(3):
        c, p = angles[15 * stage :], angles[45 + 2 * stage :]
        for a, b in convolved[stage]:
            gates += [("u", (a,), *c[:3]), ("u", (b,), *c[3:6]), ("cnot", (a, b)), ("ry", (a,), c[6])]
            gates += [("rz", (b,), c[7]), ("cnot", (b, a)), ("ry", (a,), c[8]), ("cnot", (a, b))]
            gates += [("u", (a,), *c[9:12]), ("u", (b,), *c[12:15])]
        for a, b in pooled[stage]:
            gates += [("crz", (a, b), p[0]), ("x", (a,)), ("crx", (a, b), p[1])]
    return jnp.exp(weights[".head.log_sharpness"]) * run(8, gates, [("z", 4)]) * jnp.array([1, -1])


def qsann(run, weights, tokens):
    def template(angles):
        turns = [(name, (k % 4,), angles[k]) for k, name in enumerate(["rx"] * 4 + ["ry"] * 8)]
        return [*turns[:8], *(("cnot", (wire, (wire + 1) % 4)) for wire in range(4)), *turns[8:]]

    def measure(name, paulis):
        return jax.vmap(lambda state: run(4, template(weights[name]), paulis, state))(states)

    states = jax.vmap(lambda x: run(4, [*(("h", (wire,)) for wire in range(4)), *template(x)]))(tokens)
    scores = jax.nn.softmax(-((measure(".query", [("z", 0)]) - measure(".key", [("z", 0)]).T) ** 2))
    values = measure(".value", [(letter, wire) for letter in "zxy" for wire in range(4)])
    return (tokens + scores @ values).mean(0) @ weights[".head.weights"] + weights[".head.bias"]


def quixer(run, weights, tokens):
    def dense(name, x):
        return x @ weights[f".{name}.weights"] + weights[f".{name}.bias"]

    def ansatz(angles):
        turns, wires = [("ry", (wire,)) for wire in range(n)], [n - 1, *range(n - 1)]
        gates = [*turns, *(("crx", (w, (w + 1) % n)) for w in reversed(range(n)))]
        gates += [*turns, *(("crx", (w, (w - 1) % n)) for w in wires)]
        return [(*gate, angles[k]) for k, gate in enumerate(gates)]

    def apply(state, coefficient):
        state = mixing @ jax.vmap(lambda own: run(n, ansatz(own), None, state))(angles)
        return state, coefficient * state

    n, angles, coefficients = len(weights[".feed_forward"]) // 4, dense("to_angles", tokens), weights[".coefficients"]
    mixing = jax.lax.complex(*weights[".mixing"])
    mixing, start = mixing / abs(mixing).sum(), jnp.zeros(2**n, mixing.dtype).at[0].set(1)
    total = coefficients[0] * start + jax.lax.scan(apply, start, coefficients[1:])[1].sum(0)
    paulis = [(letter, wire) for letter in "xyz" for wire in range(n)]
    features = run(n, ansatz(weights[".feed_forward"]), paulis, total / jnp.linalg.norm(total))
    return dense("head", jax.nn.relu(dense("hidden", features)))


def main(peer, model, file):
    arrays = dict(np.load(file))
    flat, unravel = ravel_pytree({name: array for name, array in arrays.items() if name.startswith(".")})
    run, model, adam = globals()[peer], globals()[model], optax.adam(0.01)

    def logits(flat, tokens):
        return jax.vmap(lambda own: model(run, unravel(flat), own))(tokens)

    def step(carry, batch):
        def loss(flat):
            return optax.softmax_cross_entropy_with_integer_labels(logits(flat, batch[0]), batch[1]).mean()

        value, gradient = jax.value_and_grad(loss)(carry[0])
        update, state = adam.update(gradient, carry[1])
        return (carry[0] + update, state), value

    def in_batches(array, size):
        return jnp.asarray(array).reshape(-1, size, *array.shape[1:])

    batches = [in_batches(arrays[name], int(arrays["batch"])) for name in ("tokens", "labels")]
    epoch, start = jax.jit(lambda carry, *batches: jax.lax.scan(step, carry, batches)), (flat, adam.init(flat))
    chunks = in_batches(arrays["samples"], 64)  # states that stay in the cache are the peers' fastest way to predict
    infer = jax.jit(lambda flat, chunks: jax.lax.map(lambda chunk: logits(flat, chunk).argmax(1), chunks))
    serve(
        {
            "train": lambda: (len(batches[0]), np.asarray(epoch(start, *batches)[1])[:2].tolist()),
            "predict": lambda: (np.asarray(infer(flat, chunks)).size, None),
        }
    )


if __name__ == "__main__":
    main(*sys.argv[1:])

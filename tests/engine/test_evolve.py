from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import finite_differences, qiskit_state, random_circuit

from ketformer.backends import Exact
from ketformer.circuit import Circuit, Gate, Slot, cnot, from_amplitudes, prepare, templates
from ketformer.engine.qubits.blocks import distinct_blocks, with_blocks

both_paths = pytest.mark.parametrize("engine", ["kernel", "xla"])


def random_states(rng, *shape):
    states = rng.normal(size=shape) + 1j * rng.normal(size=shape)
    return states / np.linalg.norm(states, axis=-1, keepdims=True)


@both_paths
@settings(max_examples=12, derandomize=True, deadline=None, database=None)
@given(seed=st.integers(0, 2**32), n_qubits=st.integers(1, 6), batch=st.sampled_from([1, 3, 19]), start=st.booleans())
def test_random_circuits_agree_with_qiskit_in_amplitudes(engine, seed, n_qubits, batch, start):
    rng = np.random.default_rng(seed)
    circuit = random_circuit(rng, n_qubits, 40)
    shared, varying = rng.normal(size=2), 3 * rng.normal(size=(batch, 3))
    initial = random_states(rng, batch, 2**n_qubits) if start else [None] * batch
    state = from_amplitudes(initial).then(circuit, shared, varying) if start else prepare(circuit, shared, varying)
    ours = Exact(engine).amplitudes(state)
    for lane in {0, batch // 2, batch - 1}:
        expected = qiskit_state(circuit, [*shared, *varying[lane]], initial[lane])
        np.testing.assert_allclose(ours[lane], expected, atol=5e-6)


def test_float64_agrees_with_qiskit_to_twelve_digits():
    rng = np.random.default_rng(0)
    circuit, angles = random_circuit(rng, 4, 60), rng.normal(size=5)
    with jax.enable_x64():
        np.testing.assert_allclose(
            Exact().amplitudes(prepare(circuit, angles)), qiskit_state(circuit, angles), atol=1e-12
        )
        with pytest.raises(ValueError, match="float32"):
            Exact("kernel").amplitudes(prepare(circuit, angles))


@both_paths
def test_wire_zero_is_the_most_significant_bit(engine):
    circuit = Circuit(3, [Gate("x", (0,)), cnot(0, 1)])
    np.testing.assert_allclose(Exact(engine).amplitudes(prepare(circuit)), np.eye(8)[0b110], atol=1e-6)


@both_paths
def test_an_empty_circuit_and_an_empty_batch_run(engine):
    np.testing.assert_array_equal(Exact(engine).amplitudes(prepare(Circuit(1))), [1, 0])
    assert Exact(engine).amplitudes(prepare(templates.embedding(2, 0), np.zeros((0, 2)))).shape == (0, 4)


@pytest.mark.parametrize("engine", ["kernel", "xla", "autodiff"])
@pytest.mark.parametrize(("seed", "start"), [(0, False), (1, True), (2, False)])
def test_gradients_agree_with_finite_differences_on_qiskit(engine, seed, start):
    rng = np.random.default_rng(seed)
    circuit, probe, point = random_circuit(rng, 3, 25), random_states(rng, 2, 8), rng.normal(size=16)

    def ours(point):
        angles = point[:2], point[2:8].reshape(2, 3)
        state = from_amplitudes(point[8:]).then(circuit, *angles) if start else prepare(circuit, *angles)
        return jnp.sum(Exact(engine).amplitudes(state) * probe).real

    def theirs(point):
        initial = point[8:] / np.linalg.norm(point[8:]) if start else None
        return np.sum(
            [qiskit_state(circuit, [*point[:2], *own], initial) for own in point[2:8].reshape(2, 3)] * probe
        ).real

    np.testing.assert_allclose(jax.jit(jax.grad(ours))(point), finite_differences(theirs, point), atol=2e-5)


@pytest.mark.parametrize(("n_qubits", "batch"), [(2, 5000), (4, 131), (7, 100), (11, 37)])
def test_groups_chunks_and_threads_change_nothing(n_qubits, batch):
    rng = np.random.default_rng(0)
    circuit = templates.embedding(n_qubits, 2).then(random_circuit(rng, n_qubits, 10))
    angles = rng.normal(size=(batch, n_qubits)), rng.normal(size=circuit.n_angles - n_qubits)
    probe = random_states(rng, batch, 2**n_qubits)

    def slopes(engine):
        return jax.jit(
            jax.value_and_grad(lambda a: jnp.sum(Exact(engine).amplitudes(prepare(circuit, *a)) * probe).real)
        )

    on_kernel = slopes("kernel")
    first = jax.tree.leaves(on_kernel(angles))
    for ours, expected in zip(first, jax.tree.leaves(slopes("xla")(angles)), strict=True):
        np.testing.assert_allclose(ours, expected, atol=3e-4)
    with ThreadPoolExecutor(4) as pool:
        for again in pool.map(lambda _: jax.tree.leaves(on_kernel(angles)), range(16)):
            assert all(map(np.array_equal, again, first))


@pytest.mark.parametrize("axes", [(0, None), (None, 0), (0, 0)])
def test_vmap_agrees_with_a_loop_for_values_and_gradients(axes):
    rng = np.random.default_rng(0)
    circuit, probe = random_circuit(rng, 3, 20), random_states(rng, 2, 8)

    def value(shared, varying):
        return jnp.sum(Exact().amplitudes(from_amplitudes(probe).then(circuit, shared, varying)) * probe).real

    stacks = rng.normal(size=(3, 2)), rng.normal(size=(3, 2, 3))
    arguments = [stack if axis == 0 else stack[0] for stack, axis in zip(stacks, axes, strict=True)]
    slopes = jax.jit(jax.value_and_grad(value, (0, 1)))
    looped = [slopes(*(a[k] if axis == 0 else a for a, axis in zip(arguments, axes, strict=True))) for k in range(3)]
    looped = jax.tree.leaves(jax.tree.map(lambda *parts: np.stack(parts), *looped))
    for ours, expected in zip(jax.tree.leaves(jax.vmap(slopes, axes)(*arguments)), looped, strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-5)
    summed = jax.jit(jax.grad(lambda *a: jax.vmap(value, axes)(*a).sum(), (0, 1)))(*arguments)
    for ours, expected, axis in zip(summed, looped[1:], axes, strict=True):
        np.testing.assert_allclose(ours, expected if axis == 0 else expected.sum(0), atol=1e-5)


@both_paths
def test_any_angle_gives_the_right_state_and_nan_is_passed_on(engine):
    angles = np.float32([0, np.pi, -2 * np.pi, 123.456, -9876.5, 1.3e5, -3e6, 1e9, 1e12, 1e30, np.nan, np.inf])[:, None]
    circuit = Circuit(2, [Gate("ry", (0,), Slot(0)), Gate("rzz", (0, 1), Slot(0)), Gate("rzz", (0, 1), 0.6)])
    ours, half = np.asarray(Exact(engine).amplitudes(prepare(circuit, angles))), angles[:-2].astype(float) / 2
    phase = np.exp(-1j * half) * np.exp(-0.3j)
    np.testing.assert_allclose(ours[:-2, ::2], np.hstack([np.cos(half) * phase, np.sin(half) / phase]), atol=1e-6)
    assert np.isnan(ours[-2:, ::2]).all()


@both_paths
def test_gradients_need_no_more_memory_for_a_deeper_circuit(engine):
    def scratch_bytes(n_layers):
        circuit = templates.embedding(12, n_layers)
        slopes = jax.grad(lambda angles: Exact(engine).expectations(prepare(circuit, *angles), ["Z"]).sum())
        angles = np.zeros((64, 12)), np.zeros(circuit.n_angles - 12)
        return jax.jit(slopes).lower(angles).compile().memory_analysis().temp_size_in_bytes

    assert scratch_bytes(16) < 1.15 * scratch_bytes(1)  # only the angles grow; stored states would need 16 times


def test_too_many_qubits_are_refused_before_any_allocation():
    with pytest.raises(MemoryError, match="40 qubits"):
        Exact().expectations(prepare(Circuit(40)), ["Z"])


def _crowded_circuit():
    """Many shared gates on two, three and four of six wires, around gates whose angles vary."""
    rng = np.random.default_rng(0)
    places = (4, 1), (0, 5, 2), (1, 4), (3, 1, 0, 2)
    crowds = [random_circuit(rng, len(own), 12 * len(own)).on(own, n_qubits=6).gates for own in places]
    upload = [Gate("ry", (wire,), Slot(5 + wire % 2)) for wire in range(6)]
    return Circuit(6, [*upload, *crowds[0], *upload[:2], *crowds[1], upload[3], *crowds[2], upload[5], *crowds[3]])


def test_shared_gates_joined_into_matrices_change_nothing():
    rng, circuit, paulis = (
        np.random.default_rng(0),
        _crowded_circuit(),
        ["XYZ", "IYYIY", "IIIIIX", "YYYYZZ", "", "IZ", "ZIZIIZ"],
    )
    parts = with_blocks(circuit, (False,) * 5 + (True,) * 2, 203)
    assert {block.n_qubits for block in distinct_blocks(parts)} == {2, 3, 4}
    shared, varying, probe = rng.normal(size=(2, 5)), rng.normal(size=(203, 2)), rng.normal(size=(203, 7))

    def slopes(engine):
        def value(shared, varying):
            return jnp.mean(Exact(engine).expectations(prepare(circuit, shared, varying), paulis) * probe)

        return jax.value_and_grad(value, (0, 1))

    state = Exact("kernel").amplitudes(prepare(circuit, shared[0], varying))[-1]
    np.testing.assert_allclose(state, qiskit_state(circuit, [*shared[0], *varying[-1]]), atol=5e-6)
    expected = jax.tree.leaves(jax.jit(slopes("xla"))(shared[1], varying))
    mapped = jax.tree.map(lambda rows: rows[1], jax.jit(jax.vmap(slopes("kernel"), (0, None)))(shared, varying))
    for found in jax.jit(slopes("kernel"))(shared[1], varying), mapped:
        for ours, theirs in zip(jax.tree.leaves(found), expected, strict=True):
            np.testing.assert_allclose(ours, theirs, atol=2e-4 * np.abs(theirs).max())
    copies = prepare(circuit, shared, varying[:, None])  # these run one after the other, each with its matrices
    np.testing.assert_allclose(*(Exact(own).expectations(copies, paulis) for own in ("kernel", "xla")), atol=1e-5)

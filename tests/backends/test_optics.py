import jax
import jax.numpy as jnp
import numpy as np
import piquasso as pq
import pytest
from oracles import finite_differences

from ketformer.backends import Exact, Noisy
from ketformer.circuit.optics import Mesh, ScoreCircuit
from ketformer.engine.attention import Mask

KEY = jax.random.key(0)
both_precisions = pytest.mark.parametrize("x64", [False, True])  # the kernel, and the XLA path


def random_circuit(rng, n_modes, n_columns):
    mesh = Mesh(n_modes, n_columns)
    theta, phi = rng.normal(size=(2, len(mesh.beamsplitters)))
    return ScoreCircuit(mesh, *map(jnp.asarray, (theta, phi, rng.uniform(0.1, 1, n_modes), rng.uniform(0.3, 0.8))))


def piquasso_score(circuit, x, y, loss=0.0):
    n_modes, gain = circuit.mesh.n_modes, float(circuit.gain)
    with pq.Program() as program:
        pq.Q() | pq.Vacuum()
        for mode, amplitude in [*enumerate(gain * x / 2**0.5), *enumerate(-gain * y / 2**0.5)]:
            pq.Q(mode) | pq.Displacement(r=abs(amplitude), phi=np.angle(amplitude))
        for (_, top), theta, phi in zip(circuit.mesh.beamsplitters, circuit.theta, circuit.phi, strict=True):
            pq.Q(top, top + 1) | pq.Beamsplitter(float(theta), float(phi))
        for mode, transmission in [*enumerate(circuit.transmission.tolist()), *enumerate([1 - loss] * n_modes)]:
            pq.Q(mode) | pq.Attenuator(np.arccos(transmission**0.5))
    return pq.GaussianSimulator(d=n_modes).execute(program).state.get_particle_detection_probability([0] * n_modes)


@both_precisions
@pytest.mark.parametrize(("transmission", "score"), [((1, 0.75, 0.5, 0.25), 0.216687), ((1, 1, 1, 1), 0.138069)])
def test_the_check_value(x64, transmission, score):
    with jax.enable_x64(x64):
        angles = jnp.sin(jnp.arange(1.0, 13))
        circuit = ScoreCircuit(Mesh(4, 4), angles[::2], angles[1::2], jnp.array(transmission, float), jnp.ones(()))
        assert abs(Exact().no_click(circuit, [[0.3, 0.6, 0.9, 1.2]], [[1.2, -0.9, 0.6, 0.3]])[0, 0] - score) < 1e-6


@both_precisions
@pytest.mark.parametrize(("n_modes", "n_columns", "loss"), [(1, 2, 0), (2, 3, 0.3), (5, 5, 0), (19, 7, 0.4)])
def test_random_meshes_agree_with_piquasso(x64, n_modes, n_columns, loss):
    rng = np.random.default_rng(n_modes)
    with jax.enable_x64(x64):
        circuit, (x, y) = random_circuit(rng, n_modes, n_columns), rng.normal(size=(2, n_modes))
        ours = jax.jit(lambda: Noisy(photon_loss=loss).no_click(circuit, jnp.array([x]), jnp.array([y])))()
        assert float(ours[0, 0]) == pytest.approx(piquasso_score(circuit, x, y, loss), rel=1e-9 if x64 else 1e-5)


@pytest.mark.parametrize("n_modes", [3, 10])
def test_mesh_gradients_are_not_zero_and_agree_with_finite_differences(n_modes):
    rng = np.random.default_rng(0)
    circuit, tokens = random_circuit(rng, n_modes, 4), rng.normal(size=(3, n_modes))
    angles = rng.normal(size=(2, 2, len(circuit.theta)))  # two meshes

    def score(angles):
        return Exact().no_click(circuit._replace(theta=angles[0], phi=angles[1]), tokens.copy(), tokens.copy()).sum()

    slopes = jax.jit(jax.grad(score))(angles)
    with jax.enable_x64():
        expected = finite_differences(jax.jit(score), angles)
        np.testing.assert_allclose(jax.jit(jax.grad(score))(angles), expected, atol=1e-8)
    assert np.median(abs(expected)) > 1e-3
    np.testing.assert_allclose(slopes, expected, atol=2e-6)


@pytest.fixture
def scene():
    rng = np.random.default_rng(0)
    return random_circuit(rng, 4, 4), jnp.asarray(rng.normal(size=(5, 4)))


def repeats(backend, circuit, tokens, count=2000):
    batch = jnp.broadcast_to(tokens, (count, *tokens.shape))
    return np.asarray(jax.jit(lambda: backend.bind(KEY).no_click(circuit, batch, batch))())


@pytest.mark.parametrize("shots", [1, 16, 4096])
def test_shot_estimates_are_unbiased_with_the_binomial_spread(scene, shots):
    circuit, tokens = scene
    exact, sampled = np.asarray(Exact().no_click(circuit, tokens, tokens)), repeats(Noisy(shots=shots), *scene)
    spread = np.sqrt(exact * (1 - exact) / shots)
    np.testing.assert_allclose(sampled * shots, np.round(sampled * shots), atol=1e-3)
    assert (abs(sampled.mean(0) - exact) <= 4.5 * spread / np.sqrt(len(sampled)) + 1e-6).all()
    assert sampled.std(0).sum() == pytest.approx(spread.sum(), rel=0.05)


def test_each_detector_must_escape_its_dark_counts(scene):
    dark, exact = (repeats(backend, *scene, count=1) for backend in (Noisy(dark_counts=0.1), Exact()))
    np.testing.assert_allclose(dark, exact * 0.9**4, rtol=1e-5)


def test_phase_error_is_a_fresh_error_on_each_angle_for_each_sample(scene):
    circuit, tokens = scene
    errors = 0.3 * np.random.default_rng(1).normal(size=(2, 2000, len(circuit.theta)))
    by_hand = circuit._replace(theta=circuit.theta + errors[0], phi=circuit.phi + errors[1])
    ours, expected = repeats(Noisy(phase_error=0.3), *scene), repeats(Exact(), by_hand, tokens)
    np.testing.assert_allclose([ours.mean(0), ours.std(0)], [expected.mean(0), expected.std(0)], atol=0.006)
    assert ours.std(0).max() > 0.02


def test_shots_keep_the_exact_slope(scene):
    circuit, tokens = scene
    sampled, exact = (
        jax.jit(jax.grad(lambda x, backend=backend: backend.bind(KEY).no_click(circuit, x, x).sum()))(tokens)
        for backend in (Noisy(shots=16), Exact())
    )
    np.testing.assert_allclose(sampled, exact, atol=1e-6)


def test_a_row_with_no_surviving_shot_attends_to_nothing(scene):
    circuit, tokens = scene

    def attend(queries):
        return Noisy(shots=16).bind(KEY).attend(circuit, queries, tokens, tokens, Mask())

    assert not jax.jit(attend)(tokens + 50).any()
    assert np.isfinite(jax.jit(jax.grad(lambda x: attend(x).sum()))(tokens + 50)).all()


def test_sampled_attention_converges_block_by_block(scene, monkeypatch):
    monkeypatch.setattr("ketformer.engine.attention.blocks._BLOCK_PAIRS", 1)
    circuit, tokens = scene[0], jnp.asarray(np.random.default_rng(0).normal(size=(40, 4)))
    sampled, exact = (
        jax.jit(lambda backend=backend: backend.bind(KEY).attend(circuit, tokens, tokens, tokens, Mask(causal=True)))()
        for backend in (Noisy(shots=10**6), Exact())
    )
    assert 0 < abs(sampled - exact).max() < 3e-3


@pytest.mark.parametrize(
    "setting", [{"photon_loss": 1.5}, {"dark_counts": -0.1}, {"phase_error": np.nan}, {"shots": 0}]
)
def test_impossible_noise_is_refused(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        Noisy(**setting)

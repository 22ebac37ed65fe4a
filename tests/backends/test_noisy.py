import pickle

import equinox as eqx
import jax
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from oracles import finite_differences
from real_circuits import ask, random_model
from sklearn.base import clone

import ketformer as kf
from ketformer.backends import EXACT, Noisy
from ketformer.circuit import Circuit, Gate, Slot, combine, prepare
from ketformer.training import in_chunks, log_probabilities

MODEL, TOKENS = random_model(3)
TURN = Circuit(1, [Gate("ry", (0,), Slot(0))])


def test_without_settings_it_is_exact():
    np.testing.assert_array_equal(ask(MODEL, TOKENS, Noisy()), ask(MODEL, TOKENS, EXACT))


@pytest.mark.parametrize("shots", [None, 2**24])
def test_the_papers_channel_applies_x_y_or_z_to_each_qubit(shots):
    def question(model, inputs, backend):
        state = prepare(Circuit(2, [Gate("x", (0,))]))
        return backend.expectations(state, ["Z", "ZZ", "I"]), backend.probabilities(state, [0, 1])

    expectations, chances = ask(None, None, Noisy(depolarizing=0.3, shots=shots), question)
    np.testing.assert_allclose(expectations, [-0.6, -0.36, 1], atol=1e-3)
    np.testing.assert_allclose(chances, np.kron([0.2, 0.8], [0.8, 0.2]), atol=1e-3)


def test_shot_error_falls_as_one_over_the_root_of_the_shots():
    tokens, exact = np.repeat(TOKENS[:1], 500, 0), np.exp(ask(MODEL, TOKENS, EXACT))[0]
    shots = [2**10, 2**14, 2**18]
    errors = [np.sqrt(np.mean((np.exp(ask(MODEL, tokens, Noisy(shots=count))) - exact) ** 2)) for count in shots]
    assert np.polyfit(np.log(shots), np.log(errors), 1)[0] == pytest.approx(-0.5, abs=0.05)


def test_post_selection_loses_shots_and_without_any_the_state_is_fully_mixed():
    def question(model, inputs, backend):  # |0> - |1> succeeds half of the time, and |0> - |0> never
        state = combine(prepare(TURN, inputs), [[1, -1]])
        return backend.kept_shots(state), backend.expectations(state, ["Z"])

    angles = np.broadcast_to(np.float32([[0, np.pi], [0, 0]])[:, None, :, None], (2, 4000, 2, 1))
    kept, expectations = ask(None, angles, Noisy(shots=200), question)
    assert (kept[0].mean(), kept[0].var()) == pytest.approx((100, 50), rel=0.08)
    assert expectations[0].var() == pytest.approx(1 / 100, rel=0.08)
    assert not kept[1].any()
    assert not expectations[1].any()


def test_the_norms_of_inner_sums_are_sampled_too():
    def question(model, inputs, backend):
        inner = combine(prepare(TURN, inputs), [[1, 1], [1, -1]])
        return backend.lowering.fold(combine(inner, [[1, 1]])).weights

    angles = np.broadcast_to(np.float32([[0], [2]]), (100, 2, 1))
    assert ask(None, angles, Noisy(shots=100), question).std(0).min() > 0.01


@pytest.mark.parametrize("overlap_test", ["inverse", "swap"])
def test_one_shot_gives_finite_answers_and_gradients(overlap_test):
    model, _ = random_model(2, n_classes=4)
    tokens, backend = np.repeat(TOKENS, 100, 0), Noisy(shots=1, overlap_test=overlap_test, readout_error=0.01)
    value, slopes = eqx.filter_jit(eqx.filter_value_and_grad(lambda m: ask(m, tokens, backend)[:, 0].mean()))(model)
    assert np.isfinite(value)
    assert np.abs(ravel_pytree(slopes)[0]).max() < 1e3


@pytest.mark.parametrize("noise", [{"readout_error": 0.05, "depolarizing": 0.1}, {"gate_error": 0.003}])
def test_gradients_agree_with_finite_differences(noise):
    def loss(flat):
        return ask(ravel_pytree(jax.tree.map(lambda x: x.astype(flat.dtype), MODEL))[1](flat), TOKENS, Noisy(**noise))[
            0, 1
        ]

    flat = ravel_pytree(MODEL)[0]
    with jax.enable_x64():
        expected = finite_differences(jax.jit(loss), flat)
    np.testing.assert_allclose(jax.jit(jax.grad(loss))(flat), expected, atol=1e-4)


def test_samples_and_questions_draw_fresh_noise_and_a_seed_replays_it():
    def twice(model, inputs, backend):
        return jax.numpy.stack([model.attention(inputs, backend) for _ in range(2)], 1)

    tokens = np.repeat(TOKENS[:1], 2, 0)
    first, again, other = (in_chunks(twice, MODEL, tokens, Noisy(shots=500), seed) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert len(np.unique(np.reshape([first, other], (8, -1)), axis=0)) == 8


def test_a_sweep_of_rates_compiles_once():
    traces = []

    def question(model, inputs, backend):
        traces.append(None)
        return log_probabilities(model, inputs, backend)

    weak = in_chunks(question, MODEL, TOKENS, Noisy(depolarizing=0.1))
    n_traces = len(traces)
    assert (in_chunks(question, MODEL, TOKENS, Noisy(depolarizing=0.2)) != weak).all()
    assert len(traces) == n_traces


def test_a_classifier_trains_under_all_noise_reproducibly_and_keeps_its_backend(images, tmp_path):
    backend = Noisy(shots=256, gate_error=1e-3, readout_error=0.01, depolarizing=0.05)
    model = kf.EQSAMClassifier(n_qubits=2, n_memories=3, n_layers=1, epochs=60, learning_rate=0.05, random_state=0)
    model.set_params(backend=backend).fit(*images).save(tmp_path / "model")
    assert model.score(*images) > 0.85
    for copy in (clone(model).fit(*images), pickle.loads(pickle.dumps(model)), kf.load(tmp_path / "model")):
        assert copy.backend == backend
        np.testing.assert_array_equal(copy.predict_proba(images[0]), model.predict_proba(images[0]))


@pytest.mark.parametrize(
    "setting",
    [
        {"shots": 0},
        {"shots": 1.5},
        {"gate_error": -1},
        {"readout_error": 2},
        {"depolarizing": np.nan},
        {"overlap_test": "x"},
    ],
)
def test_bad_settings_are_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        Noisy(**setting)

import pickle
import re
import sys

import equinox as eqx
import jax
import numpy as np
import pytest
from mock_samplers import Provider
from qiskit.primitives import BackendSamplerV2, StatevectorSampler
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit_aer import AerSimulator
from qiskit_aer.primitives import SamplerV2
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from real_circuits import ask, random_model
from sklearn.base import clone

import ketformer as kf
from ketformer.backends import EXACT, Noisy, Qiskit
from ketformer.circuit import Circuit, Gate, Slot, combine, prepare
from ketformer.training import in_chunks, log_probabilities, train

MODEL, TOKENS = random_model(3)
ROTATION = Circuit(1, [Gate("ry", (0,), Slot(0))])


@pytest.fixture
def fitted(images):
    return kf.EQSAMClassifier(n_qubits=2, n_memories=2, n_layers=1, epochs=2, random_state=0).fit(*images)


def predict(backend, tokens=TOKENS):
    return np.exp(in_chunks(log_probabilities, MODEL, tokens, backend))


def test_aer_gives_exacts_probabilities_in_bounded_jobs_that_are_announced(capsys):
    sampler = Provider()
    backend = Qiskit(sampler, shots=8192, max_circuits=5)
    np.testing.assert_allclose(predict(backend), np.exp(ask(MODEL, TOKENS, EXACT)), atol=0.03)
    assert max(sampler.sizes) == 5
    assert sum(sampler.sizes[1:]) == len(kf.circuits(MODEL, TOKENS)) == 2 * (6 + 3) + 3  # after the known answer's job
    assert (backend.usage.circuits, backend.usage.jobs) == (sum(sampler.sizes), len(sampler.sizes))
    assert 0 < backend.usage.kept_shots < backend.usage.shots == backend.usage.billed_shots == sampler.shots
    messages = capsys.readouterr().err
    assert messages.count("sending") == 1
    assert f"23 circuits of 8,192 shots to Provider: {sampler.shots:,} shots in 6 jobs" in messages
    assert f"discarded {backend.usage.shots - backend.usage.kept_shots:,} shots" in messages


def test_noisy_and_the_real_circuits_agree_in_distribution():
    def question(model, inputs, backend):
        return backend.expectations(combine(prepare(ROTATION, inputs), [[1, -0.7]]), ["Z"]).ravel()

    angles = np.broadcast_to(np.float32([[0.3], [1.2]]), (600, 2, 1))
    real, ours = (in_chunks(question, None, angles, b) for b in (Qiskit(SamplerV2(seed=0), 16), Noisy(shots=16)))
    bins = np.linspace(-1.01, 1.01, 6)
    np.testing.assert_allclose(*(np.histogram(own, bins)[0] / 600 for own in (real, ours)), atol=0.08)


@pytest.mark.parametrize(
    "make",
    [
        lambda: SamplerV2(seed=3),
        lambda: StatevectorSampler(seed=3),
        lambda: BackendSamplerV2(backend=AerSimulator(), options={"seed_simulator": 3}),
    ],
)
def test_a_seeded_sampler_gives_fresh_noise_and_replays_as_a_whole(make):
    def two_jobs(backend):
        return [backend.probabilities(prepare(ROTATION, np.ones((6, 1))), [0])[:, 0] for _ in range(2)]

    first, second = two_jobs(Qiskit(make(), 1000))
    assert len(set(first.tolist())) > 3
    assert (first != second).any()
    np.testing.assert_array_equal(two_jobs(Qiskit(make(), 1000)), [first, second])


def test_a_seeded_sampler_of_the_users_own_runs_as_it_is_with_a_warning():
    class Mine(SamplerV2):
        def run(self, pubs, *, shots=None):
            self.was_run = True
            return super().run(pubs, shots=shots)

    with pytest.warns(UserWarning, match="seeded Mine may repeat"):
        Qiskit(sampler := Mine(seed=3), 10).probabilities(prepare(ROTATION, np.ones(1)), [0])
    assert sampler.was_run


def test_it_works_under_the_users_own_jit_and_vmap():
    sampler, angles = Provider(), np.float32([[0], [np.pi], [0]])
    backend = Qiskit(sampler, 10)
    read = jax.jit(jax.vmap(lambda angle: backend.expectations(prepare(ROTATION, angle), ["Z"])))
    np.testing.assert_array_equal(read(angles), [[1], [-1], [1]])
    assert sampler.sizes[1:] == [3]


def test_a_fake_device_gets_transpiled_circuits_and_adds_its_noise():
    device = FakeManilaV2()
    backend = Qiskit(SamplerV2.from_backend(device, seed=0), 2000)
    error = np.abs(predict(backend) - np.exp(ask(MODEL, TOKENS, EXACT))).max()
    assert 0 < error < 0.2
    predict(Qiskit(sampler := Provider(), 10, target=device))
    for circuit in sampler.circuits:
        for op in circuit.data:
            assert device.target.instruction_supported(op.name, tuple(circuit.find_bit(q).index for q in op.qubits))


def test_a_device_that_is_too_small_is_refused_before_any_job():
    with pytest.raises(ValueError, match="needs 4 qubits, but generic_backend_3q has 3"):
        predict(Qiskit(sampler := Provider(), target=GenericBackendV2(3)))
    assert not sampler.sizes


def test_the_progress_bar_counts_circuits_in_a_terminal(monkeypatch, capsys):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    predict(Qiskit(Provider(), 10))
    assert "circuit 23/23" in capsys.readouterr().err


def test_fit_fine_tunes_and_sends_only_what_it_announced(fitted, images, capsys):
    sampler, before = Provider(), fitted.model_.pooling
    fitted.set_params(backend=Qiskit(sampler, 64), warm_start=True, epochs=1, batch_size=2)
    fitted.fit(images[0][:3], images[1][:3])
    assert 0 < np.abs(fitted.model_.pooling - before).max() < 0.03
    assert sum(sampler.sizes[1:]) == 2 * (3 * (4 * 2 + 3) + 2 * 1)  # the short last batch is not padded
    assert len(sampler.sizes[1:]) == 2 * 2  # a step's two models share their jobs
    assert re.findall(r"sending (\d+)", capsys.readouterr().err) == [str(sum(sampler.sizes))]


def test_parameter_shift_gives_the_exact_gradient():
    gates = [Gate("ry", (0,), Slot(0)), Gate("rx", (1,), Slot(1, 2.0), (0,)), Gate("rzz", (0, 1), Slot(1))]

    def loss(weights, backend):  # through a shared and scaled slot, a controlled gate, an LCU and its post-selection
        terms = prepare(Circuit(2, gates), np.float32([[0.9], [2.1]]), weights[:1])
        return backend.expectations(combine(terms, weights[None, 1:]), ["ZY"]).sum()

    weights, backend = np.float32([0.3, 1, 0.5]), Qiskit(SamplerV2(seed=0), 20_000, gradient="parameter-shift")
    exact = EXACT.call(jax.grad(loss), weights, EXACT)
    assert np.abs(exact).min() > 0.07
    np.testing.assert_allclose(backend.call(jax.grad(loss), weights, backend), exact, atol=0.02)
    with pytest.raises(ValueError, match='gradient="parameter-shift"'):
        backend.call(jax.grad(loss), weights, Qiskit(SamplerV2()))


def test_training_by_parameter_shift_shifts_only_the_weights():
    class Rotated(eqx.Module):
        weight: jax.Array

        def __call__(self, x, backend):
            return jax.numpy.log(backend.probabilities(prepare(ROTATION.repeated(2), x, self.weight), [0]) + 1e-6)

    backend = Qiskit(SamplerV2(seed=0), 1000, gradient="parameter-shift")
    data = Rotated(np.ones(1, np.float32)), np.float32([[0], [np.pi]]), np.array([0, 1])
    sampled, exact = (train(*data, epochs=5, learning_rate=0.1, backend=own)[0].weight for own in (backend, EXACT))
    assert exact < 0.8
    np.testing.assert_allclose(sampled, exact, atol=0.02)
    assert (backend.usage.circuits, backend.usage.jobs) == (5 * 2 * (1 + 2), 5)


def test_circuits_that_lose_their_angles_in_transpiling_all_run():
    phase = Circuit(1, [Gate("x", (0,)), Gate("rz", (0,), Slot(0))])
    backend = Qiskit(SamplerV2(), 10, target=GenericBackendV2(2, seed=0), transpile_options={"optimization_level": 3})
    np.testing.assert_array_equal(backend.expectations(prepare(phase, np.ones((3, 1))), ["Z"]), [[-1]] * 3)


def test_the_devices_plugins_and_the_users_transpiler_options_apply():
    class WithPlugin(GenericBackendV2):
        def get_translation_stage_plugin(self):
            return "the-providers-own"

    state, sampler = prepare(ROTATION, np.ones(1)), Provider()
    with pytest.raises(Exception, match="the-providers-own"):
        Qiskit(sampler, target=WithPlugin(3)).probabilities(state, [0])
    Qiskit(sampler, target=FakeManilaV2(), transpile_options={"initial_layout": [3]}).probabilities(state, [0])
    assert sampler.circuits[-1].layout.final_index_layout() == [3]


def test_spsa_learns():
    class Underivable(kf.backends.Exact):
        differentiable = False

    tokens = np.random.default_rng(0).normal(size=(32, 2, 2)).astype(np.float32)
    labels = (tokens[:, 0, 0] > 0).astype(int)
    _, history = train(random_model(3, 2)[0], tokens, labels, epochs=400, learning_rate=0.05, backend=Underivable())
    assert history.loss[-1] < 0.6 * history.loss[0]
    assert history.accuracy[-1] > 0.85


def test_a_sampler_is_shared_by_clones_and_never_saved(fitted, tmp_path):
    fitted.set_params(backend=Qiskit(sampler := Provider())).save(tmp_path / "model")
    assert clone(fitted).backend.sampler is sampler
    assert b"s3cret" not in (tmp_path / "model").read_bytes()
    assert kf.load(tmp_path / "model").backend is None
    with pytest.raises(TypeError, match="may hold credentials"):
        pickle.dumps(fitted)
    assert pickle.loads(pickle.dumps(Qiskit(SamplerV2(seed=5), 7))).sampler.seed == 5


def test_a_photonic_model_is_refused():
    layer = kf.nn.PhotonicAttention(2, key=np.zeros(2, np.uint32))
    with pytest.raises(ValueError, match="Qiskit backend runs qubit circuits"):
        in_chunks(log_probabilities, layer, TOKENS, Qiskit(Provider()))


def test_bad_arguments_and_a_missing_extra_are_named(monkeypatch):
    with pytest.raises(TypeError, match="Expected a Qiskit SamplerV2"):
        Qiskit(AerSimulator())
    with pytest.raises(ValueError, match="shots must be"):
        Qiskit(Provider(), shots=None)
    for setting in {"max_shots": 0}, {"gradient": "adjoint"}, {"noise_factors": (1, 2)}, {"noise_factors": (3, 5)}:
        with pytest.raises(ValueError, match=next(iter(setting))):
            Qiskit(Provider(), **setting)
    monkeypatch.setitem(sys.modules, "qiskit.primitives", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[qiskit\]"'):
        Qiskit(Provider())


@pytest.mark.real_data
def test_a_trained_fashion_model_keeps_its_classes_on_aer():
    data = kf.load_dataset("fashion-mnist", classes=[0, 1, 2], train_per_class=512, test_per_class=7)
    model = kf.EQSAMClassifier(preset="paper", random_state=0).fit(data.x_train, data.y_train)
    exact = model.predict(data.x_test)
    assert np.mean(model.set_params(backend=Qiskit(SamplerV2(seed=0), 8192)).predict(data.x_test) == exact) >= 0.95

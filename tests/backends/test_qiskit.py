import pickle
import re
import sys
from unittest.mock import Mock

import jax
import numpy as np
import pytest
from qiskit.primitives import BackendSamplerV2, BaseSamplerV2, StatevectorSampler
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit_aer import AerSimulator
from qiskit_aer.primitives import SamplerV2
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from real_circuits import ask, random_model
from sklearn.base import clone

import ketformer as kf
from ketformer.backends import EXACT, JobError, Noisy, Qiskit
from ketformer.circuit import Circuit, Gate, Slot, combine, prepare
from ketformer.training import in_chunks, log_probabilities, train

MODEL, TOKENS = random_model(3)
TURN = Circuit(1, [Gate("ry", (0,), Slot(0))])


class Watched(BaseSamplerV2):
    """Aer, as a service with a secret that notes each job, and fails at one of them."""

    def __init__(self, fails_at=None):
        self.token, self.jobs, self.fails_at = "s3cret-token", [], fails_at

    def run(self, pubs, *, shots=None):
        self.jobs.append(pubs[0])
        job = SamplerV2(seed=len(self.jobs)).run(pubs, shots=shots)
        if len(self.jobs) == self.fails_at:
            job.result, job.job_id = self.fail, lambda: "abc123"
        return job

    def fail(self):
        raise OSError("the fridge is warm")

    @property
    def n_circuits(self):
        return sum(len(values) for _, values in self.jobs)


@pytest.fixture
def fitted(images):
    return kf.EQSAMClassifier(n_qubits=2, n_memories=2, n_layers=1, epochs=2, random_state=0).fit(*images)


def predict(backend, tokens=TOKENS):
    return np.exp(in_chunks(log_probabilities, MODEL, tokens, backend))


def test_aer_gives_exacts_probabilities_in_bounded_jobs_that_are_announced(capsys):
    sampler = Watched()
    backend = Qiskit(sampler, shots=8192, max_circuits=5)
    np.testing.assert_allclose(predict(backend), np.exp(ask(MODEL, TOKENS, EXACT)), atol=0.03)
    assert max(len(values) for _, values in sampler.jobs) == 5
    assert sampler.n_circuits == backend.usage.circuits == len(kf.circuits(MODEL, TOKENS)) == 2 * (6 + 3) + 3
    assert 0 < backend.usage.kept_shots < backend.usage.shots == 21 * 8192
    messages = capsys.readouterr().err
    assert messages.count("sending") == 1
    assert "21 circuits of 8,192 shots" in messages
    assert f"discarded {backend.usage.shots - backend.usage.kept_shots:,} shots" in messages


def test_noisy_and_the_real_circuits_agree_in_distribution():
    def question(model, inputs, backend):
        return backend.expectations(combine(prepare(TURN, inputs), [[1, -0.7]]), ["Z"]).ravel()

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
        return [backend.probabilities(prepare(TURN, np.ones((6, 1))), [0])[:, 0] for _ in range(2)]

    first, second = two_jobs(Qiskit(make(), 1000))
    assert len(set(first.tolist())) > 3
    assert (first != second).any()
    np.testing.assert_array_equal(two_jobs(Qiskit(make(), 1000)), [first, second])


def test_it_works_under_the_users_own_jit_and_vmap():
    sampler, angles = Watched(), np.float32([[0], [np.pi], [0]])
    backend = Qiskit(sampler, 10)
    read = jax.jit(jax.vmap(lambda angle: backend.expectations(prepare(TURN, angle), ["Z"])))
    np.testing.assert_array_equal(read(angles), [[1], [-1], [1]])
    assert len(sampler.jobs) == 1


def test_a_fake_device_gets_transpiled_circuits_and_adds_its_noise():
    device = FakeManilaV2()
    backend = Qiskit(SamplerV2.from_backend(device, seed=0), 2000)
    error = np.abs(predict(backend) - np.exp(ask(MODEL, TOKENS, EXACT))).max()
    assert 0 < error < 0.2
    predict(Qiskit(sampler := Watched(), 10, target=device))
    for circuit, _ in sampler.jobs:
        for op in circuit.data:
            assert device.target.instruction_supported(op.name, tuple(circuit.find_bit(q).index for q in op.qubits))


def test_a_device_that_is_too_small_is_refused_before_any_job():
    with pytest.raises(ValueError, match="needs 4 qubits, but generic_backend_3q has 3"):
        predict(Qiskit(sampler := Watched(), target=GenericBackendV2(3)))
    assert not sampler.jobs


def test_a_failed_job_is_named_and_nothing_follows_it():
    with pytest.raises(JobError, match=r"Job 2 .*abc123.*the fridge is warm"):
        predict(Qiskit(sampler := Watched(fails_at=2), 10))
    assert len(sampler.jobs) == 2


def test_ctrl_c_cancels_the_running_job():
    job = Mock(**{"result.side_effect": KeyboardInterrupt})
    (sampler := Watched()).run = Mock(return_value=job)
    with pytest.raises(KeyboardInterrupt):
        predict(Qiskit(sampler, 10))
    assert (sampler.run.call_count, job.cancel.call_count) == (1, 1)


def test_the_progress_bar_counts_circuits_in_a_terminal(monkeypatch, capsys):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    predict(Qiskit(Watched(), 10))
    assert "circuit 21/21" in capsys.readouterr().err


def test_fit_fine_tunes_and_sends_only_what_it_announced(fitted, images, capsys):
    sampler, before = Watched(), fitted.model_.pooling
    fitted.set_params(backend=Qiskit(sampler, 64), warm_start=True, epochs=1, batch_size=2)
    fitted.fit(images[0][:3], images[1][:3])
    assert 0 < np.abs(fitted.model_.pooling - before).max() < 0.03
    assert sampler.n_circuits == 2 * (3 * (4 * 2 + 3) + 2 * 1)  # the short last batch is not padded
    assert re.findall(r"sending (\d+)", capsys.readouterr().err) == [str(sampler.n_circuits)]


def test_spsa_learns():
    class Underivable(kf.backends.Exact):
        differentiable = False

    tokens = np.random.default_rng(0).normal(size=(32, 2, 2)).astype(np.float32)
    labels = (tokens[:, 0, 0] > 0).astype(int)
    _, history = train(random_model(3, 2)[0], tokens, labels, epochs=400, learning_rate=0.05, backend=Underivable())
    assert history.loss[-1] < 0.6 * history.loss[0]
    assert history.accuracy[-1] > 0.85


def test_a_sampler_is_shared_by_clones_and_never_saved(fitted, tmp_path):
    fitted.set_params(backend=Qiskit(sampler := Watched())).save(tmp_path / "model")
    assert clone(fitted).backend.sampler is sampler
    assert b"s3cret" not in (tmp_path / "model").read_bytes()
    assert kf.load(tmp_path / "model").backend is None
    with pytest.raises(TypeError, match="may hold credentials"):
        pickle.dumps(fitted)
    assert pickle.loads(pickle.dumps(Qiskit(SamplerV2(seed=5), 7))).sampler.seed == 5


def test_a_photonic_model_is_refused():
    layer = kf.nn.PhotonicAttention(2, key=np.zeros(2, np.uint32))
    with pytest.raises(ValueError, match="Qiskit backend runs qubit circuits"):
        in_chunks(log_probabilities, layer, TOKENS, Qiskit(Watched()))


def test_bad_arguments_and_a_missing_extra_are_named(monkeypatch):
    with pytest.raises(TypeError, match="Expected a Qiskit SamplerV2"):
        Qiskit(AerSimulator())
    with pytest.raises(ValueError, match="shots must be"):
        Qiskit(Watched(), shots=None)
    monkeypatch.setitem(sys.modules, "qiskit.primitives", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[qiskit\]"'):
        Qiskit(Watched())


@pytest.mark.real_data
def test_a_trained_fashion_model_keeps_its_classes_on_aer():
    data = kf.load_dataset("fashion-mnist", classes=[0, 1, 2], train_per_class=512, test_per_class=7)
    model = kf.EQSAMClassifier(epochs=200, random_state=0).fit(data.x_train, data.y_train)
    exact = model.predict(data.x_test)
    assert np.mean(model.set_params(backend=Qiskit(SamplerV2(seed=0), 8192)).predict(data.x_test) == exact) >= 0.95

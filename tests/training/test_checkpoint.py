import inspect
import itertools
import re
import subprocess
import sys
from collections.abc import Callable

import equinox as eqx
import jax
import numpy as np
import optax
import pytest
import safetensors.numpy

import ketformer as kf
from ketformer.backends import Exact, Noisy, Qiskit
from ketformer.training import checkpoint, loop, resumed_seed, train
from ketformer.training.batches import Batches


class Bilinear(eqx.Module):
    weights: np.ndarray
    activation: Callable = jax.nn.tanh
    gain: int = eqx.field(static=True, default=1)

    def __call__(self, inputs, backend):
        return jax.nn.log_softmax(self.gain * self.activation(inputs[0] * inputs[1]) @ self.weights)


class Underivable(Exact):
    differentiable = False


X = tuple(np.random.default_rng(0).normal(size=(2, 33, 3)).astype(np.float32))
Y = (X[0][:, 0] * X[1][:, 0] > 0).astype(int)
BASE = {"model": Bilinear(np.zeros((3, 2))), "inputs": X, "labels": Y, "epochs": 6, "batch_size": 8, "seed": 3}
QUANTUM = {
    "model": kf.nn.EQSAM(n_qubits=1, n_memories=2, n_tokens=1, n_classes=2, n_layers=1, key=jax.random.key(0)),
    "inputs": X[0][:5, :1, None],
    "labels": Y[:5],
    "epochs": 2,
    "batch_size": 2,
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.checkpoint"


@pytest.fixture
def interrupt(monkeypatch):
    """Train a step at a time, and press Ctrl-C in the middle of the one after `n_steps`."""

    def interrupt(n_steps, look=lambda: None, **arguments):
        calls, record = itertools.count(), loop.TrainingState.record

        def record_until_stopped(run, tallies):
            ended_epoch = record(run, tallies)
            if next(calls) == n_steps:
                look()
                raise KeyboardInterrupt
            return ended_epoch

        with monkeypatch.context() as patch:
            patch.setattr(loop, "_CALL_SECONDS", 0)
            patch.setattr(loop.TrainingState, "record", record_until_stopped)
            with pytest.raises(KeyboardInterrupt):
                train(**arguments)

    return interrupt


def assert_same(result, expected):
    assert result[1] == expected[1]
    assert eqx.tree_equal(result[0], expected[0])


def steps_in(path):
    return checkpoint._read(path)[1].facts["steps_done"]


@pytest.mark.parametrize(
    "settings",
    [
        {"input_noise": 0.3, "weight_decay": 0.1},
        {"validation": (X, 1 - Y), "patience": 3},
        {"optimizer": optax.chain(optax.add_noise(0.1, 0.5, key=1), optax.adam(0.1, mu_dtype="bfloat16"))},
        {"backend": Underivable()},
    ],
    ids=["noise", "patience", "optimiser with a key", "SPSA"],
)
def test_a_twice_broken_run_ends_as_an_unbroken_one(settings, path, interrupt):
    arguments = BASE | settings
    interrupt(7, **arguments, checkpoint=path)
    interrupt(3, **arguments, checkpoint=path)
    assert steps_in(path) == 10
    assert_same(train(**arguments, checkpoint=path), train(**arguments))


def test_shot_noise_and_float64_resume_too(path, interrupt):
    arguments = QUANTUM | {"backend": Noisy(shots=10)}
    interrupt(2, **arguments, checkpoint=path)
    assert_same(train(**arguments, checkpoint=path), train(**arguments))
    path.unlink()
    with jax.enable_x64():
        interrupt(2, **BASE, checkpoint=path)
        assert_same(train(**BASE, checkpoint=path), train(**BASE))


def test_a_run_that_is_killed_resumes_from_its_last_write(path, interrupt, monkeypatch):
    monkeypatch.setattr(checkpoint, "_SECONDS", 0)
    copy = path.with_name("as a kill would leave it")
    interrupt(4, lambda: copy.write_bytes(path.read_bytes()), **BASE, checkpoint=path)
    assert steps_in(copy) == 4
    assert_same(train(**BASE, checkpoint=copy), train(**BASE))


@pytest.mark.parametrize("settings", [{}, {"validation": (X, 1 - Y), "patience": 1}])
def test_a_finished_run_is_kept_and_takes_no_more_steps(settings, path, monkeypatch):
    finished = train(**BASE | settings, checkpoint=path)
    monkeypatch.delattr(Batches, "take")
    assert_same(train(**BASE | settings, checkpoint=path), finished)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"inputs": X[::-1]}, "data"),
        ({"labels": 1 - Y}, "data"),
        ({"validation": (X, Y)}, "validation data"),
        ({"model": Bilinear(np.ones((3, 2)))}, "model"),
        ({"model": Bilinear(np.zeros((3, 2)), gain=2)}, "model"),
        ({"model": Bilinear(np.zeros((3, 2)), jax.nn.relu)}, "model"),
        ({"backend": Noisy(depolarizing=0.2)}, "backend"),
        ({"epochs": 7, "seed": 4}, "epochs, seed"),
        *(({name: 0.5}, name) for name in ("learning_rate", "weight_decay", "input_noise")),
        ({"sample_weight": 1 + Y}, "sample_weight"),
        ({"loss": lambda outputs, labels: outputs[:, 0] * labels}, "data, loss"),
        ({"batch_size": 9}, "batch_size"),
        ({"schedule": "constant"}, "schedule"),
    ],
)
def test_another_runs_checkpoint_is_refused_and_left_alone(change, named, path):
    arguments = BASE | {"backend": Noisy(depolarizing=0.1), "checkpoint": path}
    train(**arguments)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=f"run.checkpoint is of another run, which differs in: {named}\\."):
        train(**arguments | change)
    assert path.read_bytes() == before


def test_every_argument_that_changes_the_result_is_compared(path):
    train(**BASE, checkpoint=path)
    others = set(inspect.signature(train).parameters) - set(checkpoint._read(path)[0])
    assert others - {"inputs", "labels", "validation"} == {"accuracy", "callbacks", "progress", "checkpoint"}


def test_optimisers_are_told_apart_by_their_settings():
    def digests():
        schedules = [0.1, 0.2, *(optax.linear_schedule(0.1, 0, n_steps) for n_steps in (100, 200))]
        return [loop.optimizer_digest(own, BASE["model"]) for own in (*map(optax.adam, schedules), optax.lbfgs())]

    assert len(set(first := digests())) == 5
    assert first == digests()


def test_another_process_knows_the_model_and_the_optimiser():
    script = """
import jax, optax, ketformer as kf
from ketformer.training.fingerprint import digest, optimizer_digest
model = kf.nn.EQSAM(n_qubits=2, n_memories=2, n_tokens=1, n_classes=2, key=jax.random.key(0))
answer = digest(model, kf.nn.PhotonicAttention(4, key=jax.random.key(0)), lambda: 0)
answer += optimizer_digest(optax.adam(1), model)
"""
    exec(script, here := {})
    there = subprocess.run([sys.executable, "-c", script + "print(answer)"], capture_output=True, text=True, check=True)
    assert there.stdout.strip() == here["answer"]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda content: content[:-9],
        lambda content: content[:-1] + bytes([content[-1] ^ 1]),
        lambda content: content.replace(b'steps_done\\": 30', b'steps_done\\": 20'),
        lambda _: safetensors.numpy.save({"a model": np.zeros(1)}),
        lambda _: b"notes",
    ],
)
def test_a_damaged_or_foreign_file_is_refused_and_left_alone(spoil, path):
    train(**BASE, checkpoint=path)
    path.write_bytes(spoilt := spoil(path.read_bytes()))
    with pytest.raises(ValueError, match=r"run\.checkpoint is damaged, or is not a checkpoint"):
        train(**BASE, checkpoint=path)
    assert path.read_bytes() == spoilt


def test_another_releases_checkpoint_is_refused_by_name_and_left_alone(path):
    path.write_bytes(content := safetensors.numpy.save({}, {"format": "ketformer checkpoint 1"}))
    with pytest.raises(ValueError, match=r"is from ketformer 0\.2\.0"):
        train(**BASE, checkpoint=path)
    assert path.read_bytes() == content


def test_a_path_that_cannot_be_written_is_refused_before_any_step(tmp_path, monkeypatch):
    monkeypatch.delattr(Batches, "take")
    for path in tmp_path, tmp_path / "no/folder":
        with pytest.raises(OSError, match="Cannot write"):
            train(**BASE, checkpoint=path)


def test_a_seed_that_was_drawn_at_random_comes_back(path):
    assert resumed_seed(None, 7) == resumed_seed(path, 7) == 7
    train(**BASE, checkpoint=path)
    assert resumed_seed(path, 7) == BASE["seed"]


def test_a_resumed_run_announces_and_sends_only_what_is_left(path, interrupt, capsys):
    sampler = pytest.importorskip("qiskit.primitives").StatevectorSampler
    interrupt(4, **QUANTUM, backend=Qiskit(sampler(), 8), checkpoint=path)
    train(**QUANTUM, backend=(second := Qiskit(sampler(), 8, max_circuits=50)), checkpoint=path)
    whole, rest = map(int, re.findall(r"sending (\d+) circuits", capsys.readouterr().err))
    assert second.usage.circuits == rest < whole / 2

"""Shots cost money: none is spent unasked, and none is paid for twice."""

import math
from types import SimpleNamespace

import jax
import numpy as np
import pytest
from jax import lax
from mock_samplers import Provider
from qiskit.primitives import BackendSamplerV2
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit_aer import AerSimulator
from qiskit_aer.primitives import SamplerV2
from qiskit_ibm_runtime import SamplerV2 as RuntimeSampler
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from real_circuits import random_model

from ketformer import CompactEQSAMClassifier
from ketformer.backends import JobError, Qiskit
from ketformer.backends.hardware import jobs
from ketformer.backends.hardware.device import Device
from ketformer.backends.hardware.plan import Planner
from ketformer.backends.lowering import Measurement
from ketformer.circuit import Circuit, Gate, Slot, prepare
from ketformer.training import in_chunks, train

ROTATION = Circuit(1, [Gate("ry", (0,), Slot(0))])
ANGLES = np.linspace(1, 2, 4, dtype=np.float32)[:, None]


def z(angles, backend):
    return backend.expectations(prepare(ROTATION, angles), ["Z"])


def two_rounds(model, angles, backend):
    """With two circuits a job: the known answer is job 1, and the rounds are jobs 2 to 4 and jobs 5 and 6."""
    return z(z(angles, backend) + z(ANGLES[:2], backend).sum(), backend)


def run(sampler, **settings):
    return in_chunks(two_rounds, None, ANGLES, Qiskit(sampler, 100, max_circuits=2, **settings))


WHOLE_CALL = 2 * 32 + 10 * 100  # shots


def test_independent_jobs_are_submitted_together_and_a_finished_call_leaves_nothing(journals):
    run(sampler := Provider(), max_shots=WHOLE_CALL)
    order = " ".join(event[0] + event[-1] for event in sampler.events)
    assert order == "s1 w1 s2 s3 s4 w2 w3 w4 s5 s6 w5 w6"
    assert sampler.shots == WHOLE_CALL
    assert not any(journals.iterdir())


def test_a_call_over_budget_is_refused_before_its_first_job():
    sampler, (model, tokens) = Provider(), random_model(3)
    with pytest.raises(ValueError, match=r"1,064 shots in 6 jobs, about 0.2 minutes .* max_shots=1_064"):
        run(sampler, max_shots=WHOLE_CALL - 1)
    with pytest.raises(ValueError, match="max_shots is 1,000,000"):
        train(model, tokens, np.arange(2), epochs=6, backend=Qiskit(sampler))
    with pytest.raises(ValueError, match="max_shots"):
        z(np.zeros((250, 1)), Qiskit(sampler))
    with pytest.raises(ValueError, match="max_shots"):
        in_chunks(lambda _, x, b: lax.map(lambda own: z(own, b), x), None, np.zeros((250, 1)), Qiskit(sampler))
    assert not sampler.sizes


def test_a_loop_of_unknown_length_stops_at_the_budget():
    backend = Qiskit(sampler := Provider(), 100, max_shots=400)
    with pytest.raises(ValueError, match="max_shots"):
        backend.call(lambda b: lax.while_loop(lambda x: x[0] < 9, lambda x: z(x, b), ANGLES[0]), backend)
    assert sampler.shots == 364


def test_only_known_simulators_are_unlimited():
    class Subclass(AerSimulator):
        pass

    free = SamplerV2(), BackendSamplerV2(backend=GenericBackendV2(2)), RuntimeSampler(FakeManilaV2())
    assert {Qiskit(sampler).connection.max_shots for sampler in free} == {math.inf}
    assert Qiskit(BackendSamplerV2(backend=Subclass())).connection.max_shots == 1_000_000


def test_no_job_passes_ten_million_shots():
    planner = Planner(Device(None, "any"), 100_000, mitigate_readout=True)
    tasks = planner.tasks([Measurement(prepare(ROTATION, np.zeros((200, 1))), (0,), ("Z",)).experiment()])
    assert [planner.price(tasks, job).shots for job in planner.jobs(tasks, [range(200)])] == [10**7, 10**7, 600_000]


@pytest.mark.parametrize("job", [2, 3, 6])
def test_after_a_refused_job_the_same_call_pays_only_for_what_is_missing(job, journals):
    with pytest.raises(JobError, match="503") as caught:
        run(sampler := Provider(refuses=job))
    assert len(sampler.sizes) == job - 1
    assert str(journals) in caught.value.__notes__[0]
    np.testing.assert_array_equal(run(sampler), run(Provider()))
    assert sampler.shots == WHOLE_CALL


def test_a_failed_job_is_named_and_the_others_in_the_queue_are_kept():
    with pytest.raises(JobError, match=r"job-2.*the fridge is warm"):
        run(sampler := Provider({2: [RuntimeError("the fridge is warm")]}))
    assert len(sampler.sizes) == 4
    in_chunks(two_rounds, None, ANGLES, Qiskit(sampler, 100))  # in jobs of another size
    assert sampler.shots == WHOLE_CALL + 200


def test_a_dropped_connection_polls_again():
    wrapped = RuntimeError("the client's own")
    wrapped.__cause__ = TimeoutError()
    run(sampler := Provider({3: [ConnectionError(), wrapped]}))
    assert sampler.shots == WHOLE_CALL


@pytest.mark.parametrize("restarts", [False, True])
def test_a_job_that_could_not_be_reached_is_fetched_by_its_id(restarts):
    sampler = Provider({3: [ConnectionError()] * 3})
    with pytest.raises(JobError, match="job-3"):
        run(sampler)
    if restarts:
        jobs._unreached.clear()
        sampler.backend = GenericBackendV2(3, seed=0)
        sampler.backend.name, sampler.backend.service = "Provider", SimpleNamespace(job=sampler.jobs.get)
    run(sampler, pack=False)
    assert sampler.shots == WHOLE_CALL


def test_ctrl_c_keeps_finished_jobs_and_cancels_the_rest():
    with pytest.raises(KeyboardInterrupt):
        run(sampler := Provider({2: [KeyboardInterrupt()], 4: []}))
    assert [job.is_cancelled for job in sampler.jobs.values()] == [False, True, False, True]
    run(sampler)
    assert sampler.shots == WHOLE_CALL + 2 * 200


def test_an_interrupted_fit_replays_its_finished_steps_even_without_a_random_state():
    def fit(sampler, **settings):
        sizes = {"n_qubits": 1, "n_layers": 0, "n_ffn_layers": 0, "tokenizer": "passthrough", "epochs": 2}
        model = CompactEQSAMClassifier(**sizes, **settings, backend=Qiskit(sampler, 50))
        return model.fit(ANGLES[:2, None], [0, 1])

    with pytest.raises(JobError):
        fit(flaky := Provider(refuses=4))
    fit(flaky)
    fit(clean := Provider(), random_state=0)
    assert flaky.shots == clean.shots


def test_resumed_training_gives_the_weights_of_an_unbroken_run():
    def fit(sampler):
        model, tokens = random_model(1, n_classes=2, n_tokens=1)
        return jax.tree.leaves(train(model, tokens, np.arange(2), epochs=2, backend=Qiskit(sampler, 50))[0])

    with pytest.raises(JobError):
        fit(flaky := Provider(refuses=4))
    np.testing.assert_equal(*map(jax.device_get, (fit(flaky), fit(clean := Provider()))))
    assert flaky.shots == clean.shots


def test_a_failed_runs_seed_is_kept_until_a_run_of_its_name_ends(journals):
    def seed_of(drawn, name, sampler=Provider):
        with Qiskit(sampler()).keeping_seed(drawn, name) as seed:
            return seed

    with pytest.raises(KeyboardInterrupt), Qiskit(Provider()).keeping_seed(1, "fit"):
        raise KeyboardInterrupt
    assert [seed_of(2, "other"), seed_of(3, "fit", SamplerV2), seed_of(4, "fit"), seed_of(5, "fit")] == [2, 3, 1, 5]
    assert not list(journals.iterdir())


def test_nothing_is_sent_if_results_cannot_be_kept(journals):
    journals.write_text("a file")
    with pytest.raises(OSError, match="KETFORMER_JOBS"):
        run(sampler := Provider())
    assert not sampler.sizes


@pytest.mark.parametrize("form", ["no shots", "binary", "reversed"])
def test_a_provider_that_is_misread_fails_the_known_answer(form):
    class Foreign(AerSimulator):
        def run(self, circuits, **options):
            result = super().run(circuits, **options).result()
            for own in result.results:
                bits = [format(int(shot, 16), "03b") for shot in own.data.memory]
                own.data.memory = {"no shots": [], "binary": bits, "reversed": [hex(int(b[::-1], 2)) for b in bits]}[
                    form
                ]
            return SimpleNamespace(result=lambda: result)

    backend = Qiskit(BackendSamplerV2(backend=Foreign()), 100)
    with pytest.raises(JobError, match=r"known answer.*provider's own SamplerV2"):
        z(ANGLES, backend)
    assert backend.usage.jobs == 1

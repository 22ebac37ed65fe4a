"""No accelerator is at hand, so JAX only claims to have one. What is tested is the decision."""

from types import SimpleNamespace

import jax
import numpy as np
import pytest

from ketformer.engine import placement
from ketformer.engine.native import runs_kernels
from ketformer.training.resources import compile_for


@pytest.fixture(autouse=True)
def _claim_a_gpu(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr(placement, "SMALL_BYTES", 4096)


def takes_kernels(size):
    decide = jax.jit(lambda x: x + runs_kernels(x))  # as in the engine, where the choice is made inside `jit`
    values = np.zeros(size, np.float32)
    return bool(compile_for(lambda x: decide(x), values)(values)[0])


@pytest.mark.parametrize(("size", "expected"), [(8, True), (2048, False)])
def test_only_a_small_program_stays_on_the_cpu_kernels(size, expected):
    assert takes_kernels(size) == expected


@pytest.mark.parametrize("device", ["cpu", jax.devices("cpu")[0]])
def test_the_user_can_keep_a_large_program_on_the_cpu(device):
    with jax.default_device(device):
        assert takes_kernels(2048)


@pytest.mark.parametrize("choice", [lambda: jax.default_device("gpu"), jax.enable_x64], ids=["device", "float64"])
def test_a_chosen_accelerator_and_float64_are_left_alone(choice):
    built_on_cpu = []

    def build():
        built_on_cpu.append(placement.on_cpu())
        return SimpleNamespace(memory_analysis=lambda: None)

    with choice():
        placement.placed(build)
    assert built_on_cpu == [False]

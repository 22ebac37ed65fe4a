import json

import equinox as eqx
import jax
import numpy as np
import pytest
from jax import lax

from ketformer.backends import Exact, Noisy, from_settings, settings_of
from ketformer.circuit import Circuit, Gate, Slot, prepare

ROTATION = Circuit(1, [Gate("ry", (0,), Slot(0))])
EQUAL = np.full((600, 1), np.pi / 2, np.float32)  # <Z> = 0, so 100 shots have a standard deviation of 0.1


def bound(seed=0, shots=100):
    return Noisy(shots=shots).bind(jax.random.key(seed))


def z(angle, backend):
    return backend.expectations(prepare(ROTATION, angle), ["Z"])[..., 0]


MAPS = {
    "vmap": lambda backend: jax.vmap(z, (0, None))(EQUAL, backend),
    "vmap of a constant": lambda backend: jax.vmap(lambda _: z(EQUAL[0], backend))(EQUAL),
    "vmap of jit": lambda backend: jax.vmap(jax.jit(z), (0, None))(EQUAL, backend),
    "vmap of grad": lambda backend: jax.vmap(jax.value_and_grad(z), (0, None))(EQUAL, backend)[0],
    "fold_in": lambda backend: lax.map(lambda step: z(EQUAL[0], backend.fold_in(step)), np.arange(600)),
}


@pytest.mark.parametrize("name", MAPS)
def test_mapped_elements_get_shots_of_their_own(name):
    assert jax.jit(MAPS[name])(bound()).std() == pytest.approx(0.1, rel=0.12)


def test_nested_and_repeated_maps_share_no_draw():
    def twice(backend):
        grid = jax.vmap(jax.vmap(z, (0, None)), (0, None))
        return [grid(EQUAL[:9].reshape(3, 3, 1), backend) for _ in range(2)]

    assert len(np.unique(jax.jit(twice)(bound(shots=2**24)))) >= 17


@pytest.mark.parametrize(
    "loop",
    [
        lambda backend: lax.map(lambda angle: z(angle, backend), EQUAL),
        lambda backend: lax.scan(lambda own, angle: (own, z(angle, own)), backend, EQUAL),
        lambda backend: lax.while_loop(lambda total: total < 1, lambda total: total + z(EQUAL[0], backend), 0.0),
    ],
)
def test_a_loop_that_would_repeat_one_draw_is_refused(loop):
    for run in loop, jax.jit(loop):
        with pytest.raises(ValueError, match=r"backend\.fold_in\(step\)"):
            run(bound())


@pytest.mark.parametrize("jit", [jax.jit, eqx.filter_jit])
def test_a_new_key_gives_new_noise_and_compiles_nothing(jit):
    traces = []

    @jit
    def measure(backend):
        traces.append(None)
        return z(EQUAL, backend)

    first, other, again = (measure(bound(seed)) for seed in (1, 2, 1))
    assert len(traces) == 1
    assert (first == again).all()
    assert (first != other).mean() > 0.8


@pytest.mark.parametrize("backend", [Exact(), Noisy(depolarizing=0.1), Noisy(readout_error=0.1)])
def test_generators_are_read_whole_and_empty_lists_give_empty_axes(backend):
    state = prepare(ROTATION, EQUAL[:2] / 3)
    for measure, items in (backend.expectations, ["Z", "X"]), (backend.probabilities, [0]), (backend.chances, [1]):
        np.testing.assert_array_equal(measure(state, iter(items)), measure(state, items))
    assert backend.expectations(state, []).shape == backend.chances(state, []).shape == (2, 0)
    np.testing.assert_allclose(backend.probabilities(state, []), np.ones((2, 1)))
    assert not jax.grad(lambda angles: backend.expectations(prepare(ROTATION, angles), []).sum())(EQUAL[:2]).any()


@pytest.mark.parametrize("backend", [None, Exact("xla"), Noisy(shots=7, gate_error=0.01, overlap_test="swap")])
def test_settings_survive_json(backend):
    assert from_settings(json.loads(json.dumps(settings_of(backend)))) == backend

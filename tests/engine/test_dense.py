from functools import partial

import jax
import numpy as np
import pytest

from ketformer.engine.dense import linear, normalised


def assert_same_values_and_gradients(ours, plain, *shapes):
    rng = np.random.default_rng(0)
    point = [rng.normal(size=shape).astype(np.float32) for shape in shapes]
    probe = rng.normal(size=jax.eval_shape(plain, *point).shape).astype(np.float32)

    def answers(function):
        output, pull_back = jax.vjp(function, *point)
        return output, *pull_back(probe)

    for own, expected in zip(*jax.jit(lambda: (answers(ours), answers(plain)))(), strict=True):
        np.testing.assert_allclose(own, expected, atol=1e-5 * max(1, abs(expected).max()))


# Widths below, at and between multiples of the lanes; one row, and enough for several blocks and chunks.
@pytest.mark.parametrize(("n_rows", "n_in", "n_out"), [(1, 1, 1), (70, 16, 5), (9, 3, 33), (5001, 37, 70)])
def test_linear_is_a_matrix_product(n_rows, n_in, n_out):
    assert_same_values_and_gradients(linear, lambda x, w: x @ w, (n_rows, n_in), (n_in, n_out))
    assert_same_values_and_gradients(
        linear, lambda x, w, b: (x[..., None, :] @ w)[..., 0, :] + b, (n_rows, 3, n_in), (3, n_in, n_out), (3, n_out)
    )


@pytest.mark.parametrize("shape", [(1, 2), (3, 5, 16), (20001, 21)])
def test_normalised_is_layer_normalisation(shape):
    assert_same_values_and_gradients(normalised, lambda x: jax.nn.standardize(x, epsilon=1e-5), shape)


@pytest.mark.parametrize(("shape", "rectified"), [((3, 5, 16), False), ((35, 21), True)])
def test_normalised_adds_an_update_first(shape, rectified):
    def plain(x, update):
        return jax.nn.standardize(x + (jax.nn.relu(update) if rectified else update), epsilon=1e-5)

    assert_same_values_and_gradients(partial(normalised, rectified=rectified), plain, shape[1:], shape)


def test_vmap_gives_the_same():
    ours = jax.vmap(lambda x, w: normalised(linear(x, w)), (0, None))
    assert_same_values_and_gradients(ours, lambda x, w: jax.nn.standardize(x @ w, epsilon=1e-5), (4, 3, 5), (5, 9))

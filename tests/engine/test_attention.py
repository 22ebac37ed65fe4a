import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ketformer.engine.attention import Mask, gaussian_attention, softmax_attention


def plain_gaussian(metric, queries, keys, values, allowed):
    differences = queries[..., :, None, :] - keys[..., None, :, :]
    logits = -0.5 * jnp.einsum("...qki,...ij,...qkj->...qk", differences, metric, differences)
    return jax.nn.softmax(logits, where=allowed) @ values


def scene(n_queries, n_keys, depth, width):
    rng = np.random.default_rng(0)
    shapes = (depth, depth), (2, n_queries, depth), (2, n_keys, depth), (n_keys, width), (2, n_queries, width)
    return [rng.normal(size=shape).astype(np.float32) for shape in shapes]


# The batch kernel on few keys and on many; the long one within a tile, and over uneven tiles, blocks and chunks.
@pytest.mark.parametrize(
    ("n_queries", "n_keys", "depth", "width"), [(4, 3, 5, 2), (5, 3000, 17, 9), (13, 17, 1, 1), (301, 215, 19, 6)]
)
@pytest.mark.parametrize("masking", ["none", "padding and causal", "pairs"])
def test_every_path_has_the_plain_formulas_values_and_gradients(n_queries, n_keys, depth, width, masking, monkeypatch):
    monkeypatch.setattr("ketformer.engine.attention.blocks._BLOCK_PAIRS", 5000)
    *point, probe = scene(n_queries, n_keys, depth, width)
    allowed = np.random.default_rng(1).random((2, n_queries if masking == "pairs" else 1, n_keys)) < 0.7
    allowed[0, 0, :2] = False
    mask, whole = {
        "none": (Mask(), None),
        "padding and causal": (Mask(jnp.asarray(allowed), True), allowed & np.tri(n_queries, n_keys, dtype=bool)),
        "pairs": (Mask(jnp.asarray(allowed)), allowed),
    }[masking]

    def answers(attention, mask):
        output, pull_back = jax.vjp(lambda root, *rest: attention(root.T @ root / depth**2, *rest, mask), *point)
        return output, *pull_back(probe)

    ours, plain = jax.jit(lambda: (answers(gaussian_attention, mask), answers(plain_gaussian, whole)))()
    for own, expected in zip(ours, plain, strict=True):
        np.testing.assert_allclose(own, expected, atol=1e-5 * max(1, abs(expected).max()))


# Full and part-filled lanes, and several blocks of queries. A second axis of 1 means that the heads share the array.
@pytest.mark.parametrize(
    ("shapes", "masking"),
    [
        ([(3, 16, 16), (19, 1, 35, 16), (19, 1, 32, 16), (19, 3, 32, 4)], "padding"),
        ([(1, 5, 5), (40, 2, 18, 5), (1, 18, 5), (40, 1, 18, 16)], "causal"),
        ([(2, 3, 3), (2, 2, 4, 3), (2, 1, 5, 3), (2, 2, 5, 2)], "padding"),  # too few sequences to keep heads apart
    ],
)
def test_heads_of_a_batch_have_the_plain_formulas_values_and_gradients(shapes, masking):
    rng = np.random.default_rng(0)
    point, (n_queries, depth) = [rng.normal(size=shape).astype(np.float32) for shape in shapes], shapes[1][2:]
    allowed = np.tri(n_queries, dtype=bool) if masking == "causal" else rng.random((len(point[1]), 1, 1, shapes[2][-2]))
    mask = Mask(causal=True) if masking == "causal" else Mask(jnp.asarray(allowed > 0.3))

    def answers(attention, mask):
        output, pull_back = jax.vjp(lambda root, *rest: attention(root.mT @ root / depth**2, *rest, mask), *point)
        return output, *pull_back(jnp.sin(jnp.arange(output.size)).reshape(output.shape))

    ours, plain = jax.jit(lambda: (answers(gaussian_attention, mask), answers(plain_gaussian, allowed > 0.3)))()
    for own, expected in zip(ours, plain, strict=True):
        np.testing.assert_allclose(own, expected, atol=1e-5 * max(1, abs(expected).max()))


@pytest.mark.parametrize(("length", "depth", "width"), [(13, 2, 1), (333, 19, 11)])
def test_self_attention_visits_each_pair_once_with_the_same_gradients(length, depth, width):
    root, tokens, _, values, probe = scene(length, length, depth, width)

    def slopes(attention, mask):
        return jax.vjp(lambda r, x, v: attention(r.T @ r / depth**2, x, x, v, mask), root, tokens, values)[1](probe)

    for own, expected in zip(
        *jax.jit(lambda: (slopes(gaussian_attention, Mask()), slopes(plain_gaussian, None)))(), strict=True
    ):
        np.testing.assert_allclose(own, expected, atol=1e-5 * max(1, abs(expected).max()))


@pytest.mark.parametrize("length", [4, 100])
def test_tokens_far_from_the_origin_score_as_they_do_near_it(length):
    _, tokens, _, values, _ = scene(length, length, 8, 3)
    tokens = np.round(tokens * 64) / 64  # so that the shift itself is exact
    attend = jax.jit(lambda x: gaussian_attention(jnp.eye(8) / 4, x, x, values, Mask()))
    np.testing.assert_allclose(attend(tokens + 1e5), attend(tokens), atol=1e-5)


@pytest.mark.parametrize("length", [4, 100])
@pytest.mark.parametrize("scale", [1e3, 1e12, 1e37])
def test_tokens_far_from_each_other_stay_finite(length, scale):
    _, tokens, _, values, _ = scene(length, length, 16, 3)
    attend = jax.jit(lambda x: gaussian_attention(jnp.eye(16), x, x, values, Mask()))
    output, pull_back = jax.vjp(attend, tokens * np.float32(scale))
    assert np.isfinite(output).all()
    assert np.isfinite(pull_back(output)[0]).all()
    if scale < 1e15:
        np.testing.assert_allclose(output[0], values, atol=1e-5)  # each attends to itself alone


def test_the_kernel_passes_nan_on():
    _, queries, keys, values, _ = scene(30, 30, 4, 2)
    queries[0, 3, 1] = np.nan
    assert np.argwhere(np.isnan(softmax_attention(queries, keys, values, Mask())).any(-1)).tolist() == [[0, 3]]


@pytest.mark.parametrize("x64", [False, True])
def test_memory_is_linear_in_the_length(x64):
    def scratch_bytes(length):
        slopes = jax.jit(jax.grad(lambda x: gaussian_attention(jnp.eye(16), x, x, x, Mask(causal=True)).sum()))
        return (
            slopes.lower(jax.ShapeDtypeStruct((length, 16), jnp.result_type(float)))
            .compile()
            .memory_analysis()
            .temp_size_in_bytes
        )

    with jax.enable_x64(x64):
        assert scratch_bytes(2**17) < min(8.5 * scratch_bytes(2**14), 1e9)

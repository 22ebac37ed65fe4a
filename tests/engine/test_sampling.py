import jax
import numpy as np
import pytest
from scipy import stats

from ketformer.engine.sampling import frequencies, frequency

KEY = jax.random.key(0)
sample = jax.jit(frequency, static_argnums=1)
sample_outcomes = jax.jit(frequencies, static_argnums=(1, 3))


@pytest.mark.parametrize("shots", [1, 16, 1000, 2**24])
def test_counts_are_binomial_at_any_chance(shots):
    chances = np.float32([1e-7, 1e-4, 0.009, 0.011, 0.3, 0.5, 0.9, 0.9999])
    all_counts = np.round(np.asarray(sample(KEY, shots, np.repeat(chances[:, None], 100_000, 1)), float) * shots)
    for chance, counts in zip(chances, all_counts, strict=True):
        seen, times = np.unique(counts, return_counts=True)
        gaps = np.cumsum(times) / len(counts) - stats.binom.cdf(seen, shots, float(chance))
        assert np.abs(gaps).max() < 2 / np.sqrt(len(counts))  # Kolmogorov's bound, at about 1 in 1,500


@pytest.mark.parametrize("x64", [False, True])
def test_outcomes_are_multinomial_and_the_rest_is_lost(x64):
    chances = np.array([0.1, 0, 0.45, 0.25])
    with jax.enable_x64(x64):
        shares = np.asarray(sample_outcomes(KEY, 50, np.broadcast_to(chances[:, None], (5, 4, 4000)), 1))
    shares = shares.swapaxes(0, 1).reshape(4, -1)
    np.testing.assert_allclose(shares.mean(1), chances, atol=2e-3)
    np.testing.assert_allclose(50 * np.cov(shares), np.diag(chances) - np.outer(chances, chances), atol=8e-3)


def test_rounding_never_breaks_sampling_and_nan_is_not_hidden():
    np.testing.assert_array_equal(sample(KEY, 9, np.float32([-1e-7, 0, 1, 1 + 1e-6, np.nan])), [0, 0, 1, 1, np.nan])
    assert sample_outcomes(KEY, 2**20, np.float32([0.5000001, 0.5000001, 1e-9]), 0).sum() == 1


def test_keys_and_positions_draw_independent_noise():
    first, again, other = (sample(jax.random.key(seed), 100, np.full(8192, 0.5, "f")) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    correlations = np.corrcoef([*first.reshape(4, -1), *other.reshape(4, -1)])
    assert np.abs(correlations - np.eye(8)).max() < 0.1


def test_slopes_are_exact_for_a_frequency_and_unbiased_for_outcomes():
    chances = np.full((1, 20_000), 0.2, "f")
    np.testing.assert_array_equal(jax.jit(jax.grad(lambda p: frequency(KEY, 4, p).sum()))(chances), 1)
    assert jax.jit(jax.grad(lambda p: frequencies(KEY, 4, p, 0).sum()))(chances).mean() == pytest.approx(1, abs=0.03)

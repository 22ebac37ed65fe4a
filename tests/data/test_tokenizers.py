import numpy as np
import pytest
from sklearn.decomposition import PCA

from ketformer.data.tokenizers.bounded import fit_bounds
from ketformer.data.tokenizers.columns import fit_columns
from ketformer.data.tokenizers.linear import fit_patches, fit_pixels, patch_grid


def fit_table(table, shape, spread=1.0, n_features=None):
    return fit_columns(table, np.zeros((len(table), 1)), shape, spread, n_features)


def test_each_patch_gets_its_own_pca():
    images = np.random.default_rng(0).normal(size=(200, 5, 6, 3))
    tokens = fit_patches(images, (4, 2), 0.5).transform(images)
    expected = PCA(2).fit_transform(images[:, 2:, :3].reshape(200, -1))
    np.testing.assert_allclose(tokens[:, 2] / tokens[:, 2].std(), expected / expected.std(), atol=1e-5)
    assert tokens.std(0, ddof=1).max() == pytest.approx(0.5)


def test_patches_are_as_square_as_they_can_be():
    assert [patch_grid((28, 28), 16), patch_grid((8, 32), 4), patch_grid((28, 28), 7)] == [(4, 4), (1, 4), (1, 7)]
    with pytest.raises(ValueError, match="8 x 8 pixels cannot be cut into a grid of 11"):
        patch_grid((8, 8), 11)


@pytest.mark.parametrize("n_features", [None, 3])
def test_the_units_of_columns_do_not_matter(n_features):
    table = np.random.default_rng(0).normal(size=(50, 4))
    rescaled = table * [1e-9, 1, 1e9, 3] + [0, 1e9, 0, -5]
    first, second = (fit_table(x, (2, 2), 0.5, n_features).transform(x) for x in (table, rescaled))
    np.testing.assert_allclose(first, second, atol=1e-5)


def test_few_columns_repeat():
    table = np.random.default_rng(0).normal(size=(50, 3))
    tokens = fit_table(table, (2, 2), 1.0, None).transform(table).reshape(50, 4)
    np.testing.assert_array_equal(tokens.argsort(0), table.argsort(0)[:, [0, 1, 2, 0]])
    np.testing.assert_allclose([tokens.mean(0), tokens.std(0)], [[0] * 4, [1] * 4], atol=1e-6)


def test_what_never_varied_in_training_reads_as_zero():
    images = np.full((7, 4, 4), 0.1)
    images[:, 0, 0] = np.arange(7)
    tokens = fit_patches(images, (4, 3), 0.5).transform(np.random.default_rng(0).normal(size=(5, 4, 4)))
    assert tokens[:, 0, 0].all()
    assert not tokens.reshape(5, -1)[:, 1:].any()
    assert not fit_table(np.full((7, 3), 0.1), (1, 3), 0.5, None).transform(np.ones((2, 3))).any()


def test_resized_patches_are_means_of_their_pixels():
    images = np.random.default_rng(0).integers(256, size=(5, 8, 12, 3))
    tokens = fit_pixels(images, (4, 4), spread=images.max()).transform(images)
    expected = images.reshape(5, 2, 2, 2, 2, 2, 3, 3).mean((3, 6, 7)).transpose(0, 1, 3, 2, 4)
    np.testing.assert_allclose(tokens, expected.reshape(5, 4, 4), rtol=1e-6)


def test_bounded_features_span_the_training_range_and_others_are_clipped():
    table = np.random.default_rng(0).normal(size=(50, 3)) * [1, 100, 0]
    tokenizer = fit_bounds(fit_table(table, (1, 3)), table, "each")
    for samples in table, 10 * table:
        tokens = tokenizer.transform(samples)[:, 0]
        np.testing.assert_allclose([tokens.min(0), tokens.max(0)], [[0, 0, 0], [1, 1, 0]], atol=1e-6)
    lone = table[:, :1]
    assert (fit_bounds(fit_table(lone, (1, 4)), lone, "amplitudes").transform(lone)[..., -1] == 1).all()

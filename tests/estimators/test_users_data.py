"""What the defaults make of tables, series and embeddings as people have them."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import ketformer as kf

both = pytest.mark.parametrize("model", [kf.EQSAMClassifier, kf.PGKETClassifier])
pytestmark = pytest.mark.optimised


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def held_out_score(model, x, y):
    cut = len(y) * 3 // 4
    return model(random_state=0).fit(x[:cut], y[:cut]).score(x[cut:], y[cut:])


@both
def test_one_telling_column_among_200(model):
    x = normal(2400, 200)
    assert held_out_score(model, x, x[:, 77] > 0) > 0.9


def test_a_gene_table_is_reduced_to_what_tells_and_that_is_said(capsys, tmp_path):
    x = normal(240, 3000)
    model = kf.PGKETClassifier(random_state=0).fit(x[:160], x[:160, 1234] > 0)
    assert "reducing 3,000 columns" in capsys.readouterr().err
    model.save(tmp_path / "model")
    assert kf.load(tmp_path / "model").score(x[160:], x[160:, 1234] > 0) > 0.88


@pytest.mark.parametrize("shape", [lambda x: x, np.exp], ids=["normal", "skewed"])
def test_the_clearest_cases_do_not_wrap_around(shape):
    x, far = normal(2000, 4), np.outer(np.arange(2, 12), [1, 0, 0, 0])
    model = kf.EQSAMClassifier(random_state=0).fit(shape(x), x[:, 0] > 0)
    assert model.predict_proba(shape(far))[:, 1].min() > 0.9
    assert model.predict_proba(shape(-far))[:, 0].min() > 0.9


@both
def test_a_small_noisy_table_is_not_learned_by_heart(model):
    x = normal(1240, 13)
    y = np.digitize(x[:, :4].sum(1) + 2 * normal(1240, seed=1), [0, 1.5, 3, 4.5])
    ours, theirs = (
        log_loss(y[240:], own.fit(x[:240], y[:240]).predict_proba(x[240:]))
        for own in (model(random_state=0), LogisticRegression())
    )
    assert ours < 1.1 * theirs


@both
def test_sensor_channels_in_different_units(model, capsys):
    y, x = np.arange(600) % 2, normal(600, 24, 3) * [0.5, 50, 20]
    x[:, :, 0] += 0.5 * y[:, None]
    assert held_out_score(model, x, y) > 0.95
    assert "24 steps of 3 channels" in capsys.readouterr().err


def test_embeddings_keep_a_direction_that_pca_would_drop():
    y, x = np.arange(800) % 2, normal(800, 12, 384) + normal(800, 12, 8, seed=1) @ normal(8, 384, seed=2) / 2
    x += 0.1 * y[:, None, None] * normal(384, seed=3)
    assert held_out_score(kf.EQSAMClassifier, x, y) > 0.95


def test_what_a_3d_array_is_read_as(images):
    def reading(samples, **settings):
        return kf.PGKETClassifier(**settings).resolve(samples, np.arange(len(samples)) % 2).data.kind

    digits = kf.load_dataset("digits").x_train
    pictures = images[0], digits, digits / 16, (digits - 5) / 6, digits.repeat(10, 1).repeat(30, 2)[:50]
    assert set(map(reading, pictures)) == {"image"}
    series = normal(99, 24, 3), normal(99, 10, 8) * [1, *[99] * 7], normal(9, 256, 384), normal(99, 128, 9).cumsum(1)
    assert set(map(reading, series)) == {"series"}
    assert (reading(series[0], tokenizer="image"), reading(digits, tokenizer="series")) == ("image", "series")
    assert reading(normal(99, 50), tokenizer="series") == "series"


def test_images_with_their_channels_first_are_the_same_images():
    images, labels = np.random.default_rng(0).integers(256, size=(40, 8, 6, 3)), np.arange(40) % 2
    moved = np.moveaxis(images, -1, 1)
    last, first = (kf.PGKETClassifier(epochs=1, random_state=0).fit(each, labels) for each in (images, moved))
    np.testing.assert_array_equal(first.predict_proba(moved), last.predict_proba(images))
    np.testing.assert_array_equal(first.predict_proba(images), last.predict_proba(images))

"""What must hold for every model in the registry."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

import ketformer as kf
from ketformer.estimators.registry import MODELS, classifier_named

pytestmark = pytest.mark.parametrize("name", MODELS)


@pytest.fixture
def fitted(name, images):
    return classifier_named(name)(epochs=30, random_state=0).fit(*images)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_checks_pass(name):
    check_estimator(classifier_named(name)())


def test_it_learns_and_replays_from_its_seed(fitted, images):
    assert fitted.score(*images) > 0.95
    assert fitted.history_.epochs == 30
    np.testing.assert_array_equal(clone(fitted).fit(*images).predict_proba(images[0]), fitted.predict_proba(images[0]))


def test_saving_and_pickling_keep_it_whole(fitted, images, tmp_path):
    fitted.save(tmp_path / "model.safetensors")
    for copy in kf.load(tmp_path / "model.safetensors"), pickle.loads(pickle.dumps(fitted)):
        assert (type(copy), copy.get_params(), copy.history_) == (type(fitted), fitted.get_params(), fitted.history_)
        np.testing.assert_array_equal(copy.predict_proba(images[0]), fitted.predict_proba(images[0]))


def test_attention_has_a_row_for_each_token_that_sums_to_one(fitted, images):
    attention = fitted.attention(images[0])
    assert attention.shape[:2] == (60, fitted.tokenizer_.token_shape[0])
    assert attention.min() >= 0
    np.testing.assert_allclose(attention.sum(-1), 1, atol=1e-5)


def test_blank_images_train_and_predict(fitted, images):
    blank = np.zeros_like(images[0])
    for model in fitted, clone(fitted).fit(blank, images[1]):
        np.testing.assert_allclose(model.predict_proba(blank).sum(1), 1, atol=1e-5)

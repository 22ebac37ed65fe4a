import pickle
from functools import partial

import equinox as eqx
import jax
import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV

import ketformer as kf


class Mine(eqx.Module):
    layers: eqx.nn.MLP
    gain: float = eqx.field(static=True)

    def __init__(self, *, n_tokens, width, n_outputs, key, gain=1.0):
        self.layers, self.gain = eqx.nn.MLP(n_tokens * width, n_outputs, 8, 1, lambda x: jax.nn.tanh(x), key=key), gain

    def __call__(self, tokens, backend):
        return self.gain * jax.vmap(self.layers)(tokens.reshape(len(tokens), -1))


def test_it_is_searched_saved_and_loaded_with_its_code(images, tmp_path):
    search = GridSearchCV(kf.ModuleClassifier(Mine, epochs=30, random_state=0), {"module__gain": [0.0, 2.0]}, cv=2)
    model = search.fit(*images).best_estimator_
    assert (search.best_params_, search.best_score_ > 0.9, type(model.model_)) == ({"module__gain": 2.0}, True, Mine)
    model.save(path := tmp_path / "model")
    np.testing.assert_array_equal(kf.load(path, module=Mine).predict_proba(images[0]), model.predict_proba(images[0]))
    np.testing.assert_allclose(model.predict_proba(images[0]).sum(1), 1, atol=1e-6)
    with pytest.raises(ValueError, match=r"your own module 'Mine'.*module=\.\.\."):
        kf.load(path)


def test_other_code_is_refused_even_if_the_weights_fit(images, tmp_path):
    model = kf.ModuleRegressor(partial(Mine, gain=3.0), epochs=60, checkpoint=tmp_path / "run").fit(*images)
    assert model.score(*images) > 0.9
    model.save(tmp_path / "model")
    with pytest.raises(ValueError, match="this one does not fit it: with the stored weights, it gives other outputs"):
        kf.load(tmp_path / "model", module=Mine)


def test_a_wrong_module_is_named(images):
    with pytest.raises(ValueError, match="takes no `mask`"):
        kf.ModuleClassifier(Mine).fit(["good film", "bad film"], [0, 1])
    with pytest.raises(ValueError, match=r"should give each sample 3 outputs, but gives \(5,\)"):
        kf.ModuleClassifier(Mine, module_settings={"n_outputs": 5}).fit(*images)
    assert pickle.loads(pickle.dumps(kf.ModuleRegressor(dict))).module is dict

import numpy as np
import pytest

import ketformer as kf
from ketformer.estimators import fitting

TEXTS = ["good film", "good good plot", "fine film", "bad film", "bad plot", "dull film"] * 2
LABELS = [1, 1, 1, 0, 0, 0] * 2


def vectors(model):
    return dict(zip(model.tokenizer_.vocabulary, model.model_.vectors, strict=True))


def test_frozen_vectors_are_the_shrunk_mean_label_of_their_texts():
    found = vectors(kf.PGKETClassifier(word_vectors="frozen", epochs=2, random_state=0).fit(TEXTS, LABELS))
    assert np.linalg.norm(found["good"]) == pytest.approx(2 * 4 / (4 + 2), rel=1e-5)
    np.testing.assert_allclose(found["bad"], -found["good"], atol=1e-6)
    np.testing.assert_allclose(found["fine"], found["good"] * (2 / 4) / (4 / 6), atol=1e-6)
    np.testing.assert_allclose(found["film"], 0, atol=1e-6)


def test_a_fold_never_counts_the_labels_that_it_is_scored_on(monkeypatch):
    counted = []
    monkeypatch.setattr(fitting, "with_counted_vectors", lambda own, data, *_: counted.append(len(data.targets)) or own)
    kf.PGKETClassifier(epochs=1).fit([f"word{number} film" for number in range(100)], np.arange(100) % 2)
    assert counted == [80] * 5 + [100]

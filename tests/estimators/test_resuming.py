import numpy as np
import pytest

import ketformer as kf


def test_a_fit_with_no_seed_takes_its_checkpoints(images, tmp_path):
    settings = {"epochs": 3, "patience": 5, "checkpoint": tmp_path / "run"}
    first, again = (kf.EQSAMClassifier(**settings).fit(*images) for _ in range(2))
    np.testing.assert_array_equal(again.predict_proba(images[0]), first.predict_proba(images[0]))
    with pytest.raises(ValueError, match=r"differs in: .*seed"):
        kf.EQSAMClassifier(**settings, random_state=1).fit(*images)
    again.save(tmp_path / "model")
    assert kf.load(tmp_path / "model").checkpoint is None

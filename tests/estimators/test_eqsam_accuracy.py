import numpy as np
import pytest

import ketformer as kf


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "n_classes", "n_layers", "n_ffn_layers", "floor"),
    [
        ("mnist", 3, 3, 3, 0.975),
    ],
)
def test_the_papers_tasks_by_last_epoch_over_five_seeds(name, n_classes, n_layers, n_ffn_layers, floor):
    scores = []
    for seed in range(5):
        data = kf.load_dataset(
            name, classes=range(n_classes), train_per_class=512, test_per_class=128, random_state=seed
        )
        model = kf.EQSAMClassifier(preset="paper", n_layers=n_layers, n_ffn_layers=n_ffn_layers)
        model.set_params(trainable_scale=True, schedule="cosine")
        scores.append(
            model.set_params(random_state=seed).fit(data.x_train, data.y_train).score(data.x_test, data.y_test)
        )
    assert np.mean(scores) >= floor

"""The trained model that the noise benchmarks share: the EQSAM paper's three-class Fashion-MNIST task."""

import copy

import ketformer as kf


def trained(seed=0, test_per_class=128, epochs=200):
    data = kf.load_dataset(
        "fashion-mnist", classes=[0, 1, 2], train_per_class=512, test_per_class=test_per_class, random_state=seed
    )
    model = kf.EQSAMClassifier(
        preset="paper", trainable_scale=True, schedule="cosine", epochs=epochs, random_state=seed, verbose=False
    )
    return model.fit(data.x_train, data.y_train), data


def fine_tuned(model, data, backend, epochs=5):
    """A copy of `model`, trained further under `backend`."""
    copied = copy.deepcopy(model).set_params(backend=backend, warm_start=True, epochs=epochs)
    return copied.fit(data.x_train, data.y_train)

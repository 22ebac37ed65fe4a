"""PGKET under its paper's protocol, beside its controls and classical models on the same 16 PCA features.

The first five classes, 30 training and 10 test images each, 10 splits, last epoch.
"""

import numpy as np
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

import ketformer as kf

DATASETS = "pathmnist", "dermamnist", "retinamnist", "bloodmnist", "organamnist", "cifar10"


def on_pca(model):
    pixels = FunctionTransformer(lambda images: images.reshape(len(images), -1) / 255)
    return make_pipeline(pixels, PCA(16, svd_solver="full"), model)


def models(seed):
    shared = {"n_features": 16, "random_state": seed, "verbose": False}
    return {
        "PGKET": kf.PGKETClassifier(**shared),
        "16 shots": kf.PGKETClassifier(**shared, backend=kf.backends.Noisy(shots=16)),
        "uniform encoder": kf.PGKETClassifier(**shared, uniform_attention="encoder"),
        "GKSAM": kf.GKSAMClassifier(**shared),
        "logistic regression": on_pca(LogisticRegression(max_iter=5000)),
        "SVM": on_pca(SVC()),
    }


def split_scores(name, seed):
    data = kf.load_dataset(name, classes=range(5), train_per_class=30, test_per_class=10, random_state=seed)
    fitted = (model.fit(data.x_train, data.y_train) for model in models(seed).values())
    return [100 * model.score(data.x_test, data.y_test) for model in fitted]


def print_row(name, cells):
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def protocol():
    print_row("", models(0))
    scores = np.array([[split_scores(name, seed) for seed in range(10)] for name in DATASETS])
    for name, means in zip([*DATASETS, "mean"], [*scores.mean(1), scores.mean((0, 1))], strict=True):
        print_row(name, (f"{mean:.1f}" for mean in means))
    gaps = (scores[..., :1] - scores).mean(0)
    errors = gaps.std(0, ddof=1) / np.sqrt(len(gaps))
    print_row("PGKET's lead", (f"{gap:+.1f} ± {error:.1f}" for gap, error in zip(gaps.mean(0), errors, strict=True)))


if __name__ == "__main__":
    protocol()

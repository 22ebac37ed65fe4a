"""Last-epoch test accuracy on the EQSAM paper's four tasks, with its sizes, over five seeds."""

import numpy as np

import ketformer as kf

# Data set, classes, embedding and feed-forward layers (the paper's Table 1, 4 memories), and its claim (Table 2).
TASKS = [
    ("mnist", 2, 1, 2, 99.92),
    ("mnist", 3, 3, 3, 98.28),
    ("fashion-mnist", 2, 4, 1, 98.36),
    ("fashion-mnist", 3, 3, 1, 95.78),
]
MODELS = {
    "EQSAM": lambda **sizes: kf.EQSAMClassifier(n_memories=4, **sizes),
    "plain EQSAM": lambda **sizes: kf.EQSAMClassifier(n_memories=4, trainable_scale=False, **sizes),
    "pairwise": kf.PairwiseClassifier,
}

if __name__ == "__main__":
    for name, n_classes, n_layers, n_ffn_layers, claim in TASKS:
        scores = {model: [] for model in MODELS}
        for seed in range(5):
            data = kf.load_dataset(
                name, classes=range(n_classes), train_per_class=512, test_per_class=128, random_state=seed
            )
            for model, make in MODELS.items():
                classifier = make(
                    n_qubits=4,
                    n_layers=n_layers,
                    n_ffn_layers=n_ffn_layers,
                    epochs=200,
                    random_state=seed,
                    verbose=False,
                )
                scores[model].append(100 * classifier.fit(data.x_train, data.y_train).score(data.x_test, data.y_test))
        measured = ", ".join(f"{model} {np.mean(own):.2f} ± {np.std(own, ddof=1):.2f}" for model, own in scores.items())
        print(f"{name}, {n_classes} classes: {measured}; the paper claims {claim}", flush=True)

"""The comparisons that chose compact EQSAM's defaults on small data. Each is scored on held-out training samples."""

import argparse
import json

import numpy as np
from sklearn.model_selection import train_test_split

import ketformer as kf

CANDIDATES = [{"learning_rate": 0.04}, {"learning_rate": 0.01}]


def validation_accuracy(data, settings, seed):
    x, x_held, y, y_held = train_test_split(data.x_train, data.y_train, stratify=data.y_train, random_state=seed)
    return 100 * kf.CompactEQSAMClassifier(**settings, random_state=seed, verbose=False).fit(x, y).score(x_held, y_held)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="*", default=["digits"])
    parser.add_argument("--candidates", type=json.loads, default=CANDIDATES, help="a JSON list of settings")
    options = parser.parse_args()
    for data in map(kf.load_dataset, options.data):
        for settings in options.candidates:
            scores = [validation_accuracy(data, settings, seed) for seed in range(2)]
            print(f"{data.name}, {settings}: {np.round(scores, 1)}", flush=True)

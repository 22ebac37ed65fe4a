"""Studies that run in moments. They share one model shape, so that it compiles once."""

from dataclasses import replace

import numpy as np

import ketformer as kf

SMALL = {"n_qubits": 2, "n_tokens": 2, "n_layers": 1, "epochs": 3, "calibrate": False}
DIGITS = {"data": "digits", "classes": [0, 1, 2], "train_per_class": 15, "test_per_class": 10}
OPTIONS = [
    *("--classes", "0,1,2", "--train-per-class", 15, "--test-per-class", 10, "--no-raw-baselines"),
    *(word for name, value in SMALL.items() for word in ("--set", f"{name}={value}")),
]


def small_study(models="eqsam", tasks=DIGITS, seeds=2, **others):
    return kf.Study(
        models, tasks, seeds, **{"settings": SMALL, "hardware_cost": False, "raw_baselines": False} | others
    )


def own_data(names=(0, 1, 2), name="mine"):
    data = kf.load_dataset("digits", classes=[0, 1, 2], train_per_class=15, test_per_class=10)
    return kf.Dataset(name, data.x_train, np.array(names)[data.y_train], data.x_test, np.array(names)[data.y_test])


def untimed(results):
    return [replace(record, fit_seconds=0) for record in results.records]

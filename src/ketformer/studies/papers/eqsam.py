"""The experiments of Chen, Feng, Hu and Ren, "External Quantum Self-Attention Model"."""

from typing import NamedTuple

from ketformer.studies.entries import Model, Task
from ketformer.studies.study import Study

DEPOLARIZING = 0.1
PAIRWISE = "pairwise"

TASKS = {
    "MNIST, 2 classes": ("mnist", 2),
    "MNIST, 3 classes": ("mnist", 3),
    "Fashion-MNIST, 2 classes": ("fashion-mnist", 2),
    "Fashion-MNIST, 3 classes": ("fashion-mnist", 3),
}

# Table 1: embedding and feed-forward layers by the number of memories, for each task in turn.
_LAYERS = {
    1: [(1, 2), (2, 1), (1, 2), (1, 2)],
    2: [(3, 4), (3, 4), (4, 1), (3, 2)],
    3: [(4, 3), (3, 3), (2, 4), (4, 2)],
    4: [(1, 2), (3, 3), (4, 1), (3, 1)],
}


class Claim(NamedTuple):
    """Accuracies in per cent, as the paper prints them."""

    test: float
    test_deviation: float
    train: float
    train_deviation: float


def label(n_memories: int, noisy: bool = False) -> str:
    return f"EQSAM {n_memories}S" + (", noisy" if noisy else "")


def _claims(rows: dict[str, list[tuple[float, float, float, float]]]) -> dict[tuple[str, str], Claim]:
    return {(task, model): Claim(*row[place]) for place, task in enumerate(TASKS) for model, row in rows.items()}


# fmt: off
TABLE_2_CLAIMS = _claims({
    label(1): [(53.83, 7.46, 49.55, 0.64), (34.95, 3.23, 32.53, 0.75),
               (55.70, 11.41, 48.65, 1.41), (35.42, 4.17, 32.43, 1.31)],
    label(2): [(99.84, 0.19, 99.65, 0.27), (96.46, 0.63, 96.17, 0.65),
               (98.05, 0.42, 98.98, 0.21), (93.75, 0.87, 94.09, 0.60)],
    label(3): [(99.92, 0.16, 99.68, 0.17), (98.23, 0.60, 97.43, 0.39),
               (98.36, 0.63, 98.89, 0.26), (95.36, 0.76, 94.24, 0.46)],
    label(4): [(99.92, 0.16, 99.38, 0.29), (98.28, 0.35, 98.16, 0.19),
               (98.36, 0.38, 99.18, 0.21), (95.78, 0.91, 95.47, 0.87)],
    PAIRWISE: [(99.84, 0.19, 99.67, 0.12), (97.81, 0.54, 96.55, 0.90),
               (98.59, 0.63, 98.48, 0.69), (95.26, 1.53, 94.43, 0.38)],
})
TABLE_4_CLAIMS = _claims({
    label(2, noisy=True): [(99.84, 0.19, 99.18, 0.44), (96.88, 0.59, 96.09, 0.70),
                           (98.05, 0.78, 98.14, 0.24), (93.96, 0.73, 94.11, 0.65)],
    label(3, noisy=True): [(99.77, 0.19, 99.75, 0.20), (98.23, 0.56, 98.16, 0.27),
                           (98.20, 0.53, 98.67, 0.27), (95.21, 0.69, 95.70, 0.50)],
    label(4, noisy=True): [(99.92, 0.16, 99.55, 0.27), (98.28, 0.27, 97.93, 0.27),
                           (98.28, 0.72, 98.77, 0.29), (95.36, 0.51, 95.46, 0.59)],
})
# fmt: on

# Table 3's other models, at the sizes that give its numbers of qubits.
RIVALS = [
    Model("qcnn", {"n_tokens": 1}, label="QCNN"),
    Model("sqnn", {"n_tokens": 4, "n_qubits": 4}, label="SQNN"),
    Model("trvqc", {"n_tokens": 1, "n_qubits": 4}, label="TRVQC"),
    Model("qsan", {"n_tokens": 1, "n_qubits": 2}, label="QSAN"),
    Model("qksan", {"n_tokens": 1, "n_qubits": 2}, label="QKSAN"),
]
# Test accuracy in per cent on MNIST and on Fashion-MNIST, for two classes. The paper takes these from other papers.
TABLE_3_CLAIMS = {
    (task, model): claim
    for model, claims in {
        label(3): (99.92, 98.36),
        "QCNN": (98.90, 94.30),
        "SQNN": (98.90, 94.30),
        "TRVQC": (83.73, None),
        "QSAN": (100.0, 96.8),
        "QKSAN": (99.00, 98.05),
    }.items()
    for task, claim in zip(("MNIST, 2 classes", "Fashion-MNIST, 2 classes"), claims, strict=True)
}


def study() -> Study:
    noise = {"depolarizing": DEPOLARIZING}
    models = [
        *(Model("eqsam", {"n_memories": count}, label=label(count)) for count in (1, 2, 3, 4)),
        Model("pairwise", label=PAIRWISE),
        *(Model("eqsam", {"n_memories": count}, noise, label=label(count, noisy=True)) for count in (2, 3, 4)),
    ]

    def layers(model: Model, place: int) -> dict[str, int]:
        row = _LAYERS[model.settings.get("n_memories", 4)]  # Table 1 has no row for the pairwise model
        return dict(zip(("n_layers", "n_ffn_layers"), row[place], strict=True))

    tasks = [
        Task(data, range(count), 512, 128, settings={each.label: layers(each, place) for each in models}, label=name)
        for place, (name, (data, count)) in enumerate(TASKS.items())
    ]
    # The preset holds these too. They are spelled out so that the other models train alike.
    settings = {"n_qubits": 4, "n_tokens": 4, "epochs": 200, "batch_size": 32}
    settings_left_open = {"learning_rate": 0.01}
    without_our_extensions = {"trainable_scale": False, "weight_decay": 0, "input_noise": 0, "schedule": "constant"}
    without_our_extensions |= {"calibrate": False, "image_shift": 0}
    return Study(
        models + RIVALS,
        tasks,
        seeds=5,
        settings={"preset": "paper"} | settings | settings_left_open | without_our_extensions,
        hardware_cost=False,
        raw_baselines=False,
        title="Reproduction of “External Quantum Self-Attention Model”",
        paper="eqsam",
    )

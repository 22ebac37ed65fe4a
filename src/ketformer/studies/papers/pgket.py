"""The experiments of Zhao, "A Photonic Gaussian Kernel Enhanced Transformer" (arXiv 2507.19041)."""

from typing import NamedTuple

from ketformer.studies.entries import Model, Task
from ketformer.studies.study import Study

PIXEL_NOISE = 0.4
EXACT, WITH_SHOTS = "PGKET, exact", "PGKET, 16 shots"


class Claim(NamedTuple):
    """PGKET's final figures, as the paper prints them."""

    accuracy: float
    loss: float
    convergence_epoch: int


TABLE_III_CLAIMS = {
    "PathMNIST": Claim(0.9154, 0.1251, 109),
    "DermaMNIST": Claim(0.8498, 0.0916, 130),
    "RetinaMNIST": Claim(0.8448, 0.0569, 94),
    "BloodMNIST": Claim(0.8720, 0.1060, 115),
    "OrganAMNIST": Claim(0.7748, 0.1787, 147),
}
TABLE_IV_CLAIMS = {"CIFAR-10": Claim(0.7494, 0.7379, 101)}
TABLE_V_CLAIMS = {
    "PathMNIST, noisy": Claim(0.8532, 0.5376, 100),
    "DermaMNIST, noisy": Claim(0.7590, 0.5369, 80),
    "RetinaMNIST, noisy": Claim(0.7564, 0.5338, 90),
    "BloodMNIST, noisy": Claim(0.8327, 0.4877, 70),
    "OrganAMNIST, noisy": Claim(0.7650, 0.6809, 85),
}

RIVALS = [Model("hqvit", {"pooling": "mean"}, label="HQViT"), Model("quixer", {"n_qubits": 8}, label="Quixer")]
# Their final accuracies in Tables III to V.
RIVAL_CLAIMS = {
    "PathMNIST": (0.8955, 0.8780),
    "DermaMNIST": (0.8236, 0.8107),
    "RetinaMNIST": (0.8177, 0.7897),
    "BloodMNIST": (0.8500, 0.8366),
    "OrganAMNIST": (0.7663, 0.7585),
    "CIFAR-10": (0.7345, 0.6957),
    "PathMNIST, noisy": (0.8166, 0.7996),
    "DermaMNIST, noisy": (0.7478, 0.7395),
    "RetinaMNIST, noisy": (0.7122, 0.6967),
    "BloodMNIST, noisy": (0.8087, 0.8017),
    "OrganAMNIST, noisy": (0.7076, 0.7077),
}


def study() -> Study:
    models = [Model("pgket", label=EXACT), Model("pgket", noise={"shots": 16}, label=WITH_SHOTS), *RIVALS]

    def task(label: str, pixel_noise: float = 0.0, batch_size: int = 32) -> Task:
        data = label.partition(",")[0].replace("-", "").lower()
        settings = {model.label: {"batch_size": batch_size} for model in models}
        return Task(data, range(5), 30, 10, pixel_noise, settings, label)

    tasks = [
        *map(task, TABLE_III_CLAIMS),
        *(task(label, batch_size=64) for label in TABLE_IV_CLAIMS),
        *(task(label, PIXEL_NOISE) for label in TABLE_V_CLAIMS),
    ]
    # The preset holds these too. They are spelled out so that the other models train alike.
    settings = {"n_modes": 16, "n_tokens": 4, "n_features": 16, "epochs": 200, "learning_rate": 0.009}
    without_our_extensions = {
        "weight_decay": 0,
        "input_noise": 0,
        "schedule": "constant",
        "calibrate": False,
        "image_shift": 0,
    }
    return Study(
        models,
        tasks,
        seeds=10,
        settings={"preset": "paper"} | settings | without_our_extensions,
        hardware_cost=False,
        raw_baselines=False,
        title="Reproduction of “A Photonic Gaussian Kernel Enhanced Transformer”",
        paper="pgket",
    )

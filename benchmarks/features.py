"""What everything.py times. A feature takes a size, prepares in the current folder, and returns the job to time."""

import csv
import itertools
import struct
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
from inputs import images, quantities, sentences, series, several_labels, small_images, symbols, table, wide_table

import ketformer as kf

# The defaults would grow with the data.
EQSAM_SIZES = {"n_qubits": 6, "n_tokens": 6, "n_memories": 8, "dense_encoding": False, "image_shift": 0}
PGKET_SIZES = {
    "n_modes": 32,
    "n_tokens": 4,
    "token_width": 16,
    "query_map": False,
    "patch_overlap": 0,
    "image_shift": 0,
}


def classifier(name="EQSAM", kind="Classifier", **settings):
    fixed = {"epochs": 5, "batch_size": 32, "calibrate": False, "random_state": 0}
    return getattr(kf, name + kind)(**fixed | settings)


def fitted(samples=images, **settings):
    return classifier(**settings).fit(*samples(300))


def table_rows(count, columns=20):
    values, labels = table(count, columns)
    yield [*(f"column{number}" for number in range(values.shape[1])), "label"]
    yield from ([*row.tolist(), label] for row, label in zip(values, labels.tolist(), strict=True))


def text_rows(count):
    yield "text", "label"
    yield from zip(*sentences(count), strict=True)


def read_csv(count, rows=table_rows):
    with open("table.csv", "w", newline="") as file:
        csv.writer(file).writerows(rows(count))
    return lambda: kf.load_dataset("table.csv", label="label")


def read_records(count, suffix):
    from pandas import DataFrame

    names, *rows = table_rows(count)
    DataFrame(rows, columns=names).to_parquet("table.parquet")
    DataFrame(rows, columns=names).to_json("table.jsonl", orient="records", lines=True)
    return lambda: kf.load_dataset(f"table.{suffix}", label="label")


def read_excel(count):
    from xlsxwriter import Workbook

    with Workbook("table.xlsx", {"constant_memory": True}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(table_rows(count)):
            sheet.write_row(number, 0, row)
    return lambda: kf.load_dataset("table.xlsx", label="label")


def read_images(count):
    from PIL import Image

    for number, (image, label) in enumerate(zip(*images(count), strict=True)):
        (folder := Path(f"images/class{label}")).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / f"{number}.png")
    return lambda: kf.load_dataset("images")


def read_npz(count):
    (x_train, y_train), (x_test, y_test) = images(count * 4 // 5), images(count // 5)
    np.savez("images.npz", x_train=x_train, y_train=y_train, x_test=x_test, y_test=y_test)
    return lambda: kf.load_dataset("images.npz")


def read_idx(count):
    Path("idx").mkdir()
    for split, own in {"train": count * 4 // 5, "t10k": count // 5}.items():
        for kind, array in zip(("images", "labels"), images(own), strict=True):
            header = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape)
            Path(f"idx/{split}-{kind}-idx{array.ndim}-ubyte").write_bytes(header + array.astype(np.uint8).tobytes())
    return lambda: kf.load_dataset("idx")


def tokenize(count, samples):
    return partial(fitted(samples).tokenizer_.transform, np.asarray(samples(count)[0]))


def fit(count, samples=images, **settings):
    return partial(classifier(**settings).fit, *samples(count))


def fit_with_checkpoint(count):
    data, numbers = images(count), itertools.count()
    return lambda: classifier(checkpoint=f"{next(numbers)}.checkpoint", **EQSAM_SIZES).fit(*data)


def predict(count, samples=images, backend=lambda: None, **settings):
    return partial(fitted(samples, **settings).set_params(backend=backend()).predict, samples(count)[0])


def on_aer():
    from qiskit_aer.primitives import SamplerV2

    return kf.backends.Qiskit(SamplerV2(seed=0), shots=256)


def device():
    from qiskit_ibm_runtime.fake_provider import FakeKingston

    return FakeKingston()


def fit_with_weights(count):
    model = classifier(class_weight="balanced", callbacks=[lambda module, history: None], **EQSAM_SIZES)
    return partial(model.fit, *table(count), sample_weight=np.linspace(0.5, 1.5, count))


def fit_own_circuit(count):
    return fit(count, table, embedding=qiskit_circuit(2), n_tokens=5, n_memories=8)


def fit_own_module(count):
    def module(*, n_tokens, width, n_outputs, key):
        return kf.nn.SoftmaxTransformer(n_tokens=n_tokens, token_width=width, n_classes=n_outputs, n_modes=16, key=key)

    return partial(kf.ModuleClassifier(module, n_tokens=4, token_width=5, epochs=5, batch_size=32).fit, *table(count))


def fit_under_device_noise(count):
    backend = kf.backends.Noisy.from_device(device(), shots=2000)
    return fit(count, small_images, name="CompactEQSAM", backend=backend)


def fit_by_parameter_shift(count):
    from qiskit_aer.primitives import SamplerV2

    model = classifier("QKSAN", epochs=1).fit(*table(64))
    backend = kf.backends.Qiskit(SamplerV2(seed=0), shots=64, gradient="parameter-shift")
    return partial(model.set_params(warm_start=True, backend=backend).fit, *table(count))


def qiskit_circuit(repeats, n_qubits=4):
    from qiskit.circuit.library import efficient_su2, zz_feature_map

    return zz_feature_map(n_qubits, reps=1, entanglement="linear").compose(efficient_su2(n_qubits, reps=repeats))


def import_qiskit(repeats):
    return partial(kf.circuit.from_qiskit, qiskit_circuit(repeats))


def import_qasm(repeats):
    from qiskit import qasm3

    return partial(kf.circuit.from_qasm, qasm3.dumps(qiskit_circuit(repeats)))


def import_pennylane(repeats):
    import pennylane as qml

    def circuit(inputs, weights):
        qml.AngleEmbedding(inputs, wires=range(4))
        qml.StronglyEntanglingLayers(weights, wires=range(4))

    return partial(kf.circuit.from_pennylane, circuit, {"weights": (repeats, 4, 3)}, n_features=4)


def layer_gradient(batch, n_qubits):
    import equinox as eqx
    import jax

    layer = kf.nn.CircuitLayer(qiskit_circuit(2, n_qubits), ["Z"], key=jax.random.key(0))
    gradient = eqx.filter_jit(eqx.filter_grad(lambda own, x: own(x).sum()))
    return lambda: jax.block_until_ready(gradient(layer, np.ones((batch, n_qubits), np.float32)))


def diagnose(repeats):
    return partial(kf.diagnose, qiskit_circuit(repeats))


def cost_on_device(count):
    return partial(kf.cost, fitted(name="CompactEQSAM"), images(count)[0], device=device(), shots=2000)


def attention(count):
    return partial(fitted().attention, images(count)[0])


def export(count):
    model, samples, numbers = fitted(), images(count)[0], itertools.count()
    return lambda: kf.interop.export(model, samples, f"circuits{next(numbers)}")


def cost(count):
    return partial(kf.cost, fitted(), images(count)[0])


def save(columns):
    return partial(fitted(partial(table, columns=columns)).save, "model.safetensors")


def load(columns):
    save(columns)()
    return partial(kf.load, "model.safetensors")


def report(seeds):
    from ketformer.reports import write_report

    task = {"data": "digits", "classes": [0, 1, 2], "train_per_class": 20}
    return partial(
        write_report, kf.compare(["eqsam"], [task], seeds=seeds, settings={"epochs": 5}, out="study", jobs=1)
    )


def study(rows):
    from sklearn.tree import DecisionTreeClassifier

    data, numbers = kf.Dataset("table", *table(rows), *table(rows // 4)), itertools.count()
    models = [classifier(**EQSAM_SIZES), DecisionTreeClassifier()]
    return lambda: kf.compare(models, [data], seeds=2, raw_baselines=False, out=f"{next(numbers)}", jobs=1)


def command(*arguments):
    return partial(subprocess.run, [sys.executable, "-m", "ketformer", *arguments], check=True, capture_output=True)


def predict_command(count):
    np.save("images.npy", images(count)[0])
    fitted().save("model.safetensors")
    return command("predict", "model.safetensors", "images.npy")


def torch_step(batch):
    import jax
    import torch

    layer = kf.torch.wrap(kf.nn.EQSAM(n_qubits=4, n_memories=4, n_tokens=4, n_classes=3, key=jax.random.key(0)))
    tokens = torch.randn(batch, 4, 4, requires_grad=True)
    return lambda: layer(tokens).sum().backward()


def torch_attention(n_tokens):
    import torch

    layer, tokens = kf.torch.MultiheadAttention(16, 2, kind="eqsam"), torch.randn(n_tokens, 32, 16, requires_grad=True)
    return lambda: layer(tokens, tokens, tokens, need_weights=False)[0].sum().backward()


FEATURES = {  # the feature, its usual size, and what that counts
    "read-csv": (read_csv, 10_000, "rows"),
    "read-excel": (read_excel, 1000, "rows"),
    "read-images": (read_images, 1000, "files"),
    "read-npz": (read_npz, 10_000, "images"),
    "read-idx": (read_idx, 10_000, "images"),
    "read-wide-csv": (partial(read_csv, rows=partial(table_rows, 100)), 1000, "columns"),
    "read-parquet": (partial(read_records, suffix="parquet"), 10_000, "rows"),
    "read-json-lines": (partial(read_records, suffix="jsonl"), 10_000, "rows"),
    "read-text": (partial(read_csv, rows=text_rows), 10_000, "sentences"),
    "tokenize-images": (partial(tokenize, samples=images), 10_000, "images"),
    "tokenize-table": (partial(tokenize, samples=table), 10_000, "rows"),
    "tokenize-text": (partial(tokenize, samples=sentences), 10_000, "sentences"),
    "fit-eqsam": (partial(fit, **EQSAM_SIZES), 2000, "images"),
    "fit-pgket": (partial(fit, name="PGKET", **PGKET_SIZES), 2000, "images"),
    "fit-table": (partial(fit, samples=table, **EQSAM_SIZES), 2000, "rows"),
    "fit-calibrated": (partial(fit, samples=table, calibrate=True, **EQSAM_SIZES), 2000, "rows"),
    "fit-columns": (partial(fit, samples=wide_table), 30, "columns"),
    "fit-columns-pgket": (partial(fit, samples=wide_table, name="PGKET"), 30, "columns"),
    "fit-genes": (partial(fit, samples=wide_table), 1000, "columns"),
    "fit-series": (partial(fit, samples=series, **EQSAM_SIZES), 2000, "series"),
    "fit-sequences": (partial(fit, samples=symbols), 100, "steps"),
    "fit-text": (partial(fit, samples=sentences, word_vectors="frozen"), 2000, "sentences"),
    "fit-shifts": (partial(fit, **EQSAM_SIZES | {"image_shift": 1}), 2000, "images"),
    "fit-regressor": (partial(fit, samples=quantities, kind="Regressor", **EQSAM_SIZES), 2000, "rows"),
    "fit-labels": (partial(fit, samples=several_labels, **EQSAM_SIZES), 2000, "rows"),
    "fit-weights": (fit_with_weights, 2000, "rows"),
    "fit-own-circuit": (fit_own_circuit, 2000, "rows"),
    "fit-own-module": (fit_own_module, 2000, "rows"),
    "fit-device-noise": (fit_under_device_noise, 64, "images"),
    "fit-parameter-shift": (fit_by_parameter_shift, 2, "rows"),
    "fit-checkpoint": (fit_with_checkpoint, 2000, "images"),
    "predict-one": (predict, 1, "image"),
    "predict-many": (partial(predict, samples=small_images), 100_000, "images"),
    "predict-pgket": (partial(predict, samples=small_images, name="PGKET"), 100_000, "images"),
    "attention": (attention, 10_000, "images"),
    "backend-kernel": (predict, 10_000, "images"),
    "backend-xla": (partial(predict, backend=lambda: kf.backends.Exact("xla")), 10_000, "images"),
    "backend-shots": (partial(predict, backend=lambda: kf.backends.Noisy(shots=1000)), 10_000, "images"),
    "backend-gate-noise": (partial(predict, backend=lambda: kf.backends.Noisy(gate_error=0.001)), 500, "images"),
    "backend-qiskit": (partial(predict, backend=on_aer), 2, "images"),
    "import-qiskit": (import_qiskit, 10, "layers"),
    "import-pennylane": (import_pennylane, 10, "layers"),
    "import-qasm": (import_qasm, 10, "layers"),
    "layer-8-qubits": (partial(layer_gradient, n_qubits=8), 256, "samples"),
    "layer-18-qubits": (partial(layer_gradient, n_qubits=18), 1, "sample"),
    "diagnose": (diagnose, 1, "layer"),
    "export": (export, 8, "images"),
    "cost": (cost, 64, "images"),
    "cost-on-device": (cost_on_device, 64, "images"),
    "save": (save, 1000, "columns"),
    "load": (load, 1000, "columns"),
    "study": (study, 1000, "rows"),
    "report": (report, 3, "seeds"),
    "start-help": (lambda _: command("--help"), None, ""),
    "start-predict": (predict_command, 1000, "images"),
    "torch": (torch_step, 32, "samples"),
    "torch-attention": (torch_attention, 16, "tokens"),
}

"""What everything.py times. A feature takes a size, prepares in the current folder, and returns the job to time."""

import csv
import itertools
import struct
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np

import ketformer as kf

EQSAM_SIZES = {"n_qubits": 6, "n_tokens": 6, "n_memories": 8}  # the defaults would grow with the data


def images(count, side=28):
    """Three classes, each bright in its own rows."""
    labels = np.arange(count) % 3
    pixels = np.random.default_rng(0).integers(100, size=(count, side, side), dtype=np.uint8)
    for label in range(3):
        pixels[label::3, label * side // 3 : (label + 1) * side // 3] += 100
    return pixels, labels


def small_images(count):
    return images(count, side=8)


def table(count, columns=20):
    labels = np.arange(count) % 3
    return np.random.default_rng(0).normal(labels[:, None], size=(count, columns)).round(4), labels


def sentences(count):
    labels = np.arange(count) % 2
    words = np.random.default_rng(0).zipf(1.3, size=(count, 12)) % 5000 + labels[:, None]
    return [" ".join(f"word{number}" for number in row) for row in words.tolist()], labels


def classifier(name="EQSAM", **settings):
    return getattr(kf, f"{name}Classifier")(**{"epochs": 5, "batch_size": 32, "random_state": 0} | settings)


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
    "fit-pgket": (partial(fit, name="PGKET", n_modes=32), 2000, "images"),
    "fit-table": (partial(fit, samples=table, **EQSAM_SIZES), 2000, "rows"),
    "fit-text": (partial(fit, samples=sentences), 2000, "sentences"),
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
    "export": (export, 8, "images"),
    "cost": (cost, 64, "images"),
    "save": (save, 1000, "columns"),
    "load": (load, 1000, "columns"),
    "report": (report, 3, "seeds"),
    "start-help": (lambda _: command("--help"), None, ""),
    "start-predict": (predict_command, 1000, "images"),
    "torch": (torch_step, 32, "samples"),
}

"""Pictures of a model: its circuits, its attention and its training. They never touch pyplot's global state."""

import math
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import ArrayLike, NDArray

from ketformer.backends.hardware.translation import import_extra
from ketformer.backends.lowering import Experiment
from ketformer.estimators.classifier import Classifier
from ketformer.interop.qiskit_circuits import as_qiskit
from ketformer.interop.transcripts import runs
from ketformer.training import History

MAX_DRAWN_GATES = 600
_MAX_PANELS = 8
_COLUMNS_A_ROW = 40


def draw_circuit(experiment: Experiment) -> Figure:
    """The experiment's first circuit. A long one is cut short, and its title says so."""
    import_extra("pylatexenc")
    run = next(runs(experiment))
    circuit, title = as_qiskit(experiment, run), f"{experiment.kind.replace('_', ' ')}, basis {run.basis}"
    if len(run.circuit.gates) > MAX_DRAWN_GATES:
        title += f": the first {MAX_DRAWN_GATES} of {len(run.circuit.gates):,} gates"
        circuit.data = circuit.data[:MAX_DRAWN_GATES]
    n_rows = math.ceil(1.3 * circuit.depth() / _COLUMNS_A_ROW)
    figure = Figure(figsize=(20, 0.6 + 0.5 * n_rows * (circuit.num_qubits + 2)))
    axes = figure.add_axes((0, 0, 1, 0.95))
    circuit.draw("mpl", ax=axes, fold=_COLUMNS_A_ROW)
    axes.set_title(title)
    return figure


def _picture(image: NDArray) -> NDArray:
    grey = image.astype(float) if image.ndim == 2 else image.mean(-1)
    return (grey - grey.min()) / (np.ptp(grey) or 1)


def draw_attention(classifier: Classifier, X: ArrayLike) -> Figure:
    """A row for each sample. Where tokens are an image's patches, each key's share is laid over the image."""
    samples, weights, predictions = np.asarray(X), classifier.attention(X), classifier.predict(X)
    grid = getattr(classifier.tokenizer_, "grid", (0, 0))
    on_patches = samples.ndim > 2 and math.prod(grid) == weights.shape[1]
    keys = np.sort(np.argsort(-weights.sum((0, 1)))[:_MAX_PANELS])  # those attended to most
    n_columns = 1 + len(keys) if on_patches else 1
    size = (1.2 + 1.3 * n_columns, 0.4 + 1.3 * len(samples)) if on_patches else (4, 0.6 + 1.7 * len(samples))
    figure = Figure(figsize=size, layout="constrained")
    panels = figure.subplots(len(samples), n_columns, squeeze=False)
    colours: dict[str, Any] = {"cmap": "inferno", "vmin": 0, "vmax": weights.max(), "interpolation": "nearest"}
    for row, sample, own, prediction in zip(panels, samples, weights, predictions, strict=True):
        if not on_patches:
            shown = row[0].imshow(own, aspect="auto", **colours)
            row[0].set(xlabel="key", ylabel="token")
            row[0].locator_params(integer=True)
            row[0].set_title(f"predicted: {prediction}", parse_math=False, fontsize=9)
            continue
        for axes in row:
            extent = axes.imshow(_picture(sample), cmap="gray").get_extent()
            axes.set(xticks=[], yticks=[])
        row[0].set_ylabel(f"predicted: {prediction}", parse_math=False, fontsize=9)
        for axes, key in zip(row[1:], keys, strict=True):
            shown = axes.imshow(own[:, key].reshape(grid), extent=extent, alpha=0.65, **colours)
    for axes, title in zip(panels[0], ["input", *(f"key {key}" for key in keys)] if on_patches else [], strict=False):
        axes.set_title(title, fontsize=9)
    figure.colorbar(shown, ax=panels, label="share of a token's attention", shrink=0.8)
    return figure


def draw_history(history: History) -> Figure:
    figure = Figure(figsize=(8, 3), layout="constrained")
    panels = figure.subplots(1, 2)
    for axes, name in zip(panels, ("loss", "accuracy"), strict=True):
        for split, values in {
            "training": getattr(history, name),
            "validation": getattr(history, f"validation_{name}"),
        }.items():
            if values:
                axes.plot(range(1, len(values) + 1), values, label=split, marker="." if len(values) < 30 else None)
        axes.set(xlabel="epoch", ylabel=name)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    panels[1].yaxis.set_major_formatter(PercentFormatter(1))
    panels[0].legend()
    return figure

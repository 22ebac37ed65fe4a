"""Pictures of a model: its circuits, its attention and its training. They never touch pyplot's global state."""

import math
import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import ArrayLike, NDArray

from ketformer.estimators.estimator import Estimator
from ketformer.interop.diagrams import draw_circuit
from ketformer.training import History

__all__ = ["draw_attention", "draw_circuit", "draw_history"]

_MAX_PANELS = 8


def _picture(image: NDArray, *, in_colour: bool) -> NDArray:
    """Bytes in colour stay as they are. Anything else is stretched over the whole range."""
    is_colour = in_colour and image.shape[2:] == (3,)
    if is_colour and image.dtype == np.uint8:
        return image
    values = image.astype(float) if image.ndim == 2 or is_colour else image.mean(-1)
    return (values - values.min()) / (np.ptp(values) or 1)


def _prediction_texts(estimator: Estimator, X: ArrayLike, names: Mapping[Any, str]) -> list[str]:
    def text(prediction: NDArray) -> str:
        if estimator.task_.name == "regression":
            return ", ".join(f"{value:.4g}" for value in prediction.ravel())
        labels = np.flatnonzero(prediction).tolist() if prediction.ndim else [prediction.item()]
        return ", ".join(names.get(label, str(label)) for label in labels) or "none"

    return [f"predicted: {text(np.asarray(each))}" for each in estimator.predict(X)]


def draw_attention(estimator: Estimator, X: ArrayLike, class_names: Mapping[Any, str] | None = None) -> Figure:
    """A row for each sample. Where tokens are an image's patches, each key's share is laid over the image.

    Args:
        class_names: by label, as a `Dataset` has them.
    """
    samples, weights = np.asarray(X), estimator.attention(X)
    predictions = _prediction_texts(estimator, X, class_names or {})
    grid = getattr(estimator.tokenizer_, "grid", (0, 0))
    on_patches = estimator.reading_ == "image" and math.prod(grid) == weights.shape[1]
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
            row[0].set_title(prediction, parse_math=False, fontsize=9)
            continue
        for axes in row:  # under a heat map, colour would hide the scale
            extent = axes.imshow(_picture(sample, in_colour=axes is row[0]), cmap="gray").get_extent()
            axes.set(xticks=[], yticks=[])
        row[0].set_ylabel(textwrap.fill(prediction, 18, max_lines=4), parse_math=False, fontsize=8)
        for axes, key in zip(row[1:], keys, strict=True):
            shown = axes.imshow(own[:, key].reshape(grid), extent=extent, alpha=0.65, **colours)
    for axes, title in zip(panels[0], ["input", *(f"key {key}" for key in keys)] if on_patches else [], strict=False):
        axes.set_title(title, fontsize=9)
    if on_patches and len(keys) < weights.shape[2]:
        figure.suptitle(f"The {len(keys)} keys that are attended to most, of {weights.shape[2]}", fontsize=10)
    figure.colorbar(shown, ax=panels, label="share of a token's attention", shrink=0.8)
    return figure


def draw_history(history: History) -> Figure:
    """A regressor has no accuracy, and gets the loss alone."""
    names = ["loss", "accuracy"] if history.accuracy else ["loss"]
    figure = Figure(figsize=(4 * len(names), 3), layout="constrained")
    panels = figure.subplots(1, len(names), squeeze=False)[0]
    for axes, name in zip(panels, names, strict=True):
        for split, prefix in (("training", ""), ("validation", "validation_")):
            if values := getattr(history, prefix + name):
                axes.plot(range(1, len(values) + 1), values, label=split, marker="." if len(values) < 30 else None)
        axes.set(xlabel="epoch", ylabel=name)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    for axes in panels[1:]:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    panels[0].legend()
    return figure

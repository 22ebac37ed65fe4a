"""Accuracy and loss by epoch, for the page."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ketformer.reports.figures.style import saved, styled
from ketformer.studies.results import Record

_COLOURS = {"train": "#d9822b", "test": "#2a62b8"}
_MEASURES = {"accuracy": (100, "accuracy, %"), "loss": (1, "loss")}
_MAX_POINTS = 400


def curves_svg(runs: list[Record], scored_on: str) -> bytes:
    """The mean over runs, in a band from the lowest to the highest."""
    measures = [measure for measure in _MEASURES if runs[0].curves.get(f"train_{measure}")]
    with styled():
        figure = Figure(figsize=(3.4, 2.9))
        figure.subplots_adjust(left=0.15, right=0.96, bottom=0.135, top=0.92, hspace=0.36)
        panels = figure.subplots(len(measures), sharex=True, squeeze=False)[:, 0]
        for axes, measure in zip(panels, measures, strict=True):
            scale, name = _MEASURES[measure]
            for split, colour in _COLOURS.items():
                if curves := [curve for run in runs if (curve := run.curves.get(f"{split}_{measure}"))]:
                    n_epochs = min(map(len, curves))  # early stopping ends runs at different epochs
                    shown = np.unique(np.linspace(0, n_epochs - 1, _MAX_POINTS).round().astype(int))
                    values = scale * np.array([np.take(curve, shown) for curve in curves])
                    label, marker = scored_on if split == "test" else split, "o" if n_epochs == 1 else ""
                    axes.fill_between(shown + 1, values.min(0), values.max(0), color=colour, alpha=0.18, linewidth=0)
                    axes.plot(shown + 1, values.mean(0), color=colour, linewidth=1.1, label=label, marker=marker)
            axes.set_title(name, loc="left", pad=4)
            axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        panels[-1].xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True))
        panels[-1].set_xlabel("epoch")
        panels[0].legend(loc="lower right", bbox_to_anchor=(1, 0.97), ncols=2, borderaxespad=0)
        return saved(figure, "svg")

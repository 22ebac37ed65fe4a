"""Accuracy and loss by epoch, as a picture. No text of the user's goes into it."""

import io

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ketformer.studies.results import Record

_COLOURS = {"train": "#d9822b", "test": "#2a62b8"}
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "ketformer",
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "font.size": 8.0,
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#8a93a0",
    "axes.formatter.useoffset": False,
}
_MAX_POINTS = 400


def curves_svg(runs: list[Record], scored_on: str) -> bytes:
    """The mean over seeds, in a band from the lowest to the highest."""
    with mpl.rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(3.4, 2.9))
        figure.subplots_adjust(left=0.15, right=0.96, bottom=0.135, top=0.92, hspace=0.36)
        above, below = figure.subplots(2, sharex=True)
        for axes, measure, scale, name in ((above, "accuracy", 100, "accuracy, %"), (below, "loss", 1, "loss")):
            for split, colour in _COLOURS.items():
                if curves := [run.curves[key] for run in runs if (key := f"{split}_{measure}") in run.curves]:
                    n_epochs = min(map(len, curves))  # early stopping ends seeds at different epochs
                    shown = np.unique(np.linspace(0, n_epochs - 1, _MAX_POINTS).round().astype(int))
                    values = scale * np.array([np.take(curve, shown) for curve in curves])
                    label, marker = scored_on if split == "test" else split, "o" if n_epochs == 1 else ""
                    axes.fill_between(shown + 1, values.min(0), values.max(0), color=colour, alpha=0.18, linewidth=0)
                    axes.plot(shown + 1, values.mean(0), color=colour, linewidth=1.1, label=label, marker=marker)
            axes.set_title(name, loc="left", fontsize=8.5, pad=4)
            axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        below.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True))
        below.set_xlabel("epoch")
        above.legend(loc="lower right", bbox_to_anchor=(1, 0.97), ncols=2, frameon=False, borderaxespad=0)
        picture = io.BytesIO()
        figure.savefig(picture, format="svg", metadata={"Date": None, "Creator": None})
    return picture.getvalue()

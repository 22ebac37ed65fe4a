"""What the figures share: their look, and how they become files. They never touch pyplot's global state."""

import contextlib
import io
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ketformer.reports.table import printable
from ketformer.studies import Results

CREATOR = "ketformer"
GREY = "#6b7480"
COLUMN, PAGE = 3.4, 7.0  # inches, in a journal with two columns

_COLOURS = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#000000",
    "#882255",
    "#999933",
    "#332288",
)
_MARKERS = "osD^vP<>X"
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": CREATOR,
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "font.size": 8.0,
    "text.usetex": False,
    "text.parse_math": False,  # a label of the user's stays text
    "axes.titlesize": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#8a93a0",
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "legend.fontsize": 7.0,
    "lines.linewidth": 1.2,
    "lines.markersize": 4.0,
}
_LONGEST_LABEL = 44


class Drawing(NamedTuple):
    title: str
    caption: str
    figure: Any


@contextlib.contextmanager
def styled() -> Iterator[None]:
    with mpl.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support|constrained_layout")
        yield


def short(label: str, longest: int = _LONGEST_LABEL) -> str:
    text = printable(label)
    return text if len(text) <= longest else f"{text[: longest // 3]}…{text[longest // 3 - longest + 1 :]}"


def look_of(results: Results, label: str, **changes: Any) -> dict[str, Any]:
    """An entrant looks the same in every figure: models in full lines, ablations dotted and baselines dashed."""
    place, entrant = next((place, each) for place, each in enumerate(results.entrants) if each.label == label)
    dashes = "--" if entrant.is_baseline else ":" if entrant.control_of else "-"
    colour, marker = _COLOURS[place % len(_COLOURS)], _MARKERS[place % len(_MARKERS)]
    return {"color": colour, "marker": marker, "linestyle": dashes, **changes}


def panels(count: int, n_columns: int, size: tuple[float, float], margin: float = 0, **shared: Any) -> list[Axes]:
    """A figure's axes, each of `size`, with a `margin` for labels or a legend beside them."""
    n_columns = min(count, n_columns)
    n_rows = -(-count // n_columns)
    figure = Figure(figsize=(margin + n_columns * size[0], n_rows * size[1]), layout="constrained")
    everything = figure.subplots(n_rows, n_columns, squeeze=False, **shared).ravel().tolist()
    for unused in everything[count:]:
        unused.remove()
    return everything[:count]


def add_legend(axes: Axes, handles: dict[str, Any]) -> None:
    """Given by hand, since matplotlib would drop a label that starts with an underscore."""
    axes.legend(handles.values(), [f" {label}" for label in handles], loc="upper left", bbox_to_anchor=(1.02, 1))


def saved(figure: Figure, kind: str) -> bytes:
    """Without a date, so that the same results give the same file."""
    content = io.BytesIO()
    figure.savefig(
        content, format=kind, metadata={"Creator": CREATOR, "CreationDate" if kind == "pdf" else "Date": None}
    )
    figure.set_layout_engine("none")  # laying it out is most of the work, and once is enough
    return content.getvalue()

"""Take a score circuit out of ketformer: as a Piquasso program, as files, or as a drawing.

Each function takes one circuit: `layer.circuit().pick(head)`.
"""

import json
from importlib import resources
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ketformer.circuit.optics import ScoreCircuit

if TYPE_CHECKING:
    import piquasso
    from matplotlib.figure import Figure


def _as_data(circuit: ScoreCircuit) -> dict[str, Any]:
    tops = [top for _, top in circuit.mesh.beamsplitters]
    return {
        "gain": float(circuit.gain),
        "beamsplitters": list(zip(tops, circuit.theta.tolist(), circuit.phi.tolist(), strict=True)),
        "transmission": circuit.transmission.tolist(),
    }


def piquasso_program(circuit: ScoreCircuit, query: ArrayLike, key: ArrayLike) -> "piquasso.Program":
    """The program after which the probability of no click is the score of `query` with `key`."""
    if not np.shape(query) == np.shape(key) == (circuit.mesh.n_modes,):
        raise ValueError(
            f"Expected two tokens of {circuit.mesh.n_modes} values, but got {np.shape(query)} and {np.shape(key)}."
        )
    try:
        from ketformer.interop.piquasso_score import score_program
    except ModuleNotFoundError as error:
        raise ImportError('This needs Piquasso. In ketformer\'s folder, run: pip install ".[photonic]"') from error
    return score_program(_as_data(circuit), np.asarray(query).tolist(), np.asarray(key).tolist())


def piquasso_script() -> str:
    """The source of a program that needs only Piquasso, and runs what `circuit_json` wrote."""
    return (resources.files(__package__) / "piquasso_score.py").read_text(encoding="utf-8")


def circuit_json(circuit: ScoreCircuit, queries: ArrayLike, keys: ArrayLike) -> str:
    """The circuit, with the tokens (samples, tokens, modes) to score."""
    return json.dumps(_as_data(circuit) | {"queries": np.asarray(queries).tolist(), "keys": np.asarray(keys).tolist()})


def draw_mesh(circuit: ScoreCircuit) -> "Figure":
    """Light runs from left to right. Colour is the share that a beamsplitter crosses over or an attenuator passes."""
    from matplotlib.figure import Figure

    n_modes, n_columns = circuit.mesh.n_modes, circuit.mesh.n_columns
    pitch = min(0.36, 14 / max(n_modes, n_columns))  # inches
    figure = Figure(figsize=(3.4 + pitch * n_columns, 1.4 + pitch * n_modes), layout="constrained")
    axes, modes, end = figure.subplots(), np.arange(n_modes), np.full(n_modes, n_columns)
    columns, tops = np.array(circuit.mesh.beamsplitters, int).reshape(-1, 2).T
    paths = np.repeat(modes[:, None], 3 * n_columns + 2, 1).astype(float)
    paths[tops, 3 * columns + 2] = paths[tops + 1, 3 * columns + 2] = tops + 0.5
    places = [-1.5, *(np.arange(n_columns)[:, None] + [-0.45, 0, 0.45]).ravel(), n_columns + 1.5]
    axes.plot(places, paths.T, color="0.55", linewidth=0.9, zorder=1)
    marks: dict[str, Any] = {"s": (30 * pitch) ** 2, "edgecolors": "0.2", "linewidths": 0.6}
    shares: dict[str, Any] = {"vmin": 0, "vmax": 1, **marks}
    axes.scatter(np.full(n_modes, -1.5), modes, c="white", **marks)
    splitters = axes.scatter(columns, tops + 0.5, c=np.sin(circuit.theta) ** 2, marker="D", **shares)
    axes.scatter(end + 0.3, modes, c=np.asarray(circuit.transmission), marker="s", **shares)
    axes.scatter(end + 1.5, modes, c="0.2", marker=">", **marks)
    names = {-1.5: "displace", (n_columns - 1) / 2: "beamsplitters", n_columns + 0.9: "attenuate,\ndetect"}
    axes.set_xticks(list(names), names.values())
    axes.set_yticks(modes[:: -(-n_modes // 32)])
    axes.set(ylabel="mode", ylim=(n_modes - 0.4, -0.6), frame_on=False)
    axes.tick_params(length=0)
    figure.colorbar(splitters, label="share of light crossed over, or passed", shrink=0.85)
    return figure

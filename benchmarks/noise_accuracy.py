"""Test accuracy against shots and against gate error, with and without five more epochs under that noise."""

import argparse
import copy
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from noise_problem import fine_tuned, trained

import ketformer as kf

SWEEPS = {
    "shots a circuit": {shots: kf.backends.Noisy(shots=shots) for shots in (16, 64, 256, 1024, 8192)},
    "gate error, at 8,192 shots": {
        rate: kf.backends.Noisy(shots=8192, gate_error=rate) for rate in (1e-4, 3e-4, 1e-3, 3e-3, 1e-2)
    },
}
LINES = ("trained without noise", "then trained under this noise")


def accuracies(model, data, backend):
    models = copy.deepcopy(model).set_params(backend=backend), fine_tuned(model, data, backend)
    return [own.score(data.x_test, data.y_test) for own in models]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "docs/images/noise.png")
    arguments = parser.parse_args()
    problems = [trained(seed) for seed in range(arguments.seeds)]
    exact = np.mean([model.score(data.x_test, data.y_test) for model, data in problems])
    print(f"exact: {exact:.1%}")
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for axes, (name, backends) in zip(panels, SWEEPS.items(), strict=True):
        scores = np.zeros((len(backends), len(problems), len(LINES)))
        for own, (value, backend) in zip(scores, backends.items(), strict=True):
            own[:] = [accuracies(*problem, backend) for problem in problems]
            means = ", ".join(f"{line} {mean:.1%}" for line, mean in zip(LINES, own.mean(0), strict=True))
            print(f"{name}: {value:g}: {means}", flush=True)
        for line, own in zip(LINES, scores.T, strict=True):
            axes.plot(list(backends), own.mean(0), marker="o", label=line)
            axes.fill_between(list(backends), own.min(0), own.max(0), alpha=0.2)
        axes.axhline(exact, color="0.3", linestyle="--", linewidth=1, label="exact")
        axes.axhline(1 / 3, color="0.6", linestyle=":", linewidth=1, label="chance")
        axes.set(xscale="log", xlabel=name)
    panels[0].set_ylabel("test accuracy")
    panels[0].yaxis.set_major_formatter(PercentFormatter(1))
    panels[0].legend(loc=(0.36, 0.12), frameon=False)
    figure.savefig(arguments.out, dpi=110)


if __name__ == "__main__":
    main()

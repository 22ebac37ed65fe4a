"""Accuracy on `recall` and `needle`, and the time of a gradient against the length, for docs/attention-tasks.md.

`recall`, `needle` and `time` each update their own part of attention_tasks.json, so that timings can be retaken without
training again. `plot` draws that file. With --validation, models are scored on other samples and nothing is stored:
that is how the defaults were compared, with --set to change one.
"""

import argparse
import ast
import json
import timeit
from pathlib import Path

import equinox as eqx
import jax
import numpy as np
from matplotlib.figure import Figure

import ketformer as kf
from ketformer.data.generated import needle, recall

RESULTS = Path(__file__).with_suffix(".json")
PLOT = Path(__file__).parents[1] / "docs/images/attention-tasks.png"
TASKS = {"recall": (recall, 20_000, 2000), "needle": (needle, 2000, 500)}  # as `load_dataset` gives them
MODELS = {
    "eqsam": ("EQSAM", kf.EQSAMClassifier, {}),
    "memories": ("PGKET, 16 memories", kf.PGKETClassifier, {"n_memories": 16}),
    "softmax": ("softmax transformer", kf.TransformerClassifier, {}),
    "pairwise": ("pairwise attention", kf.PairwiseClassifier, {}),
    "uniform": ("PGKET, uniform", kf.PGKETClassifier, {"n_memories": 16, "uniform_attention": True}),
    "uniform-eqsam": ("EQSAM, uniform", kf.EQSAMClassifier, {"uniform_attention": True}),
    "uniform-encoder": ("PGKET, uniform encoder", kf.PGKETClassifier, {"uniform_attention": "encoder"}),
    "pgket": ("PGKET", kf.PGKETClassifier, {}),
    "no-query-map": ("PGKET, no query map", kf.PGKETClassifier, {"query_map": False}),
    "uniform-pgket": ("PGKET, uniform", kf.PGKETClassifier, {"uniform_attention": True}),
}
USUAL = {
    "recall": (["pgket", "no-query-map", "softmax", "uniform-encoder", "uniform-pgket"], [8]),
    "needle": ([*MODELS][:6], [64, 512, 4096]),
    "time": ([*MODELS][:4], [64, 512, 4096]),
}
TIMED_BATCH = 2


def estimator(name, seed, changes):
    _, classifier, settings = MODELS[name]
    return classifier(**settings | changes, random_state=seed, verbose=False)


def accuracies(task, name, size, options):
    generate, n_training, n_scored = TASKS[task]
    first_seed = 10 if options.validation else 0
    training, scored = generate(n_training, size, first_seed), generate(n_scored, size, first_seed + 1)
    models = (estimator(name, seed, dict(options.set)) for seed in range(options.seeds))
    return [round(100 * model.fit(*training).score(*scored), 1) for model in models]


def seconds_per_sample(name, length, options):
    samples, labels = needle(64, length, 0)
    model = estimator(name, 0, dict(options.set)).prepare(samples, labels)
    gradient = eqx.filter_jit(eqx.filter_grad(lambda module, tokens: module(tokens)[:, 0].sum()))
    arguments = model.model_, jax.device_put(model.tokenize(samples[:TIMED_BATCH]))
    times = timeit.repeat(lambda: jax.block_until_ready(gradient(*arguments)), number=1, repeat=1 + options.rounds)
    return float(f"{np.median(times[1:]) / TIMED_BATCH:.3g}")


def plot(results):
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    panels = dict(zip(("needle", "time"), figure.subplots(1, 2, sharex=True), strict=True))
    for part, axes in panels.items():
        for name, by_length in results.get(part, {}).items():
            lengths, number = sorted(map(int, by_length)), [*MODELS].index(name)
            style = {
                "marker": "osD^vx+"[number % 7],
                "fillstyle": "none",
                "linestyle": ":" if "uniform" in name else "-",
            }
            means = [np.mean(by_length[str(length)]) for length in lengths]
            axes.plot(lengths, means, color=f"C{number}", markersize=12 - number, label=MODELS[name][0], **style)
        axes.set(xscale="log", xlabel="tokens")
        axes.set_xticks(USUAL[part][1], map("{:,}".format, USUAL[part][1]))
        axes.minorticks_off()
    panels["needle"].set(ylabel="test accuracy on needle (%)", ylim=(0, 105))
    panels["time"].set(ylabel="seconds for one sample's gradient", yscale="log")
    figure.legend(*panels["needle"].get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(PLOT, dpi=110)


def setting(text):
    name, _, value = text.partition("=")
    return name, ast.literal_eval(value)


def stored():
    return json.loads(RESULTS.read_text()) if RESULTS.exists() else {}


def measure(part, options):
    for size in options.sizes or USUAL[part][1]:
        for name in options.models or USUAL[part][0]:
            found = seconds_per_sample(name, size, options) if part == "time" else accuracies(part, name, size, options)
            print(f"{part}, {name}, {size}: {found}", flush=True)
            if not (options.validation or options.set):
                results = stored()
                results.setdefault(part, {}).setdefault(name, {})[str(size)] = found
                RESULTS.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=[*USUAL, "plot"])
    parser.add_argument("--models", nargs="+", choices=MODELS)
    parser.add_argument("--sizes", nargs="+", type=int, help="pairs for recall, and otherwise tokens")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--validation", action="store_true")
    parser.add_argument("--set", nargs="+", default=[], type=setting, metavar="NAME=VALUE")
    options = parser.parse_args()
    for part in options.parts:
        plot(stored()) if part == "plot" else measure(part, options)

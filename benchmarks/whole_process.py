"""`ketformer train eqsam` on the paper's three-class Fashion-MNIST task, beside each peer's whole process.

The peers get ready tokens of the same size: they read no images, fit no PCA and score nothing.
"""

import json
import os
import statistics
import subprocess
import sys
import time

from eqsam_problem import Problem
from harness import HERE, interpreter, report

TASK = "--data fashion-mnist --classes 0,1,2 --train-per-class 512 --test-per-class 128 --epochs 200"
SIZES = "--set preset=paper --set trainable_scale=true --set schedule=cosine"


def timed(command):
    began = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, env=os.environ | {"PYTHONPATH": str(HERE)})
    return time.perf_counter() - began


if __name__ == "__main__":
    commands = {"ketformer": [sys.executable, "-m", "ketformer", "train", "eqsam", *TASK.split(), *SIZES.split()]}
    for peer in ("pennylane", "tensorcircuit"):
        commands[peer] = [interpreter(peer), HERE / "peers/eqsam.py", peer, json.dumps(Problem()), "200"]
    timed(commands["ketformer"])  # fills the kernel's cache
    rounds = [{name: timed(command) for name, command in commands.items()} for _ in range(3)]
    report("whole process", {name: statistics.median(times[name] for times in rounds) for name in commands})

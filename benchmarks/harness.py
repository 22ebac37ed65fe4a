"""Time several contestants side by side: each lives in a process of its own, and they take turns.

A contestant is a script that calls `serve`. Peers run in environments of their own, which `interpreter` makes.
This file uses the standard library only, since those environments import it too.
"""

import json
import os
import select
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

HERE = Path(__file__).parent
ENVIRONMENTS = Path(os.environ.get("KETFORMER_PEERS", HERE.parent / ".venv-peers"))
ROUNDS = 7


def interpreter(peer):
    """The Python of `peer`'s environment, made from peers/PEER.txt by $PEER_PYTHON, or else by this Python."""
    folder = ENVIRONMENTS / peer
    if not (folder / "ready").exists():
        subprocess.run([os.environ.get("PEER_PYTHON", sys.executable), "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "-q", "-r", HERE / "peers" / f"{peer}.txt"], check=True)
        (folder / "ready").touch()
    return folder / "bin/python"


def serve(jobs):
    """Run the job that each line of input names, and print its seconds per unit of work and its value.

    A job returns (units of work, any value).
    """
    for line in sys.stdin:
        began = time.perf_counter()
        units, value = jobs[line.strip()]()
        print(json.dumps([(time.perf_counter() - began) / units, value]), flush=True)


@contextmanager
def _contestant(command, patience):
    environment = os.environ | {"PYTHONPATH": str(HERE)}
    process = subprocess.Popen(list(map(str, command)), stdin=-1, stdout=-1, text=True, env=environment)

    def run(job):
        print(job, file=process.stdin, flush=True)
        if not select.select([process.stdout], [], [], patience)[0]:
            process.kill()
            raise TimeoutError
        return json.loads(process.stdout.readline())

    try:
        yield run
    finally:
        process.kill()


def race(commands, jobs, patience=900, rounds=ROUNDS):
    """Return {job: {contestant: median seconds}} and {job: {contestant: value}}. The first, cold run is not timed.

    A peer that is still compiling after `patience` seconds is reported and left out.
    """
    seconds, values, runners = {job: {} for job in jobs}, {job: {} for job in jobs}, {}
    with ExitStack() as stack:
        for name, command in commands.items():
            run = stack.enter_context(_contestant(command, patience))
            try:
                for job, (_, value) in [(job, run(job)) for job in jobs]:
                    values[job][name] = value
                runners[name] = run
            except TimeoutError:
                print(f"{name} gave no answer within {patience} s, and is left out", file=sys.stderr)
        for _ in range(rounds):
            for job in jobs:
                for name, run in runners.items():
                    seconds[job].setdefault(name, []).append(run(job)[0])
    return {job: {name: statistics.median(own) for name, own in seconds[job].items()} for job in jobs}, values


def duration(seconds):
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit}"


def report(title, seconds):
    """One line: everyone's time, and the fastest peer's over ketformer's."""
    best_peer = min(value for name, value in seconds.items() if name != "ketformer")
    times = ", ".join(f"{name} {duration(value)}" for name, value in seconds.items())
    print(f"{title}: {times}: {best_peer / seconds['ketformer']:.1f} times", flush=True)

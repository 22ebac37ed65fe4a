"""`PhotonicAttention` on one long sequence of 16 modes, forward and backward, for its weights and its input.

The share of the machine's peak counts the six matrix products of ordinary attention and its gradients.
"""

import argparse
import resource
import subprocess
import sys
import time

import equinox as eqx
import jax
import numpy as np
from harness import HERE, ROUNDS, duration, interpreter, race, report, serve

import ketformer as kf

N_MODES = 16


def forward_and_backward(length, n_memories=None):
    layer = kf.nn.PhotonicAttention(N_MODES, n_memories=n_memories, key=jax.random.key(0))
    tokens = jax.numpy.asarray(np.random.default_rng(0).standard_normal((length, N_MODES), np.float32))
    gradients = eqx.filter_jit(eqx.filter_value_and_grad(lambda pair: pair[0](pair[1]).sum()))
    return lambda: (1, float(jax.block_until_ready(gradients((layer, tokens)))[0]))


def alone(*sizes):
    run = forward_and_backward(*sizes)
    run()
    began = time.perf_counter()
    run()
    seconds, peak = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    memory = peak / (1e9 if sys.platform == "darwin" else 1e6)
    print(f"{sizes[0]:,} tokens, {sizes[1] if sizes[1:] else 'no'} memories: {duration(seconds)}, {memory:.2f} GB")


def beside_pytorch(length, rounds):
    from peak import multiply_adds_per_second

    commands = {
        "ketformer": [sys.executable, __file__, "--contestant", length],
        "PyTorch's fused attention": [interpreter("torch"), "-P", HERE / "peers/pgket.py", "sdpa", length],
    }
    seconds = race(commands, ["long"], rounds=rounds)[0]["long"]
    report(f"{length:,} tokens", seconds)
    print(f"  share of the peak: {6 * N_MODES * length**2 / seconds['ketformer'] / multiply_adds_per_second():.0%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--race", nargs="*", type=int, default=[1000, 16384], metavar="TOKENS")
    parser.add_argument("--alone", nargs="*", default=["65536", "100000,64", "1000000,64"], metavar="TOKENS[,MEMORIES]")
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    parser.add_argument("--contestant", type=int, help=argparse.SUPPRESS)
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.contestant:
        return serve({"long": forward_and_backward(arguments.contestant)})
    if arguments.measure:
        return alone(*map(int, arguments.measure.split(",")))
    for length in arguments.race:
        beside_pytorch(length, arguments.rounds)
    for sizes in arguments.alone:  # each in a process of its own, for its peak memory
        subprocess.run([sys.executable, __file__, "--measure", sizes], check=True)


if __name__ == "__main__":
    main()

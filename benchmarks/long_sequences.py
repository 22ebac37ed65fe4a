"""`PhotonicAttention` on one long sequence of 16 modes, forward and backward, for its weights and its input."""

import resource
import subprocess
import sys
import time

import equinox as eqx
import jax
import numpy as np
from harness import HERE, duration, interpreter, race, report, serve

import ketformer as kf


def forward_and_backward(length, n_memories=None):
    layer = kf.nn.PhotonicAttention(16, n_memories=n_memories, key=jax.random.key(0))
    tokens = jax.numpy.asarray(np.random.default_rng(0).standard_normal((length, 16), np.float32))
    slopes = eqx.filter_jit(eqx.filter_value_and_grad(lambda pair: pair[0](pair[1]).sum()))
    return lambda: (1, float(jax.block_until_ready(slopes((layer, tokens)))[0]))


def alone(*sizes):
    run = forward_and_backward(*sizes)
    run()
    began = time.perf_counter()
    run()
    seconds, peak = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{sizes[0]:,} tokens, {sizes[1] if sizes[1:] else 'no'} memories: {duration(seconds)}, {peak:.2f} GB")


if __name__ == "__main__":
    if sys.argv[1:2] == ["contestant"]:
        serve({"long": forward_and_backward(int(sys.argv[2]))})
    elif sys.argv[1:]:
        alone(*map(int, sys.argv[1:]))
    else:
        for length in (1000, 16384):
            commands = {
                "ketformer": [sys.executable, __file__, "contestant", length],
                "PyTorch's fused attention": [interpreter("torch"), "-P", HERE / "peers/pgket.py", "sdpa", length],
            }
            report(f"{length:,} tokens", race(commands, ["long"])[0]["long"])
        for sizes in (["65536"], ["100000", "64"], ["1000000", "64"]):
            subprocess.run([sys.executable, __file__, *sizes], check=True)

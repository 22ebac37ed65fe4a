"""This machine's peak rate of float32 multiply-adds: independent sums that never leave the registers, on every core."""

import time
from concurrent.futures import ThreadPoolExecutor

import numba

from ketformer.engine.machine import n_cores
from ketformer.engine.native.simd import LANES, splat, total

_N_SUMS, _REPEATS = 12, 2_000_000  # enough sums to hide the latency, and few enough for AVX2's registers


@numba.njit(nogil=True)
def _multiply_adds(x):
    a, b, c, d, e, f = splat(x + 1), splat(x + 2), splat(x + 3), splat(x + 4), splat(x + 5), splat(x + 6)
    g, h, i, j, k, m = -a, -b, -c, -d, -e, -f
    for _ in range(_REPEATS):
        a, b, c, d, e, f = a * x + x, b * x + x, c * x + x, d * x + x, e * x + x, f * x + x
        g, h, i, j, k, m = g * x + x, h * x + x, i * x + x, j * x + x, k * x + x, m * x + x
    return total(a + b + c + d + e + f + g + h + i + j + k + m)


def multiply_adds_per_second(rounds=30):
    """The best of some short rounds."""

    def timed(pool):
        began = time.perf_counter()
        list(pool.map(_multiply_adds, [0.5] * n_cores()))
        return time.perf_counter() - began

    with ThreadPoolExecutor(n_cores()) as pool:
        return n_cores() * _REPEATS * _N_SUMS * LANES / min(timed(pool) for _ in range(rounds))


if __name__ == "__main__":
    print(f"{multiply_adds_per_second() / 1e9:.0f} billion multiply-adds a second on {n_cores()} cores")

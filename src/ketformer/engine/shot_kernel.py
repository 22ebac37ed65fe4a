"""Multinomial counts on the CPU, in time that does not grow with the number of shots."""

import math

import numpy as np

from ketformer.engine.native.memory import Pointer, floats, inlined, integers, kernel

COLUMNS_PER_CHUNK = 2048

_STRIDE = np.uint64(0x9E3779B97F4A7C15)
_SMALL_MEAN = 10  # the rejection method holds from here on


@inlined
def _scrambled(state: np.uint64) -> np.uint64:
    """SplitMix64's output function."""
    state = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ state >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return state ^ state >> np.uint64(31)


@inlined
def _uniform(state: np.uint64) -> tuple[float, np.uint64]:
    """A number strictly between 0 and 1, and the next state."""
    state += _STRIDE
    return (np.int64(_scrambled(state) >> np.uint64(12)) + 0.5) * 2.0**-52, state


@inlined
def _log_factorial(k: float) -> float:
    """Stirling's series, less its constant."""
    step = 1 / (k + 1)
    return (k + 0.5) * math.log(k + 1) - k + step * (1 / 12 - step * step * (1 / 360 - step * step / 1260))


@inlined
def _by_inversion(n: float, p: float, state: np.uint64) -> tuple[float, np.uint64]:
    left, state = _uniform(state)
    k, odds, probability = 0.0, p / (1 - p), math.exp(n * math.log1p(-p))
    while left > probability > 0 and k < n:
        left, k = left - probability, k + 1
        probability *= odds * (n - k + 1) / k
    return k, state


@inlined
def _by_rejection(n: float, p: float, state: np.uint64) -> tuple[float, np.uint64]:
    """Hoermann's transformed rejection with a squeeze (BTRS)."""
    spread = math.sqrt(n * p * (1 - p))
    b = 1.15 + 2.53 * spread
    a = -0.0873 + 0.0248 * b + 0.01 * p
    while True:
        u, state = _uniform(state)
        v, state = _uniform(state)
        edge = 0.5 - abs(u - 0.5)
        k = np.floor((2 * a / edge + b) * (u - 0.5) + n * p + 0.5)
        if edge >= 0.07 and v * b <= 0.92 * b - 4.2:
            return k, state
        if 0 <= k <= n:
            mode, height = np.floor((n + 1) * p), v * (2.83 + 5.1 / b) * spread / (a / (edge * edge) + b)
            ways = _log_factorial(mode) + _log_factorial(n - mode) - _log_factorial(k) - _log_factorial(n - k)
            if math.log(height) <= ways + (k - mode) * math.log(p / (1 - p)):
                return k, state


@kernel
def _binomial(n: float, p: float, state: np.uint64) -> tuple[float, np.uint64]:
    rare, k = min(p, 1 - p), 0.0
    if n * rare >= _SMALL_MEAN:
        k, state = _by_rejection(n, rare, state)
    elif n * rare > 0:
        k, state = _by_inversion(n, rare, state)
    return (n - k if p > 0.5 else k), state


@kernel
def draw_counts(sizes: Pointer, buffers: Pointer, _: Pointer, chunk: int) -> None:
    """Probabilities and counts are laid out (blocks, outcomes, width), and each column of a block is one experiment."""
    shots, n_outcomes, n_columns, width, n_words = sizes[0], sizes[1], sizes[2], sizes[3], sizes[4]
    seed, probabilities, counts = integers(buffers[0]), floats(buffers[1]), floats(buffers[2])
    state = np.uint64(chunk)
    for word in range(n_words):
        state = _scrambled(_scrambled(state + _STRIDE) ^ np.uint64(seed[word]))
    for column in range(chunk * COLUMNS_PER_CHUNK, min(n_columns, (chunk + 1) * COLUMNS_PER_CHUNK)):
        at, n_left, mass_left = column + column // width * width * (n_outcomes - 1), np.float64(shots), 1.0
        for _outcome in range(n_outcomes):
            probability, count = np.float64(probabilities[at]), 0.0
            if probability > 0:
                count, state = _binomial(n_left, probability / mass_left if probability < mass_left else 1.0, state)
                n_left, mass_left = n_left - count, mass_left - probability
            counts[at] = probability if math.isnan(probability) else count
            at += width

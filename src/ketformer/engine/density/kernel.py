"""The CPU kernel for the steps of `tables`, with one circuit in each SIMD lane and one tile of lanes in each chunk."""

from ketformer.engine.density.tables import (
    HIGH_SHIFT,
    IS_CNOT,
    IS_ROTATION,
    LOW_SHIFT,
    N_COLUMNS,
    N_PAIRS,
    PARTNERS,
    SIGNS,
)
from ketformer.engine.native.functions import sin_cos
from ketformer.engine.native.memory import Pointer, floats, inlined, integers, kernel, skip
from ketformer.engine.native.simd import LANES, Vector, clear, splat
from ketformer.engine.native.strips import read_columns, write_columns

_LOW_BITS = 0x5555555555555555  # of each base-4 digit
_N_FACTORS = 2 * N_PAIRS


def scratch_size(size: int, n_steps: int, n_picks: int, n_states: int) -> int:
    return _N_FACTORS + n_steps + n_picks + n_states * size


@inlined
def _pair(string: int, high: int, low: int) -> int:
    return (string >> high & 3) << 2 | string >> low & 3


@kernel
def _apply(
    step: Pointer, angle: Vector, shrinks: Pointer, factors: Pointer, old: Pointer, new: Pointer, size: int
) -> None:
    sin, cos = sin_cos(angle)
    for pair in range(N_PAIRS):
        shrink, sign = splat(shrinks[step[IS_CNOT]] if pair else 1.0), step[SIGNS + pair]
        factors[2 * pair], factors[2 * pair + 1] = shrink * cos if sign else shrink, shrink * sin * sign
    high, low, partners = step[HIGH_SHIFT], step[LOW_SHIFT], skip(step, PARTNERS)  # read once: `new` might alias them
    for string in range(size):
        pair = _pair(string, high, low)
        new[string] = factors[2 * pair] * old[string] + factors[2 * pair + 1] * old[string ^ partners[pair]]


@kernel
def _slope(step: Pointer, state: Pointer, cotangent: Pointer, size: int) -> Vector:
    """The derivative by a rotation's angle, from the state and its cotangent just after it."""
    slope = splat(0.0)
    for string in range(size):
        pair = _pair(string, step[HIGH_SHIFT], step[LOW_SHIFT])
        if step[SIGNS + pair]:
            slope += cotangent[string] * step[SIGNS + pair] * state[string ^ step[PARTNERS + pair]]
    return slope


@kernel
def _start(sizes: Pointer, buffers: Pointer, scratch: Pointer, tile: int) -> tuple[Pointer, Pointer, Pointer]:
    """Read a tile's angles and set the first state to |0...0>. Return the angles, room for picks, and the states."""
    size, n_steps, n_picks, batch = sizes[0], sizes[1], sizes[2], sizes[3]
    angles = skip(scratch, _N_FACTORS)
    states = skip(angles, n_steps + n_picks)
    read_columns(angles, floats(buffers[3]), n_steps, batch, tile * LANES)
    for string in range(size):
        states[string] = splat(0.0 if (string ^ string >> 1) & _LOW_BITS else 1.0)  # strings of I and Z only
    return angles, skip(angles, n_steps), states


@kernel
def forward(sizes: Pointer, buffers: Pointer, scratch: Pointer, tile: int) -> None:
    """(steps, picks, shrinks, angles) -> the picked coefficients. It needs two states."""
    size, n_steps, n_picks, batch = sizes[0], sizes[1], sizes[2], sizes[3]
    steps, picks, shrinks = integers(buffers[0]), integers(buffers[1]), floats(buffers[2])
    angles, picked, state = _start(sizes, buffers, scratch, tile)
    spare = skip(state, size)
    for at in range(n_steps):
        _apply(skip(steps, at * N_COLUMNS), angles[at], shrinks, scratch, state, spare, size)
        state, spare = spare, state
    for pick in range(n_picks):
        picked[pick] = state[picks[pick]]
    write_columns(floats(buffers[4]), picked, n_picks, batch, tile * LANES)


@kernel
def backward(sizes: Pointer, buffers: Pointer, scratch: Pointer, tile: int) -> None:
    """`forward`'s arguments and its result's cotangent -> the angles' cotangent. It needs 2 * length + 3 states."""
    size, n_steps, n_picks, batch, length = sizes[0], sizes[1], sizes[2], sizes[3], sizes[4]
    steps, picks, shrinks = integers(buffers[0]), integers(buffers[1]), floats(buffers[2])
    angles, picked, starts = _start(sizes, buffers, scratch, tile)
    trail = skip(starts, (length + 1) * size)
    cotangent, spare = skip(trail, length * size), skip(trail, (length + 1) * size)
    n_segments, state = -(-n_steps // length), starts
    for at in range((n_segments - 1) * length):
        ends_segment = (at + 1) % length == 0
        following = skip(starts, (at + 1) // length * size) if ends_segment else skip(trail, at % 2 * size)
        _apply(skip(steps, at * N_COLUMNS), angles[at], shrinks, scratch, state, following, size)
        state = following

    read_columns(picked, floats(buffers[4]), n_picks, batch, tile * LANES)
    clear(cotangent, size)
    for pick in range(n_picks):
        cotangent[picks[pick]] += picked[pick]
    for segment in range(n_segments - 1, -1, -1):
        first, stop, state = segment * length, min(n_steps, (segment + 1) * length), skip(starts, segment * size)
        for at in range(first, stop):
            following = skip(trail, (at - first) * size)
            _apply(skip(steps, at * N_COLUMNS), angles[at], shrinks, scratch, state, following, size)
            state = following
        for at in range(stop - 1, first - 1, -1):
            step, angle, slope = skip(steps, at * N_COLUMNS), angles[at], splat(0.0)
            if step[IS_ROTATION]:  # its transpose turns the other way; H and CNOT are their own
                angle, slope = -angle, _slope(step, skip(trail, (at - first) * size), cotangent, size)
            _apply(step, angle, shrinks, scratch, cotangent, spare, size)
            cotangent, spare, angles[at] = spare, cotangent, slope
    write_columns(floats(buffers[5]), angles, n_steps, batch, tile * LANES)

"""The CPU kernel for the steps of `tables`, with one circuit in each SIMD lane.

Its arguments are the steps, each term's slot and scale, each permutation's targets and sources, the coefficients to
pick, the terms' constant maps, the permutations' factors, and the angles.
"""

from typing import NamedTuple

from ketformer.engine.density import passes
from ketformer.engine.density.passes import MAP_SIZE, N_PAIRS
from ketformer.engine.density.tables import Step
from ketformer.engine.native.functions import sin_cos
from ketformer.engine.native.memory import Pointer, floats, inlined, integers, kernel, region, skip
from ketformer.engine.native.simd import LANES, clear, splat
from ketformer.engine.native.strips import read_columns, write_columns

_STEP_WIDTH = len(Step._fields)
_TERM_SIZE = MAP_SIZE + 2  # the product of its step's terms so far, and its angle's sine and cosine
_SINE, _COSINE = MAP_SIZE, MAP_SIZE + 1


class Sizes(NamedTuple):
    size: int
    n_steps: int
    n_terms: int
    n_angles: int
    n_picks: int
    batch: int
    tiles_per_chunk: int
    segment_length: int


class _Workspace(NamedTuple):
    steps: Pointer
    slots: Pointer
    scales: Pointer
    offsets: Pointer
    picks: Pointer
    constants: Pointer
    factors: Pointer
    angles: Pointer  # going backward, their gradient takes their place
    picked: Pointer
    d_map: Pointer
    terms: Pointer
    states: Pointer


def scratch_size(sizes: Sizes, n_states: int) -> int:
    return sizes.n_angles + sizes.n_picks + 2 * MAP_SIZE + _TERM_SIZE * sizes.n_terms + n_states * sizes.size


@inlined
def _open(h: Pointer, buffers: Pointer, scratch: Pointer) -> tuple[Sizes, _Workspace]:
    sizes = Sizes(h[0], h[1], h[2], h[3], h[4], h[5], h[6], h[7])
    at_map = sizes.n_angles + sizes.n_picks
    return sizes, _Workspace(
        integers(buffers[0]),
        integers(buffers[1]),
        floats(buffers[2]),
        integers(buffers[3]),
        integers(buffers[4]),
        floats(buffers[5]),
        floats(buffers[6]),
        region(scratch, 0, sizes.n_angles),
        region(scratch, sizes.n_angles, sizes.n_picks),
        region(scratch, at_map, 2 * MAP_SIZE),
        region(scratch, at_map + 2 * MAP_SIZE, _TERM_SIZE * sizes.n_terms),
        skip(scratch, at_map + 2 * MAP_SIZE + _TERM_SIZE * sizes.n_terms),
    )


@inlined
def _step(space: _Workspace, number: int) -> Step:
    s = skip(space.steps, _STEP_WIDTH * number)
    return Step(s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7])


@inlined
def _state(space: _Workspace, sizes: Sizes, number: int) -> Pointer:
    return region(space.states, number * sizes.size, sizes.size)


@inlined
def _columns(sizes: Sizes, chunk: int) -> range:
    width = sizes.tiles_per_chunk * LANES
    return range(chunk * width, min((chunk + 1) * width, sizes.batch), LANES)


@kernel
def _multiply_terms(space: _Workspace, step: Step) -> None:
    for entry in range(MAP_SIZE):
        space.terms[_TERM_SIZE * step.first + entry] = splat(space.constants[MAP_SIZE * step.first + entry])
    for term in range(step.first + 1, step.end):
        own, constant = skip(space.terms, _TERM_SIZE * term), skip(space.constants, MAP_SIZE * term)
        sine, cosine = sin_cos(space.angles[space.slots[term]] * space.scales[term])
        own[_SINE], own[_COSINE] = sine, cosine
        for column in range(4):
            before = skip(own, column - _TERM_SIZE)
            z, x, y = before[0], cosine * before[4] - sine * before[8], sine * before[4] + cosine * before[8]
            for row in range(0, MAP_SIZE, 4):
                value = constant[row + 1] * z + constant[row + 2] * x + constant[row + 3] * y
                own[row + column] = value if column else value + constant[row]


@kernel
def _pull_back_terms(space: _Workspace, step: Step) -> None:
    """Take the map's gradient back through its terms, and add to the gradients of their angles."""
    for term in range(step.end - 1, step.first, -1):
        own, c = skip(space.terms, _TERM_SIZE * term), skip(space.constants, MAP_SIZE * term)
        sine, cosine, gradient = own[_SINE], own[_COSINE], splat(0.0)
        for column in range(4):
            d, before = skip(space.d_map, column), skip(own, column - _TERM_SIZE)
            z = c[1] * d[0] + c[5] * d[4] + c[9] * d[8]
            x, y = c[2] * d[0] + c[6] * d[4] + c[10] * d[8], c[3] * d[0] + c[7] * d[4] + c[11] * d[8]
            x, y = cosine * x + sine * y, cosine * y - sine * x
            d[0], d[4], d[8], gradient = z, x, y, gradient + y * before[4] - x * before[8]
        space.angles[space.slots[term]] += gradient * space.scales[term]


@kernel
def _start(space: _Workspace, sizes: Sizes, angles: Pointer, column: int) -> None:
    """Build every step's map for one tile."""
    read_columns(space.angles, angles, sizes.n_angles, sizes.batch, column)
    for number in range(sizes.n_steps):
        if not _step(space, number).is_pair:
            _multiply_terms(space, _step(space, number))


@kernel
def _apply(space: _Workspace, number: int, old: Pointer, new: Pointer) -> None:
    step = _step(space, number)
    if step.is_pair:
        targets, factors = skip(space.offsets, 2 * N_PAIRS * step.first), skip(space.factors, N_PAIRS * step.first)
        passes.permute(step.free, targets, skip(targets, N_PAIRS), factors, old, new)
    else:
        passes.apply_map(step, skip(space.terms, _TERM_SIZE * (step.end - 1)), old, new)


@inlined
def _pull_back(space: _Workspace, number: int, old: Pointer, d_new: Pointer, d_old: Pointer) -> None:
    step = _step(space, number)
    if step.is_pair:
        targets, factors = skip(space.offsets, 2 * N_PAIRS * step.first), skip(space.factors, N_PAIRS * step.first)
        passes.permute(step.free, skip(targets, N_PAIRS), targets, factors, d_new, d_old)
        return
    passes.pull_back_map(step, skip(space.terms, _TERM_SIZE * (step.end - 1)), d_new, d_old)
    if step.end > step.first + 1:
        passes.map_gradient(step, old, d_new, space.d_map)
        _pull_back_terms(space, step)


@kernel
def forward(header: Pointer, buffers: Pointer, scratch: Pointer, chunk: int) -> None:
    """Gives the picked coefficients. It needs two states."""
    sizes, space = _open(header, buffers, scratch)
    for column in _columns(sizes, chunk):
        _start(space, sizes, floats(buffers[7]), column)
        space.states[0] = splat(1.0)  # the state of no wires
        for number in range(sizes.n_steps):
            _apply(space, number, _state(space, sizes, number & 1), _state(space, sizes, ~number & 1))
        for pick in range(sizes.n_picks):
            space.picked[pick] = _state(space, sizes, sizes.n_steps & 1)[space.picks[pick]]
        write_columns(floats(buffers[8]), space.picked, sizes.n_picks, sizes.batch, column)


@inlined
def _state_before(space: _Workspace, sizes: Sizes, number: int) -> Pointer:
    """Each segment's first state has a place of its own. All segments share the places of the others."""
    segment, within = number // sizes.segment_length, number % sizes.segment_length
    return _state(space, sizes, 2 + within if within else 2 + sizes.segment_length + segment)


@kernel
def backward(header: Pointer, buffers: Pointer, scratch: Pointer, chunk: int) -> None:
    """Also takes the picked coefficients' gradient, and gives the angles'.

    It needs two states, and one more for each segment and for each step of a segment.
    """
    sizes, space = _open(header, buffers, scratch)
    for column in _columns(sizes, chunk):
        _start(space, sizes, floats(buffers[7]), column)
        _state_before(space, sizes, 0)[0] = splat(1.0)
        for number in range(sizes.n_steps - 1):
            _apply(space, number, _state_before(space, sizes, number), _state_before(space, sizes, number + 1))
        d_new, d_old = _state(space, sizes, 0), _state(space, sizes, 1)
        read_columns(space.picked, floats(buffers[8]), sizes.n_picks, sizes.batch, column)
        clear(d_new, sizes.size)
        clear(space.angles, sizes.n_angles)
        for pick in range(sizes.n_picks):
            d_new[space.picks[pick]] += space.picked[pick]
        for number in range(sizes.n_steps - 1, -1, -1):
            _pull_back(space, number, _state_before(space, sizes, number), d_new, d_old)
            d_new, d_old = d_old, d_new
            if number > 0 and number % sizes.segment_length == 0:  # run the segment before this one again
                for again in range(number - sizes.segment_length, number - 1):
                    _apply(space, again, _state_before(space, sizes, again), _state_before(space, sizes, again + 1))
        write_columns(floats(buffers[9]), space.angles, sizes.n_angles, sizes.batch, column)

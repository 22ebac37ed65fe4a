"""The CPU kernel for the steps of `stages`, with one circuit in each SIMD lane.

Its arguments are the stages, the steps, each term's slot, each permutation's targets and sources, the coefficients to
pick, the terms' scales and constant maps, the permutations' factors, and the angles.
"""

from typing import NamedTuple

from ketformer.engine.density import passes
from ketformer.engine.density.passes import MAP_SIZE, N_PAIRS
from ketformer.engine.density.stages import Stage
from ketformer.engine.density.tables import Step
from ketformer.engine.native.functions import sin_cos
from ketformer.engine.native.memory import Pointer, floats, inlined, integers, kernel, next_subset, region, skip
from ketformer.engine.native.simd import LANES, clear, splat
from ketformer.engine.native.strips import read_columns, write_columns
from ketformer.engine.native.sums import add_all

_STAGE_WIDTH, _STEP_WIDTH = len(Stage._fields), len(Step._fields)
_ANGLES = 8  # the last argument
_SUMS_SIZE = 2 * MAP_SIZE  # a map's gradient, as the two parts of a long sum
_TERM_SIZE = MAP_SIZE + 2  # the product of its step's terms so far, and its angle's sine and cosine
_SINE, _COSINE = MAP_SIZE, MAP_SIZE + 1


class Sizes(NamedTuple):
    size: int
    block_size: int
    n_blocks: int
    n_stages: int
    n_steps: int
    n_terms: int
    n_angles: int
    n_picks: int
    batch: int
    tiles_per_chunk: int
    segment_length: int


class _Workspace(NamedTuple):
    stages: Pointer
    steps: Pointer
    slots: Pointer
    offsets: Pointer
    picks: Pointer
    scales: Pointer
    constants: Pointer
    factors: Pointer
    angles: Pointer  # going backward, their gradient takes their place
    picked: Pointer
    d_maps: Pointer
    terms: Pointer
    blocks: Pointer
    states: Pointer


def scratch_size(sizes: Sizes, n_states: int) -> int:
    blocks = sizes.n_blocks * (_SUMS_SIZE + sizes.block_size)
    return sizes.n_angles + sizes.n_picks + _TERM_SIZE * sizes.n_terms + blocks + n_states * sizes.size


@inlined
def _open(h: Pointer, buffers: Pointer, scratch: Pointer) -> tuple[Sizes, _Workspace]:
    sizes = Sizes(h[0], h[1], h[2], h[3], h[4], h[5], h[6], h[7], h[8], h[9], h[10])
    at_maps = sizes.n_angles + sizes.n_picks
    at_terms = at_maps + _SUMS_SIZE * sizes.n_blocks
    at_blocks = at_terms + _TERM_SIZE * sizes.n_terms
    return sizes, _Workspace(
        integers(buffers[0]),
        integers(buffers[1]),
        integers(buffers[2]),
        integers(buffers[3]),
        integers(buffers[4]),
        floats(buffers[5]),
        floats(buffers[6]),
        floats(buffers[7]),
        region(scratch, 0, sizes.n_angles),
        region(scratch, sizes.n_angles, sizes.n_picks),
        region(scratch, at_maps, _SUMS_SIZE * sizes.n_blocks),
        region(scratch, at_terms, _TERM_SIZE * sizes.n_terms),
        region(scratch, at_blocks, sizes.n_blocks * sizes.block_size),
        skip(scratch, at_blocks + sizes.n_blocks * sizes.block_size),
    )


@inlined
def _stage(space: _Workspace, number: int) -> Stage:
    s = skip(space.stages, _STAGE_WIDTH * number)
    return Stage(s[0], s[1], s[2], s[3], s[4], s[5], s[6])


@inlined
def _step(space: _Workspace, number: int) -> Step:
    s = skip(space.steps, _STEP_WIDTH * number)
    return Step(s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7])


@inlined
def _state(space: _Workspace, sizes: Sizes, number: int) -> Pointer:
    return region(space.states, number * sizes.size, sizes.size)


@inlined
def _block(space: _Workspace, sizes: Sizes, number: int) -> Pointer:
    return region(space.blocks, number * sizes.block_size, sizes.block_size)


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
def _pull_back_terms(space: _Workspace, step: Step, d_map: Pointer) -> None:
    """Take the map's gradient back through its terms, and add to the gradients of their angles."""
    for term in range(step.end - 1, step.first, -1):
        own, c = skip(space.terms, _TERM_SIZE * term), skip(space.constants, MAP_SIZE * term)
        sine, cosine, gradient = own[_SINE], own[_COSINE], splat(0.0)
        for column in range(4):
            d, before = skip(d_map, column), skip(own, column - _TERM_SIZE)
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
def _apply(space: _Workspace, number: int, outer: int, old: Pointer, new: Pointer) -> None:
    step = _step(space, number)
    if step.is_pair:
        targets, factors = skip(space.offsets, 2 * N_PAIRS * step.first), skip(space.factors, N_PAIRS * step.first)
        passes.permute(step, outer, targets, skip(targets, N_PAIRS), factors, old, new)
    else:
        passes.apply_map(step, skip(space.terms, _TERM_SIZE * (step.end - 1)), old, new)


@inlined
def _pull_back(
    space: _Workspace, number: int, outer: int, old: Pointer, d_new: Pointer, d_old: Pointer, d_map: Pointer
) -> None:
    step = _step(space, number)
    if step.is_pair:
        targets, factors = skip(space.offsets, 2 * N_PAIRS * step.first), skip(space.factors, N_PAIRS * step.first)
        passes.permute(step, outer, skip(targets, N_PAIRS), targets, factors, d_new, d_old)
        return
    passes.pull_back_map(step, skip(space.terms, _TERM_SIZE * (step.end - 1)), d_new, d_old)
    if step.end > step.first + 1:
        passes.add_map_gradient(step, old, d_new, d_map)


@kernel
def _run_stage(space: _Workspace, sizes: Sizes, number: int, old: Pointer, new: Pointer) -> None:
    """`old` and `new` may be the same state."""
    stage, base = _stage(space, number), 0
    while True:
        block, spare = _block(space, sizes, 0), _block(space, sizes, 1)
        passes.copy(skip(old, base), stage.old, block, stage.old_local)
        for step in range(stage.first, stage.end):
            _apply(space, step, base, block, spare)
            block, spare = spare, block
        passes.copy(block, stage.new_local, skip(new, base), stage.new)
        base = next_subset(base, stage.outer)
        if base == 0:
            return


@kernel
def _pull_back_stage(space: _Workspace, sizes: Sizes, number: int, old: Pointer, gradient: Pointer) -> None:
    """Run each block of the state `old` through the stage again, and then take its `gradient` back, in place."""
    stage, base = _stage(space, number), 0
    n_steps = stage.end - stage.first
    clear(space.d_maps, _SUMS_SIZE * n_steps)
    while True:
        passes.copy(skip(old, base), stage.old, _block(space, sizes, 2), stage.old_local)
        for k in range(n_steps - 1):
            _apply(space, stage.first + k, base, _block(space, sizes, 2 + k), _block(space, sizes, 3 + k))
        d_new, d_old = _block(space, sizes, 0), _block(space, sizes, 1)
        passes.copy(skip(gradient, base), stage.new, d_new, stage.new_local)
        for k in range(n_steps - 1, -1, -1):
            d_map = skip(space.d_maps, _SUMS_SIZE * k)
            _pull_back(space, stage.first + k, base, _block(space, sizes, 2 + k), d_new, d_old, d_map)
            d_new, d_old = d_old, d_new
        passes.copy(d_new, stage.old_local, skip(gradient, base), stage.old)
        base = next_subset(base, stage.outer)
        if base == 0:
            break
    for k in range(n_steps):
        d_map = skip(space.d_maps, _SUMS_SIZE * k)
        add_all(d_map, skip(d_map, MAP_SIZE), MAP_SIZE)
        _pull_back_terms(space, _step(space, stage.first + k), d_map)


@kernel
def forward(header: Pointer, buffers: Pointer, scratch: Pointer, chunk: int) -> None:
    """Gives the picked coefficients. It needs one state and two blocks."""
    sizes, space = _open(header, buffers, scratch)
    state = _state(space, sizes, 0)
    for column in _columns(sizes, chunk):
        _start(space, sizes, floats(buffers[_ANGLES]), column)
        state[0] = splat(1.0)  # the state of no wires
        for number in range(sizes.n_stages):
            _run_stage(space, sizes, number, state, state)
        for pick in range(sizes.n_picks):
            space.picked[pick] = state[space.picks[pick]]
        write_columns(floats(buffers[_ANGLES + 1]), space.picked, sizes.n_picks, sizes.batch, column)


@inlined
def _state_before(space: _Workspace, sizes: Sizes, number: int) -> Pointer:
    """Each segment's first state has a place of its own. All segments share the places of the others."""
    segment, within = number // sizes.segment_length, number % sizes.segment_length
    return _state(space, sizes, within if within else sizes.segment_length + segment)


@inlined
def _run_stages(space: _Workspace, sizes: Sizes, first: int, end: int) -> None:
    for number in range(first, end):
        _run_stage(space, sizes, number, _state_before(space, sizes, number), _state_before(space, sizes, number + 1))


@kernel
def backward(header: Pointer, buffers: Pointer, scratch: Pointer, chunk: int) -> None:
    """Also takes the picked coefficients' gradient, and gives the angles'.

    It needs a state for each segment and for each stage of a segment, and two blocks more than a stage has steps.
    """
    sizes, space = _open(header, buffers, scratch)
    gradient = _state(space, sizes, 0)
    for column in _columns(sizes, chunk):
        _start(space, sizes, floats(buffers[_ANGLES]), column)
        _state_before(space, sizes, 0)[0] = splat(1.0)
        _run_stages(space, sizes, 0, sizes.n_stages - 1)
        read_columns(space.picked, floats(buffers[_ANGLES + 1]), sizes.n_picks, sizes.batch, column)
        clear(gradient, sizes.size)
        clear(space.angles, sizes.n_angles)
        for pick in range(sizes.n_picks):
            gradient[space.picks[pick]] += space.picked[pick]
        for number in range(sizes.n_stages - 1, -1, -1):
            _pull_back_stage(space, sizes, number, _state_before(space, sizes, number), gradient)
            if number > 0 and number % sizes.segment_length == 0:  # run the segment before this one again
                _run_stages(space, sizes, number - sizes.segment_length, number - 1)
        write_columns(floats(buffers[_ANGLES + 2]), space.angles, sizes.n_angles, sizes.batch, column)

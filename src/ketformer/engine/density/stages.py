"""Group the steps of `tables` into stages, so that a large state passes through the cache once for many steps.

A stage's steps change only a few bits of a Pauli string's number. The coefficients that differ in those bits alone form
a block, which the kernel copies out of the state, takes through all of the stage's steps, and copies back. A CNOT never
changes its control's X bit, so a whole multiplexed rotation fits in one stage.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from ketformer.engine.density.tables import Step, Tables

_BLOCK_BITS = 8  # a block then fits in a core's first cache
_MOST_STEPS = 64  # the backward pass keeps a block for each step of a stage, and those fit in the second cache


class Stage(NamedTuple):
    """The steps from `first` to `end`. The rest are masks of the bits of a Pauli string's number.

    `outer` tells the blocks apart. `old` and `new` hold a block's coefficients that exist before and after the stage,
    as the state numbers them, and `old_local` and `new_local` hold the same as the block does.
    """

    first: int
    end: int
    outer: int
    old: int
    old_local: int
    new: int
    new_local: int


class Staged(NamedTuple):
    """The steps and the permutations' targets and sources are numbered within their stage's block.

    Only a two-wire step's `old_x` is the state's: its first wire's X bit, if that lies outside the block, and else 0.
    """

    stages: list[Stage]
    steps: list[Step]
    offsets: list[list[int]]
    block_size: int


def _digits(step: Step) -> int:
    return 3 * step.old_z | 3 * step.new_z


def _live_bits(step: Step) -> tuple[int, int]:
    """Those of the coefficients that exist before the step, and after it."""
    if step.is_pair:
        return step.free | _digits(step), step.free | _digits(step)
    return step.free | step.old_z | step.old_x, step.free | step.new_z | step.new_x


def _changed_bits(tables: Tables, step: Step) -> int:
    if not step.is_pair:
        return _digits(step)
    (targets, sources, *_), x_bit = tables.permutations[step.first], 2 * step.old_z
    changes_x = any((target ^ source) & x_bit for target, source in zip(targets, sources, strict=True))
    return _digits(step) if changes_x else _digits(step) & ~x_bit


def _runs(tables: Tables) -> Iterator[tuple[int, int, int]]:
    """The longest runs of steps that make a stage: each one's first step, its end, and the bits that it changes."""
    first, inner = 0, 0
    for number, step in enumerate(tables.steps):
        changed = _changed_bits(tables, step)
        if (inner | changed).bit_count() > _BLOCK_BITS or number - first == _MOST_STEPS:
            yield first, number, inner
            first, inner = number, 0
        inner |= changed
    yield first, len(tables.steps), inner


def _within(inner: int, numbers: Sequence[int]) -> list[int]:
    """Each number's bits that lie in `inner`, moved together."""
    bits = [bit for bit in range(inner.bit_length()) if inner >> bit & 1]
    return [sum((number >> bit & 1) << place for place, bit in enumerate(bits)) for number in numbers]


@lru_cache(maxsize=256)
def staged(tables: Tables) -> Staged:
    stages, steps, offsets = list[Stage](), list[Step](), list[list[int]]()
    for first, end, inner in _runs(tables):
        old, new = _live_bits(tables.steps[first])[0], _live_bits(tables.steps[end - 1])[1]
        old_local, new_local = _within(inner, (old, new))
        stages.append(Stage(first, end, old & ~inner, old & inner, old_local, new & inner, new_local))
        for step in tables.steps[first:end]:
            free, *strides = _within(inner, (step.free, step.old_z, step.old_x, step.new_z, step.new_x))
            local = Step(step.is_pair, free, step.first, step.end, *strides)
            steps.append(local._replace(old_x=2 * step.old_z & ~inner) if step.is_pair else local)
            if step.is_pair:
                permutation = tables.permutations[step.first]
                offsets.append(_within(inner, permutation.targets + permutation.sources))
    return Staged(stages, steps, offsets, min(4**tables.n_qubits, 2**_BLOCK_BITS))

"""Split a circuit on a large state into stages, each of which runs its gates on a few wires only.

A stage's wires span a tile, which fits in the cache. The other wires are passive: they tell the tiles apart, as the
circuits of a batch do. Some of them number the SIMD lanes, so a wire must leave the lanes before a gate can act on it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from ketformer.circuit import Gate, Slot
from ketformer.engine.qubits.blocks import distinct_blocks, relabelled
from ketformer.engine.qubits.plan import Block, Part, elementary_parts
from ketformer.engine.qubits.tables import CONSTANT, Tables, tabulate


class Stage(NamedTuple):
    """A bit is a place in the index of a stored amplitude. The lowest bits number the lanes."""

    tables: Tables
    tile_bits: list[int]  # where each bit of a tile's own index is stored
    outer_bits: list[int]  # those that number the tiles, without the wires that are still in |0>
    signed: list[tuple[int, int]]  # the tables' varying angles: an angle's source, and the bit whose Z is its sign
    exchanges: list[tuple[int, int]]  # after the gates, a lane's bit changes places with a bit of the tile's index


class Schedule(NamedTuple):
    stages: list[Stage]
    first_layout: list[int]  # the wire at each bit
    last_layout: list[int]


def _is_coupling(part: Part) -> bool:
    """With one wire passive, a ZZ rotation is a Z rotation of the other, whose sign depends on the tile and lane."""
    return isinstance(part, Gate) and part.name == "rzz"


def _mixed_wires(part: Part) -> tuple[int, ...]:
    """Those on which it is not diagonal."""
    return part.touched if isinstance(part, Block) else () if part.name in ("rz", "rzz") else part.wires


def _next_tile(parts: Sequence[Part], n_qubits: int, size: int) -> list[int]:
    """Follow the entangling gates as far as the tile allows, and fill it up with the wires that are needed next."""
    tile, blocked, rotated = set[int](), set[int](), set[int]()
    for part in parts:
        wires = set(part.touched)
        needed = wires & rotated if _is_coupling(part) else wires
        if len(wires) < 2:
            rotated |= wires
        elif wires & blocked or len(tile | needed) > size:
            blocked |= wires
        else:
            tile |= needed
    uses = [*tile, *(wire for part in parts for wire in _mixed_wires(part) if wire not in blocked)]
    uses += [*(wire for part in parts for wire in part.touched), *range(n_qubits)]
    return sorted(list(dict.fromkeys(uses))[:size])


def _split(parts: Sequence[Part], tile: set[int]) -> tuple[list[Part], list[Part]]:
    """The parts that can run on this tile, and the rest. Parts that are diagonal on their common wires commute."""
    now, later, touched_later, mixed_later = list[Part](), list[Part](), set[int](), set[int]()
    for part in parts:
        fits = not tile.isdisjoint(part.touched) if _is_coupling(part) else tile.issuperset(part.touched)
        if fits and mixed_later.isdisjoint(part.touched) and touched_later.isdisjoint(_mixed_wires(part)):
            now.append(part)
        else:
            later.append(part)
            touched_later.update(part.touched)
            mixed_later.update(_mixed_wires(part))
    return now, later


def _tiles(parts: Sequence[Part], n_qubits: int, size: int) -> Iterator[tuple[list[int], list[Part]]]:
    """There is at least one."""
    while True:
        tile = _next_tile(parts, n_qubits, size)
        now, parts = _split(parts, set(tile))
        yield tile, now
        if not parts:
            return


def _by_next_use(wires: Sequence[int], tiles: Sequence[list[int]]) -> list[int]:
    """The wire that can stay passive longest comes first."""
    return sorted(wires, key=lambda wire: -next((at for at, tile in enumerate(tiles) if wire in tile), len(tiles)))


def _on_tile(parts: Sequence[Part], tile: list[int], n_angles: int) -> tuple[list[Part], list[tuple[int, int]]]:
    """The parts on the tile's own wires. Signed angles get slots after `n_angles`: return their sources and wires."""
    local, signed = list[Part](), list[tuple[int, int]]()
    for part in parts:
        if isinstance(part, Block):
            local.append(replace(part, touched=tuple(map(tile.index, part.touched))))
            continue
        if passive := set(part.touched).difference(tile):
            source, scale = (
                (part.angle.index, part.angle.scale) if isinstance(part.angle, Slot) else (CONSTANT, part.angle)
            )
            part = Gate("rz", tuple(set(part.wires) - passive), Slot(n_angles + len(signed), scale or 0.0))
            (wire,) = passive
            signed.append((source, wire))
        local.append(relabelled(part, tile))
    return local, signed


def widest(parts: Sequence[Part]) -> int:
    """The fewest wires that a tile may have."""
    return max((len(part.touched) for part in parts), default=0)


@lru_cache(maxsize=64)
def schedule(
    n_qubits: int, parts: tuple[Part, ...], n_angles: int, from_zero: bool, n_tile_wires: int, n_lane_wires: int
) -> Schedule:
    """The tables read the circuit's angles in their own order, and then the blocks' matrices."""
    tiles, runs = zip(*_tiles(list(elementary_parts(parts)), n_qubits, n_tile_wires), strict=True)
    lanes = _by_next_use(range(n_qubits - 1, -1, -1), tiles)[:n_lane_wires]
    layout = lanes + [wire for wire in reversed(range(n_qubits)) if wire not in lanes]
    first_layout, stages, blocks = list(layout), [], tuple(distinct_blocks(parts))
    asleep = set(range(n_qubits) if from_zero else ())
    for number, (tile, run) in enumerate(zip(tiles, runs, strict=True)):
        local, signed = _on_tile(run, tile, n_angles)
        varies = (False,) * n_angles + (True,) * len(signed)
        tile_asleep = frozenset(map(tile.index, asleep.intersection(tile)))
        stage = Stage(
            tabulate(n_tile_wires, tuple(local), varies, tile_asleep, blocks),
            tile_bits=[layout.index(wire) for wire in reversed(tile)],
            outer_bits=[bit for bit in range(n_lane_wires, n_qubits) if layout[bit] not in asleep.union(tile)],
            signed=[(source, layout.index(wire)) for source, wire in signed],
            exchanges=[],
        )
        later = tiles[number + 1 :]
        leaving = [lane for lane in range(n_lane_wires) if later and layout[lane] in later[0]]
        for lane, wire in zip(leaving, _by_next_use(tile, later), strict=False):
            stage.exchanges.append((lane, tile[::-1].index(wire)))
            layout[layout.index(wire)], layout[lane] = layout[lane], wire
        stages.append(stage)
        asleep -= {wire for part in run for wire in part.touched}
    return Schedule(stages, first_layout, layout)

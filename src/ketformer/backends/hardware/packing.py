"""Run copies of a small routed circuit side by side, on a chip's good qubits and with idle ones between them."""

import math
from collections import Counter
from itertools import islice
from typing import Any

from ketformer.backends.hardware.translation import import_extra, register_name

Region = dict[int, int]  # from the qubits of the routed circuit to those of one copy
Operations = Counter[tuple[str, tuple[int, ...]]]

_LEAST_FIDELITY = 0.85  # of a copy, as a share of the first one's
_MOST_CANDIDATES = 20_000  # places to weigh for one connected part of a circuit


def operations(circuit: Any) -> Operations:
    """How often each gate or measurement acts on each tuple of qubits."""
    return Counter(
        (step.name, tuple(circuit.find_bit(qubit).index for qubit in step.qubits))
        for step in circuit.data
        if step.name != "barrier"
    )


def fidelity(counted: Operations, region: Region, target: Any) -> float:
    """The probability of no error in any operation, by the device's calibration. It is 0 if one is not offered."""
    product = 1.0
    for (name, qubits), times in counted.items():
        moved = tuple(region[qubit] for qubit in qubits)
        if not target.instruction_supported(name, moved):
            return 0.0
        product *= (1 - (getattr(target[name].get(moved), "error", None) or 0)) ** times
    return product


def _candidates(part: set[int], counted: Operations, chip: Any, target: Any) -> list[Region]:
    """Where a connected part of a circuit fits, best first."""
    rustworkx, qubits = import_extra("rustworkx"), sorted(part)
    own = Counter({(name, on): times for (name, on), times in counted.items() if on[0] in part})
    pattern = rustworkx.PyGraph(multigraph=False)
    pattern.add_nodes_from(qubits)
    pattern.add_edges_from_no_data([tuple(map(qubits.index, on)) for _, on in own if len(on) == 2])
    matches = rustworkx.vf2_mapping(chip, pattern, subgraph=True, induced=False, id_order=False, call_limit=10**7)
    found = ({qubits[node]: place for place, node in match.items()} for match in islice(matches, _MOST_CANDIDATES))
    return sorted(found, key=lambda region: -fidelity(own, region, target))


def _connected_parts(counted: Operations) -> list[set[int]]:
    parts = list[set[int]]()
    for _, qubits in counted:
        touching = [part for part in parts if part & set(qubits)]
        parts = [part for part in parts if part not in touching] + [set(qubits).union(*touching)]
    return sorted(parts, key=len, reverse=True)


def regions(counted: Operations, target: Any) -> list[Region]:
    """The transpiler's own choice, and then, greedily, the best regions that touch no earlier one."""
    chosen = [{qubit: qubit for _, qubits in counted for qubit in qubits}]
    if (couplings := target.build_coupling_map()) is None:  # every qubit neighbours every other
        return chosen
    chip = couplings.graph.to_undirected(multigraph=False)
    least = _LEAST_FIDELITY * fidelity(counted, chosen[0], target)
    candidates = [_candidates(part, counted, chip, target) for part in _connected_parts(counted)]
    blocked = set[int]()
    while True:
        blocked |= {near for qubit in chosen[-1].values() for near in (qubit, *chip.neighbors(qubit))}
        region = Region()
        for places in candidates:
            taken = blocked | set(region.values())
            region |= next((place for place in places if taken.isdisjoint(place.values())), {})
        if len(region) < len(chosen[0]) or fidelity(counted, region, target) <= least:
            return chosen
        chosen.append(region)


def side_by_side(circuit: Any, places: list[Region], n_angles: int) -> Any:
    """Each copy has a register of its own, and the next `n_angles` parameters."""
    qiskit = import_extra()
    angles = qiskit.circuit.ParameterVector("angle", n_angles * len(places))
    packed = qiskit.QuantumCircuit(qiskit.QuantumRegister(circuit.num_qubits, "q"))
    for number, region in enumerate(places):
        register = qiskit.ClassicalRegister(circuit.num_clbits, register_name(number))
        packed.add_register(register)
        own = circuit.assign_parameters({old: angles[number * n_angles + old.index] for old in circuit.parameters})
        for step in own.data:
            qubits = [own.find_bit(qubit).index for qubit in step.qubits]
            if moved := [region[qubit] for qubit in qubits if qubit in region]:  # a barrier may span idle qubits
                operation = qiskit.circuit.Barrier(len(moved)) if step.name == "barrier" else step.operation
                packed.append(operation, moved, [register[own.find_bit(bit).index] for bit in step.clbits], copy=False)
    return packed


def even_copies(n_circuits: int, n_regions: int) -> int:
    """The fewest copies that need no more runs than all regions would, so that the worst regions stay unused."""
    return math.ceil(n_circuits / math.ceil(n_circuits / n_regions))

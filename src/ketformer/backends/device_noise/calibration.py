"""What a device reports of itself, as plain data: enough to route circuits for it and to know their errors."""

import math
from functools import cached_property
from typing import Any, NamedTuple, Self

from ketformer.backends.hardware.translation import import_extra

Qubits = tuple[int, ...] | None  # None where an instruction runs on any qubits


class Qubit(NamedTuple):
    """Times are in seconds, and None where unknown."""

    t1: float | None
    t2: float | None
    reads_one_for_zero: float | None
    reads_zero_for_one: float | None


class Quality(NamedTuple):
    error: float | None = None  # one minus the average gate fidelity
    duration: float | None = None


def _checked(value: Any, name: str, highest: float = math.inf) -> float | None:
    if value is not None and not (isinstance(value, int | float) and 0 <= value <= highest):
        raise ValueError(f"a {name} must be from 0 to {highest}, but got {value!r}")
    return value


def _number(owner: Any, name: str) -> float | None:
    value = getattr(owner, name, None)
    return float(value) if value is not None and math.isfinite(value) else None


def describe(device: Any) -> dict[str, Any]:
    """Data for `json.dumps`, from a Qiskit `BackendV2` or its `Target`."""
    target = getattr(device, "target", device)
    if not isinstance(target, import_extra("qiskit.transpiler").Target) or not target.num_qubits:
        raise TypeError(f"Expected a Qiskit BackendV2, such as FakeKingston(), but got {device!r}.")

    def qubit(number: int) -> list[float | None]:
        times = target.qubit_properties[number] if target.qubit_properties else None
        readout = target.get("measure", {}).get((number,))
        names = ["prob_meas1_prep0", "prob_meas0_prep1"] if hasattr(readout, "prob_meas0_prep1") else ["error"] * 2
        return [_number(times, "t1"), _number(times, "t2"), *(_number(readout, name) for name in names)]

    def qualities(name: str) -> list[list[Any]]:
        places = target[name].items()
        return [[own and list(own), _number(found, "error"), _number(found, "duration")] for own, found in places]

    return {
        "name": getattr(device, "name", None) or "device",
        "qubits": [qubit(number) for number in range(target.num_qubits)],
        "instructions": {name: qualities(name) for name in target},
    }


class Calibration:
    def __init__(self, name: str, qubits: list[Qubit], instructions: dict[str, dict[Qubits, Quality]]) -> None:
        self.name, self.qubits, self.instructions = name, qubits, instructions

    @classmethod
    def from_data(cls, data: Any) -> Self:
        """Check and read what `describe` gave. This needs no Qiskit."""

        def qubit(t1: Any, t2: Any, *readout: Any) -> Qubit:
            times = (_checked(time, "relaxation time") for time in (t1, t2))
            return Qubit(*times, *(_checked(error, "readout error", 1) for error in readout))

        def place(qubits: Any) -> Qubits:
            if qubits is not None and not all(type(own) is int and 0 <= own < len(data["qubits"]) for own in qubits):
                raise ValueError(f"it has no qubits {qubits!r}")
            return None if qubits is None else tuple(qubits)

        def qualities(rows: Any) -> dict[Qubits, Quality]:
            return {
                place(own): Quality(_checked(error, "gate error"), _checked(time, "duration"))
                for own, error, time in rows
            }

        try:
            instructions = {name: qualities(rows) for name, rows in data["instructions"].items()}
            return cls(str(data["name"]), [qubit(*row) for row in data["qubits"]], instructions)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise ValueError(f"The device's calibration is not valid: {error}.") from error

    def quality(self, name: str, qubits: tuple[int, ...]) -> Quality:
        places = self.instructions.get(name, {})
        return places.get(qubits) or places.get(None) or Quality()

    @cached_property
    def target(self) -> Any:
        """Instructions that Qiskit does not know stay as placeholders, since their errors sway its choice of qubits."""
        qiskit, transpiler = import_extra(), import_extra("qiskit.transpiler")
        known = import_extra("qiskit.circuit.library").get_standard_gate_name_mapping()
        target = transpiler.Target(num_qubits=len(self.qubits))
        for name, places in self.instructions.items():
            first = next(iter(places), None)
            if operation := known.get(name) or (first and qiskit.circuit.Instruction(name, len(first), 0, [])):
                properties = {own: transpiler.InstructionProperties(**found._asdict()) for own, found in places.items()}
                target.add_instruction(operation, properties)
        return target

"""OpenQASM 2 and 3, which Qiskit parses."""

import re
from collections.abc import Sequence
from typing import Any

from ketformer.circuit.extras import import_extra
from ketformer.circuit.importers.qiskit import imported, listed_features, vector_indices
from ketformer.circuit.parametric import ParametricCircuit

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)


def from_qasm(text: str, features: str | Sequence[str] = "x") -> ParametricCircuit:
    """Import a program in OpenQASM 2 or 3. Its qubits become wires in the order of their declarations.

    Args:
        features: the name that the features share: "x" selects the inputs `x0`, `x_0` or, as Qiskit writes them,
            `_x_0_`, and so on. Or a list of inputs. The other inputs are the weights, in the order of declaration.
    """
    if not isinstance(text, str):
        raise ValueError(f"Expected the text of an OpenQASM program, but got a {type(text).__name__}.")
    code = _COMMENT.sub(" ", text)
    if not code.strip():
        raise ValueError("Cannot read this OpenQASM program: it is empty.")
    circuit = _version_2(text, code) if re.match(r"\s*OPENQASM\s+2", code) else _version_3(text)
    names = re.findall(r"\binput\b[^;]*?(\w+)\s*;", code)  # Qiskit lists parameters in alphabetical order
    if isinstance(features, str):
        return imported(circuit, vector_indices(names, rf"_?{re.escape(features)}_?(\d+)_?"), names)
    return imported(circuit, listed_features(features, names), names)


def _version_2(text: str, code: str) -> Any:
    """Qiskit's exporter uses more gates than the standard's qelib1.inc has. No other file is read."""
    qasm2, defined = import_extra("qiskit.qasm2", "qiskit"), set(re.findall(r"\bgate\s+(\w+)", code))
    extended = [gate for gate in qasm2.LEGACY_CUSTOM_INSTRUCTIONS if gate.name not in defined]
    try:
        return qasm2.loads(
            text, include_path=(), custom_instructions=extended, custom_classical=qasm2.LEGACY_CUSTOM_CLASSICAL
        )
    except qasm2.QASM2Error as error:
        raise ValueError(f"Cannot read this OpenQASM 2 program: {error.message}") from error


def _version_3(text: str) -> Any:
    converter, parser = import_extra("qiskit_qasm3_import", "qiskit"), import_extra("openqasm3.parser", "qiskit")
    try:
        return converter.parse(text)
    except (converter.ConversionError, parser.QASM3ParsingError) as error:
        raise ValueError(f"Cannot read this OpenQASM 3 program: {str(error) or 'its syntax is not valid'}") from error

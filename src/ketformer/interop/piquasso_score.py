"""A trained photonic score circuit, as a Piquasso program. This file needs only Piquasso.

`python FILE.py CIRCUIT.json` prints the scores of the tokens stored with the circuit.
"""

import json
import math
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import piquasso as pq


def score_program(circuit: dict[str, Any], query: Sequence[float], key: Sequence[float]) -> pq.Program:
    """The score is the probability that no mode's threshold detector clicks after this program."""
    with pq.Program() as program:
        pq.Q() | pq.Vacuum()
        for sign, token in ((1, query), (-1, key)):
            for mode, value in enumerate(token):
                amplitude = sign * circuit["gain"] * float(value) / math.sqrt(2)
                pq.Q(mode) | pq.Displacement(r=abs(amplitude), phi=0.0 if amplitude >= 0 else math.pi)
        for top, theta, phi in circuit["beamsplitters"]:
            pq.Q(top, top + 1) | pq.Beamsplitter(theta=theta, phi=phi)
        for mode, transmission in enumerate(circuit["transmission"]):
            pq.Q(mode) | pq.Attenuator(theta=math.acos(math.sqrt(transmission)))
    return program


def no_click(program: pq.Program, n_modes: int) -> float:
    state = pq.GaussianSimulator(d=n_modes).execute(program).state
    return float(state.get_particle_detection_probability([0] * n_modes))


if __name__ == "__main__":
    stored = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    for queries, keys in zip(stored["queries"], stored["keys"], strict=True):
        print(json.dumps([[no_click(score_program(stored, x, y), len(x)) for y in keys] for x in queries]))

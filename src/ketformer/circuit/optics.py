"""Linear optics as data: a mesh of beamsplitters, and the circuit that scores two tokens with one."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float


@dataclass(frozen=True)
class Mesh:
    """A brick wall: columns alternate between the pairs (0, 1), (2, 3), ... and (1, 2), (3, 4), ...

    A beamsplitter maps its two modes' amplitudes by [[cos t, -exp(-i f) sin t], [exp(i f) sin t, cos t]].
    """

    n_modes: int
    n_columns: int

    @cached_property
    def beamsplitters(self) -> tuple[tuple[int, int], ...]:
        """Each one's column and upper mode, in the order they act."""
        return tuple(
            (column, top) for column in range(self.n_columns) for top in range(column % 2, self.n_modes - 1, 2)
        )


class ScoreCircuit(NamedTuple):
    """Scores tokens x and y by the probability that no detector clicks. Leading axes stand for several circuits.

    The vacuum is displaced by gain x / sqrt(2) and back by gain y / sqrt(2). The light then crosses the mesh and an
    attenuator on each mode. Without unequal attenuators the mesh could not matter, since it conserves photons.
    """

    mesh: Mesh
    theta: Float[Array, "*shape beamsplitters"]
    phi: Float[Array, "*shape beamsplitters"]
    transmission: Float[Array, "*shape modes"]
    gain: Float[Array, "*shape"]

    def pick(self, *index: int) -> "ScoreCircuit":
        """One of the circuits, such as one head's."""
        return ScoreCircuit(self.mesh, *(jnp.asarray(np.asarray(array)[index]) for array in self[1:]))

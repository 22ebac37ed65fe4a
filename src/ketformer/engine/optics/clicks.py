"""Click detection."""

from jaxtyping import Array, Float

from ketformer.circuit.optics import ScoreCircuit
from ketformer.engine.dense import product
from ketformer.engine.optics.mesh import transfer


def metric(circuit: ScoreCircuit) -> Float[Array, "*shape modes modes"]:
    """The matrix G for which tokens that differ by d give no click with the probability exp(-d^T G d / 2).

    Mode k holds a Poisson number of photons with the mean transmission_k |(U gain d)_k|^2 / 2.
    """
    rows = transfer(circuit.mesh, circuit.theta, circuit.phi)
    weights = (circuit.transmission * circuit.gain[..., None] ** 2)[..., None, None]
    left, right = (part.reshape(*part.shape[:-3], -1, circuit.mesh.n_modes) for part in (rows * weights, rows))
    return product(left.mT, right)

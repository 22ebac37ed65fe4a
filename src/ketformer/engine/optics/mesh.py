"""A mesh's transfer matrix, from the CPU kernel or from XLA."""

import math
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from ketformer.circuit.optics import Mesh
from ketformer.engine.native import runs_kernels
from ketformer.engine.native.gradients import with_backward


def _on_xla(mesh: Mesh, theta: Float[Array, "count beamsplitters"], phi: Array) -> Float[Array, "count modes 2 modes"]:
    """Each column mixes a row with the one below or above it."""
    columns, tops = np.array(mesh.beamsplitters, int).reshape(-1, 2).T
    cosine, sine = jnp.cos(theta).T, (jnp.sin(theta) * lax.complex(jnp.cos(phi), jnp.sin(phi))).T
    blank = jnp.zeros((mesh.n_columns, mesh.n_modes, len(theta)), sine.dtype)
    own = (blank + 1).at[columns, tops].set(cosine).at[columns, tops + 1].set(cosine)
    below, above = blank.at[columns, tops].set(-sine.conj()), blank.at[columns, tops + 1].set(sine)

    def cross(matrix: Array, column: tuple[Array, ...]) -> tuple[Array, None]:
        own, below, above = (part[:, None] for part in column)
        return own * matrix + below * jnp.roll(matrix, -1, 0) + above * jnp.roll(matrix, 1, 0), None

    identity = jnp.eye(mesh.n_modes, dtype=sine.dtype)[..., None] + jnp.zeros(len(theta), sine.dtype)
    matrix = jnp.moveaxis(lax.scan(cross, identity, (own, below, above))[0], -1, 0)
    return jnp.stack([matrix.real, matrix.imag], 2)


@partial(jax.jit, static_argnums=0)
def transfer(
    mesh: Mesh, theta: Float[Array, "*shape beamsplitters"], phi: Float[Array, "*shape beamsplitters"]
) -> Float[Array, "*shape modes 2 modes"]:
    """U, with each row's real and imaginary parts apart."""
    shape, count = theta.shape[:-1], len(mesh.beamsplitters)
    if not theta.shape == phi.shape == (*shape, count):
        raise ValueError(f"The mesh has {count} beamsplitters, but got angles of {theta.shape} and {phi.shape}.")
    theta, phi = (angles.reshape(math.prod(shape), count) for angles in (theta, phi))
    if runs_kernels(theta, phi) and theta.size:
        from ketformer.engine.optics import kernel

        passes = partial(kernel.matrices, mesh), partial(kernel.gradients, mesh)
        matrices = with_backward(*passes, theta, phi, plain=partial(_on_xla, mesh))
    else:
        matrices = _on_xla(mesh, theta, phi)
    return matrices.reshape(*shape, mesh.n_modes, 2, mesh.n_modes)

"""Initial weights."""

import itertools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray


class Initial:
    """A stream of initial weights from one key. NumPy draws them, as JAX would compile a sampler for each shape."""

    def __init__(self, key: PRNGKeyArray | int) -> None:
        key = jax.random.key(key) if isinstance(key, int | np.integer) else key  # so that PyTorch's users need no JAX
        self._seed = key if key.dtype == np.uint32 else jax.random.key_data(key)
        self._counter = itertools.count()
        self._dtype = jnp.result_type(float)

    @classmethod
    def of(cls, key: "PRNGKeyArray | int | Initial") -> "Initial":
        """Let a layer take a key of its own, or continue its parent's stream."""
        return key if isinstance(key, Initial) else cls(key)

    def normal(self, *shape: int, mean: float = 0.0, std: float = 1.0) -> Array:
        return self._drawn(shape, lambda generator: generator.normal(mean, std, shape))

    def uniform(self, *shape: int, low: float = 0.0, high: float = 1.0) -> Array:
        return self._drawn(shape, lambda generator: generator.uniform(low, high, shape))

    def constant(self, value: float, *shape: int) -> Array:
        return self.normal(*shape, mean=value, std=0.0)

    def _drawn(self, shape: tuple[int, ...], sample: Callable[[np.random.Generator], np.ndarray]) -> Array:
        position = next(self._counter)

        def draw(seed: Array) -> np.ndarray:
            return sample(np.random.default_rng([*np.asarray(seed).tolist(), position])).astype(self._dtype)

        if isinstance(self._seed, jax.core.Tracer):
            result = jax.ShapeDtypeStruct(shape, self._dtype)
            return jax.pure_callback(draw, result, self._seed, vmap_method="sequential")
        return jax.device_put(draw(self._seed))

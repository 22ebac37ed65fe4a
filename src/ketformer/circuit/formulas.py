"""Expressions as a flat list of steps: data that can be hashed, stored and checked, and that JAX differentiates."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ketformer.circuit.expressions import BINARY, UNARY, Expression, Value

Step = tuple[Any, ...]  # ("feature", index), ("weight", index), ("constant", number), or (operation, *earlier steps)
_LEAVES = ("feature", "weight", "constant")


def is_index(number: Any, limit: float = math.inf) -> bool:
    return type(number) is int and 0 <= number < limit


def is_number(number: Any) -> bool:
    return type(number) in (int, float) and math.isfinite(number)


@dataclass(frozen=True)
class Formula:
    """Functions of `n_features` features and `n_weights` weights. Each step computes one number."""

    n_features: int
    n_weights: int
    steps: tuple[Step, ...]

    def __post_init__(self) -> None:
        if not (is_index(self.n_features) and is_index(self.n_weights)):
            raise ValueError(f"Expected counts of features and weights, but got {self.n_features}, {self.n_weights}.")
        limits = {"feature": self.n_features, "weight": self.n_weights}
        for position, (operation, *operands) in enumerate(self.steps):
            if operation == "constant":
                is_valid = len(operands) == 1 and is_number(operands[0])
            else:
                count = 2 if operation in BINARY else 1 if operation in UNARY or operation in limits else None
                is_valid = len(operands) == count or (operation == "add" and len(operands) > 1)
                is_valid &= all(is_index(operand, limits.get(operation, position)) for operand in operands)
            if not is_valid:
                raise ValueError(f"Step {position} of the angles' formula is not valid: {self.steps[position]}.")

    @classmethod
    def of(cls, values: Sequence[Value], n_features: int, n_weights: int) -> tuple["Formula", list[int]]:
        """The formula that computes `values`, and the step of each. Equal expressions share a step."""
        steps, found = dict[Step, int](), dict[int, int]()

        def step_of(value: Value) -> int:
            if isinstance(value, Expression):
                return found[id(value)]
            return steps.setdefault(("constant", float(value)), len(steps))

        pending = [value for value in reversed(values) if isinstance(value, Expression)]
        while pending:  # depth first, without recursion, since expressions may be deep
            node = pending[-1]
            if new := [part for part in node.operands if isinstance(part, Expression) and id(part) not in found]:
                pending += reversed(new)
                continue
            operands = node.operands if node.operation in _LEAVES else tuple(map(step_of, node.operands))
            found[id(pending.pop())] = steps.setdefault((node.operation, *operands), len(steps))
        outputs = [step_of(value) for value in values]
        return cls(n_features, n_weights, tuple(steps)), outputs

    @cached_property
    def reads_features(self) -> tuple[bool, ...]:
        flags = list[bool]()
        for operation, *operands in self.steps:
            flags.append(operation == "feature" if operation in _LEAVES else any(flags[step] for step in operands))
        return tuple(flags)

    @cached_property
    def _groups(self) -> list[list[int]]:
        """Steps that do the same thing at the same depth, and so run as one array operation."""
        depths, groups = list[int](), defaultdict[tuple, list[int]](list)
        for position, (operation, *operands) in enumerate(self.steps):
            depths.append(0 if operation in _LEAVES else 1 + max(depths[step] for step in operands))
            if depths[-1]:
                groups[depths[-1], operation, len(operands), self.reads_features[position]].append(position)
        return [groups[key] for key in sorted(groups)]

    def evaluate(
        self, features: Float[Array, "... features"], weights: Float[Array, "... weights"], *outputs: Sequence[int]
    ) -> list[Float[Array, "... _"]]:
        """For each list of steps in `outputs`, their values. What reads no feature keeps the weights' leading axes."""
        dtype = jnp.result_type(float, features, weights)
        constants = [step[1] if step[0] == "constant" else 0 for step in self.steps]
        arrays: list[Any] = [features.astype(dtype), weights.astype(dtype), np.array(constants, dtype)]
        places = {  # of each step's value, as (array, column)
            position: (_LEAVES.index(step[0]), position if step[0] == "constant" else step[1])
            for position, step in enumerate(self.steps)
            if step[0] in _LEAVES
        }

        def values(steps: Sequence[int]) -> Array:
            return _gathered(arrays, [places[step] for step in steps]) if steps else jnp.zeros(0, dtype)

        for group in self._groups:
            (operation, *_), *operands = zip(*(self.steps[step] for step in group), strict=True)
            if operation == "add" and len(operands) > 2:
                terms = values([step for column in operands for step in column])
                result = terms.reshape(*terms.shape[:-1], len(operands), len(group)).sum(-2)
            else:
                result = getattr(jnp, operation)(*map(values, operands))
            places |= {step: (len(arrays), column) for column, step in enumerate(group)}
            arrays.append(result)
        return [jnp.asarray(values(steps)) for steps in outputs]


def _gathered(arrays: Sequence[Array], places: Sequence[tuple[int, int]]) -> Array:
    """The columns at `places`, side by side."""
    used = {number: arrays[number] for number in sorted({number for number, _ in places})}
    joined, *others = used.values()
    if others:
        batch = jnp.broadcast_shapes(*(array.shape[:-1] for array in used.values()))
        joined = jnp.concatenate([jnp.broadcast_to(array, (*batch, array.shape[-1])) for array in used.values()], -1)
    starts = dict(zip(used, accumulate((array.shape[-1] for array in used.values()), initial=0), strict=False))
    columns = np.array([starts[number] + column for number, column in places])
    if np.all(np.diff(columns) == 1):  # a slice's gradient is cheaper than a gather's
        return joined[..., columns[0] : columns[-1] + 1]
    return joined[..., columns]

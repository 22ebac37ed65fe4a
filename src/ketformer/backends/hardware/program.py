"""A JAX function that samples, split into rounds of experiments and the classical arithmetic between them.

Tracing shows every experiment before any job is sent, and which ones wait for the outcomes of others. The arithmetic
is compiled as one function, from all outcomes to all angles and the output, and runs again after each round. So jobs
are sent between compiled calls, never from inside one, and errors and Ctrl-C arrive as they are.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

import equinox as eqx
import jax
import numpy as np
from jax.extend.core import Jaxpr, JaxprEqn, Var, jaxpr_as_fun, jaxprs_in_params

from ketformer.backends.hardware.operation import SAMPLE
from ketformer.backends.lowering import Experiment
from ketformer.engine.forks import refuse_forked_process
from ketformer.engine.free_memory import require_memory

Rounds = list[tuple[int, list[Experiment]]]  # how often each runs, and its experiments with shapes for angles


def _experiment(step: JaxprEqn, angles: Iterable[Any]) -> Experiment:
    return replace(step.params["layout"], angles=tuple(angles))


def _outlined(step: JaxprEqn) -> Experiment:
    return _experiment(step, (block.aval for block in step.invars))


def _one_by_one(jaxpr: Jaxpr, times: int = 1) -> Iterator[tuple[int, list[Experiment]]]:
    for step in jaxpr.eqns:
        if step.primitive is SAMPLE:
            yield times, [_outlined(step)]
        for inner in jaxprs_in_params(step.params):
            yield from _one_by_one(inner, times * step.params.get("length", 1))  # a scan has a length


def _in_rounds(jaxpr: Jaxpr) -> list[list[JaxprEqn]]:
    """Each experiment goes into the first round by which its angles are known."""
    known_after, rounds = dict[Var, int](), defaultdict[int, list[JaxprEqn]](list)
    for step in jaxpr.eqns:
        wait = max((known_after.get(value, 0) for value in step.invars if isinstance(value, Var)), default=0)
        if step.primitive is SAMPLE:
            rounds[wait].append(step)
        known_after |= dict.fromkeys(step.outvars, wait + (step.primitive is SAMPLE))
    return [rounds[number] for number in sorted(rounds)]


class Program:
    """`function`, traced for arguments of one structure."""

    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self._function = function
        self._traced, self._shapes, self._static = eqx.filter_make_jaxpr(function)(*arguments)
        self._steps = _in_rounds(self._traced.jaxpr)
        self._all_steps = [step for together in self._steps for step in together]
        singles = list(_one_by_one(self._traced.jaxpr))
        self._is_nested = len(singles) > len(self._all_steps)  # it samples inside a loop or an inner `jit`
        self.rounds: Rounds = singles if self._is_nested else [(1, [*map(_outlined, own)]) for own in self._steps]

    def __call__(self, *arguments: Any) -> Any:
        if self._is_nested:
            with jax.disable_jit():
                return self._function(*arguments)
        inputs: list[Any] = [block for step in self._all_steps for block in step.invars]
        outputs: list[Any] = [step.outvars[0] for step in self._all_steps]
        n_values = sum(value.aval.size for value in inputs + outputs)
        require_memory(24 * n_values, "The angles and counts of these circuits", "Pass fewer samples at a time.")
        arrays = list(filter(eqx.is_array, jax.tree.leaves(arguments)))
        shares = {value: np.zeros(value.aval.shape, value.aval.dtype) for value in outputs}
        for together in self._steps:
            blocks = iter(self._arithmetic(*arrays, *shares.values()))
            angles = {step.outvars[0]: [next(blocks) for _ in step.invars] for step in self._all_steps}
            experiments = [_experiment(step, map(np.asarray, angles[step.outvars[0]])) for step in together]
            measured = together[0].params["executor"].connection.run(experiments)
            for step, own in zip(together, measured, strict=True):
                shares[step.outvars[0]] = own.astype(shares[step.outvars[0]].dtype)
        results = self._arithmetic(*arrays, *shares.values())[len(inputs) :]
        return eqx.combine(jax.tree.unflatten(jax.tree.structure(self._shapes), results), self._static)

    @cached_property
    def _arithmetic(self) -> Callable[..., list[jax.Array]]:
        jaxpr, steps = self._traced.jaxpr, self._all_steps
        classical = jaxpr.replace(
            eqns=[step for step in jaxpr.eqns if step.primitive is not SAMPLE],
            invars=[*jaxpr.invars, *(step.outvars[0] for step in steps)],
            outvars=[*(block for step in steps for block in step.invars), *jaxpr.outvars],
        )
        return jax.jit(jaxpr_as_fun(self._traced.replace(jaxpr=classical)))


@lru_cache(maxsize=32)
def _program(function: Callable[..., Any], structure: Any, leaves: tuple[Any, ...], x64: bool) -> Program:
    return Program(function, jax.tree.unflatten(structure, leaves))


def program_for(function: Callable[..., Any], *arguments: Any) -> Program:
    """`arguments` are pytrees, whose arrays may be `ShapeDtypeStruct`s. Their other leaves are static."""
    refuse_forked_process()
    leaves, structure = jax.tree.flatten(arguments)
    outline = tuple(
        jax.ShapeDtypeStruct(leaf.shape, jax.dtypes.canonicalize_dtype(leaf.dtype, allow_extended_dtype=True))
        if eqx.is_array(leaf)
        else leaf
        for leaf in leaves
    )
    return _program(function, structure, outline, jax.enable_x64.value)

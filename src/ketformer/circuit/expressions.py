"""Symbolic angles, which the importers build. A `Formula` then stores and evaluates them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any, NoReturn

import numpy as np

# Operations have NumPy's names. "add" takes any number of operands.
UNARY = frozenset(
    {"sin", "cos", "tan", "arcsin", "arccos", "arctan", "sinh", "cosh", "tanh", "exp", "log", "sqrt", "abs", "sign"}
)
BINARY = frozenset({"multiply", "divide", "power", "mod", "arctan2"})


@dataclass(frozen=True, eq=False, repr=False)
class Expression:
    """An operation on expressions and numbers. The leaves are "feature" and "weight", whose operand is an index."""

    operation: str
    operands: tuple[Any, ...]

    def __add__(self, other: Any) -> Any:
        return _applied("add", self, other)

    def __mul__(self, other: Any) -> Any:
        return _applied("multiply", self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Any:
        return self * -1

    def __pos__(self) -> "Expression":
        return self

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __truediv__(self, other: Any) -> Any:
        return self * (1 / other) if isinstance(other, Real) else _applied("divide", self, other)

    def __rtruediv__(self, other: Any) -> Any:
        return _applied("divide", other, self)

    def __pow__(self, other: Any) -> Any:
        return _applied("power", self, other)

    def __rpow__(self, other: Any) -> Any:
        return _applied("power", other, self)

    def __mod__(self, other: Any) -> Any:
        return _applied("mod", self, other)

    def __abs__(self) -> Any:
        return _applied("abs", self)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        """NumPy applies a function such as `sin` to an object by calling its method of that name."""
        if name in UNARY or name == "arctan2":
            return partial(_applied, name, self)
        raise AttributeError(f"An angle that depends on a parameter has no {name!r}.")

    def conjugate(self) -> "Expression":
        return self

    def __array_function__(self, function: Callable, types: Any, arguments: tuple, options: dict) -> Any:
        """Libraries compare a value with 0 or 1 to take a shortcut, which must not apply to an unknown value."""
        if function in (np.allclose, np.isclose):
            return False
        return function(*map(_as_array, arguments), **options)

    def _unknown(self, *_: Any) -> NoReturn:
        raise TypeError("the value of a feature or weight is not known yet, so it cannot be compared or converted")

    __bool__ = __float__ = __int__ = __eq__ = __lt__ = __le__ = __gt__ = __ge__ = _unknown
    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"<symbolic {self.operation}>"


Value = Expression | float


def _as_array(argument: Any) -> Any:
    if isinstance(argument, list | tuple):
        return type(argument)(map(_as_array, argument))
    return np.array(argument, object) if isinstance(argument, Expression) else argument


def symbols(kind: str, count: int) -> list[Expression]:
    """The first features or weights."""
    return [Expression(kind, (index,)) for index in range(count)]


def as_value(angle: Any) -> Value:
    """Accept an expression or a finite real number, either of which may be in an array with no axes."""
    if isinstance(angle, Expression):
        return angle
    if np.ndim(angle):
        raise ValueError(f"an angle is one number, but got a batch of shape {np.shape(angle)}")
    number = angle.item() if hasattr(angle, "item") else angle
    if isinstance(number, Expression):
        return number
    if (number := complex(number)).imag or not math.isfinite(number.real):
        raise ValueError(f"an angle is a finite real number, but got {angle}")
    return number.real


def factored(value: Value) -> tuple[float, Expression | None]:
    """Split a value into a number and the expression that it multiplies, if any."""
    if not isinstance(value, Expression):
        return value, None
    if value.operation == "multiply" and isinstance(value.operands[0], float):
        return value.operands[0], value.operands[1]
    return 1.0, value


def _product(left: Value, right: Value) -> Value:
    """Numbers move to the front, where a slot's scale absorbs them."""
    (a, first), (b, second) = factored(left), factored(right)
    factors = tuple(factor for factor in (first, second) if factor is not None)
    if a * b == 0 or not factors:
        return a * b
    rest = factors[0] if len(factors) == 1 else Expression("multiply", factors)
    return rest if a * b == 1 else Expression("multiply", (a * b, rest))


def total(*values: Value) -> Value:
    """The sum as one operation, with its numbers added up."""
    constant = math.fsum(value for value in values if not isinstance(value, Expression))
    terms: list[Value] = [*(value for value in values if isinstance(value, Expression)), *[constant] * (constant != 0)]
    return Expression("add", tuple(terms)) if len(terms) > 1 else terms[0] if terms else 0.0


def _applied(operation: str, *operands: Any) -> Any:
    if any(isinstance(operand, np.ndarray) and operand.ndim for operand in operands):
        return NotImplemented  # the array then applies the operation to each of its entries
    first, *rest = values = tuple(map(as_value, operands))
    if operation == "add":  # a running sum stays one operation
        return total(
            *(first.operands if isinstance(first, Expression) and first.operation == "add" else [first]), *rest
        )
    return _product(*values) if operation == "multiply" else Expression(operation, values)

"""An operation's constants as arrays to compute on."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy

from ...graph import Constant, Form, elements
from ...graph.attributes import plain
from .. import shapes

if TYPE_CHECKING:
    from ...graph.elements import Array


class UndecidedError(Exception):
    """There is no result to give."""


class IntegerOverflowError(Exception):
    """The message says what does not fit."""


class Budget:
    """Counts elements. A splat counts as one for as long as it is not expanded."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.spent = 0

    def spend(self, shape: Sequence[int]) -> None:
        count = math.prod(shape)
        if count > self.limit:
            raise UndecidedError
        self.spent = max(self.spent, count)


class Operands:
    """Integers and bools come as int64, and floats as float64."""

    def __init__(self, form: Form, constants: Sequence[Constant], budget: Budget) -> None:
        self.name = form.name.removeprefix("tosa.")
        self.constants = constants
        self.budget = budget
        self.element = form.result_types[0].element
        self.shape = form.result_types[0].static_shape or ()
        self.is_integer = elements.integer_bits(self.element) is not None
        self._attributes = form.attributes

    def attribute(self, name: str, default: object = None) -> Any:
        if (value := plain(self._attributes.get(name))) is None and default is None:
            raise UndecidedError
        return default if value is None else value

    @property
    def ignores_nan(self) -> bool:
        return bool(self.attribute("nan_mode", "PROPAGATE") == "IGNORE")

    def shape_of(self, position: int) -> tuple[int, ...]:
        return self.constants[position].type.static_shape or ()

    def compact(self, position: int) -> Array:
        """A splat has only dimensions of 1, and broadcasts."""
        constant, shape = self.constants[position], self.shape_of(position)
        if not constant.is_splat:
            self.budget.spend(shape)
        if (flat := constant.flat()) is None:
            raise UndecidedError
        widened = flat.astype(numpy.int64 if flat.dtype.kind in "bi" else numpy.float64)
        return widened.reshape((1,) * len(shape) if flat.size == 1 else shape)

    def whole(self, position: int) -> Array:
        self.budget.spend(self.shape_of(position))
        return numpy.broadcast_to(self.compact(position), self.shape_of(position))

    def scalar(self, position: int) -> Any:
        return self.compact(position).item()

    def sizes(self, position: int) -> tuple[int, ...]:
        if (sizes := shapes.entries(self.constants[position])) is None:
            raise UndecidedError
        return sizes

    def parameter(self, name: str, position: int) -> tuple[int, ...]:
        """A list that the adaptive pools take as an operand, and the others as an attribute."""
        return self.sizes(position) if self.name.endswith("_adaptive") else self.attribute(name)


Fold = Callable[[Operands], Any]


def require_fit(values: Array, element: str, what: str) -> None:
    """Arithmetic on types under 32 bits is outside the specification, and wraps as in NumPy."""
    if (elements.integer_bits(element) or 0) < 32:
        return
    lowest, highest = elements.integer_range(element)
    for extreme in (numpy.min(values), numpy.max(values)):
        if not lowest <= extreme <= highest:
            raise IntegerOverflowError(f"{what} reaches {extreme}, which does not fit {element}")


def exact(values: Array, element: str) -> Array:
    """Python's integers, where int64 itself could overflow."""
    return values.astype(object) if element == "i64" else values


def saturated(values: Array, element: str) -> Array:
    return numpy.clip(values, *elements.integer_range(element))

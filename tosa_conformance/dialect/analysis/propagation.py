"""Works a value's bounds out from those of its operands, on demand and only once."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Mapping, Sequence

from ...ir import DATA_ATTRIBUTES, Constant, Form, Operation, Value
from ...ir.nesting import Nested, run_nested
from ..signatures import signature_of
from ..view import Op
from . import bounds
from .bounds import Bounds


class Propagation:
    def __init__(self, producers: Mapping[Value, Operation], op: Callable[[Operation], Op]) -> None:
        self.producers = producers
        self.op = op
        self._bounds: dict[Value, Bounds] = {}
        self._reaches: dict[Hashable, tuple[Bounds, bool]] = {}
        self._followed: dict[Form, Sequence[int] | None] = {}
        self._finite: set[Value] = set()

    def bounds(self, value: Value) -> Bounds:
        return self._bounds.get(value) or run_nested(self._compute_bounds(value))

    def is_finite(self, value: Value) -> bool:
        """Whether a value is known to hold neither an infinity nor a NaN."""
        self.bounds(value)
        return value in self._finite

    def _compute_bounds(self, value: Value) -> Nested[Bounds]:
        found = self._bounds[value] = bounds.of_type(value.type.element)
        producer, has_no_nan = self.producers.get(value), False
        if passed := self._passed_to(value):
            operands = yield from self._bounds_of_each(passed)
            found = bounds.hull(end for each in operands for end in each)
        elif producer and producer.form.name in DATA_ATTRIBUTES:
            found, has_no_nan = self._of_constant(value)
        elif producer and (positions := self._positions_followed(producer)) is not None:
            followed = [producer.operands[position] for position in positions]
            operands = yield from self._bounds_of_each(followed)
            found, makes_no_nan = self._reach(producer, operands)
            has_no_nan = makes_no_nan and self._finite.issuperset(followed)
        if has_no_nan and found.magnitude < math.inf:
            self._finite.add(value)
        found = self._bounds[value] = self._supposed(value, found)
        return found

    def _positions_followed(self, operation: Operation) -> Sequence[int] | None:
        """None if it is no operator with one result."""
        if (form := operation.form) not in self._followed:
            is_operator = len(operation.results) == 1 and signature_of(form)
            positions = bounds.positions_followed(self.op(operation)) if is_operator else None
            self._followed[form] = positions
        return self._followed[form]

    def _reach(self, operation: Operation, operands: list[Bounds]) -> tuple[Bounds, bool]:
        """Layers that are alike mostly have the same bounds too."""
        is_square = len(set(operation.operands[:2])) == 1
        key: Hashable = (operation.form, is_square, *operands)
        if (known := self._reaches.get(key)) is None:
            op = self.op(operation)
            reach = bounds.stored_as(bounds.reach(op, operands), op)
            known = self._reaches[key] = reach, bounds.makes_no_nan(op, operands)
        return known

    def _bounds_of_each(self, values: Sequence[Value]) -> Nested[list[Bounds]]:
        found = []
        for value in values:
            found.append(self._bounds.get(value) or (yield self._compute_bounds(value)))
        return found

    # A scenario has its own answers to these three.

    def _of_constant(self, value: Value) -> tuple[Bounds, bool]:
        return bounds.of_constant(written_data(self.producers[value], value), value.type.element)

    def _passed_to(self, value: Value) -> Sequence[Value]:
        return ()

    def _supposed(self, value: Value, found: Bounds) -> Bounds:
        return found


def written_data(operation: Operation, result: Value) -> Constant | None:
    """A constant's data, if it is of the result's shape. A rule reports it if it is not."""
    data = operation.form.data
    if data is None or data.type.shape == result.type.shape:
        return data
    return data if data.type.size == result.type.size == 0 else None

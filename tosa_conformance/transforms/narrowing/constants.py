"""Looks for constants that the narrower type cannot hold, written out or computed from others."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy

from ...dialect import families
from ...dialect.bounds import Bounds
from ...dialect.kernels import Array
from ...dialect.view import Op
from ...ir import Constant, Operation, Scalar, Value, elements
from .. import CannotRewriteError
from ..fix_pass import FixPass
from .saturation import Saturation

_SMALLEST_F32 = elements.SMALLEST_NORMAL["f32"]


def limits_of(element: str) -> Bounds:
    if elements.integer_bits(element):
        return Bounds(*elements.integer_range(element))
    return Bounds(-elements.LARGEST_FLOAT[element], elements.LARGEST_FLOAT[element])


def saturated(values: Array, element: str) -> Array:
    """A finite value that the type cannot hold becomes its nearest finite one."""
    if values.itemsize > elements.byte_width(element):
        values = numpy.where(numpy.isinf(values), values, numpy.clip(values, *limits_of(element)))
    return elements.as_array(values, element)


class ConstantCheck:
    def __init__(self, fix_pass: FixPass, old: str, new: str) -> None:
        self.fix_pass = fix_pass
        self.analysis = fix_pass.analysis
        self.old, self.new = old, new
        self.limits = limits_of(new)
        self._extremes: dict[Constant, Bounds | None] = {}

    def ends_large_constants(self, operation: Operation) -> bool:
        """Whether it makes, of constants that are out of range, one that is not.

        Once it is folded, nothing has to hold the large values.
        """
        large = [each for each in operation.operands if each.type.element == self.old]
        if (
            not large
            or len(operation.results) != 1
            or not self.analysis.sources[operation.results[0]]
        ):
            return False
        (result,) = operation.results
        sums_may_leave = operation.operator in ("reduce_sum", *families.MATMULS) and (
            not self.analysis.bounds(result).within(*self.limits)
        )
        if not (sums_may_leave or any(map(self._is_outside, large))):
            return False
        is_known = self.analysis.constant(result) is not None
        return is_known and not self._is_outside(result) and not self._drops_bits(operation)

    def require_fit(self, operations: list[Operation]) -> Saturation:
        """Of an island's operations, in order. Raises CannotRewriteError."""
        saturation = Saturation(self.fix_pass, self.new, self.limits)
        values = (value for each in operations for value in (*each.operands, *each.results))
        for value in dict.fromkeys(each for each in values if each.type.element == self.old):
            producer = self.analysis.producers.get(value)
            if producer and (data := producer.form.data):
                self._require_no_underflow(data)
                for fill in self._ends_outside(data):
                    saturation.add(value, fill)
        saturation.follow(operations)
        for operation in (each for each in operations if each.operands):
            if operation.operator == "clamp" and self.analysis.is_sound(operation):
                self._require_bounds_fit(self.analysis.op(operation), saturation)
            for result in operation.results:
                is_computed = result.type.element == self.old and result not in saturation.reached
                if is_computed and (exact := self.analysis.constant(result)):
                    self._require_no_underflow(exact)
                    if outside := self._ends_outside(exact):
                        raise CannotRewriteError(self._too_large(operation, outside))
        return saturation

    def _is_outside(self, value: Value) -> bool:
        if value.type.element != self.old or self.analysis.bounds(value).within(*self.limits):
            return False
        constant = self.analysis.constant(value)
        return constant is not None and bool(self._ends_outside(constant))

    def _drops_bits(self, operation: Operation) -> bool:
        """Where a frontend cuts a number that was written, the user should hear of it."""
        bits = elements.integer_bits(operation.results[0].type.element) or 1
        truncates = operation.operator == "cast" and self.old == "i64" and bits > 1
        return truncates and self.analysis.is_compile_time(operation.operands[0])

    def _extremes_of(self, constant: Constant) -> Bounds | None:
        """Of its finite elements."""
        if constant not in self._extremes:
            finite = _finite_elements(constant)
            found = Bounds(finite.min().item(), finite.max().item()) if finite.size else None
            self._extremes[constant] = found
        return self._extremes[constant]

    def _ends_outside(self, constant: Constant) -> list[Scalar]:
        """The elements out of range that are nearest to it, and farthest from it, on each side."""
        extremes = self._extremes_of(constant)
        if extremes is None or extremes.within(*self.limits):
            return []
        finite = _finite_elements(constant)
        sides = finite[finite < self.limits.lowest], finite[finite > self.limits.highest]
        ends = (end.item() for side in sides if side.size for end in (side.min(), side.max()))
        return list(dict.fromkeys(ends))

    def _require_no_underflow(self, constant: Constant) -> None:
        flat = constant.flat() if self.new == "f32" else None
        if flat is not None and (lost := flat[(flat != 0) & (abs(flat) < _SMALLEST_F32)]).size:
            raise CannotRewriteError(f"the value {lost[0]:g} is too small for f32")

    def _require_bounds_fit(self, clamp: Op, saturation: Saturation) -> None:
        """A bound may saturate only on its own side, where it never takes effect."""
        for name, is_upper in (("min_val", False), ("max_val", True)):
            if not math.isfinite(bound := clamp.attribute(name)):
                continue
            if self.new == "f32" and 0 < abs(bound) < _SMALLEST_F32:
                raise CannotRewriteError(
                    f"the bound {bound:g} of a tosa.clamp is too small for f32"
                )
            if not self.limits.lowest <= bound <= self.limits.highest:
                if (bound > 0) != is_upper:
                    raise CannotRewriteError(self._too_large(clamp.operation, [bound]))
                saturation.note(bound)

    def _too_large(self, operation: Operation, numbers: Sequence[Scalar]) -> str:
        number = max(numbers, key=abs)
        shown = number if isinstance(number, int) and abs(number) < 1 << 64 else f"{number:.3g}"
        return f"{self.fix_pass.name_of(operation)} can give {shown}, which does not fit {self.new}"


def _finite_elements(constant: Constant) -> Array:
    flat = constant.flat()
    return numpy.zeros(0) if flat is None else flat[numpy.isfinite(flat)]

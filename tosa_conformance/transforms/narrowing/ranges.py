"""Looks for what in a graph disproves that its i64 values fit i32, or its f64 values f32."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial

import numpy

from ...dialect import bounds, families
from ...dialect.bounds import Bounds
from ...dialect.kernels import Array
from ...dialect.view import Op
from ...ir import Constant, Operation, Scalar, Value, elements
from ...ir.graph import DataFlow
from .. import CannotRewriteError
from ..fix_pass import FixPass
from .saturation import Saturation
from .scenarios import Scenario
from .whole_numbers import require_exact_constants

# A value without bounds is also tried at these, since no graph is meant for smaller ones alone.
_TRIAL = Bounds(-2, 2)
_SMALLEST_F32 = elements.SMALLEST_NORMAL["f32"]
_SINGULAR_AT_ZERO = ("log", "reciprocal", "rsqrt", "pow")


def limits_of(element: str) -> Bounds:
    if elements.integer_bits(element):
        return Bounds(*elements.integer_range(element))
    return Bounds(-elements.LARGEST_FLOAT[element], elements.LARGEST_FLOAT[element])


def saturated(values: Array, element: str) -> Array:
    """A finite value that the type cannot hold becomes its nearest finite one."""
    if values.itemsize > elements.byte_width(element):
        values = numpy.where(numpy.isinf(values), values, numpy.clip(values, *limits_of(element)))
    return elements.as_array(values, element)


class Ranges:
    def __init__(self, fix_pass: FixPass, old: str, new: str) -> None:
        self.fix_pass = fix_pass
        self.analysis = fix_pass.analysis
        self.old, self.new = old, new
        self.limits = limits_of(new)
        self._extremes: dict[Constant, Bounds | None] = {}
        scenario = partial(Scenario, self.analysis, DataFlow(fix_pass.graph))
        self._known = scenario(self._without_sentinels)
        self._on_trial = scenario(self._tried)
        self._narrowed = scenario(self._rounded_to_f32)
        self._at_extremes = scenario(_with_any_i32)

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

    def require_fit(self, operations: list[Operation], sign_tests: set[Operation]) -> Saturation:
        """Of an island's operations, in order. Raises CannotRewriteError."""
        if self.old == "f64":
            require_exact_constants(self.analysis, operations)
        saturation = Saturation(self.fix_pass, self.new, self.limits, self._at_extremes.bounds)
        values = (value for each in operations for value in (*each.operands, *each.results))
        for value in dict.fromkeys(each for each in values if each.type.element == self.old):
            producer = self.analysis.producers.get(value)
            if producer and (data := producer.form.data):
                self._require_no_underflow(data)
                for outside in self._ends_outside(data):
                    saturation.add(value, outside)
        saturation.follow(operations)
        for operation in operations:
            if not operation.operands:
                continue
            if self.analysis.is_sound(operation):
                self._require_same_meaning(self.analysis.op(operation), saturation)
            for result in operation.results:
                is_exempt = result in saturation.reached or operation in sign_tests
                if result.type.element == self.old and not is_exempt:
                    self._require_result_fit(operation, result)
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

    def _require_same_meaning(self, op: Op, saturation: Saturation) -> None:
        if op.name == "clamp":
            self._require_bounds_fit(op, saturation)
        if self.old == "i64":
            self._require_no_look_at_bits(op, saturation)
        elif op.name in _SINGULAR_AT_ZERO:
            before, after = (each.bounds(op.data[0]) for each in (self._known, self._narrowed))
            if before.lowest > 0 and after.lowest <= 0:
                raise CannotRewriteError(
                    f"the operand of a tosa.{op.name} is at least {before.lowest:.3g} in f64, but"
                    " can round to 0 in f32"
                )

    def _require_no_look_at_bits(self, op: Op, saturation: Saturation) -> None:
        source = op.operation.operands[0]
        if op.name == "clz":
            raise CannotRewriteError("tosa.clz counts the bits of an i64")
        reads_unsigned = op.name == "logical_right_shift" or op.attribute("input_unsigned")
        is_wide = elements.bit_width(source.type.element) >= 32
        if reads_unsigned and is_wide and self._known.bounds(source).lowest < 0:
            raise CannotRewriteError(
                f"tosa.{op.name} reads a value that may be negative as unsigned"
            )
        if op.name in families.SHIFTS:
            amount = op.input("input2")
            most = self._known.bounds(amount).highest
            can_be_limited = op.name == "arithmetic_right_shift" and not op.attribute("round")
            if 31 < most < math.inf and (self.analysis.sources[amount] or not can_be_limited):
                raise CannotRewriteError(f"tosa.{op.name} shifts by {most}, which i32 cannot")
            if most > 31 and not can_be_limited:
                saturation.remarks["every shift is by less than 32"] = None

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

    def _require_result_fit(self, operation: Operation, result: Value) -> None:
        if exact := self.analysis.constant(result):
            self._require_no_underflow(exact)
            if outside := self._ends_outside(exact):
                raise CannotRewriteError(self._too_large(operation, outside))
            return
        if operation.operator in families.CHOOSING:
            return  # it gives only what its operands hold
        on_trial = ", even for inputs between -2 and 2"
        for scenario, when in ((self._known, ""), (self._on_trial, on_trial)):
            if when and self._compounds_errors(operation):
                continue
            found, (lowest, highest) = scenario.reach(result), self.limits
            if outside := [
                end for end in found if abs(end) < math.inf and not lowest <= end <= highest
            ]:
                raise CannotRewriteError(self._too_large(operation, outside) + when)
            if self.new == "f32" and 0 < found.magnitude < _SMALLEST_F32:
                raise CannotRewriteError(
                    f"a {operation.name} gives at most {found.magnitude:g}, which is too small"
                    f" for f32{when}"
                )

    def _too_large(self, operation: Operation, numbers: Sequence[Scalar]) -> str:
        number = max(numbers, key=abs)
        shown = number if isinstance(number, int) and abs(number) < 1 << 64 else f"{number:.3g}"
        return f"a {operation.name} can give {shown}, which does not fit {self.new}"

    def _without_sentinels(self, value: Value, found: Bounds) -> Bounds:
        """A bound at the limit of its type says "no bound", and one beyond it is a fill's."""
        element, producer = value.type.element, self.analysis.producers.get(value)
        data = producer.form.data if producer else None
        if data and element == self.old:
            found = self._extremes_of(data) or found
        elif producer and element == self.old and producer.operator not in families.CHOOSING:
            return found
        held_in = self.new if element == self.old else element
        if not elements.is_decodable(held_in) or bounds.of_type(held_in) is not bounds.UNBOUNDED:
            return found
        lowest, highest = limits_of(held_in)
        is_number = data is not None and elements.integer_bits(element) is not None

        def is_real(end: Scalar) -> bool:
            return lowest <= end <= highest if is_number else lowest < end < highest

        return Bounds(
            found.lowest if is_real(found.lowest) else -math.inf,
            found.highest if is_real(found.highest) else math.inf,
        )

    def _tried(self, value: Value, found: Bounds) -> Bounds:
        producer = self.analysis.producers.get(value)
        if producer and self._compounds_errors(producer):
            return _TRIAL
        ends = zip(self._without_sentinels(value, found), _TRIAL, strict=True)
        return bounds.hull(end if abs(end) < math.inf else trial for end, trial in ends)

    def _compounds_errors(self, operation: Operation) -> bool:
        """Intervals overstate what these do to floats, and a deep network has many."""
        if not operation.results or elements.integer_bits(operation.results[0].type.element):
            return False
        varying = {each for each in operation.operands if self.analysis.sources[each] is None}
        is_product = operation.operator == "mul" and len(varying) > 1
        return is_product or (bool(varying) and operation.operator in ("exp", *_SINGULAR_AT_ZERO))

    def _rounded_to_f32(self, value: Value, found: Bounds) -> Bounds:
        if value.type.element != self.old:
            return found
        return Bounds(*(elements.round_to(end, "f32") for end in found))


def _with_any_i32(value: Value, found: Bounds) -> Bounds:
    """An i32 may hold any value, whereas an i64 is assumed not to come near the limits."""
    lowest, highest = limits_of("i32")
    is_i32 = value.type.element == "i32"
    return Bounds(max(found.lowest, lowest), min(found.highest, highest)) if is_i32 else found


def _finite_elements(constant: Constant) -> Array:
    flat = constant.flat()
    return numpy.zeros(0) if flat is None else flat[numpy.isfinite(flat)]

"""Looks for what in a graph disproves that its i64 values fit i32, or its f64 values f32."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy

from ..analysis import Bounds, bounds
from ..common.nesting import Nested, run_nested
from ..graph import Constant, Operation, Scalar, Value, blocks, elements, walk
from ..graph.attributes import plain
from ..graph.functions import callee_of
from ..operators.signatures import signature_of
from ..operators.view import Op
from ..spec import families
from .builder import CannotMendError
from .mender import Mender
from .saturation import Saturation

if TYPE_CHECKING:
    from ..graph.elements import Array

# An input without bounds is also tried at these, since no graph is meant for smaller ones alone.
_TRIAL = Bounds(-2, 2)
_SMALLEST_F32 = 2.0**-126
_CHOOSING = (
    *families.MOVING,
    "clamp",
    "maximum",
    "minimum",
    "reduce_max",
    "reduce_min",
    "max_pool2d",
)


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
    def __init__(self, mender: Mender, old: str, new: str) -> None:
        self.mender = mender
        self.old, self.new = old, new
        self.limits = limits_of(new)
        self._found: dict[tuple[Value, bool], Bounds] = {}
        self._extremes: dict[Constant, Bounds] = {}

    def casts_large_constant(self, operation: Operation) -> bool:
        """Such a cast can be folded, and then nothing has to hold the large value.

        One that truncates is not: there the frontend has lost bits, which the user should hear of.
        """
        if operation.name != "tosa.cast" or len(operation.operands) != 1:
            return False
        (source,), analysis = operation.operands, self.mender.analysis
        result = operation.results[0].type.element
        truncates = self.old == "i64" and (elements.integer_bits(result) or 1) > 1
        is_foldable = source.type.element == self.old != result and not truncates
        constant = analysis.constant(source) if is_foldable else None
        return constant is not None and bool(self._ends_outside(constant))

    def require_fit(self, operations: list[Operation]) -> list[str]:
        """Raises CannotMendError, or gives what else the narrowing of an island assumes."""
        saturation = Saturation(self.mender, self.old, self.new, self.limits)
        values = (value for each in operations for value in (*each.operands, *each.results))
        for value in dict.fromkeys(each for each in values if each.type.element == self.old):
            producer = self.mender.rewriter.producers.get(value)
            if producer and (data := producer.form.data):
                self._require_no_underflow(data)
                for outside in self._ends_outside(data):
                    saturation.follow(value, outside, set(operations))
        for operation in operations:
            self._require_same_meaning(operation)
            if operation.name == "tosa.clamp":
                self._require_bounds_fit(operation, saturation)
            for result in operation.results if operation.operands else ():
                if result.type.element == self.old and result not in saturation.reached:
                    self._require_result_fit(operation, result)
        return saturation.remarks()

    def _extremes_of(self, constant: Constant) -> Bounds | None:
        """Of its finite elements."""
        if constant not in self._extremes:
            flat = constant.flat()
            finite = flat if flat is None else flat[numpy.isfinite(flat)]
            if finite is None or not finite.size:
                return None
            self._extremes[constant] = Bounds(finite.min().item(), finite.max().item())
        return self._extremes[constant]

    def _ends_outside(self, constant: Constant) -> list[Scalar]:
        """The elements out of range that are nearest to it, and farthest from it, on each side."""
        extremes = self._extremes_of(constant)
        if extremes is None or extremes.within(*self.limits):
            return []
        flat = constant.flat()
        assert flat is not None
        flat = flat[numpy.isfinite(flat)]
        sides = flat[flat < self.limits.lowest], flat[flat > self.limits.highest]
        ends = (end.item() for side in sides if side.size for end in (side.min(), side.max()))
        return list(dict.fromkeys(ends))

    def _require_no_underflow(self, constant: Constant) -> None:
        flat = constant.flat() if self.new == "f32" else None
        if flat is not None and (lost := flat[(flat != 0) & (abs(flat) < _SMALLEST_F32)]).size:
            raise CannotMendError(f"the value {lost[0]:g} is too small for f32")

    def _require_same_meaning(self, operation: Operation) -> None:
        """These look at the bits of an i64, and not only at its value."""
        name = operation.operator
        if self.old != "i64" or not operation.operands:
            return
        source = operation.operands[0]
        if name == "clz":
            raise CannotMendError("tosa.clz counts the bits of an i64")
        reads_unsigned = name == "logical_right_shift" or operation.form.attributes.get(
            "input_unsigned"
        )
        if (
            reads_unsigned
            and elements.bit_width(source.type.element) >= 32
            and self._bounds(source, False).lowest < 0
        ):
            raise CannotMendError(
                f"{operation.name} reads a value that may be negative as unsigned"
            )
        if name in families.SHIFTS:
            most = self._bounds(operation.operands[1], False).highest
            can_be_limited = name == "arithmetic_right_shift" and not plain(
                operation.form.attributes.get("round")
            )
            if 31 < most < math.inf and (
                self.mender.analysis.sources[operation.operands[1]] or not can_be_limited
            ):
                raise CannotMendError(f"{operation.name} shifts by {most}, which i32 cannot")
            if most > 31 and not can_be_limited:
                self.mender.remark("every shift is by less than 32")

    def _require_bounds_fit(self, clamp: Operation, saturation: Saturation) -> None:
        """A bound may saturate only on its own side, where it never takes effect."""
        for name, is_upper in (("min_val", False), ("max_val", True)):
            bound = plain(clamp.form.attributes.get(name))
            if not isinstance(bound, int | float) or not math.isfinite(bound):
                continue
            if self.new == "f32" and 0 < abs(bound) < _SMALLEST_F32:
                raise CannotMendError(f"the bound {bound:g} of a tosa.clamp is too small for f32")
            if not self.limits.lowest <= bound <= self.limits.highest:
                if (bound > 0) != is_upper:
                    raise CannotMendError(self._too_large(clamp, bound))
                saturation.note(bound)

    def _too_large(self, operation: Operation, number: Scalar) -> str:
        return f"a {operation.name} can give {_show(number)}, which does not fit {self.new}"

    def _require_result_fit(self, operation: Operation, result: Value) -> None:
        if exact := self.mender.analysis.constant(result):
            self._require_no_underflow(exact)
            if outside := self._ends_outside(exact):
                raise CannotMendError(self._too_large(operation, max(outside, key=abs)))
            return
        for is_trial in (False, True):
            found = self._bounds(result, is_trial)
            outside = [
                end
                for end in found
                if abs(end) < math.inf and not self.limits.lowest <= end <= self.limits.highest
            ]
            when = ", even for inputs between -2 and 2" if is_trial else ""
            if outside:
                raise CannotMendError(self._too_large(operation, max(outside, key=abs)) + when)
            if self.new == "f32" and 0 < found.magnitude < _SMALLEST_F32:
                raise CannotMendError(
                    f"a {operation.name} gives at most {found.magnitude:g}, which is too small"
                    f" for f32{when}"
                )

    def _bounds(self, value: Value, is_trial: bool) -> Bounds:
        return self._found.get((value, is_trial)) or run_nested(self._work_out(value, is_trial))

    def _work_out(self, value: Value, is_trial: bool) -> Nested[Bounds]:
        """Unlike the analysis, this keeps the bounds of the old type that leave even that type."""
        element, producer = value.type.element, self.mender.rewriter.producers.get(value)
        found = self._found[value, is_trial] = _of_input(element)
        if producer and (data := producer.form.data):
            extremes = (
                self._extremes_of(data)
                if element == self.old
                else self.mender.analysis.bounds(value)
            )
            found = self._without_sentinels(
                extremes or found, element, keeps_limits=bool(elements.integer_bits(element))
            )
        elif producer and len(producer.results) == 1 and signature_of(producer.form):
            operands = []
            is_matmul = producer.name == "tosa.matmul" and element == self.old == "i64"
            for operand in (
                producer.operands[:2] if is_matmul else bounds.operands_followed(Op(producer))
            ):
                known = self._found.get((operand, is_trial))
                operands.append(known or (yield self._work_out(operand, is_trial)))
            found = self._reach(producer, operands, is_trial)
        if passed := self._passed_to(value):
            ends: list[Scalar] = []
            for source in passed:
                ends += self._found.get((source, is_trial)) or (
                    yield self._work_out(source, is_trial)
                )
            found = bounds.hull(ends)
        if is_trial and found.magnitude == math.inf:
            lowest, highest = (
                end if abs(end) < math.inf else trial
                for end, trial in zip(found, _TRIAL, strict=True)
            )
            found = bounds.hull([lowest, highest])
        self._found[value, is_trial] = found
        return found

    def _passed_to(self, value: Value) -> list[Value]:
        """What calls and branches hand to an argument, or back to a result."""
        rewriter, graph = self.mender.rewriter, self.mender.graph
        if producer := rewriter.producers.get(value):
            callee = callee_of(graph, producer) if producer.name == "func.call" else None
            owner = producer if producer.name == "tosa.cond_if" else callee
            ends = (
                [block.operations[-1] for block in blocks(owner) if block.operations]
                if owner
                else []
            )
            position = producer.results.index(value)
            return [end.operands[position] for end in ends if position < len(end.operands)]
        if value not in rewriter.parameters:
            return []
        owner, position = rewriter.parameters[value]
        if owner.name == "tosa.cond_if":
            return list(owner.operands[position + 1 : position + 2])
        return [call.operands[position] for call in self._calls.get(owner, ())]

    @cached_property
    def _calls(self) -> dict[Operation | None, list[Operation]]:
        calls: dict[Operation | None, list[Operation]] = {}
        for operation in walk(self.mender.graph.roots):
            if operation.name == "func.call":
                calls.setdefault(callee_of(self.mender.graph, operation), []).append(operation)
        return calls

    def _reach(self, operation: Operation, operands: Sequence[Bounds], is_trial: bool) -> Bounds:
        name, element = operation.operator, operation.results[0].type.element
        is_float = elements.integer_bits(element) is None
        if is_trial and is_float and self._compounds_errors(operation):
            return bounds.UNBOUNDED
        found = (
            _accumulated(operation, operands)
            if name in ("reduce_product", "matmul") and element == self.old and not is_float
            else bounds.reach(Op(operation), operands)
        )
        if element != self.old:
            return self._without_sentinels(
                bounds.stored_as(found, Op(operation)), element, keeps_limits=False
            )
        return (
            self._without_sentinels(found, element, keeps_limits=False)
            if name in _CHOOSING
            else found
        )

    def _compounds_errors(self, operation: Operation) -> bool:
        """Intervals overstate a product of two varying floats, and a deep network has many."""
        varying = {
            each for each in operation.operands if self.mender.analysis.sources[each] is None
        }
        return operation.name == "tosa.exp" or (operation.name == "tosa.mul" and len(varying) > 1)

    def _without_sentinels(self, found: Bounds, element: str, *, keeps_limits: bool) -> Bounds:
        """A bound at the limit of its type says "no bound", and one beyond it has been followed."""
        held_in = self.new if element == self.old else element
        if not elements.is_decodable(held_in) or bounds.of_type(held_in) is not bounds.UNBOUNDED:
            return found
        lowest, highest = limits_of(held_in)

        def is_real(end: Scalar) -> bool:
            return lowest <= end <= highest if keeps_limits else lowest < end < highest

        return Bounds(
            found.lowest if is_real(found.lowest) else -math.inf,
            found.highest if is_real(found.highest) else math.inf,
        )


def _of_input(element: str) -> Bounds:
    if element in elements.LARGEST_FLOAT and elements.bit_width(element) < 32 and element != "bf16":
        return limits_of(element)
    return bounds.of_type(element)


def _accumulated(operation: Operation, operands: Sequence[Bounds]) -> Bounds:
    """Those of an integer matmul or reduce_product, which the analysis does not bound."""
    shape = operation.operands[0].type.shape or (None,)
    axis = plain(operation.form.attributes.get("axis"))
    length = shape[axis if isinstance(axis, int) and 0 <= axis < len(shape) else -1]
    magnitudes = [each.magnitude for each in operands]
    if length is None or math.inf in magnitudes or not operands:
        return bounds.UNBOUNDED
    is_product = operation.name == "tosa.reduce_product"
    largest = (
        int(magnitudes[0]) ** min(length, 256) if is_product else length * math.prod(magnitudes)
    )
    return bounds.hull([-largest, largest])


def _show(number: Scalar) -> str:
    return str(number) if isinstance(number, int) and abs(number) < 1 << 64 else f"{number:.3g}"

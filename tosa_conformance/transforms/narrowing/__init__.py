"""Computes in another element type: i32 for i64, and f32 for f64, bf16 or f16.

An island changes as a whole, or stays as a whole if something in it stands in the way.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

from ...dialect import families
from ...dialect.bounds import Bounds
from ...dialect.view import Op
from ...ir import Attribute, Constant, Number, Operation, Type, Value, elements, other_type, walk
from ...validator.options import Safety
from .. import CannotRewriteError
from ..builder import Builder
from ..fix_pass import FixPass
from ..fixes.wiring import folded
from .arithmetic import is_sign_test, keep_signs_only, may_overflow_midway, summed_by_halves
from .input_limits import LimitSearch
from .islands import Islands, Member
from .ranges import Ranges, limits_of, saturated
from .whole_numbers import EXACT_IN_F32, whole_numbers

_LARGEST_SPLIT = 2.0**100  # above it, the product in a split could overflow


def retype(fix_pass: FixPass, worklist: Sequence[Operation], old: str, new: str) -> None:
    ranges = (
        Ranges(fix_pass, old, new) if elements.bit_width(new) < elements.bit_width(old) else None
    )
    if ranges and _fold_large_constants(fix_pass, ranges):
        return  # the rest is done in the next sweep, without those constants
    islands, retyper = Islands(fix_pass.rewriter, old), _Retyper(fix_pass, old, new)
    accepted: list[Member] = []
    integers: list[Value] = []
    for island in islands.around(worklist):
        operations = [member for member in island if isinstance(member, Operation)]
        affected = [each for member in island for each in islands.operations_at(member)]
        try:
            islands.require_free(island)
            fix_pass.require_not_taken_back(affected)
            if ranges:
                retyper.sign_tests |= _vetted(fix_pass, ranges, operations)
        except CannotRewriteError as obstacle:
            for operation in affected:
                fix_pass.leave(operation, obstacle)
        else:
            accepted += island
            if old == "f64":
                integers += whole_numbers(fix_pass.analysis, operations)
    if old == "i64":
        values = [each for each in accepted if isinstance(each, Value)]
        _state_input_limits(fix_pass, values, limits_of(new), "that")
    elif integers:
        _state_input_limits(fix_pass, integers, EXACT_IN_F32, "that integers stay exact")
    retyper.change(accepted)


def _fold_large_constants(fix_pass: FixPass, ranges: Ranges) -> bool:
    ends = list(filter(ranges.ends_large_constants, walk(fix_pass.graph.roots)))
    kept = ("extension-required", "element-type", "level-rank", "device-rank", "device-type")
    folds = [fix_pass.replace(each, folded, tolerating=kept) for each in ends]
    return any(folds)


def _vetted(fix_pass: FixPass, ranges: Ranges, operations: list[Operation]) -> set[Operation]:
    """Raises CannotRewriteError unless an island may be narrowed. Gives its sign tests."""
    sign_tests = {each for each in operations if is_sign_test(fix_pass, each)}
    try:
        saturation = ranges.require_fit(operations, sign_tests)
    except CannotRewriteError as obstacle:
        if fix_pass.safety is not Safety.APPROXIMATE:
            raise CannotRewriteError(f'{obstacle}; the safety "approximate" forces it') from None
        fix_pass.change_results(obstacle)
    else:
        fix_pass.record.remarks |= saturation.remarks
        fix_pass.record.inexact |= saturation.reached.keys()
    fix_pass.record.inexact.update(result for each in sign_tests for result in each.results)
    return sign_tests


def _state_input_limits(fix_pass: FixPass, narrowed: list[Value], room: Bounds, claim: str) -> None:
    inexact, producers = fix_pass.record.inexact, fix_pass.rewriter.producers
    values = [each for each in narrowed if each not in inexact]
    # What is only chosen among others fits if they do, or is a fill that has been followed.
    computed = [
        each
        for each in values
        if each not in producers or producers[each].operator not in families.CHOOSING
    ]
    search = LimitSearch(fix_pass.graph, fix_pass.analysis, computed, room)
    fix_pass.record.input_limits = search.limits()
    for value in search.unproved[:1]:
        operation = fix_pass.rewriter.owner_of(value)
        place = fix_pass.graph.locate(fix_pass.rewriter.edits.original(operation))
        fix_pass.remark(
            f"no range of the inputs proves {claim} for the {operation.name} at {place}"
        )


class _Retyper:
    def __init__(self, fix_pass: FixPass, old: str, new: str) -> None:
        self.fix_pass = fix_pass
        self.rewriter = fix_pass.rewriter
        self.old, self.new = old, new
        self.sign_tests: set[Operation] = set()
        self._changed: dict[Operation, None] = {}
        self._roundings: set[Operation] = set()

    def change(self, members: list[Member]) -> None:
        self._roundings = {
            each for each in members if isinstance(each, Operation) and self._only_rounds(each)
        }
        for member in members:
            if isinstance(member, Operation):
                self._changed[member] = None
            elif (producer := self.rewriter.producers.get(member)) and producer.form.data:
                self._convert_constant(producer, self.rewriter.users_of(member))
            else:
                self.rewriter.retype(member, self._converted(member.type))
                self.fix_pass.note(self.rewriter.owner_of(member))
        self._finish()

    def _finish(self) -> None:
        """The constants come last, when it is known which of their users have changed."""
        operands = (operand for operation in self._changed for operand in operation.operands)
        for value in dict.fromkeys(each for each in operands if each.type.element == self.old):
            producer = self.rewriter.producers.get(value)
            users = [user for user in self.rewriter.users_of(value) if user in self._changed]
            if producer and producer.form.data:
                self._convert_constant(producer, users)
        # In the order of the text, so that a constant that is made for one can serve the next.
        for operation in filter(self._changed.__contains__, list(walk(self.fix_pass.graph.roots))):
            if changed := dict(self._attributes(operation)):
                self.rewriter.set_attributes(operation, changed)
            if operation in self.sign_tests:
                keep_signs_only(self.fix_pass, operation)
            elif operation in self._roundings and self.fix_pass.replace(operation, self._rounded):
                continue
            elif operation.name == "tosa.cast" and self.fix_pass.analysis.is_sound(operation):
                self._drop_if_needless(operation)
            elif operation.name == "tosa.arithmetic_right_shift" and self.old == "i64":
                self._limit_shift(operation)
            elif self.old == "i64" and may_overflow_midway(self.fix_pass, operation):
                self.fix_pass.replace(operation, summed_by_halves)

    def _converted(self, type: Type) -> Type:
        return type.with_element(self.new)

    def _only_rounds(self, cast: Operation) -> bool:
        """Whether a cast to a small float is there for its rounding: it is cast back unchanged."""
        is_cast = cast.operator == "cast" and self.fix_pass.analysis.is_sound(cast)
        if not is_cast or self.old not in ("bf16", "f16"):
            return False
        if cast.results[0].type.element != self.old:
            return False
        source, pending = cast.operands[0].type.element, list(cast.results)
        seen = set(pending)
        while pending and source not in (self.old, "i1", "i8"):
            for user in self.rewriter.users_of(pending.pop()):
                if user.operator == "cast" and user.results[0].type.element != self.old:
                    return True
                if user.operator in families.CHOOSING and seen.isdisjoint(user.results):
                    pending += user.results
                    seen.update(user.results)
        return False

    def _rounded(self, builder: Builder, cast: Op) -> Value:
        """Veltkamp's split gives the leading bits of an f32, rounded to the nearest even."""
        value = builder.cast(cast.input("input"), "f32")
        dropped_bits = elements.SIGNIFICANT_BITS["f32"] - elements.SIGNIFICANT_BITS[self.old]
        scaled = builder.elementwise("mul", value, 2**dropped_bits + 1)
        leading = builder.elementwise("sub", scaled, builder.elementwise("sub", scaled, value))
        can_split = builder.elementwise(
            "greater", _LARGEST_SPLIT, builder.elementwise("abs", value)
        )
        return builder.elementwise("select", can_split, leading, value)

    def _convert_constant(self, constant: Operation, users: list[Operation]) -> None:
        data, (value,) = constant.form.data, constant.results
        assert data is not None
        if data.is_missing:
            self.fix_pass.leave(constant, "its data is elided, so it cannot be converted")
            self._cast_for(value, users)
            return
        converted = Constant(self._converted(data.type), partial(_converted_data, data, self.new))
        if len(users) == len(self.rewriter.users_of(value)):
            self.rewriter.set_attributes(constant, {"values": converted})
            self.rewriter.retype(value, converted.type)
        else:
            copy = self.fix_pass.build_before(constant, partial(Builder.holding, data=converted))
            self.rewriter.replace_uses(value, copy, users)
        for operation in (constant, *users):
            if operation.name != "func.return":
                self.fix_pass.note(operation)

    def _cast_for(self, value: Value, users: list[Operation]) -> None:
        for user in users:
            if user.name == "tosa.cast":
                self.fix_pass.leave(
                    user, "the data that it casts is elided, so it cannot be converted"
                )
            else:
                cast = self.fix_pass.build_before(
                    user, partial(Builder.emit, name="cast", operands=[value], element=self.new)
                )
                self.rewriter.replace_uses(value, cast, [user])
                self.fix_pass.note(user)

    def _attributes(self, operation: Operation) -> Iterator[tuple[str, Attribute]]:
        for name, attribute in operation.form.attributes.items():
            is_bound = operation.name == "tosa.clamp" and name in ("min_val", "max_val")
            if is_bound and isinstance(attribute, Number) and attribute.type == self.old:
                array = saturated(elements.as_array([attribute.value], self.old), self.new)
                yield name, Number(elements.to_scalars(array)[0], self.new)
            elif name == "acc_type" and attribute == other_type(self.old):
                yield name, other_type(self.new)

    def _drop_if_needless(self, cast: Operation) -> None:
        (source,), (result,) = cast.operands, cast.results
        if source.type == result.type:
            self.rewriter.replace_uses(result, source)
            self.rewriter.erase(cast)
            self.fix_pass.note(cast)
        elif source.type.element == result.type.element:  # it only tells more about the shape
            self.fix_pass.replace(cast, lambda builder, _: builder.emit("identity", [source]))

    def _limit_shift(self, shift: Operation) -> None:
        """Beyond 31, every amount leaves only the sign of a value that fits i32."""
        amount = shift.operands[1]
        if self.fix_pass.analysis.bounds(amount).highest > 31:
            limited = self.fix_pass.build_before(
                shift,
                lambda builder: builder.elementwise("minimum", amount, 31),
            )
            self.rewriter.set_operand(shift, 1, limited)


def _converted_data(data: Constant, element: str) -> bytes | None:
    flat = data.flat()
    return None if flat is None else elements.from_array(saturated(flat, element), element)

"""Computes in another element type: i32 for i64, and f32 for f64, bf16 or f16.

Values of the old type fall into islands, which only casts join. An island changes as a whole, or
stays as a whole if something in it stands in the way.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

from ...graph import (
    CONTROL_FLOW,
    FUNCTIONS,
    Attribute,
    Constant,
    Number,
    Operation,
    Type,
    Value,
    blocks,
    elements,
    other_type,
    tensor_type,
    walk,
)
from ...graph.functions import callee_of, ends_of, has_plain_body
from ..builder import Builder, CannotMendError
from ..mender import Mender
from ..ranges import Ranges, saturated
from .constants import folded
from .signs import keep_signs_only

Member = Value | Operation

_FIXED_TYPES = ("tosa.custom", "tosa.variable_read", "tosa.variable_write")


def retype(old: str, new: str, mender: Mender, operations: list[Operation]) -> None:
    narrows = elements.bit_width(new) < elements.bit_width(old)
    ranges = Ranges(mender, old, new) if narrows else None
    if ranges and _fold_casts_of_large_constants(mender, ranges):
        return  # the rest is done in the next sweep, without those constants
    if old == "i64" and ranges and keep_signs_only(mender):
        return
    islands = _Islands(mender, old)
    retyper = _Retyper(mender, old, new)
    for island in islands.around(operations):
        members = [member for member in island if isinstance(member, Operation)]
        try:
            islands.require_free(island)
            remarks = ranges.require_fit(members) if ranges else []
        except CannotMendError as obstacle:
            for operation in {each for member in island for each in islands.operations_at(member)}:
                mender.leave(operation, obstacle)
            continue
        retyper.change(island)
        for remark in remarks:
            mender.remark(remark)
    retyper.finish()


def _fold_casts_of_large_constants(mender: Mender, ranges: Ranges) -> bool:
    casts = [each for each in walk(mender.graph.roots) if ranges.casts_large_constant(each)]
    return sum(mender.replace(cast, folded) for cast in casts) > 0


class _Islands:
    """A constant joins nothing, as each of its users can have a copy of its own."""

    def __init__(self, mender: Mender, element: str) -> None:
        self.graph = mender.graph
        self.rewriter = mender.rewriter
        self.element = element
        self._leaders: dict[Member, Member] = {}
        for operation in walk(self.graph.roots):
            self._add(operation)

    def around(self, operations: list[Operation]) -> list[list[Member]]:
        """The islands of these operations, each with its members in order."""
        seeds = (seed for operation in operations for seed in self._seeds(operation))
        wanted = {self._leader(seed) for seed in seeds if seed in self._leaders}
        islands: dict[Member, list[Member]] = {}
        for member in list(self._leaders):
            if (leader := self._leader(member)) in wanted:
                islands.setdefault(leader, []).append(member)
        return list(islands.values())

    def operations_at(self, member: Member) -> Iterator[Operation]:
        """Those whose findings a member of an island accounts for."""
        if isinstance(member, Operation):
            producers = map(self.rewriter.producers.get, filter(self._is_constant, member.operands))
            yield from (member, *filter(None, producers))
        elif member in self.rewriter.parameters:
            yield self.rewriter.parameters[member].owner
        else:
            ends = (user for user in self.rewriter.users_of(member) if user.name == "func.return")
            yield from map(self.rewriter.parents.__getitem__, ends)

    def require_free(self, island: list[Member]) -> None:
        for member in island:
            if isinstance(member, Value):
                owner = (
                    self.rewriter.producers.get(member) or self.rewriter.parameters[member].owner
                )
                for operation in (owner, *self.rewriter.users_of(member)):
                    self._require_free(operation)
            else:
                self._require_free(member)

    def _require_free(self, operation: Operation) -> None:
        name = operation.name
        if name == "func.return":
            is_free = has_plain_body(self.rewriter.parents[operation])
        elif name == "func.call":
            is_free = callee_of(self.graph, operation) is not None
        else:
            is_free = has_plain_body(operation) or (
                name.startswith("tosa.") and name not in _FIXED_TYPES
            )
        if not is_free:
            raise CannotMendError(
                f"{self.element} values reach a {name}, whose types we cannot change"
            )

    def _seeds(self, operation: Operation) -> Sequence[Member]:
        if operation.name in FUNCTIONS:
            return self._edge_values(operation)
        users = self.rewriter.users_of(operation.results[0]) if operation.form.data else []
        return [operation, *users]

    def _edge_values(self, function: Operation) -> list[Value]:
        if not has_plain_body(function):
            return []
        arguments, end = ends_of(function)
        return [*arguments, *end.operands]

    def _is_constant(self, value: Value) -> bool:
        """One that a function returns is a member like any other value."""
        producer = self.rewriter.producers.get(value)
        if producer is None or producer.name != "tosa.const" or producer.form.data is None:
            return False
        users = self.rewriter.users.get(value)
        return bool(users) and all(user.name != "func.return" for user in users or ())

    def _add(self, operation: Operation) -> None:
        arguments = [argument for block in blocks(operation) for argument in block.arguments]
        values = [*operation.operands, *operation.results]
        if operation.name in FUNCTIONS:
            self._leaders.update(
                (each, each)
                for each in arguments
                if self._has_type(each) and each not in self._leaders
            )
            return
        if operation.name in CONTROL_FLOW:
            values += arguments
        elif operation.name == "func.call" and (callee := callee_of(self.graph, operation)):
            values += self._edge_values(callee)
        typed = list(filter(self._has_type, values))
        if (
            not typed
            or operation.name == "func.return"
            or (operation.form.data and self._is_constant(typed[0]))
        ):
            return
        members: list[Member] = [each for each in typed if not self._is_constant(each)]
        if operation.name == "tosa.yield":
            members.append(self.rewriter.parents[operation])
        self._leaders.setdefault(operation, operation)
        for member in members:
            self._leaders.setdefault(member, member)
            self._leaders[self._leader(member)] = self._leader(operation)

    def _has_type(self, value: Value) -> bool:
        return value.type.element == self.element and value.type.kind == "tensor"

    def _leader(self, member: Member) -> Member:
        leaders = self._leaders
        while leaders[member] is not member:
            leaders[member] = member = leaders[leaders[member]]
        return member


class _Retyper:
    def __init__(self, mender: Mender, old: str, new: str) -> None:
        self.mender = mender
        self.rewriter = mender.rewriter
        self.old, self.new = old, new
        self._changed: dict[Operation, None] = {}

    def change(self, island: list[Member]) -> None:
        for member in island:
            if isinstance(member, Operation):
                self._changed[member] = None
            elif (producer := self.rewriter.producers.get(member)) and producer.form.data:
                self._convert_constant(producer, self.rewriter.users_of(member))
            else:
                self.rewriter.retype(member, self._converted(member.type))
                self.mender.note(producer or self.rewriter.parameters[member].owner)

    def finish(self) -> None:
        """The constants come last, when it is known which of their users have changed."""
        operands = (operand for operation in self._changed for operand in operation.operands)
        for value in dict.fromkeys(each for each in operands if each.type.element == self.old):
            producer = self.rewriter.producers.get(value)
            users = [user for user in self.rewriter.users_of(value) if user in self._changed]
            if producer and producer.form.data:
                self._convert_constant(producer, users)
        # In the order of the text, so that a constant that is made for one can serve the next.
        for operation in filter(self._changed.__contains__, list(walk(self.mender.graph.roots))):
            if changed := dict(self._attributes(operation)):
                self.rewriter.set_attributes(operation, changed)
            if operation.name == "tosa.cast":
                self._drop_if_needless(operation)
            elif operation.name == "tosa.arithmetic_right_shift" and self.old == "i64":
                self._limit_shift(operation)

    def _converted(self, type: Type) -> Type:
        return tensor_type(type.shape, self.new)

    def _convert_constant(self, constant: Operation, users: list[Operation]) -> None:
        data, (value,) = constant.form.data, constant.results
        assert data is not None
        if data.is_missing:
            self.mender.leave(constant, "its data is elided, so it cannot be converted")
            self._cast_for(value, users)
            return
        converted = Constant(self._converted(data.type), partial(_converted_data, data, self.new))
        if len(users) == len(self.rewriter.users_of(value)):
            self.rewriter.set_attributes(constant, {"values": converted})
            self.rewriter.retype(value, converted.type)
        else:
            copy = self.mender.build_before(constant, partial(Builder.holding, data=converted))
            self.rewriter.replace_uses(value, copy, users)
        for operation in (constant, *users):
            if operation.name != "func.return":
                self.mender.note(operation)

    def _cast_for(self, value: Value, users: list[Operation]) -> None:
        for user in users:
            if user.name == "tosa.cast":
                self.mender.leave(
                    user, "the data that it casts is elided, so it cannot be converted"
                )
            else:
                type = self._converted(value.type)
                cast = self.mender.build_before(
                    user, partial(Builder.emit, name="cast", operands=[value], result=type)
                )
                self.rewriter.replace_uses(value, cast, [user])
                self.mender.note(user)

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
            self.mender.note(cast)
        elif source.type.element == result.type.element:  # it only tells more about the shape
            self.mender.replace(
                cast, lambda builder, _: builder.emit("identity", [source], result.type)
            )

    def _limit_shift(self, shift: Operation) -> None:
        """Beyond 31, every amount leaves only the sign of a value that fits i32."""
        amount = shift.operands[1]
        if self.mender.analysis.bounds(amount).highest > 31:
            limited = self.mender.build_before(
                shift,
                lambda builder: builder.elementwise("minimum", amount, builder.scalar(31, amount)),
            )
            self.rewriter.set_operand(shift, 1, limited)


def _converted_data(data: Constant, element: str) -> bytes | None:
    flat = data.flat()
    return None if flat is None else elements.from_array(saturated(flat, element), element)

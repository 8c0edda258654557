"""Logic as arithmetic.

Comparisons, logic and other i1 values, as masks of 0 and 1.

    greater(a, b)        ->  minimum(a, b + 1) - minimum(a, b)
    logical_and(m, n)    ->  minimum(m, n)
    select(m, a, b)      ->  m * a + (1 - m) * b
    reduce_any(m)        ->  reduce_max(m)

Operations that pass i1 values to each other are rewritten together, or not at all. On a device
without i1, a function takes and gives i8 masks instead, which needs the safety "assuming".

Bitwise operators that a device lacks, as arithmetic.

    bitwise_and(x: i8, 15)  ->  table(x)
    bitwise_not(x)          ->  -1 - x
    bitwise_and(a, b)       ->  the sum of the bits that both have, each found as a sign
    bitwise_or(a, b)        ->  a + (b - and(a, b))
    bitwise_xor(a, b)       ->  (a - and(a, b)) + (b - and(a, b))
    logical_right_shift     ->  arithmetic_right_shift, less the copies of the sign

Sums and differences of disjoint bits never overflow.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ...dialect import families
from ...dialect.view import Op
from ...ir import FUNCTIONS, Operation, Value, elements, tensor_type
from ...ir.graph import is_free_to_change
from ...validator.options import Safety
from .. import ON_OPERATORS, CannotRewriteError, Fix, Site, replacing
from .operators import LOGICAL

if TYPE_CHECKING:
    from ..builder import Builder
    from ..fix_pass import FixPass

_HIGHEST = (1 << 31) - 1
_INTEGERS = ("i1", "i8", "i16", "i32")
_ON_MASKS = {
    **{"logical_and": "minimum", "logical_or": "maximum"},
    **{"reduce_all": "reduce_min", "reduce_any": "reduce_max"},
}
_KNOWN = frozenset(
    {*families.COMPARISONS, *families.LAYOUT, *_ON_MASKS, *LOGICAL, *LOGICAL.values()}
    | {"cast", "const", "gather", "identity", "select"}
)

_BINARY = {"bitwise_and": operator.and_, "bitwise_or": operator.or_, "bitwise_xor": operator.xor}
_EVERY_I8 = range(-128, 128)


def _has_mask_form(site: Site) -> bool:
    types = [type.element for type in site.types if type.kind == "tensor"]
    is_cast_of_mask = site.operator == "cast" and types[0] == "i1"
    has_integers = is_cast_of_mask or set(types) <= set(_INTEGERS)
    is_lacking = site.finding.rule.startswith("device-") or not site.target.has("i1")
    return site.operator in _KNOWN and "i1" in types and has_integers and is_lacking


def _rewrite(fix_pass: FixPass, worklist: Sequence[Operation]) -> None:
    for group in _groups(worklist):
        try:
            _Group(fix_pass, group).rewrite()
        except CannotRewriteError as obstacle:
            for operation in group:
                fix_pass.leave(operation, obstacle)


def _booleans(operation: Operation) -> list[Value]:
    return [each for each in (*operation.operands, *operation.results) if each.type.element == "i1"]


def _groups(worklist: Sequence[Operation]) -> Iterator[list[Operation]]:
    """The groups of operations that share i1 values, each in the order of the text."""
    touching: dict[Value, list[Operation]] = {}
    for operation in worklist:
        for value in _booleans(operation):
            touching.setdefault(value, []).append(operation)
    places = {operation: place for place, operation in enumerate(worklist)}
    left = set(worklist)
    for first in filter(left.__contains__, worklist):
        group = [first]
        left.remove(first)
        for operation in group:
            for value in _booleans(operation):
                joining = left.intersection(touching.pop(value, ()))
                left -= joining
                group += joining
        yield sorted(group, key=places.__getitem__)


class _Group:
    def __init__(self, fix_pass: FixPass, operations: list[Operation]) -> None:
        self._fix_pass = fix_pass
        self._rewriter = fix_pass.rewriter
        self._operations = dict.fromkeys(operations)
        self._has_i1 = fix_pass.target_of(operations[0]).has("i1")
        self._masks: dict[Value, Value] = {}  # as i8 or i32, whichever came about
        self._arguments: list[Value] = []
        self._looked_through: set[Value] = set()  # they stay, and some users take their masks

    def rewrite(self) -> None:
        if not self._has_i1:
            self._find_edges()
        built = {each: self._fix_pass.build(each, self._replacement) for each in self._operations}
        self._fix_pass.record.inexact |= self._looked_through
        for operation in built:
            self._fix_pass.note(operation)
        # Users first, so that a replacement reaches their new operations.
        for operation, (operations, result) in reversed(built.items()):
            self._fix_pass.substitute(operation, operations, result)
        for argument in self._arguments:
            self._rewriter.retype(argument, self._masks[argument].type)
            self._rewriter.replace_uses(self._masks[argument], argument)

    def _find_edges(self) -> None:
        for value in {each: None for member in self._operations for each in _booleans(member)}:
            producer, outside = self._rewriter.producers.get(value), self._outside_users(value)
            if producer is None and value in self._rewriter.parameters:
                self._require_free_signature(self._rewriter.parameters[value].owner)
                self._masks[value] = Value(tensor_type(value.type.shape, "i8"))
                self._arguments.append(value)
            elif producer not in self._operations:
                outside = [*filter(None, [producer]), *outside]
            for other in outside:
                if other.name != "func.return":
                    raise CannotRewriteError(f"its i1 values meet a {other.name}, which needs i1")
                self._require_free_signature(self._rewriter.parents[other])

    def _outside_users(self, value: Value) -> list[Operation]:
        return [each for each in self._rewriter.users_of(value) if each not in self._operations]

    def _require_free_signature(self, owner: Operation) -> None:
        if owner.name not in FUNCTIONS or not is_free_to_change(self._fix_pass.graph, owner):
            raise CannotRewriteError(
                f"its i1 values pass the edge of a {owner.name} that is in use"
            )
        if not self._fix_pass.safety.includes(Safety.ASSUMING):
            raise CannotRewriteError(
                "a mask in place of an i1 input or result needs the safety 'assuming'"
            )
        self._fix_pass.assume(
            "an input that was i1 holds only 0 and 1, and a result that was i1 is read as such"
        )

    def _replacement(self, builder: Builder, op: Op) -> Value:
        result = self._computed(builder, op)
        element = op.result.type.element
        if element != "i1":
            return builder.cast(result, element)
        self._masks[op.result] = result
        if not self._outside_users(op.result):
            return result
        if self._has_i1 and not self._operations.keys().isdisjoint(
            self._rewriter.users_of(op.result)
        ):
            self._looked_through.add(op.result)
        return builder.cast(result, "i1" if self._has_i1 else "i8")

    def _computed(self, builder: Builder, op: Op) -> Value:
        name, compute = LOGICAL.get(op.name, op.name), builder.elementwise

        def operands(element: str) -> list[Value]:
            return [builder.cast(self._masks.get(each, each), element) for each in op.data]

        if name == "const":
            data = builder.data_of(op.result)
            is_splat = data.min() == data.max()
            return builder.constant(int(data.max()) if is_splat else data, "i8", data.shape)
        if name == "cast":
            (source,) = op.data
            return (
                self._masks.get(source, source)
                if source.type.element == "i1"
                else _is_not_zero(builder, source)
            )
        if name == "select":
            condition = op.operation.operands[0]
            mask = builder.cast(self._masks.get(condition, condition), "i32")
            shares = zip((mask, compute("sub", 1, mask)), operands("i32"), strict=True)
            return compute("add", *(compute("mul", *share) for share in shares))
        if name in families.COMPARISONS:
            return _compared(builder, name, *operands("i32"))
        if name == "logical_not":
            return compute("sub", 1, *operands("i32"))
        if name == "logical_xor":
            return compute("abs", compute("sub", *operands("i32")))
        if name in families.REDUCTIONS:
            return builder.emit(_ON_MASKS[name], operands("i8"), axis=op.axis)
        if name in _ON_MASKS:
            return compute(_ON_MASKS[name], *operands("i32"))
        if name == "pad":
            fill = builder.constant(builder.data_of(op.input("pad_const")), "i8")
            return builder.like(op, operands("i8")[:1], "i8", pad_const=fill)
        return builder.like(op, operands("i8"), "i8")


def _is_not_zero(builder: Builder, value: Value) -> Value:
    if value.type.element == "i8":
        return builder.emit("table", [value, builder.constant([1] * 128 + [0] + [1] * 127, "i8")])
    compute = builder.elementwise
    return compute("abs", compute("minimum", compute("maximum", builder.cast(value, "i32"), -1), 1))


def _compared(builder: Builder, name: str, first: Value, second: Value) -> Value:
    compute = builder.elementwise
    if name == "greater":
        return is_greater(builder, first, second)
    if name == "greater_equal":
        return compute("sub", 1, is_greater(builder, second, first))
    if _is_difference_safe(builder, first, second):
        differs = compute("minimum", compute("abs", compute("sub", first, second)), 1)
    else:
        differs = is_greater(
            builder, *(compute(each, first, second) for each in ("maximum", "minimum"))
        )
    return compute("sub", 1, differs)


def is_greater(builder: Builder, first: Value, second: Value) -> Value:
    """A mask in i32, for any two values of i32."""
    compute = builder.elementwise
    if _is_difference_safe(builder, first, second):
        return compute("minimum", compute("maximum", compute("sub", first, second), 0), 1)
    above = compute("add", compute("minimum", second, _HIGHEST - 1), 1)
    return compute("sub", compute("minimum", first, above), compute("minimum", first, second))


def _is_difference_safe(builder: Builder, first: Value, second: Value) -> bool:
    return sum(builder.analysis.bounds(each).magnitude for each in (first, second)) <= _HIGHEST


BOOL_AS_MASK = Fix(
    id="bool-as-mask",
    safety=Safety.EQUIVALENT,
    description="compute with masks of 0 and 1 in place of i1",
    rules=(*ON_OPERATORS, "type-combination"),
    matches=_has_mask_form,
    rewrite=_rewrite,
)


def _is_bitwise(site: Site) -> bool:
    is_known = site.operator in (*_BINARY, "bitwise_not", "logical_right_shift")
    return is_known and site.types[0].element in ("i8", "i16", "i32")


def _by_table(builder: Builder, op: Op) -> Value:
    if op.result.type.element != "i8" or op.name == "logical_right_shift":
        raise CannotRewriteError
    if op.name == "bitwise_not":
        varying, entries = op.data[0], [~each for each in _EVERY_I8]
    else:
        varying, fixed = op.data[::-1] if builder.analysis.sources[op.data[0]] else op.data
        numbers = builder.data_of(fixed)
        if numbers.min() != numbers.max():
            raise CannotRewriteError
        entries = [_BINARY[op.name](each, int(numbers.min())) for each in _EVERY_I8]
    return builder.emit("table", [varying, builder.constant(entries, "i8")])


def _by_arithmetic(builder: Builder, op: Op) -> Value:
    element, compute = op.result.type.element, builder.elementwise
    first, *others = (builder.cast(each, "i32") for each in op.data)
    if op.name == "bitwise_not":
        result = compute("sub", -1, first)
    elif op.name == "logical_right_shift":
        result = _shifted_in_zeros(builder, first, others[0], elements.bit_width(element))
    else:
        (second,) = others
        result = both = _common_bits(builder, first, second)
        if op.name != "bitwise_and":
            rest = first if op.name == "bitwise_or" else compute("sub", first, both)
            result = compute("add", rest, compute("sub", second, both))
    return builder.cast(result, element)


def _shifted_in_zeros(builder: Builder, value: Value, amount: Value, bits: int) -> Value:
    compute = builder.elementwise
    sign = compute("arithmetic_right_shift", value, 31, round=False)
    # In two steps, as a shift by 32 is not allowed.
    copies = compute("logical_left_shift", sign, compute("sub", bits - 1, amount))
    copies = compute("logical_left_shift", copies, 1)
    return compute("sub", compute("arithmetic_right_shift", value, amount, round=False), copies)


def _common_bits(builder: Builder, first: Value, second: Value) -> Value:
    """From the highest bit down. A bit is in both if both are negative with it as their sign."""
    compute, bits = builder.elementwise, max(_bits_of(builder, each) for each in (first, second))

    def minus_bit(shift: int) -> Value:
        moved = (
            compute("logical_left_shift", each, shift) if shift else each
            for each in (first, second)
        )
        return compute("arithmetic_right_shift", compute("maximum", *moved), 31, round=False)

    total = minus_bit(0)  # the sign, which counts as negative
    for shift in range(33 - bits, 32):
        total = compute("sub", compute("add", total, total), minus_bit(shift))
    return total


def _bits_of(builder: Builder, value: Value) -> int:
    """The width of the smallest integer type that is known to hold a value."""
    bounds = builder.analysis.bounds(value)
    return next((n for n in (8, 16) if bounds.within(*elements.integer_range(f"i{n}"))), 32)


BITWISE_AS_ARITHMETIC = Fix(
    id="bitwise-as-arithmetic",
    safety=Safety.EQUIVALENT,
    description="compute the bits with a table, or with shifts and sums",
    rules=ON_OPERATORS,
    matches=_is_bitwise,
    rewrite=replacing(_by_table, _by_arithmetic),
)

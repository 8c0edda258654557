"""Comparisons, logic and other i1 values, as masks of 0 and 1.

    greater(a, b)        ->  minimum(a, b + 1) - minimum(a, b)
    logical_and(m, n)    ->  minimum(m, n)
    select(m, a, b)      ->  m * a + (1 - m) * b
    reduce_any(m)        ->  reduce_max(m)

Operations that pass i1 values to each other are rewritten together, or not at all. On a device
without i1, a function takes and gives i8 masks instead, which needs the safety "assuming".
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ...dialect.spec import families
from ...dialect.view import Op
from ...ir import FUNCTIONS, Operation, Value, tensor_type
from ...ir.functions import is_free_to_change
from ...validator.options import Safety
from ..rewriting import CannotRewriteError
from . import Fix, Site
from .operators import LOGICAL

if TYPE_CHECKING:
    from ..rewriting.builder import Builder
    from ..rewriting.fix_pass import FixPass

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
    """Of the operations that share i1 values, each in the order of the text."""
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
    "bool-as-mask",
    Safety.EQUIVALENT,
    "compute with masks of 0 and 1 in place of i1",
    _has_mask_form,
    _rewrite,
)

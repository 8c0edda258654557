"""Tensors of a rank above the level or the device.

    exp(x: 1x1x1x1x2x3x4)  ->  reshape(exp(reshape(x) -> 1x1x1x2x3x4)) -> 1x1x1x1x2x3x4

A later rewrite looks through the reshape back, so in the end nothing uses a tensor of the high
rank. Functions, calls and control flow take and give the views.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING

from ...dialect import families
from ...dialect.shapes import around, with_size
from ...dialect.view import Op
from ...ir import CONTROL_FLOW, FUNCTIONS, Operation, Value, blocks
from ...ir.graph import callee_of, callers_of, ends_of, has_plain_body
from ...validator.options import Safety
from .. import Fix, Site, Sizes, ints_of, sizes_of

if TYPE_CHECKING:
    from ..builder import Builder
    from ..fix_pass import FixPass, Pattern

_AT_EDGES = ("tosa.const", "tosa.reshape", "tosa.yield", *FUNCTIONS, *CONTROL_FLOW)


def _has_view(site: Site) -> bool:
    return site.operator in _PATTERNS or site.operation.name in _AT_EDGES


def _rewrite(fix_pass: FixPass, worklist: Sequence[Operation]) -> None:
    edges = _Edges(fix_pass)
    for operation in worklist:
        edges.lower_entries(operation)
    for operation in worklist:
        if pattern := _PATTERNS.get(operation.operator):
            inherited = LOWER_RANK.rules
            fix_pass.replace(operation, partial(_reshaped_back, pattern), tolerating=inherited)
        elif operation.name == "tosa.reshape" and edges.can_bypass(operation):
            fix_pass.replace(operation, lambda b, op: b.reshape(op.data[0], sizes_of(op.result)))
    edges.lower_exits()


class _Edges:
    """Where values of a high rank enter and leave a block."""

    def __init__(self, fix_pass: FixPass) -> None:
        self.fix_pass = fix_pass
        self.rewriter = fix_pass.rewriter
        self._functions: set[Operation] = set()
        self._exits: dict[Operation, None] = {}  # the operations that take views from now on

    def lower_entries(self, operation: Operation) -> None:
        rewriter, graph = self.rewriter, self.fix_pass.graph
        if operation.name in CONTROL_FLOW:
            self._lower_control_flow(operation)
        owners = (rewriter.parameters.get(each, (None,))[0] for each in operation.operands)
        users = [user for each in operation.results for user in rewriter.users_of(each)]
        returning = (rewriter.parents[end] for end in users if end.name == "func.return")
        neighbours = [*map(rewriter.producers.get, operation.operands), *users]
        called = (
            callee_of(graph, each) for each in neighbours if each and each.name == "func.call"
        )
        for function in filter(None, [operation, *owners, *returning, *called]):
            if has_plain_body(function) and function not in self._functions:
                self._functions.add(function)
                self._lower_function(function)

    def lower_exits(self) -> None:
        for end in self._exits:
            for position, value in enumerate(end.operands):
                if low := self._low_sizes(end, value):
                    view = self._view(value, low, end)
                    self.rewriter.set_operand(end, position, view)
                    self.fix_pass.note(end if end.regions else self.rewriter.parents[end])

    def can_bypass(self, reshape: Operation) -> bool:
        """A reshape down to a low rank starts from where the tensor of a high rank was made."""
        producer = self.rewriter.producers.get(reshape.operands[0])
        can_look_through = producer and (producer.name == "tosa.reshape" or producer.form.data)
        return bool(can_look_through) and not self._low_sizes(reshape, reshape.results[0])

    def _lower_control_flow(self, operation: Operation) -> None:
        inner = [each for block in blocks(operation) for each in block.arguments]
        yielded = [each for block in blocks(operation) for each in block.operations[-1].operands]
        values = [*operation.operands, *operation.results, *inner, *yielded]
        if any(each.type.size is None for each in values):
            self.fix_pass.leave(operation, "the rewrite needs static shapes; give input shapes")
            return
        for block in blocks(operation):
            self._enter(operation, block.arguments, block.operations[0])
            self._exits[block.operations[-1]] = None
        self._lower_around(operation)

    def _lower_function(self, function: Operation) -> None:
        calls = callers_of(self.fix_pass.graph, function)
        if all(each.name == "func.call" for each in calls):
            arguments, end = ends_of(function)
            self._enter(function, arguments, function.regions[0][0].operations[0])
            self._exits[end] = None
            for call in calls:
                self._lower_around(call)

    def _lower_around(self, operation: Operation) -> None:
        """It takes and gives views."""
        siblings = self.rewriter.blocks[operation].operations
        self._enter(operation, operation.results, siblings[siblings.index(operation) + 1])
        self._exits[operation] = None

    def _enter(self, owner: Operation, values: Sequence[Value], first: Operation) -> None:
        """The values become views, and are reshaped back ahead of `first`."""
        for value in values:
            if low := self._low_sizes(owner, value):
                high, users = sizes_of(value), self.rewriter.users_of(value)
                self.rewriter.retype(value, value.type.with_shape(low))
                self.rewriter.replace_uses(value, self._view(value, high, first), users)
                self.fix_pass.note(owner)

    def _view(self, value: Value, sizes: Sizes, before: Operation) -> Value:
        return self.fix_pass.build_before(before, lambda b: b.reshape(value, sizes), shares=False)

    def _low_sizes(self, operation: Operation, value: Value) -> Sizes | None:
        type, largest = value.type, self.fix_pass.target_of(operation).largest_rank
        can_be_viewed = type.kind == "tensor" and type.size and not type.has_scales_by_axis
        is_high = can_be_viewed and len(sizes_of(value)) > largest
        return _lowered(sizes_of(value), largest) if is_high else None


def _lowered(sizes: Sizes, rank: int) -> Sizes:
    """Leading dimensions of 1 go first, then the first two are merged, so the last one stays."""
    while len(sizes) > rank:
        at = sizes.index(1) if 1 in sizes[:-1] else 0
        sizes = (*sizes[:at], sizes[at] * sizes[at + 1], *sizes[at + 2 :])
    return sizes


def _reshaped_back(pattern: Pattern, builder: Builder, op: Op) -> Value:
    low, high = pattern(builder, op), sizes_of(op.result)
    return low if low.type.shape == high else builder.emit("reshape", [low, builder.shape(high)])


def _unary(builder: Builder, op: Op) -> Value:
    low = _lowered(sizes_of(op.result), builder.target.largest_rank)
    return builder.like(op, [builder.reshape(op.data[0], low)])


def _broadcasting(builder: Builder, op: Op) -> Value:
    """Neighbouring dimensions merge where each operand is broadcast along both or along neither."""
    operands = op.broadcast_operands
    sizes, shapes = sizes_of(op.result), [list(sizes_of(operand)) for operand in operands]
    while len(groups := _groups(sizes, shapes)) > builder.target.largest_rank:
        # Too many remain, so the cheapest broadcast is written out.
        _, index, axis = min(
            (math.prod(shape) * sizes[axis], index, axis)
            for index, shape in enumerate(shapes)
            for axis in range(len(sizes))
            if shape[axis] != sizes[axis]
        )
        shape = shapes[index]
        view = builder.reshape(
            operands[index], (math.prod(shape[:axis]), 1, math.prod(shape[axis:]))
        )
        operands[index], shape[axis] = builder.tile(view, 1, sizes[axis]), sizes[axis]

    def merged(shape: Sequence[int]) -> Sizes:
        return tuple(math.prod(shape[axis] for axis in group) for group in groups)

    return builder.like(op, list(map(builder.reshape, operands, map(merged, shapes))))


def _groups(sizes: Sizes, shapes: list[list[int]]) -> list[list[int]]:
    axes = [axis for axis, size in enumerate(sizes) if size > 1] or [0]
    return [
        list(run) for _, run in groupby(axes, lambda axis: [shape[axis] == 1 for shape in shapes])
    ]


def _along_axis(builder: Builder, op: Op) -> Value:
    """Reductions, searches, reverse and concat."""
    return builder.like(op, [builder.around_axis(each, op.axis) for each in op.data], axis=1)


def _axis_by_axis(builder: Builder, op: Op) -> Value:
    """slice, pad and tile."""
    value, sizes = op.input("input1"), sizes_of(op.input("input1"))
    for axis, size in enumerate(sizes_of(op.result)):
        if size == sizes[axis]:
            continue
        view = builder.reshape(value, around(sizes, axis))
        if op.name == "slice":
            value = builder.slice(view, 1, ints_of(op, "start")[axis], size)
        elif op.name == "pad":
            before, after = ints_of(op, "padding")[2 * axis : 2 * axis + 2]
            value = builder.pad(view, 1, before, after, op.input("pad_const"))
        else:
            value = builder.tile(view, 1, size // sizes[axis])
        sizes = with_size(sizes, axis, size)
    return builder.reshape(value, _lowered(sizes, builder.target.largest_rank))


def runs_of(order: list[int], wanted: list[int]) -> tuple[list[list[int]], list[list[int]]]:
    """Axes that follow each other in both orders, as they are wanted and as they lie now."""
    runs: list[list[int]] = []
    for axis in wanted:
        if runs and order.index(axis) == order.index(runs[-1][-1]) + 1:
            runs[-1].append(axis)
        else:
            runs.append([axis])
    return runs, sorted(runs, key=lambda run: order.index(run[0]))


def _transpose(builder: Builder, op: Op) -> Value:
    value, sizes = op.input("input1"), sizes_of(op.input("input1"))
    order = [axis for axis, size in enumerate(sizes) if size > 1]
    wanted = [axis for axis in op.attribute("perms") if sizes[axis] > 1]
    while True:
        runs, current = runs_of(order, wanted)
        lengths = [math.prod(sizes[axis] for axis in run) for run in current]
        if len(runs) <= builder.target.largest_rank:
            view = builder.reshape(value, lengths or [1])
            return builder.transpose(view, [current.index(run) for run in runs])
        # Too many remain, so the first that is out of place is put into its place.
        place = next(at for at, run in enumerate(runs) if run != current[at])
        found = current.index(runs[place])
        parts = lengths[:place], lengths[place:found], [lengths[found]], lengths[found + 1 :]
        value = builder.transpose(builder.reshape(value, list(map(math.prod, parts))), (0, 2, 1, 3))
        current.insert(place, current.pop(found))
        order = [axis for run in current for axis in run]


_PATTERNS: dict[str, Pattern] = {
    **dict.fromkeys(families.UNARY, _unary),
    **dict.fromkeys(families.BROADCASTING, _broadcasting),
    **dict.fromkeys([*families.REDUCTIONS, *families.SEARCHES, "reverse", "concat"], _along_axis),
    **dict.fromkeys(["slice", "pad", "tile"], _axis_by_axis),
    "transpose": _transpose,
}

LOWER_RANK = Fix(
    id="lower-rank",
    safety=Safety.EQUIVALENT,
    description="drop dimensions of 1, merge neighbours, or split the operation",
    rules=("level-rank", "device-rank"),
    matches=_has_view,
    rewrite=_rewrite,
)

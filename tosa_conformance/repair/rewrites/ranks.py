"""Tensors of a rank above the level.

Each operation is done on views of lower rank, and its result is reshaped back. A later rewrite
looks through that reshape, so in the end nothing uses a tensor of the high rank.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from itertools import groupby

from ...graph import FUNCTIONS, Operation, Value, tensor_type
from ...graph.attributes import plain
from ...graph.functions import is_free_to_change
from ...options.fixes import FIXES
from ...spec import families
from ..builder import Builder, Sizes, sizes_of, with_size
from ..mender import Build, Mender


def lower_ranks(mender: Mender, operations: list[Operation]) -> None:
    rewriter = mender.rewriter
    for operation in operations:
        _lower_arguments(mender, operation)
    for operation in operations:
        if way := _WAYS.get(operation.operator):
            mender.replace(
                operation, partial(_reshaped_back, way), tolerating=FIXES["lower-rank"].rules
            )
        elif operation.name == "tosa.reshape":
            _bypass(mender, operation)
        elif operation.name not in ("tosa.const", *FUNCTIONS):
            mender.leave(operation, f"no rewrite lowers the rank of {operation.name}")
    ends = (
        user for each in operations for value in _values(each) for user in rewriter.users_of(value)
    )
    for end in dict.fromkeys(user for user in ends if user.name == "func.return"):
        _lower_results(mender, end)


def _values(operation: Operation) -> Sequence[Value]:
    is_function = operation.name in FUNCTIONS and operation.regions[0]
    return operation.regions[0][0].arguments if is_function else operation.results


def _is_high(mender: Mender, operation: Operation, value: Value) -> bool:
    is_static = value.type.kind == "tensor" and (value.type.size or 0) > 0
    return is_static and len(sizes_of(value)) > mender.target_of(operation).largest_rank


def _lowered(sizes: Sizes, rank: int) -> Sizes:
    """Leading dimensions of 1 go first, then the first two are merged, so the last one stays."""
    while len(sizes) > rank:
        at = sizes.index(1) if 1 in sizes[:-1] else 0
        sizes = (*sizes[:at], sizes[at] * sizes[at + 1], *sizes[at + 2 :])
    return sizes


def _lower_arguments(mender: Mender, operation: Operation) -> None:
    rewriter = mender.rewriter
    for value in _values(operation) if operation.name in FUNCTIONS else operation.operands:
        function, _ = rewriter.parameters.get(value, (None, 0))
        if (
            function
            and _is_high(mender, function, value)
            and is_free_to_change(mender.graph, function)
        ):
            high, users = value.type, rewriter.users_of(value)
            low = _lowered(sizes_of(value), mender.target_of(function).largest_rank)
            rewriter.retype(value, tensor_type(low, high.element))
            first = function.regions[0][0].operations[0]
            view = mender.build_before(
                first, partial(Builder.reshape, value=value, sizes=high.static_shape or ())
            )
            rewriter.replace_uses(value, view, users)
            mender.note(function)


def _lower_results(mender: Mender, end: Operation) -> None:
    function = mender.rewriter.parents[end]
    for position, value in enumerate(end.operands):
        if _is_high(mender, end, value) and is_free_to_change(mender.graph, function):
            low = _lowered(sizes_of(value), mender.target_of(end).largest_rank)
            view = mender.build_before(end, partial(Builder.reshape, value=value, sizes=low))
            mender.rewriter.set_operand(end, position, view)
            mender.note(function)


def _bypass(mender: Mender, operation: Operation) -> None:
    """A reshape down to a low rank starts from where the high-rank tensor was made."""
    producer = mender.rewriter.producers.get(operation.operands[0])
    can_look_through = producer and (producer.name == "tosa.reshape" or producer.form.data)
    if can_look_through and not _is_high(mender, operation, operation.results[0]):
        mender.replace(
            operation,
            lambda builder, _: builder.reshape(
                operation.operands[0], sizes_of(operation.results[0])
            ),
        )


def _reshaped_back(way: Build, builder: Builder, operation: Operation) -> Value:
    low, result = way(builder, operation), operation.results[0].type
    if low.type.shape == result.shape:
        return low
    return builder.emit("reshape", [low, builder.shape(sizes_of(operation.results[0]))], result)


def _elementwise(builder: Builder, operation: Operation) -> Value:
    """Neighbouring dimensions merge where each operand is broadcast along both or along neither."""
    name, result = operation.operator, operation.results[0]
    count = 3 if name == "select" else len(families.data_positions(name, 1))
    operands, sizes = list(operation.operands[:count]), sizes_of(result)
    shapes = [list(sizes_of(operand)) for operand in operands]
    if count == 1:
        shapes[0] = list(sizes := _lowered(sizes, builder.target.largest_rank))
    while len(groups := _groups(sizes, shapes, merge=count > 1)) > builder.target.largest_rank:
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

    views = map(builder.reshape, operands, map(merged, shapes))
    type = tensor_type(merged(sizes), result.type.element)
    return builder.like(operation, [*views, *operation.operands[count:]], type)


def _groups(sizes: Sizes, shapes: list[list[int]], *, merge: bool) -> list[list[int]]:
    if not merge:
        return [[axis] for axis in range(len(sizes))]
    axes = [axis for axis, size in enumerate(sizes) if size > 1] or [0]
    return [
        list(run) for _, run in groupby(axes, lambda axis: [shape[axis] == 1 for shape in shapes])
    ]


def _along_axis(builder: Builder, operation: Operation) -> Value:
    """Reductions, searches, reverse and concat."""
    axis, result = plain(operation.form.attributes["axis"]), operation.results[0]
    assert isinstance(axis, int)
    views = [builder.around_axis(operand, axis) for operand in operation.operands]
    outer, _, inner = sizes_of(views[0])
    is_search = operation.operator in families.SEARCHES
    sizes = (outer, inner) if is_search else (outer, sizes_of(result)[axis], inner)
    return builder.like(operation, views, tensor_type(sizes, result.type.element), axis=1)


def _axis_by_axis(builder: Builder, operation: Operation) -> Value:
    """slice, pad and tile."""
    value, sizes = operation.operands[0], sizes_of(operation.operands[0])
    amounts = builder.integers(operation.operands[1], "its shape operand")
    for axis, size in enumerate(sizes_of(operation.results[0])):
        if size == sizes[axis]:
            continue
        outer, inner = math.prod(sizes[:axis]), math.prod(sizes[axis + 1 :])
        view = builder.reshape(value, (outer, sizes[axis], inner))
        if operation.name == "tosa.slice":
            value = builder.slice(view, 1, amounts[axis], size)
        elif operation.name == "tosa.pad":
            value = builder.pad(
                view, 1, amounts[2 * axis], amounts[2 * axis + 1], operation.operands[2]
            )
        else:
            value = builder.tile(view, 1, size // sizes[axis])
        sizes = with_size(sizes, axis, size)
    return builder.reshape(value, _lowered(sizes, builder.target.largest_rank))


def _runs(order: list[int], wanted: list[int]) -> tuple[list[list[int]], list[list[int]]]:
    """Axes that follow each other in both orders, as they are wanted and as they lie now."""
    places = groupby(enumerate(wanted), lambda pair: order.index(pair[1]) - pair[0])
    runs = [[axis for _, axis in run] for _, run in places]
    return runs, sorted(runs, key=lambda run: order.index(run[0]))


def _transpose(builder: Builder, operation: Operation) -> Value:
    value, perms = operation.operands[0], plain(operation.form.attributes["perms"])
    assert isinstance(perms, tuple)
    sizes = sizes_of(value)
    order = [axis for axis, size in enumerate(sizes) if size > 1]
    wanted = [axis for axis in perms if sizes[axis] > 1]
    while True:
        runs, current = _runs(order, wanted)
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


_WAYS: dict[str, Build] = {
    **dict.fromkeys([*families.UNARY, *families.BROADCASTING], _elementwise),
    **dict.fromkeys([*families.REDUCTIONS, *families.SEARCHES, "reverse", "concat"], _along_axis),
    **dict.fromkeys(["slice", "pad", "tile"], _axis_by_axis),
    "transpose": _transpose,
}

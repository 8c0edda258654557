"""Axes that a device cannot work along, or that are too long for it.

reverse(x, the last axis)      ->  reverse of a view with a dimension of 1 behind that axis
gather(x, constant indices)    ->  concat of slices
transpose(x), matmul(a, b)     ->  concat of the same on slices
matmul along a long axis       ->  the sum of the products of slices
reduce_sum along a long axis   ->  reduce_sum of each slice, behind the total so far

Maxima, minima and their places, where a device lacks the operator for them.

    reduce_max(rescale(x) -> i32)  ->  rescale(reduce_max(x))      a rescale keeps the order
    reduce_max(x)                  ->  maximum of the two halves, until one element is left
    argmax(x, axis)                ->  argmax of a view that has the axis last
    argmax(x)                      ->  -reduce_max((x - reduce_max(x)) * length - index)

In the last, each maximum gives minus its index, and any other element -length or less.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import TYPE_CHECKING, Any

from ...dialect.shapes import with_size
from ...dialect.view import Op
from ...ir import Operation, Value, elements
from ...validator.options import Safety
from .. import MOST_PARTS, ON_OPERATORS, CannotRewriteError, Fix, Site, replacing, sizes_of
from .masks import is_greater
from .patterns import pick, rescaled_to
from .ranks import runs_of

if TYPE_CHECKING:
    from ..builder import Builder
    from ..fix_pass import FixPass

_PART_COUNTS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128, MOST_PARTS)
_MOST_PRODUCTS = 1 << 15  # of i8 less its zero point, whose sum always fits i32

_PAIRWISE = {"reduce_max": "maximum", "reduce_min": "minimum"}


def _reversed(builder: Builder, op: Op) -> Value:
    view = builder.around_axis(op.input("input1"), op.axis)
    return builder.reshape(builder.like(op, [view], axis=1), sizes_of(op.result))


def _has_constant_indices(site: Site) -> bool:
    if site.operator != "gather" or not site.is_static:
        return False
    return site.analysis.sources[site.op.input("indices")] is not None


def _gathered(builder: Builder, op: Op) -> Value:
    indices, values = builder.data_of(op.input("indices")), op.input("values")
    batches, length, channels = sizes_of(values)
    if indices.min() < 0 or indices.max() >= length:
        raise CannotRewriteError("its indices are out of range")
    places = [batch * length + index for batch, row in enumerate(indices.tolist()) for index in row]
    rows = builder.reshape(values, (1, batches * length, channels))
    return builder.reshape(pick(builder, rows, 1, places), sizes_of(op.result))


def _is_too_long(site: Site) -> bool:
    is_known = site.operator in ("transpose", "reduce_sum", "matmul")
    return is_known and site.finding.excess is not None and site.is_static


def _split(fix_pass: FixPass, worklist: Sequence[Operation]) -> None:
    """The fewest parts come first."""
    for operation in worklist:
        cuts = _CUTS[operation.operator]
        patterns = [partial(cut, count) for count in _PART_COUNTS for cut in cuts]
        if not fix_pass.replace(operation, *patterns) and operation not in fix_pass.taken_back:
            fix_pass.leave(operation, f"no {MOST_PARTS} slices of one axis are short enough")


def _parts(builder: Builder, value: Value, axis: int, count: int) -> Iterator[Value]:
    sizes = sizes_of(value)
    if sizes[axis] < count:
        raise CannotRewriteError
    size = math.ceil(sizes[axis] / count)
    for start in range(0, sizes[axis], size):
        yield builder.slice(value, axis, start, min(size, sizes[axis] - start))


def _transposed(nth_longest: int, count: int, builder: Builder, op: Op) -> Value:
    """Axes that stay neighbours are merged first."""
    sizes = sizes_of(op.input("input1"))
    order = [axis for axis, size in enumerate(sizes) if size > 1]
    wanted, current = runs_of(order, [axis for axis in op.attribute("perms") if sizes[axis] > 1])
    lengths = [math.prod(sizes[axis] for axis in run) for run in current]
    if nth_longest >= len(lengths):
        raise CannotRewriteError
    perms = [current.index(run) for run in wanted]
    axis = sorted(range(len(lengths)), key=lambda each: -lengths[each])[nth_longest]
    parts = _parts(builder, builder.reshape(op.input("input1"), lengths), axis, count)
    moved = builder.concat([builder.transpose(part, perms) for part in parts], perms.index(axis))
    return builder.reshape(moved, sizes_of(op.result))


def _summed(axis: int, count: int, builder: Builder, op: Op) -> Value:
    """The terms keep their order, so each partial sum is one that the source has."""
    sums: list[Value] = []
    for part in _parts(builder, builder.around_axis(op.input("input"), op.axis), axis, count):
        terms = builder.concat([sums.pop(), part], 1) if axis == 1 and sums else part
        sums.append(builder.like(op, [terms], axis=1))
    return builder.reshape(builder.concat(sums, axis), sizes_of(op.result))


def _by_batches(count: int, builder: Builder, op: Op) -> Value:
    return builder.concat(_products(builder, op, (0, 0), count), 0)


def _by_inner_axis(count: int, builder: Builder, op: Op) -> Value:
    a = op.input("A")
    if a.type.element == "i8" and math.ceil(sizes_of(a)[-1] / count) > _MOST_PRODUCTS:
        raise CannotRewriteError
    return reduce(partial(builder.elementwise, "add"), _products(builder, op, (2, 1), count))


def _by_columns(count: int, builder: Builder, op: Op) -> Value:
    a, b = _factors(op)
    return builder.concat([builder.like(op, [a, each]) for each in _parts(builder, b, 2, count)], 2)


def _products(builder: Builder, op: Op, axes: tuple[int, int], count: int) -> list[Value]:
    (a, b), (axis_of_a, axis_of_b) = _factors(op), axes
    parts = _parts(builder, a, axis_of_a, count), _parts(builder, b, axis_of_b, count)
    return [builder.like(op, pair) for pair in zip(*parts, strict=True)]


def _factors(op: Op) -> tuple[Value, Value]:
    """The draft's matmul may broadcast, and have other ranks."""
    a, b = op.input("A"), op.input("B")
    if {len(sizes_of(a)), len(sizes_of(b))} != {3} or sizes_of(a)[0] != sizes_of(b)[0]:
        raise CannotRewriteError
    return a, b


_CUTS: dict[str, Sequence[Callable[[int, Builder, Op], Value]]] = {
    "transpose": [partial(_transposed, nth_longest) for nth_longest in range(4)],
    "reduce_sum": [partial(_summed, axis) for axis in range(3)],
    "matmul": [_by_batches, _by_inner_axis, _by_columns],
}

REVERSE_INNER_AXIS = Fix(
    id="reverse-inner-axis",
    safety=Safety.EQUIVALENT,
    description="reverse a view in which the axis is not the last",
    rules=("device-axis",),
    matches=lambda site: site.operator == "reverse" and site.is_static,
    rewrite=replacing(_reversed),
)
GATHER_AS_SLICES = Fix(
    id="gather-as-slices",
    safety=Safety.EQUIVALENT,
    description="gather constant indices with slices",
    rules=ON_OPERATORS,
    matches=_has_constant_indices,
    rewrite=replacing(_gathered),
)
SPLIT_LONG_AXIS = Fix(
    id="split-long-axis",
    safety=Safety.EQUIVALENT,
    description="work on slices of an axis that is too long",
    rules=("device-axis", "device-dimension"),
    matches=_is_too_long,
    rewrite=_split,
)


def _has_pairwise_form(site: Site) -> bool:
    if site.operator not in _PAIRWISE or not site.is_static:
        return False
    return site.target.supports(_PAIRWISE[site.operator], in_out_t=site.types[0].element)


def _reduce(fix_pass: FixPass, worklist: Sequence[Operation]) -> None:
    for operation in worklist:
        (operand,) = operation.operands
        if fix_pass.replace(operation, _before_widening):
            fix_pass.record.inexact.add(operand)
        else:
            fix_pass.replace(operation, _in_halves)


def _before_widening(builder: Builder, op: Op) -> Value:
    producer = builder.analysis.producers.get(op.input("input"))
    if producer is None or producer.operator not in ("cast", "rescale"):
        raise CannotRewriteError
    if not builder.analysis.is_sound(producer):
        raise CannotRewriteError
    widening = builder.analysis.op(producer)
    narrow = widening.input("input")
    is_unsigned = widening.attribute("input_unsigned") or widening.attribute("output_unsigned")
    mixes_scales = widening.attribute("per_channel") and op.axis == len(sizes_of(narrow)) - 1
    is_widening = narrow.type.element in ("i8", "i16") and op.result.type.element == "i32"
    is_inexact = widening.attribute("rounding_mode") == "INEXACT_ROUND"
    if not is_widening or is_unsigned or mixes_scales or is_inexact:
        raise CannotRewriteError
    return builder.like(widening, [builder.emit(op.name, [narrow], axis=op.axis)])


def _in_halves(builder: Builder, op: Op) -> Value:
    mode = {"nan_mode": "IGNORE"} if op.ignores_nan else {}
    return _halved(builder, _PAIRWISE[op.name], op.input("input"), op.axis, **mode)


def _halved(builder: Builder, name: str, value: Value, axis: int, **mode: Any) -> Value:
    """The halves of an odd length share their middle element."""
    while (length := sizes_of(value)[axis]) > 1:
        half = (length + 1) // 2
        halves = (builder.slice(value, axis, start, half) for start in (0, length - half))
        value = builder.elementwise(name, *halves, **mode)
    return value


def _is_argmax(site: Site) -> bool:
    if site.operator != "argmax" or not site.is_static:
        return False
    if site.finding.rule == "type-combination" and site.target.has("i1"):
        return False  # a comparison does it in fewer operations
    return site.types[0].element in ("i8", "i16", "i32") or site.finding.rule == "device-axis"


def _along_last_axis(builder: Builder, op: Op) -> Value:
    view = builder.around_axis(op.input("input"), op.axis)
    outer, length, inner = sizes_of(view)
    moved = builder.transpose(view, (0, 2, 1)) if inner > 1 else view
    places = builder.like(op, [builder.reshape(moved, (outer, inner, length))], axis=2)
    return builder.reshape(places, sizes_of(op.result))


def _by_reductions(builder: Builder, op: Op) -> Value:
    value, axis = op.input("input"), op.axis
    bits, sizes = elements.integer_bits(value.type.element), sizes_of(value)
    if bits is None:
        raise CannotRewriteError
    length, widen = sizes[axis], partial(builder.cast, element="i32")
    maximum = widen(_maximum(builder, value, axis))
    if bits == 32:
        is_below = is_greater(builder, maximum, value)
        scores = builder.elementwise("mul", is_below, -length)
    else:
        gaps = builder.elementwise("sub", widen(value), maximum)
        if length << bits >= 1 << 29:  # what the rescale below takes
            gaps = builder.elementwise("maximum", gaps, -1)
        scores = builder.elementwise("mul", gaps, length)
    indices = builder.constant(range(length), "i32")
    scores = builder.elementwise(
        "sub", scores, builder.reshape(indices, with_size([1] * len(sizes), axis, length))
    )
    if length < 1 << 15:  # the lower scores saturate
        scores = rescaled_to(builder, scores, "i16")
    best = widen(_maximum(builder, scores, axis))
    places = builder.cast(builder.elementwise("sub", 0, best), op.result.type.element)
    return builder.reshape(places, sizes_of(op.result))


def _maximum(builder: Builder, value: Value, axis: int) -> Value:
    if builder.target.supports("reduce_max", in_out_t=value.type.element):
        return builder.emit("reduce_max", [value], axis=axis)
    return _halved(builder, "maximum", builder.cast(value, "i32"), axis)


REDUCE_IN_STEPS = Fix(
    id="reduce-in-steps",
    safety=Safety.EQUIVALENT,
    description="reduce before the values are widened, or by halves",
    rules=ON_OPERATORS,
    matches=_has_pairwise_form,
    rewrite=_reduce,
)
EXPAND_ARGMAX = Fix(
    id="expand-argmax",
    safety=Safety.EQUIVALENT,
    description="search along the last axis, or find the place with reductions",
    rules=(*ON_OPERATORS, "device-axis", "device-dimension", "type-combination"),
    matches=_is_argmax,
    rewrite=replacing(_along_last_axis, _by_reductions),
)

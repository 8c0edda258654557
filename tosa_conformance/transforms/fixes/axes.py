"""Axes that a device cannot work along, or that are too long for it.

reverse(x, the last axis)      ->  reverse of a view with a dimension of 1 behind that axis
gather(x, constant indices)    ->  concat of slices
transpose(x), matmul(a, b)     ->  concat of the same on slices
matmul along a long axis       ->  the sum of the products of slices
reduce_sum along a long axis   ->  reduce_sum of each slice, behind the total so far
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import TYPE_CHECKING

from ...dialect.view import Op
from ...ir import Operation, Value
from ...validator.options import Safety
from ..rewriting import MOST_PARTS, CannotRewriteError, sizes_of
from ..rewriting.picking import pick
from . import Fix, Site, replacing
from .ranks import runs_of

if TYPE_CHECKING:
    from ..rewriting.builder import Builder
    from ..rewriting.fix_pass import FixPass

_PART_COUNTS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128, MOST_PARTS)
_MOST_PRODUCTS = 1 << 15  # of i8 less its zero point, whose sum always fits i32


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
    "reverse-inner-axis",
    Safety.EQUIVALENT,
    "reverse a view in which the axis is not the last",
    lambda site: site.operator == "reverse" and site.is_static,
    replacing(_reversed),
)
GATHER_AS_SLICES = Fix(
    "gather-as-slices",
    Safety.EQUIVALENT,
    "gather constant indices with slices",
    _has_constant_indices,
    replacing(_gathered),
)
SPLIT_LONG_AXIS = Fix(
    "split-long-axis",
    Safety.EQUIVALENT,
    "work on slices of an axis that is too long",
    _is_too_long,
    _split,
)

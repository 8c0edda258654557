"""Maxima, minima and their places, where a device lacks the operator for them.

    reduce_max(rescale(x) -> i32)  ->  rescale(reduce_max(x))      a rescale keeps the order
    reduce_max(x)                  ->  maximum of the two halves, until one element is left
    argmax(x, axis)                ->  argmax of a view that has the axis last
    argmax(x)                      ->  -reduce_max((x - reduce_max(x)) * length - index)

In the last, each maximum gives minus its index, and any other element -length or less.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from ...dialect.shapes import with_size
from ...dialect.view import Op
from ...ir import Operation, Value, elements
from ...validator.options import Safety
from ..rewriting import CannotRewriteError, sizes_of
from ..rewriting.accumulators import rescaled_to
from . import Fix, Site, replacing
from .masks import is_greater

if TYPE_CHECKING:
    from ..rewriting.builder import Builder
    from ..rewriting.fix_pass import FixPass

_PAIRWISE = {"reduce_max": "maximum", "reduce_min": "minimum"}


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
    "reduce-in-steps",
    Safety.EQUIVALENT,
    "reduce before the values are widened, or by halves",
    _has_pairwise_form,
    _reduce,
)
EXPAND_ARGMAX = Fix(
    "expand-argmax",
    Safety.EQUIVALENT,
    "search along the last axis, or find the place with reductions",
    _is_argmax,
    replacing(_along_last_axis, _by_reductions),
)

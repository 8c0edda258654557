"""Narrowed sums whose total fits i32, although the terms so far may not.

    reduce_sum(x)  ->  reduce_sum(x >> 16) * 65536 + reduce_sum(x & 65535)

A total that does not fit is still an overflow that a run reports.
"""

from __future__ import annotations

from ....dialect.view import Op
from ....ir import Operation, Value, elements
from ...rewriting.builder import Builder
from ...rewriting.fix_pass import FixPass

_HALF = 16  # bits
_LOW_BITS = (1 << _HALF) - 1
_MOST_TERMS = 1 << 15  # whose halves always add up within i32


def may_overflow_midway(fix_pass: FixPass, operation: Operation) -> bool:
    """Terms of one sign never add up to more than their total."""
    if operation.operator != "reduce_sum" or not fix_pass.analysis.is_sound(operation):
        return False
    op = fix_pass.analysis.op(operation)
    terms, count = fix_pass.analysis.bounds(op.input("input")), op.axis_length or 0
    is_large = terms.magnitude * (count - 1) > elements.integer_range("i32")[1]
    has_both_signs = terms.lowest < 0 < terms.highest
    can_split = fix_pass.target_of(operation).supports("bitwise_and", in_out_t="i32")
    return 2 < count <= _MOST_TERMS and is_large and has_both_signs and can_split


def summed_by_halves(builder: Builder, op: Op) -> Value:
    def halves(value: Value) -> tuple[Value, Value]:
        high = builder.elementwise("arithmetic_right_shift", value, _HALF, round=False)
        return high, builder.elementwise("bitwise_and", value, _LOW_BITS)

    highs, lows = (builder.like(op, [each]) for each in halves(op.input("input")))
    carry, low = halves(lows)
    high = builder.elementwise("add", highs, carry)
    # Only a product with a shift is required to fit.
    factor, shift = builder.scalar(2 << _HALF, high), builder.constant([1], "i8")
    return builder.elementwise("add", builder.emit("mul", [high, factor, shift]), low)

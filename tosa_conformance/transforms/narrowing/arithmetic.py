"""Arithmetic whose result fits i32, although a value on the way to it may not.

A product that is only compared with zero becomes the product of its factors' signs.

torch-mlir lowers `//` and `%` with such a product, which would wrap in i32 although every value
that the user can see fits. Of two factors that fit i32, it cannot wrap in i64.

Narrowed sums whose total fits i32, although the terms so far may not.

    reduce_sum(x)  ->  reduce_sum(x >> 16) * 65536 + reduce_sum(x & 65535)

A total that does not fit is still an overflow that a run reports.
"""

from __future__ import annotations

from functools import partial

from ...dialect import families
from ...dialect.view import Op
from ...ir import Operation, Value, elements
from ..builder import Builder
from ..fix_pass import FixPass

_HALF = 16  # bits
_LOW_BITS = (1 << _HALF) - 1
_MOST_TERMS = 1 << 15  # whose halves always add up within i32


def is_sign_test(fix_pass: FixPass, operation: Operation) -> bool:
    if operation.name != "tosa.mul" or not fix_pass.analysis.is_sound(operation):
        return False
    op, bounds = fix_pass.analysis.op(operation), fix_pass.analysis.bounds
    users = fix_pass.rewriter.users_of(op.result)
    if op.result.type.element != "i64" or not users or op.ints("shift") != (0,):
        return False
    return all(factor.type.shape is not None for factor in op.data) and all(
        user.operator in families.COMPARISONS
        and all(each is op.result or bounds(each) == (0, 0) for each in user.operands)
        for user in users
    )


def keep_signs_only(fix_pass: FixPass, product: Operation) -> None:
    for position, factor in enumerate(product.operands[:2]):
        if not fix_pass.analysis.bounds(factor).within(-1, 1):
            sign = fix_pass.build_before(product, partial(_sign, value=factor))
            fix_pass.rewriter.set_operand(product, position, sign)


def _sign(builder: Builder, value: Value) -> Value:
    return builder.elementwise("maximum", builder.elementwise("minimum", value, 1), -1)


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

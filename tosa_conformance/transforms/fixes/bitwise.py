"""Bitwise operators that a device lacks, as arithmetic.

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
from typing import TYPE_CHECKING

from ...dialect.view import Op
from ...ir import Value, elements
from ...validator.options import Safety
from ..rewriting import CannotRewriteError
from . import Fix, Site, replacing

if TYPE_CHECKING:
    from ..rewriting.builder import Builder

_BINARY = {"bitwise_and": operator.and_, "bitwise_or": operator.or_, "bitwise_xor": operator.xor}
_EVERY_I8 = range(-128, 128)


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
    """Of the smallest integer type that is known to hold it."""
    bounds = builder.analysis.bounds(value)
    return next((n for n in (8, 16) if bounds.within(*elements.integer_range(f"i{n}"))), 32)


BITWISE_AS_ARITHMETIC = Fix(
    "bitwise-as-arithmetic",
    Safety.EQUIVALENT,
    "compute the bits with a table, or with shifts and sums",
    _is_bitwise,
    replacing(_by_table, _by_arithmetic),
)

"""Whole powers as multiplications, which are defined for a negative base too.

    pow(x, 3)        ->  mul(mul(x, x), x)
    pow(x: f16, -4)  ->  cast(mul(r, r)), where r = reciprocal(mul(y, y)) and y = cast(x) -> f32

The products of x**n are off by about n / 2 units in the last place, and the specification allows
pow 0.55 n. Narrow floats are multiplied in f32 all the same, as frontends round only once.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...dialect.analysis import Analysis
from ...dialect.view import Op
from ...ir import Value, elements
from ...validator.options import Safety
from ..rewriting import sizes_of
from . import Fix, Site, replacing

if TYPE_CHECKING:
    from ..rewriting.builder import Builder

_LARGEST_EXPONENT = 1024
_MOST_EXPONENTS = 32


def _exponents(analysis: Analysis, op: Op) -> list[float]:
    constant = analysis.constant(op.input("input2"))
    return sorted(set((constant and constant.values()) or ()))


def _has_whole_exponents(site: Site) -> bool:
    exponents = _exponents(site.analysis, site.op)
    are_whole = all(abs(each) <= _LARGEST_EXPONENT and each == int(each) for each in exponents)
    is_float = site.op.result.type.element in elements.LARGEST_FLOAT
    return is_float and are_whole and 0 < len(exponents) <= _MOST_EXPONENTS


def _products(builder: Builder, op: Op) -> Value:
    base, exponent, element = op.input("input1"), op.input("input2"), op.result.type.element
    first, *others = exponents = _exponents(builder.analysis, op)
    rounds_once = set(exponents) <= {-1, 0, 1, 2}
    if elements.bit_width(element) < 32 and not rounds_once:
        base = builder.cast(base, "f32")

    result, constant = _power(builder, base, int(first)), builder.analysis.constant(exponent)
    for each in others:
        assert constant is not None
        is_this = builder.constant(constant.numpy() == each, "i1")
        result = builder.elementwise("select", is_this, _power(builder, base, int(each)), result)
    if result.type.shape != op.result.type.shape:  # the exponent was the larger
        ones = builder.constant(1, base.type.element, sizes_of(exponent))
        result = builder.elementwise("mul", result, ones)
    return builder.cast(result, element)


def _power(builder: Builder, base: Value, exponent: int) -> Value:
    if exponent == 0:
        return builder.constant(1, base.type.element, sizes_of(base))
    if exponent == 1:
        return base
    if exponent == -1:
        return builder.elementwise("reciprocal", base)
    half = _power(builder, base, abs(exponent) // 2)
    if exponent < 0:  # of the half, which is far from overflow and underflow if the result is not
        half = builder.elementwise("reciprocal", half)
    square = builder.elementwise("mul", half, half)
    if exponent % 2 == 0:
        return square
    return builder.elementwise("mul", square, _power(builder, base, 1 if exponent > 0 else -1))


POW_AS_MUL = Fix(
    "pow-as-mul",
    Safety.EQUIVALENT,
    "multiply instead of pow",
    _has_whole_exponents,
    replacing(_products),
)

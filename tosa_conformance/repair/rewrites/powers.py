"""Whole powers as multiplications, which are defined for a negative base too."""

from __future__ import annotations

import numpy

from ...graph import Operation, Value
from ..builder import Builder, CannotMendError, sizes_of
from ..mender import Mender

_LARGEST_EXPONENT = 1024  # the rounding error of the products grows with it
_MOST_EXPONENTS = 32


def multiply_out(mender: Mender, operations: list[Operation]) -> None:
    mender.replace_each(operations, _products)


def _products(builder: Builder, operation: Operation) -> Value:
    base, exponent = operation.operands
    constant = builder.analysis.constant(exponent)
    flat = constant.flat() if constant else None
    if flat is None:
        raise CannotMendError("its exponent is not a known constant")
    distinct = numpy.unique(flat.astype(float)).tolist()
    if not all(each.is_integer() and abs(each) <= _LARGEST_EXPONENT for each in distinct):
        raise CannotMendError(f"its exponent is not a whole number of at most {_LARGEST_EXPONENT}")
    if len(distinct) > _MOST_EXPONENTS:
        raise CannotMendError(f"it has more than {_MOST_EXPONENTS} different exponents")

    result = _power(builder, base, int(distinct[0]))
    for each in distinct[1:]:
        is_this = builder.constant((flat == each).reshape(sizes_of(exponent)), "i1")
        result = builder.elementwise("select", is_this, _power(builder, base, int(each)), result)
    if result.type.shape != operation.results[0].type.shape:  # the exponent was the larger
        ones = builder.constant(1, base.type.element, sizes_of(exponent))
        result = builder.elementwise("mul", result, ones)
    return result


def _power(builder: Builder, base: Value, exponent: int) -> Value:
    if exponent == 0:
        return builder.constant(1, base.type.element, sizes_of(base))
    if exponent < 0:
        return _power(builder, builder.elementwise("reciprocal", base), -exponent)
    if exponent == 1:
        return base
    half = _power(builder, base, exponent // 2)
    square = builder.elementwise("mul", half, half)
    return builder.elementwise("mul", square, base) if exponent % 2 else square

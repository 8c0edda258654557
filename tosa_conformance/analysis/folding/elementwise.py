"""Folds of the elementwise, comparison, activation and type conversion operators."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy

from ...graph import elements
from .operands import (
    Fold,
    IntegerOverflowError,
    Operands,
    UndecidedError,
    exact,
    require_fit,
    saturated,
)

if TYPE_CHECKING:
    from ...graph.elements import Array


def meeting_extremes(first: Array, second: Array) -> list[tuple[Array, Array]]:
    """Pairs of arrays that hold the extremes of what meets when two arrays broadcast.

    A row against a column makes more pairs than memory holds, but only four of these.
    """

    def ends(array: Array, other: Array) -> list[Array]:
        axes = tuple(axis for axis, size in enumerate(other.shape) if size == 1)
        return [array.min(axes, keepdims=True), array.max(axes, keepdims=True)]

    return [(a, b) for a in ends(first, second) for b in ends(second, first)]


def _inputs(operands: Operands, count: int) -> list[Array]:
    arrays = [operands.compact(position) for position in range(count)]
    if len({array.ndim for array in arrays}) > 1:
        raise UndecidedError
    return arrays


def _computed(operands: Operands, function: Callable[..., Any], arrays: list[Array]) -> Any:
    is_splat = all(array.size == 1 for array in arrays)
    if not is_splat:
        operands.budget.spend(operands.shape)
        arrays = [numpy.broadcast_to(array, operands.shape) for array in arrays]
    return function(*arrays)


def _plain(function: Callable[..., Any], count: int = 1) -> Fold:
    return lambda operands: _computed(operands, function, _inputs(operands, count))


def _checked(function: Callable[[Array, Array], Any], what: str) -> Fold:
    """For a function whose extremes lie where its operands' extremes meet."""

    def fold(operands: Operands) -> Any:
        arrays, element = _inputs(operands, 2), operands.element
        for first, second in meeting_extremes(*arrays) if operands.is_integer else ():
            require_fit(function(exact(first, element), exact(second, element)), element, what)
        return _computed(operands, function, arrays)

    return fold


def _mul(operands: Operands) -> Any:
    shift = operands.scalar(2)
    if shift == 0:  # the product wraps by definition
        return _plain(numpy.multiply, 2)(operands)
    if operands.constants[0].type.element != "i32" or not 0 < shift <= 63:
        raise UndecidedError
    return _checked(lambda a, b: ((a * b >> (shift - 1)) + 1) >> 1, "the shifted product")(operands)


def _intdiv(operands: Operands) -> Any:
    dividend, divisor = arrays = _inputs(operands, 2)
    lowest, _ = elements.integer_range(operands.element)
    for is_lowest, is_minus_one in meeting_extremes(dividend == lowest, divisor == -1):
        if (is_lowest & is_minus_one).any():
            raise IntegerOverflowError(f"{lowest} / -1 does not fit {operands.element}")
    if not divisor.all():
        raise UndecidedError
    return _computed(operands, lambda a, b: (a - numpy.fmod(a, b)) // b, arrays)


def _shift(operands: Operands) -> Any:
    _, amounts = arrays = _inputs(operands, 2)
    bits = elements.bit_width(operands.element)
    if amounts.min() < 0 or amounts.max() >= bits:
        raise UndecidedError

    def shifted(values: Array, amounts: Array) -> Any:
        if operands.name == "logical_left_shift":
            return values << amounts
        if operands.name == "logical_right_shift":
            return _unsigned(values, bits) >> amounts.astype(numpy.uint64)
        last_bit_out = (values >> numpy.maximum(amounts - 1, 0)) & (amounts > 0)
        return (values >> amounts) + last_bit_out * bool(operands.attribute("round"))

    return _computed(operands, shifted, arrays)


def _unsigned(values: Array, bits: int) -> Array:
    return values.astype(numpy.uint64) & numpy.uint64((1 << bits) - 1)


def _pow(operands: Operands) -> Any:
    base, exponent = arrays = _inputs(operands, 2)
    if (base < 0).any() or not all(numpy.isfinite(array).all() for array in arrays):
        raise UndecidedError
    if any((a & b).any() for a, b in meeting_extremes(base == 0, exponent <= 0)):
        raise UndecidedError
    return _computed(operands, numpy.power, arrays)


def _invert(operands: Operands) -> Any:
    return _plain(numpy.logical_not if operands.element == "i1" else numpy.invert)(operands)


def _abs(operands: Operands) -> Any:
    magnitudes = abs(exact(operands.compact(0), operands.element))
    require_fit(numpy.asarray(magnitudes), operands.element, "the absolute value")
    return magnitudes


def _negate(operands: Operands) -> Any:
    values, element = operands.compact(0), operands.element
    if not operands.is_integer:
        return -values
    negated = numpy.asarray(operands.scalar(1) - exact(values, element) + operands.scalar(2))
    require_fit(negated, element, "the negation")
    return saturated(negated, element)


def _clz(operands: Operands) -> Any:
    bits = elements.bit_width(operands.element)
    values = _unsigned(operands.compact(0), bits)
    return sum(values >> numpy.uint64(shift) == 0 for shift in range(bits))


def _clamp(operands: Operands) -> Any:
    raised = _extreme(operands, "max")(operands.compact(0), operands.attribute("min_val"))
    return numpy.minimum(raised, operands.attribute("max_val"))


def _extreme(operands: Operands, which: str) -> Any:
    return getattr(numpy, f"f{which}" if operands.ignores_nan else f"{which}imum")


def _cast(operands: Operands) -> Any:
    values, source = operands.compact(0), operands.constants[0].type.element
    if operands.element == "i1":
        return values != 0
    if values.dtype.kind == "i":
        is_unsigned = operands.attribute("input_unsigned", False)
        return _unsigned(values, elements.bit_width(source)) if is_unsigned else values
    if not operands.is_integer:
        return values
    if numpy.isnan(values).any():
        raise UndecidedError
    lowest, highest = elements.integer_range(operands.element)
    rounded = numpy.maximum(numpy.rint(values), lowest)
    return numpy.where(rounded >= highest, highest, rounded.astype(numpy.int64))


def _table(operands: Operands) -> Any:
    values, table = operands.compact(0), operands.whole(1)
    if operands.constants[0].type.element == "i8":
        return table[values + 128]
    index = (values + 32768) >> 7
    slope = table[index + 1] - table[index]
    if (slope != slope.astype(numpy.int16)).any():
        raise UndecidedError
    return (table[index] << 7) + slope * (values & 0x7F)


def _rescale(operands: Operands) -> Any:
    values, multiplier, shift = map(operands.compact, range(3))
    input_zp, output_zp = operands.scalar(3), operands.scalar(4)
    mode = operands.attribute("rounding_mode")
    if multiplier.min() < 0 or shift.min() < 2 or shift.max() > 62:
        raise UndecidedError
    if operands.attribute("input_unsigned"):
        modulus = 1 << elements.bit_width(operands.constants[0].type.element)
        values, input_zp = values % modulus, input_zp % modulus
    values = values - input_zp

    half = 1 << (shift - 1)
    too_large = (values < -half) | (values >= half)
    if operands.attribute("scale32") and too_large.any():
        value, amount = (
            numpy.broadcast_to(a, too_large.shape)[too_large][0] for a in (values, shift)
        )
        raise IntegerOverflowError(f"input reaches {value}, too large for a shift of {amount}")
    if mode == "DOUBLE_ROUND":
        half = half + (shift > 31) * numpy.where(values >= 0, 1 << 30, -(1 << 30))
    scaled = (values * multiplier + half) >> shift
    require_fit(scaled, "i32", "the scaled input")

    lowest, highest = elements.integer_range(operands.element)
    if operands.attribute("output_unsigned"):
        lowest, highest, output_zp = 0, highest - lowest, output_zp % (highest - lowest + 1)
    require_fit(scaled + output_zp, "i32", "the scaled input plus output_zp")
    if mode == "INEXACT_ROUND":  # each implementation may round in its own way
        raise UndecidedError
    return _computed(operands, lambda a: numpy.clip(a, lowest, highest), [scaled + output_zp])


FOLDS: dict[str, Fold] = {
    **{name: _plain(getattr(numpy, name)) for name in ("ceil", "cos", "exp", "floor", "log")},
    **{name: _plain(getattr(numpy, name)) for name in ("sin", "tanh", "logical_not")},
    **{
        name: _plain(getattr(numpy, name), 2)
        for name in (
            *("bitwise_and", "bitwise_or", "bitwise_xor", "equal", "greater", "greater_equal"),
            *("logical_and", "logical_or", "logical_xor"),
        )
    },
    **dict.fromkeys(
        ["arithmetic_right_shift", "logical_left_shift", "logical_right_shift"], _shift
    ),
    "abs": _abs,
    "add": _checked(numpy.add, "the sum"),
    "bitwise_not": _invert,
    "cast": _cast,
    "clamp": _clamp,
    "clz": _clz,
    "erf": _plain(numpy.vectorize(math.erf)),
    "identity": _plain(numpy.asarray),
    "intdiv": _intdiv,
    "maximum": lambda operands: _plain(_extreme(operands, "max"), 2)(operands),
    "minimum": lambda operands: _plain(_extreme(operands, "min"), 2)(operands),
    "mul": _mul,
    "negate": _negate,
    "pow": _pow,
    "reciprocal": _plain(lambda values: 1 / values),
    "rescale": _rescale,
    "rsqrt": _plain(lambda values: 1 / numpy.sqrt(values)),
    "select": _plain(numpy.where, 3),
    "sigmoid": _plain(lambda values: 1 / (1 + numpy.exp(-values))),
    "sub": _checked(numpy.subtract, "the difference"),
    "table": _table,
}
